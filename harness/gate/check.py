"""Comparing two runs, or two generators, cell by cell."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data import Floats, InputError
from ..ranking.duels import holm
from ..ranking.panel import Panel
from ..ranking.resampling import mean_of, variance_of_mean
from ..recipes import CONTROLS
from ..results import Folder, Results
from .facts import cell_findings, flag_findings, guarantee_findings, missing_values
from .figures import Figure, figures
from .pairing import Pairing
from .tolerances import PRIVACY, Gauge, check_tolerances
from .verdict import COLUMNS, FEWEST_SEEDS, TIME, UNDEFINED, Finding, Outcome, Verdict

LEVEL = 0.05
"""The chance that noise alone fails a check, over all its tests."""
UNDEFINED_LEVEL = 0.01
"""The part of it that goes to the counts of undefined cells, if any could reach it."""
_WHERE_DEFINED = "in the cells where both runs define it"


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
        for figure in figures(pairing, task, tolerances or {}):
            facts += missing_values(panel, figure)
            tests += [*_scores(panel, figure), *_undefined(panel, figure)]
        tests += _times(pairing, panel, time)
    judged = [*_judged(tests)]
    facts += [finding for finding in judged if finding.get("note") != _WHERE_DEFINED]
    facts += _uncaught(facts, (f for f in judged if f.get("note") == _WHERE_DEFINED))
    flags = flag_findings(pairing, old)  # A tolerance of the user's stands.
    facts += _uncaught(facts, (f for f in flags if f["metric"] not in (tolerances or {})))
    findings = pd.DataFrame(facts, columns=COLUMNS)
    findings["generator"] = findings["generator"].map(pairing.names)
    return Verdict(findings, int(pairing.sound.sum()), against, _notes(pairing, generators))


def _uncaught(found: list[Finding], more: Iterable[Finding]) -> list[Finding]:
    """The regressions among `more`, less those of a figure that has failed already."""

    def failed(findings: Iterable[Finding]) -> Iterator[tuple[tuple[Any, ...], Finding]]:
        for finding in findings:
            if finding["outcome"] == Outcome.REGRESSION:
                yield tuple(map(finding.get, ("generator", "task", "metric"))), finding

    caught = dict(failed(found))
    return [finding for figure, finding in failed(more) if figure not in caught]


def _scores(panel: Panel, figure: Figure) -> Iterator[Finding]:
    """Undefined cells may hide a worsening of the others, so those are also tested alone."""
    gauge, variant, values, undefined = figure
    labels = {"variant": variant, "kind": "privacy" if gauge.metric in PRIVACY else "score"}
    tests = {(t["generator"], t["dataset"]): t | labels for t in _tests(panel, gauge, values)}
    yield from tests.values()
    if (gaps := (np.abs(undefined[0] - undefined[1]) > 0) | (undefined[0] == 1)).any():
        for test in _tests(panel, gauge, np.where(gaps, np.nan, values)):
            whole = tests[test["generator"], test["dataset"]]
            if test["cells"] < whole["cells"]:
                yield test | labels | {"note": _WHERE_DEFINED}


def _undefined(panel: Panel, figure: Figure) -> Iterator[Finding]:
    """A sign test over cells, since a t-test takes a few worst values for noise.

    Each cell has its own random stream, so by chance either run is as likely to be the one.
    """
    from scipy.special import bdtrc

    old, new = figure.undefined
    lost, mended = (panel.spread(cells).sum(axis=(1, 2)) for cells in (new > old, new < old))
    for g in np.flatnonzero(lost + mended) if np.isfinite(figure.gauge.tolerance) else ():
        yield {
            "generator": panel.generators[g],
            "task": panel.task,
            "variant": figure.variant,
            "kind": UNDEFINED,
            "note": f"{figure.gauge.metric} turned undefined in {lost[g]:,} cells, "
            f"and defined in {mended[g]:,}",
            "p": bdtrc(lost[g] - 1, lost[g] + mended[g], 0.5),
            "excess": lost[g] - mended[g],
            "tested": 0.5 ** (lost[g] + mended[g]) < UNDEFINED_LEVEL,
        }


def _times(pairing: Pairing, panel: Panel, factor: float | None) -> Iterator[Finding]:
    """On the log scale, so that a mean difference is a ratio."""
    seconds = (
        r.values("fit_seconds") + r.values("sample_seconds") for r in (pairing.old, pairing.new)
    )
    old, new = (np.log(np.maximum(values, 1e-6)) for values in seconds)
    values = np.where(pairing.sound, [old, pairing.moved(new, np.nan)], np.nan)
    for test in _tests(panel, Gauge("seconds", -1, np.log(factor or np.inf)), values):
        shown = {key: np.exp(test[key]) for key in ("baseline", "new", "tolerance")}
        yield test | shown | {"kind": TIME}


def _tests(panel: Panel, gauge: Gauge, values: Floats) -> Iterator[Finding]:
    """A paired t-test over seeds for each dataset, and one over all. The r are averaged."""
    from scipy.special import stdtr

    paired = np.isfinite(values).all(axis=0)
    totals = [panel.totals(panel.spread(np.where(paired, v, np.nan), np.nan)) for v in values]
    cells = totals[0].counts.sum(axis=2)
    both = np.array([total.by_seed for total in totals])
    both = np.concatenate([mean_of(both, axis=2)[:, :, None], both], axis=2)
    losses = gauge.sign * (both[0] - both[1])
    seeds, means = (~np.isnan(losses)).sum(axis=2), mean_of(both, axis=3)
    with np.errstate(invalid="ignore", divide="ignore"):
        t = mean_of(losses, axis=2) / np.sqrt(variance_of_mean(losses, axis=2))
    # Beyond its ideal a figure is no better, as with a detection AUC under 0.5.
    merits = np.minimum(
        gauge.sign * means, np.inf if gauge.ideal is None else gauge.sign * gauge.ideal
    )
    datasets = ["", *panel.results.manifest["datasets"]]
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
                "cells": cells[g, d - 1] if d else cells[g].sum(),
                "p": stdtr(max(seeds[g, d] - 1, 1), -t[g, d]),
                "excess": merits[0, g, d] - merits[1, g, d] - gauge.tolerance,
                "tested": np.nanmax(np.abs(losses[g, d])) > 1e-12 and np.isfinite(gauge.tolerance),
            }


def _judged(tests: list[Finding]) -> Iterator[Finding]:
    """Holm's method, over the figures that differ at all, and apart from them over the counts."""
    tested = [test for test in tests if test["tested"]]
    counts = [test for test in tested if test["kind"] == UNDEFINED]
    means = [test for test in tested if test.get("seeds", 0) >= FEWEST_SEEDS]
    share = UNDEFINED_LEVEL / LEVEL
    for family, weight in ((counts, share), (means, 1 - share * bool(counts))):
        for test, p in zip(family, holm(np.array([test["p"] for test in family])), strict=True):
            test["p_adjusted"] = min(p / weight, 1)
    for test in tests:
        if test["tested"] and "p_adjusted" not in test:
            outcome = Outcome.TOO_FEW_SEEDS
        elif test["excess"] > 0 and (test["tested"] or test["kind"] == UNDEFINED):
            beyond_noise = test.get("p_adjusted", 1) < LEVEL
            outcome = Outcome.REGRESSION if beyond_noise else Outcome.WITHIN_NOISE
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
