"""Comparing two runs, or two generators, cell by cell."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data import Floats, InputError, Mask
from ...tasks.protocol import FAILURES
from ..error_rates import RATES, rates
from ..ranking.duels import holm
from ..ranking.panel import Panel
from ..ranking.resampling import mean_of, variance_of_mean
from ..recipes import CONTROLS
from ..results import Folder, Results
from .pairing import Pairing
from .tolerances import PRIVACY, Gauge, check_tolerances, gauges
from .verdict import COLUMNS, FEWEST_SEEDS, TIME, Outcome, Verdict

LEVEL = 0.05
"""The chance that noise alone fails a check, over all its tests."""
BUDGET_SLACK = 1.05
"""What a private fit spends varies a little with its noisy count of rows."""


def check(
    new: Folder,
    baseline: Folder | None = None,
    *,
    generator: str | Iterable[str] = (),
    against: str | None = None,
    tolerances: Mapping[str, float] | None = None,
    time: float | None = None,
) -> Verdict:
    """Is any generator of the run `new` worse than the one of its name in the run `baseline`?

    `generator` limits the check to some. With `against`, it is compared with the generator of that
    name, by default in the same run. `time` is the factor by which it may be slower.
    """
    generators = [generator] if isinstance(generator, str) else list(generator)
    if baseline is None and against is None:
        raise InputError("give a --baseline, or two generators with --generator and --against.")
    if time is not None and not time >= 1:
        raise InputError("--time is the factor by which it may be slower: 1 or more, such as 1.5.")
    results = Results.read(new)
    old = results if baseline is None else Results.read(baseline)
    check_tolerances(old, tolerances or {})
    pairing = Pairing.of(results, old, generators, against)
    facts, tests = [], []
    for task in pairing.old.manifest["tasks"]:
        panel = Panel.of(pairing.old, task)
        facts += [*_cells(pairing, panel), *_guarantees(pairing, panel)]
        tests += [*_scores(pairing, panel, tolerances or {}), *_times(pairing, panel, time)]
    findings = pd.DataFrame([*facts, *_judged(tests)], columns=COLUMNS)
    findings["generator"] = findings["generator"].map(pairing.names)
    return Verdict(findings, int(pairing.sound.sum()), against, _notes(pairing, generators))


def _cells(pairing: Pairing, panel: Panel) -> Iterator[dict[str, Any]]:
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


def _first_reason(results: Results, task: str, generator: str) -> str:
    lines = ((results.lines["task"] == task) & (results.lines["generator"] == generator)).to_numpy()
    at = np.flatnonzero(results.among("status", FAILURES))
    return str(results.rows["reason"].iloc[at[lines[results.line_of(at)]][0]])


def _guarantees(pairing: Pairing, panel: Panel) -> Iterator[dict[str, Any]]:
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


def _scores(pairing: Pairing, panel: Panel, own: Mapping[str, float]) -> Iterator[dict[str, Any]]:
    for variant in pairing.old.manifest["tasks"][panel.task]["variants"]:
        for gauge in gauges(pairing.old, panel.task, own):
            old, new = _figures(pairing, gauge, variant)
            kind = "privacy" if gauge.metric in PRIVACY else "score"
            for test in _tests(pairing, panel, gauge, old, new):
                yield test | {"variant": variant, "kind": kind}


def _figures(pairing: Pairing, gauge: Gauge, variant: str) -> list[Floats]:
    """Of the baseline and the new run. One that is undefined in just one counts as the worst."""

    def read(results: Results, lacking: float) -> Floats:
        if gauge.metric in RATES:
            return rates(results, variant).get(gauge.metric, np.full(results.planned.shape, np.nan))
        return results.values(gauge.metric, variant, lacking)

    def both(lacking: float) -> list[Floats]:
        return [read(pairing.old, lacking), pairing.moved(read(pairing.new, lacking), np.nan)]

    lacks = [np.isinf(values) for values in both(np.inf)]
    old, new = both(gauge.worst or 0)
    return [np.where(lacks[0] & lacks[1] & (old == new), np.nan, old), new]


def _times(pairing: Pairing, panel: Panel, factor: float | None) -> Iterator[dict[str, Any]]:
    """On the log scale, so that a mean difference is a ratio."""
    seconds = (
        r.values("fit_seconds") + r.values("sample_seconds") for r in (pairing.old, pairing.new)
    )
    old, new = (np.log(np.maximum(values, 1e-6)) for values in seconds)
    for test in _tests(
        pairing,
        panel,
        Gauge("seconds", -1, np.log(factor or np.inf)),
        old,
        pairing.moved(new, np.nan),
    ):
        shown = {key: np.exp(test[key]) for key in ("baseline", "new", "tolerance")}
        yield test | shown | {"kind": TIME}


def _tests(
    pairing: Pairing, panel: Panel, gauge: Gauge, old: Floats, new: Floats
) -> Iterator[dict[str, Any]]:
    """A paired t-test over seeds for each dataset, and one over all. The r are averaged."""
    from scipy.special import stdtr

    paired = pairing.sound & np.isfinite(old) & np.isfinite(new)
    if not paired.any():
        return
    cells = (panel.spread(np.where(paired, values, np.nan), np.nan) for values in (old, new))
    both = np.array([panel.totals(values).by_seed for values in cells])
    both = np.concatenate([mean_of(both, axis=2)[:, :, None], both], axis=2)
    losses = gauge.sign * (both[0] - both[1])
    seeds, means = (~np.isnan(losses)).sum(axis=2), mean_of(both, axis=3)
    with np.errstate(invalid="ignore", divide="ignore"):
        t = mean_of(losses, axis=2) / np.sqrt(variance_of_mean(losses, axis=2))
    # Beyond its ideal a figure is no better, as with a detection AUC under 0.5.
    merits = np.minimum(
        gauge.sign * means, np.inf if gauge.ideal is None else gauge.sign * gauge.ideal
    )
    datasets = ["", *pairing.old.manifest["datasets"]]
    for g, d in zip(*np.nonzero(seeds), strict=True):
        if d == 0 or np.count_nonzero(seeds[g]) > 2:
            yield {
                "generator": panel.generators[g],
                "task": panel.task,
                "dataset": datasets[d],
                "metric": gauge.metric,
                "baseline": means[0, g, d],
                "new": means[1, g, d],
                "tolerance": gauge.tolerance,
                "seeds": seeds[g, d],
                "p": stdtr(max(seeds[g, d] - 1, 1), -t[g, d]),
                "excess": merits[0, g, d] - merits[1, g, d] - gauge.tolerance,
                "tested": np.nanmax(np.abs(losses[g, d])) > 1e-12 and np.isfinite(gauge.tolerance),
            }


def _judged(tests: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Holm's method, over the figures that differ at all."""
    family = [test for test in tests if test["tested"] and test["seeds"] >= FEWEST_SEEDS]
    for test, p in zip(family, holm(np.array([test["p"] for test in family])), strict=True):
        test["p_adjusted"] = p
    for test in tests:
        if test["tested"] and test["seeds"] < FEWEST_SEEDS:
            outcome = Outcome.TOO_FEW_SEEDS
        elif test["tested"] and test["excess"] > 0:
            outcome = Outcome.REGRESSION if test["p_adjusted"] < LEVEL else Outcome.WITHIN_NOISE
        else:
            outcome = Outcome.OK
        yield test | {"outcome": outcome}


def _notes(pairing: Pairing, generators: list[str]) -> list[str]:
    old, new = pairing.old, pairing.new
    notes = []
    if unfinished := int((old.planned & ~old.done).sum()):
        notes.append(
            f"The baseline is unfinished, so {unfinished:,} of its cells were not compared."
        )
    if failed := int(old.failed.sum()):
        notes.append(f"{failed:,} cells failed in the baseline, and were not compared.")
    known = {*pairing.names.values(), *CONTROLS}
    added = [name for name in new.lines["generator"].unique() if name not in known]
    if added and not generators:
        notes.append(f"Not in the baseline, and so not checked: {', '.join(added)}.")
    return notes
