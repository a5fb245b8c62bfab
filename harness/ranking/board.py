"""The leaderboard's tables: by task, overall, and by pair."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ...data import InputError, Mask
from ...data.errors import suggest
from ..error_rates import describe_errors
from ..recipes import CONTROLS
from ..results import Folder, Results
from .contest import GAIN, RANKS, STANDING, Contest, Event, pooled_rates
from .duels import LEVEL
from .flags import evidence, raised_by_generator
from .merging import choose, narrowed, read_all
from .panel import Panel
from .resampling import estimate
from .trials import describe_trials

OVERALL = "overall"
BUDGET = ("epsilon", "domain_from_data")
COUNTS = ["planned", "cells", "compared", "failed", "undefined"]
HEADLINE = ["detection_auc", "utility_ratio", "membership_auc", "new_rows"]
REPLICATION = "replication_gain"
VIEWS = ("tasks", "overall", "pairs", "flags", "error_rates")
_PAIR = ["task", "variant", "generator", "opponent", "score_difference", "win_rate"]

_TAKEN = {*_PAIR[:3], *RANKS, *STANDING, *COUNTS, GAIN, REPLICATION}
_TAKEN |= {"control", "flags", "pareto", "overall_rank"}

Names = str | Iterable[str]


def leaderboard(
    folder: Folder,
    *others: Folder,
    view: Literal["tasks", "overall", "pairs", "flags", "error_rates"] = "tasks",
    task: Names = (),
    dataset: Names = (),
    generator: Names = (),
    metric: Names = (),
    r: float | Iterable[float] = (),
) -> pd.DataFrame:
    """The rankings of one or more runs, finished or not, the best first.

    `tasks` has a row for each task, variant and generator, the default variant first. `overall`
    has one for each generator, `pairs` one for each comparison, and `flags` the tests behind those.
    """
    if view not in VIEWS:
        raise InputError(f"unknown view '{view}'. {suggest(view, VIEWS)}")
    filters = {"task": task, "dataset": dataset, "generator": generator, "metric": metric, "r": r}
    table: pd.DataFrame = getattr(Board.read([folder, *others], **filters), view)
    return table


def column_of(metric: str) -> str:
    """A user's metric may have the name of one of ours."""
    return f"own_{metric}" if metric in _TAKEN else metric


