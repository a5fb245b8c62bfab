"""The figures of a study's report. Each draws on the axes that it is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data import Floats, Ints, Mask
from ...metrics import Interval
from ...tasks.analyses import Analyser
from ..html.axes import BLUE, GREEN, GREY, ORANGE, label_rows, log_scale, shortened
from .findings import Section

IMBALANCE = 0.1
STAGES = {"before": GREY, "ordinary": "#222222", "partial": GREEN, "full": BLUE}
_MOST_CONFOUNDERS = 25


def forest(section: Section, axes: Any) -> None:
    ratio = section.effect.endswith("ratio")
    for at, line in enumerate(section.lines):
        if isinstance(line.result, Interval):
            estimate, _, low, high = np.exp(np.clip(line.result, -50, 50)) if ratio else line.result
            colour = ORANGE if "published" in line.method else BLUE if at else STAGES["ordinary"]
            axes.plot([low, high], [at, at], color=colour, linewidth=1.8)
            axes.plot(estimate, at, "s", color=colour)
    if section.effect != "mean":
        axes.axvline(int(ratio), color=GREY, linewidth=0.8, linestyle="--")
    if ratio:
        log_scale(axes)
    label_rows(axes, [line.label for line in section.lines], inches=0.36)
    axes.set_xlabel(f"{section.effect.capitalize()}, with its {section.confidence} interval")


def survival(analyser: Analyser, source: Ints, axes: Any) -> None:
    """`source` is each row's refill, or -1. A grid of times keeps patients' own out of the file."""
    from statsmodels.duration.survfunc import SurvfuncRight

    rows, usable = analyser.rows, analyser.usable
    assert rows is not None
    times = np.linspace(0, float(f"{rows.time[usable & (source < 0)].max(initial=0):.2g}"), 200)

    def curve(chosen: Mask) -> Floats:
        fit = SurvfuncRight(rows.time[chosen], rows.y[chosen])
        steps = np.append(1, fit.surv_prob)[np.searchsorted(fit.surv_times, times, side="right")]
        return np.where(times <= rows.time[chosen].max(), steps, np.nan)

    for name, arm, colour in (("Treated", rows.treated, BLUE), ("Control", rows.control, ORANGE)):
        real = usable & arm & (source < 0)
        if real.any():
            refills = (real | (usable & arm & (source == k)) for k in range(source.max() + 1))
            mean = np.mean([*map(curve, refills)], axis=0)
            axes.step(times, curve(real), where="post", color=colour, label=f"{name}, real")
            axes.step(times, mean, "--", where="post", color=colour, label=f"{name}, augmented")
    axes.set(xlabel=analyser.analysis.time, ylabel="Free of the event", ylim=(0, 1.02), xmargin=0)
    _legend(axes)


def balance(differences: pd.DataFrame, axes: Any) -> None:
    sizes = differences.abs()
    worst = sizes.loc[sizes.max(axis=1).nlargest(_MOST_CONFOUNDERS).index]
    for (stage, values), marker in zip(worst.items(), "oxs^", strict=False):
        style = {"color": STAGES[str(stage)], "label": stage, "markerfacecolor": "none"}
        axes.plot(values, range(len(worst)), marker, clip_on=False, **style)
    axes.axvline(IMBALANCE, color=GREY, linewidth=0.8, linestyle="--")
    label_rows(axes, [*map(shortened, worst.index)], inches=0.26)
    axes.set(xlabel="Standardised difference, without its sign", xlim=(0, None))
    _legend(axes)


def overlap(histograms: Mapping[str, Floats], span: tuple[float, float], axes: Any) -> None:
    for stage, (treated, controls) in histograms.items():
        edges = np.linspace(*span, len(treated) + 1)
        style = {"color": STAGES[stage], "fill": stage == "before"}
        style |= {"alpha": 0.3} if stage == "before" else {"linewidth": 1.3}
        axes.stairs(treated, edges, label=stage, **style)
        axes.stairs(-controls, edges, **style)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.yaxis.set_major_formatter(lambda share, _: f"{abs(share):.0%}")
    axes.set(xlabel="Probability of treatment", ylabel="Share of the arm")
    _legend(axes)


def _legend(axes: Any) -> None:
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)
