"""Which figures a grid's scores allow, and what goes into each."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..error_rates import MC_ERROR
from ..ranking import Board
from ..ranking.contest import Event
from ..ranking.flags import NOMINAL
from ..ranking.pages import task_tables
from ..ranking.resampling import mean_of
from ..recipes import CONTROLS, REAL
from . import plots
from .words import label

MOST_GENERATORS, MOST_DATASETS, MOST_PANELS = 20, 24, 24

Panels = Iterator[tuple[str, Callable[[Any], None]]]


class Figure(NamedTuple):
    title: str
    caption: str
    panels: list[tuple[str, Callable[[Any], None]]]
    key: str
    """Whose marks need explaining: those of `all`, of the `controls`, or of none."""


class Figures:
    """Of the best generators overall, since more could not be told apart."""

    def __init__(self, board: Board) -> None:
        self._board = board
        ranked = [name for name in board.overall["generator"] if name not in CONTROLS]
        self.omitted = max(len(ranked) - MOST_GENERATORS, 0)
        self.styles = plots.styles(ranked[:MOST_GENERATORS])
        self._overall = self._shown(board.overall.set_index("generator"))

    def __iter__(self) -> Iterator[Figure]:
        for method in (
            self.ranks,
            self.criteria,
            self.effects,
            self.errors,
            self.privacy,
            self.datasets,
            self.cost,
        ):
            title, _, caption = (_CAPTIONS[method.__name__]).partition(". ")
            panels = list(islice(method(), MOST_PANELS + 1))
            if len(panels) > MOST_PANELS:
                caption += f" Only the first {MOST_PANELS} panels are drawn."
            if panels:
                yield Figure(
                    title, caption, panels[:MOST_PANELS], _KEYS.get(method.__name__, "controls")
                )

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.loc[[name for name in self.styles if name in table.index]]

    def _dots(self, rows: pd.DataFrame, name: str) -> pd.DataFrame:
        columns = {name: "value", f"{name}_low": "low", f"{name}_high": "high"}
        return rows.reindex(columns=list(columns)).rename(columns=columns)

    def ranks(self) -> Panels:
        tables = [("All tasks", self._overall)]
        if len(self._board.defaults) > 1:
            defaults = {(event.panel.task, event.variant) for event in self._board.defaults}
            for (title, rows), key in zip(
                task_tables(self._board), self._board.events, strict=True
            ):
                tables += [(title, self._shown(rows.set_index("generator")))] * (key in defaults)
        for title, rows in tables:
            if rows["mean_rank"].notna().any():
                yield (
                    title,
                    partial(
                        plots.dots,
                        self._dots(rows, "mean_rank"),
                        self.styles,
                        "Mean rank (1 is best)",
                    ),
                )

    def criteria(self) -> Panels:
        for event in self._board.defaults:
            panel = event.panel
            for metric in event.metrics if panel.settings["r"].nunique() > 1 else ():
                means = mean_of(panel.scores(metric, event.variant), axis=2)
                table = pd.DataFrame(means.T, columns=panel.generators)
                table = self._shown(table.groupby(panel.settings["r"]).mean().T)
                if np.isfinite(table).any(axis=None):
                    yield _title(event), partial(plots.curves, table, self.styles, label(metric))

    def effects(self) -> Panels:
        """At the largest r, where the generator matters most."""
        results = self._board.results
        names = {"estimate": "value", "ci_low": "low", "ci_high": "high"}
        for event in self._board.defaults:
            at = np.concatenate([results.rows_of(metric, event.variant) for metric in names])
            line = results.line_of(at)
            for dataset, r in (
                event.panel.settings.groupby("dataset", sort=False)["r"].max().items()
            ):
                entry = results.manifest["datasets"][str(dataset)]
                chosen = (
                    results.lines[["task", "dataset", "r"]] == [event.panel.task, dataset, r]
                ).all(axis=1)
                chosen &= results.lines["generator"].isin(self.styles) & ("null" not in entry)
                for analysis, rows in results.frame(at[chosen.to_numpy()[line]]).groupby(
                    "analysis"
                ):
                    table = rows.groupby(["generator", "metric"])["value"].median().unstack()
                    table = self._shown(table.reindex(columns=list(names)).rename(columns=names))
                    full = self._full(table, str(dataset), str(analysis), r)
                    if not np.isnan(full).any():
                        title = (
                            f"{dataset}: {analysis}" if len(entry["effects"]) > 1 else f"{dataset}"
                        )
                        title += f", {event.panel.task}" + f" at r = {r:g}" * bool(r)
                        effect = entry["effects"].get(analysis, "estimate")
                        yield (
                            title,
                            partial(
                                plots.forest, _counting_gaps(table, rows), self.styles, full, effect
                            ),
                        )

    def _full(self, table: pd.DataFrame, dataset: str, analysis: str, r: float) -> Any:
        """The full trial's result; where nobody is withheld, that of the real rows."""
        if not r:
            return table.reindex([REAL]).to_numpy()[0]
        trials = self._board.trials.set_index(["dataset", "analysis"]).reindex(
            [(dataset, analysis)]
        )
        return trials[["full_estimate", "full_ci_low", "full_ci_high"]].to_numpy(float)[0]

    def errors(self) -> Panels:
        for title, rows in task_tables(self._board):
            shown = self._shown(rows.set_index("generator"))
            for rate, nominal in (("false_positive_rate", NOMINAL), ("coverage", 1 - NOMINAL)):
                if rate in shown and shown[rate].notna().any():
                    value, error = shown[rate], 1.96 * shown[rate + MC_ERROR]
                    table = pd.DataFrame(
                        {"value": value, "low": value - error, "high": value + error}
                    )
                    yield (
                        title,
                        partial(
                            plots.against_nominal,
                            table.clip(0, 1),
                            self.styles,
                            label(rate),
                            nominal,
                        ),
                    )

    def privacy(self) -> Panels:
        for metric in ("utility_ratio", "detection_auc"):
            if {metric, "membership_auc"} <= set(self._overall):
                axes = {"x": "membership_auc", "y": metric}
                columns = {
                    a + end: self._overall[m + end]
                    for a, m in axes.items()
                    for end in ("", "_low", "_high")
                }
                table = (
                    pd.DataFrame(columns)
                    .assign(pareto=self._overall["pareto"])
                    .dropna(subset=[*axes])
                )
                better = (
                    "Up and left is better"
                    if metric == "utility_ratio"
                    else "Down and left is better"
                )
                yield (
                    better,
                    partial(plots.trade_off, table, self.styles, [*map(label, axes.values())]),
                )

    def datasets(self) -> Panels:
        names = list(self._board.results.manifest["datasets"])
        for event in self._board.defaults:
            totals = event.totals(event.metrics[0]), event.panel.totals(event.scaled())
            table, merit = (
                self._shown(pd.DataFrame(part.by_dataset, event.panel.generators, names))
                for part in totals
            )
            scored = table.columns[table.notna().any()]
            if len(scored):
                title, drawn = f"{_title(event)}: {label(event.metrics[0])}", scored[:MOST_DATASETS]
                title += f", first {MOST_DATASETS} datasets" * (len(scored) > MOST_DATASETS)
                yield title, partial(plots.heat_map, table[drawn], merit[drawn])

    def cost(self) -> Panels:
        for name, title in (("fit_seconds", "One fit"), ("sample_seconds", "One cell's samples")):
            table = self._dots(self._overall, name).clip(lower=1e-6)
            if table["value"].notna().any():
                yield title, partial(plots.dots, table, self.styles, "Seconds", log=True)


