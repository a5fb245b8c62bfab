"""Fidelity of the time to an event."""

import numpy as np

from ..data import Floats
from ..data.errors import Undefined
from .comparison import Comparison
from .declaration import Inapplicable, Measured, metric


@metric("fidelity", ideal=0, worst=1)
def survival_distance(tables: Comparison) -> Measured:
    """The mean gap between the real and synthetic Kaplan-Meier curves of each arm."""
    outcome, arm = tables.reference.study.survival, tables.schema.roles.arm
    if outcome is None:
        raise Inapplicable("the study names no time to an event")
    both = [tables.real.named, tables.synthetic.named]
    outcomes = [outcome.read(columns) for columns in both]
    groups = [
        columns[arm][1] if arm else np.zeros(len(y))
        for columns, (y, _) in zip(both, outcomes, strict=True)
    ]
    parts: dict[tuple[str, ...], float] = {}
    for code in np.unique(groups[0][~np.isnan(outcomes[0][0])]):
        label = f"{arm} = {tables.schema[arm].levels[int(code)]}" if arm else "all patients"
        chosen = [(g == code) & ~np.isnan(y) for g, (y, _) in zip(groups, outcomes, strict=True)]
        real, other = ((y[c], time[c]) for c, (y, time) in zip(chosen, outcomes, strict=True))
        if not len(other[0]):
            raise Undefined(f"no synthetic patient has a usable outcome for {label}")
        end = real[1].max()
        if not end:
            raise Undefined(f"all real times are 0 for {label}")
        steps = np.unique(np.concatenate([[0], real[1], np.minimum(other[1], end)]))
        gaps = np.abs(_survival(*real, steps[:-1]) - _survival(*other, steps[:-1]))
        parts[label,] = float(gaps @ np.diff(steps) / end)
    if not parts:
        raise Undefined("no real patient has a usable outcome")
    return Measured(float(np.mean(list(parts.values()))), parts=lambda: parts)


def _survival(event: Floats, time: Floats, at: Floats) -> Floats:
    from scipy import stats

    curve = stats.ecdf(stats.CensoredData.right_censored(time, event == 0))
    return np.asarray(curve.sf.evaluate(at))
