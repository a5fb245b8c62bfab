"""Comparing two runs, or two generators, cell by cell."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data import Floats, InputError
from ..error_rates import rates
from ..ranking.duels import holm
from ..ranking.panel import Panel
from ..ranking.resampling import mean_of, variance_of_mean
from ..recipes import CONTROLS
from ..results import Folder, Results
from .facts import cell_findings, flag_findings, guarantee_findings
from .pairing import Pairing
from .tolerances import PRIVACY, Gauge, check_tolerances, gauges
from .verdict import COLUMNS, FEWEST_SEEDS, TIME, Outcome, Verdict

LEVEL = 0.05
"""The chance that noise alone fails a check, over all its tests."""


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
        facts += [*cell_findings(pairing, panel), *guarantee_findings(pairing, panel)]
        tests += [*_scores(pairing, panel, tolerances or {}), *_times(pairing, panel, time)]
    facts += _judged(tests)
    # A tolerance of the user's stands, and what a test has caught is not said twice.
    caught = {_figure(f) for f in facts if f["outcome"] == Outcome.REGRESSION}
    for finding in flag_findings(pairing, old):
        if finding["metric"] not in (tolerances or {}) and _figure(finding) not in caught:
            facts.append(finding)
    findings = pd.DataFrame(facts, columns=COLUMNS)
    findings["generator"] = findings["generator"].map(pairing.names)
    return Verdict(findings, int(pairing.sound.sum()), against, _notes(pairing, generators))


def _figure(finding: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(map(finding.get, ("generator", "task", "metric")))


def _scores(pairing: Pairing, panel: Panel, own: Mapping[str, float]) -> Iterator[dict[str, Any]]:
    for variant in pairing.old.manifest["tasks"][panel.task]["variants"]:
        for gauge in gauges(pairing.old, panel.task, own):
            old, new = _figures(pairing, gauge, variant)
            gone = panel.spread(pairing.sound & ~np.isnan(old) & np.isnan(new)).sum(axis=(1, 2))
            for g in np.flatnonzero(gone):
                note = f"{gone[g]:,} cells, which no longer have {gauge.metric}"
                yield {
                    "generator": panel.generators[g],
                    "task": panel.task,
                    "variant": variant,
                    "kind": "missing values",
                    "note": note,
                    "outcome": Outcome.REGRESSION,
                    "tested": False,
                }
            kind = "privacy" if gauge.metric in PRIVACY else "score"
            for test in _tests(pairing, panel, gauge, old, new):
                yield test | {"variant": variant, "kind": kind}


def _figures(pairing: Pairing, gauge: Gauge, variant: str) -> list[Floats]:
    """Of the baseline and the new run. One that is undefined in just one counts as the worst."""

    def read(results: Results, lacking: float) -> Floats:
        if gauge.rate:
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
        yield {"outcome": outcome} | test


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