@dataclass(frozen=True, eq=False)
class Board:
    results: Results
    metrics: Sequence[str] = ()
    """To show and rank by, in place of each task's headline."""
    unfiltered: Results | None = None
    """What the flags rest on, so that leaving a task out hides no leak."""

    @classmethod
    def read(cls, folders: Sequence[Folder], **filters: Any) -> Self:
        def wanted(key: str) -> list[Any]:
            value = filters.get(key, ())
            return [value] if isinstance(value, str | int | float) else list(value or ())

        results = read_all(folders)
        lines = choose(results, "generator", wanted("generator"))
        lines |= results.lines["generator"].isin(CONTROLS).to_numpy()
        whole = narrowed(results, lines & choose(results, "dataset", wanted("dataset")))
        part = narrowed(
            whole, choose(whole, "task", wanted("task")) & choose(whole, "r", wanted("r"))
        )
        stored = part.rows["metric"].unique().tolist()
        for name in wanted("metric"):
            if name not in stored:
                raise InputError(f"the results have no metric '{name}'. {suggest(name, stored)}")
        return cls(part, list(dict.fromkeys(wanted("metric"))), whole)

    @cached_property
    def panels(self) -> dict[str, Panel]:
        return {task: Panel.of(self.results, task) for task in self.results.manifest["tasks"]}

    @cached_property
    def events(self) -> dict[tuple[str, str], Event]:
        """By task and variant, among the generators that can be compared."""
        events = {}
        for name, task in self.results.manifest["tasks"].items():
            own = (self.results.lines["task"] == name).to_numpy()
            chosen = [
                m for m in self.metrics if own[self.results.line_of(self.results.rows_of(m))].any()
            ]
            if chosen or not self.metrics:
                panel = self.panels[name].among(self.panels[name].comparable())
                for variant in task["variants"]:
                    metrics = chosen or [metric["name"] for metric in task["headline"]]
                    events[name, variant] = Event(panel, variant, metrics)
        return events

    @cached_property
    def defaults(self) -> list[Event]:
        """The first variant of each task."""
        tasks = self.results.manifest["tasks"]
        return [
            e for (task, variant), e in self.events.items() if variant == tasks[task]["variants"][0]
        ]

    @cached_property
    def contests(self) -> dict[tuple[str, str], Contest]:
        """Of each event in which anybody can be ranked."""
        able = {key: event.contestants for key, event in self.events.items()}
        return {
            key: Contest([self.events[key].among(names)]) for key, names in able.items() if names
        }

    @cached_property
    def final(self) -> Contest | None:
        """Of the generators that are ranked in every task."""
        keys = ((event.panel.task, event.variant) for event in self.defaults)
        contests = [self.contests[key] for key in keys if key in self.contests]
        entered = [set(contest.generators) for contest in contests]
        names = [g for g in self._generators if entered and all(g in e for e in entered)]
        events = [contest.events[0].among(names) for contest in contests]
        return Contest(events, self._raised) if names else None

    @cached_property
    def _generators(self) -> list[str]:
        return list(self.results.lines["generator"].unique())

    @cached_property
    def flags(self) -> pd.DataFrame:
        return evidence(self.unfiltered or self.results)

    @cached_property
    def _raised(self) -> dict[str, list[str]]:
        return raised_by_generator(self.flags)

    @cached_property
    def tasks(self) -> pd.DataFrame:
        tables = []
        overall = self.overall.set_index("generator")["rank"]
        for (task, variant), event in self.events.items():
            columns: dict[str, Any] = {}
            for metric in event.metrics:
                columns |= estimate(column_of(metric), [event.totals(metric)])
            columns |= estimate(GAIN, [event.gain()])
            table = self._table([event], self.contests.get((task, variant)), columns)
            table.insert(0, "variant", variant)
            table.insert(0, "task", task)
            tables.append(table.assign(overall_rank=overall[table["generator"]].array))
        return pd.concat(tables, ignore_index=True) if tables else self.overall[:0]

    @cached_property
    def overall(self) -> pd.DataFrame:
        events = self.final.events if self.final else [e.among([]) for e in self.defaults]
        columns: dict[str, Any] = {}
        for metric in self.metrics or HEADLINE:
            parts = [part for event in events if (part := event.totals(metric)).counts.any()]
            columns |= estimate(column_of(metric), parts) if parts else {}
        replications = [event.gain() for event in events if event.metrics[0] == "ci_overlap"]
        columns |= estimate(REPLICATION, replications) if replications else {}
        table = self._table(events, self.final, columns)
        return table.assign(pareto=_on_the_front(table))

    def _table(
        self, events: Sequence[Event], contest: Contest | None, columns: dict[str, Any]
    ) -> pd.DataFrame:
        """The rows of all the generators of these tasks, whether or not they are compared."""
        counts = pd.concat(
            [self._counts(event.panel) for event in events] or [pd.DataFrame(columns=COUNTS)]
        )
        counts = counts.groupby(level=0, sort=False).sum()
        compared = events[0].panel.generators if events else []
        columns = columns | pooled_rates(events) | _costs(events)
        ends = [f"{name}{end}" for name in STANDING for end in ("", "_low", "_high")]
        standings = (
            contest.standings if contest else pd.DataFrame(columns=[*RANKS, *ends], dtype=float)
        )
        table = pd.DataFrame(
            {"generator": counts.index, "control": counts.index.isin(CONTROLS)}, counts.index
        )
        table["flags"] = [", ".join(self._raised.get(name, ())) for name in counts.index]
        table = table.join([standings, pd.DataFrame(columns, index=compared), counts], how="left")
        for at, name in enumerate(RANKS):
            table.insert(at, name, table.pop(name).astype("Int64"))
        return table.sort_values("rank", kind="stable", ignore_index=True)

    def _counts(self, compared: Panel) -> pd.DataFrame:
        results, panel = self.results, self.panels[compared.task]
        cells = {"planned": results.planned, "cells": results.done, "failed": results.failed}
        cells["undefined"] = self._undefined
        sums = {name: panel.spread(mask).sum(axis=(1, 2)) for name, mask in cells.items()}
        counts = pd.DataFrame(sums, index=panel.generators)
        counts["compared"] = counts.index.isin(compared.generators) * int(compared.shared.sum())
        return counts[COUNTS]

    @cached_property
    def _undefined(self) -> Mask:
        return self.results.cells(self.results.undefined_headlines)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        contests = [*([((OVERALL, ""), self.final)] if self.final else []), *self.contests.items()]
        tables = [c.pairs.assign(task=task, variant=variant) for (task, variant), c in contests]
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        table = table.reindex(columns=[*_PAIR, "p", "p_adjusted"])
        return table.assign(clear=table["p_adjusted"] < LEVEL)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return describe_trials(self.results)

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        return describe_errors(self.results)


def _costs(events: Sequence[Event]) -> dict[str, Any]:
    """The mean seconds of the fits that finished, and the most privacy that one spent."""
    columns = {}
    for name in ("fit_seconds", "sample_seconds") if events else ():
        means = [event.panel.totals(event.panel.values(name)).mean for event in events]
        columns[name] = pd.DataFrame(means).mean().to_numpy()
    spent = {
        name: [np.fmax.reduce(e.panel.values(name), axis=(1, 2)) for e in events] for name in BUDGET
    }
    if not np.isnan(spent[BUDGET[1]]).all():
        columns |= {name: np.fmax.reduce(values) for name, values in spent.items()}
    return columns


def _on_the_front(table: pd.DataFrame) -> Mask:
    """Whether no other generator is as good in fidelity, privacy and time, and better in one."""
    costs = table.reindex(columns=["detection_auc", "membership_auc"]).clip(lower=0.5)
    costs["seconds"] = table.reindex(columns=["fit_seconds", "sample_seconds"]).sum(
        axis=1, min_count=1
    )
    points = costs.mask(table["control"]).to_numpy(float)
    beaten = [((points <= p).all(axis=1) & (points < p).any(axis=1)).any() for p in points]
    return np.asarray(~np.isnan(points).any(axis=1) & ~np.array(beaten, dtype=bool))