def _title(event: Event) -> str:
    return ", ".join(filter(None, [event.panel.task, event.variant]))


def _counting_gaps(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """A generator that lacks half its estimates has no median."""
    lacking = rows["value"].isna().groupby(rows["generator"]).mean() >= 0.5
    return table[~lacking[table.index]]


_KEYS = {"criteria": "all", "privacy": "all", "datasets": ""}
_CAPTIONS = {
    "ranks": "Ranks. The mean of a generator's ranks in single cells, with its 95% interval.",
    "criteria": "Criteria against r. Means over datasets and seeds, as more patients are withheld "
    "from the generator.",
    "effects": "Effects against the full trial. Each generator's median estimate and limits, over "
    "the seeds that have them. The blue line and band are the full trial's estimate and interval; "
    "in matching, those of the real patients. The dotted line is no effect.",
    "errors": "False positives and coverage. On simulated studies, with 95% Monte Carlo limits. "
    "The blue line is the nominal rate.",
    "privacy": "Privacy against utility. Means with 95% intervals. At the blue line the attack "
    "does no better than a coin. A ring marks the Pareto front of detection, membership and time.",
    "datasets": "By dataset. The mean of the metric that ranks each task. Darker is better.",
    "cost": "Cost. Mean wall time on a log scale, of the cells that finished.",
}
