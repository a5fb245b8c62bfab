"""The findings that need no paired test: lost cells and values, weaker guarantees and new flags."""

from collections.abc import Iterator

import numpy as np

from ...data import Mask
from ...tasks.protocol import FAILURES
from ..ranking.flags import INFLATES, MARGINS, evidence
from ..ranking.panel import Panel
from ..results import Results
from .figures import Figure
from .pairing import Pairing
from .verdict import Finding, Outcome

BUDGET_SLACK = 1.05
"""What a private fit spends varies a little with its noisy count of rows."""
FLAG_ERRORS = 3
"""By so many standard errors, beyond its margin, a flagged figure must be worse than it was."""


def cell_findings(pairing: Pairing, panel: Panel) -> Iterator[Finding]:
    def counts(cells: Mask) -> list[int]:
        return list(panel.spread(cells).sum(axis=(1, 2)))

    for kind, cells in (("new failures", pairing.newly_failed), ("missing cells", pairing.missing)):
        for name, count, done in zip(
            panel.generators, counts(cells), counts(pairing.old.done), strict=True
        ):
            note = f"{count:,} of the baseline's {done:,} cells"
            if count and cells is pairing.newly_failed:
                reason = _first_reason(pairing.new, panel.task, pairing.names[name])
                note += f". The first reason: {reason}"
            outcome = Outcome.REGRESSION if count else Outcome.OK
            yield {
                "generator": name,
                "task": panel.task,
                "kind": kind,
                "outcome": outcome,
                "note": note,
            }
    lost = pairing.missing | pairing.newly_failed
    for name, count in zip(panel.generators, counts(pairing.sound | lost), strict=True):
        if not count:
            note = (
                "the baseline has no cell that finished without failing. Mend it and run it again"
            )
            yield {
                "generator": name,
                "task": panel.task,
                "kind": "nothing to compare",
                "outcome": Outcome.TOO_FEW_SEEDS,
                "note": note,
                "seeds": 0,
            }


def _first_reason(results: Results, task: str, generator: str) -> str:
    lines = ((results.lines["task"] == task) & (results.lines["generator"] == generator)).to_numpy()
    at = np.flatnonzero(results.among("status", FAILURES))
    return str(results.rows["reason"].iloc[at[lines[results.line_of(at)]][0]])


def missing_values(panel: Panel, figure: Figure) -> Iterator[Finding]:
    had, has = ~np.isnan(figure.values)
    gone = panel.spread(had & ~has).sum(axis=(1, 2))
    for g in np.flatnonzero(gone):
        yield {
            "generator": panel.generators[g],
            "task": panel.task,
            "variant": figure.variant,
            "kind": "missing values",
            "outcome": Outcome.REGRESSION,
            "note": f"{gone[g]:,} cells, which no longer have {figure.gauge.metric}",
        }


def guarantee_findings(pairing: Pairing, panel: Panel) -> Iterator[Finding]:
    """A weaker guarantee is no matter of noise. One that is gone counts as infinite."""
    for metric in ("epsilon", "delta", "domain_from_data"):
        old = np.where(pairing.sound, pairing.old.values(metric), np.nan)
        new = np.nan_to_num(
            pairing.moved(pairing.new.values(metric), np.nan), nan=np.inf, posinf=np.inf
        )
        both = (panel.spread(np.where(np.isnan(old), np.nan, v), np.nan) for v in (old, new))
        before, now = (np.fmax.reduce(values, axis=2) for values in both)
        weaker = now > before * BUDGET_SLACK
        for g in np.flatnonzero(~np.isnan(before).all(axis=1)):
            at = weaker[g].argmax() if weaker[g].any() else np.nanargmax(before[g])
            yield {
                "generator": panel.generators[g],
                "task": panel.task,
                "kind": "privacy",
                "metric": metric,
                "baseline": before[g, at],
                "new": now[g, at],
                "outcome": Outcome.REGRESSION if weaker[g, at] else Outcome.OK,
                "note": "the guarantee is weaker" if weaker[g, at] else "",
            }


def flag_findings(pairing: Pairing, baseline: Results) -> Iterator[Finding]:
    """A generator that leaks in some seeds only is too erratic for a t-test, but gets a flag."""
    old, new = evidence(baseline), evidence(pairing.new)
    old = old.assign(renamed=old["generator"].map(pairing.names)).dropna(subset="renamed")
    new = new[new["raised"]].rename(columns={"generator": "renamed"})
    both = new.merge(old, on=["renamed", "task", "dataset", "r", "metric"], suffixes=("", "_old"))
    for row in both.to_dict("records"):
        loss = (row["value"] - row["value_old"]) * np.sign(row["value"] - row["expected"])
        if loss > MARGINS[row["metric"]] + FLAG_ERRORS * np.hypot(row["se"], row["se_old"]):
            yield {key: row[key] for key in ("generator", "task", "dataset", "metric")} | {
                "kind": "score" if row["flag"] == INFLATES else "privacy",
                "baseline": row["value_old"],
                "new": row["value"],
                "outcome": Outcome.REGRESSION,
                "note": f"at r = {row['r']:g} it {row['flag']}",
            }
