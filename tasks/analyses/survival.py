"""Analyses of the time to an event."""

import math

import numpy as np

from ...data import Analysis, Floats
from .model import Fit, Model, Rows, Undefined, check_finite_ratio, events_per_arm

cox_model = Model(
    needs=("arm", "time", "event"),
    takes=("covariates", "strata"),
    family="binomial",
    effect="hazard ratio",
    imports=(f"{__package__}._cox_solver",),
)
difference_model = Model(
    needs=("arm", "time", "event", "at"),
    family="binomial",
    effect="survival difference",
    imports=("statsmodels.duration.survfunc",),
)


@cox_model("cox")
def cox(rows: Rows, analysis: Analysis) -> Fit:
    """The log hazard ratio, with Efron's ties and a baseline hazard for each stratum."""
    from ._cox_solver import solve

    events = events_per_arm(rows)
    order = np.argsort(-rows.time)
    if analysis.strata:
        order = order[np.argsort(rows.stratum[order], kind="stable")]
    value, se, converged = solve(rows.time, rows.y, rows.weight, rows.x, rows.stratum, order)
    check_finite_ratio(se, converged)
    return Fit(value, se, information=events)


@difference_model("survival-difference")
def survival_difference(rows: Rows, analysis: Analysis) -> Fit:
    """The difference in Kaplan-Meier survival at a time, with Greenwood's variances."""
    assert analysis.at is not None
    (treated, treated_se), (control, control_se) = (
        _survival(rows.time[arm], rows.y[arm], rows.weight[arm], analysis.at)
        for arm in (rows.treated, rows.control)
    )
    return Fit(
        treated - control,
        math.hypot(treated_se, control_se),
        information=(treated_se**-2, control_se**-2),
    )


def _survival(time: Floats, event: Floats, weight: Floats, at: float) -> tuple[float, float]:
    from statsmodels.duration.survfunc import SurvfuncRight

    if not event[time <= at].any():
        raise Undefined(f"no events in one arm by time {at:g}")
    if time.max() < at:
        raise Undefined(f"no patient of one arm is followed to time {at:g}")
    curve = SurvfuncRight(time, event, freq_weights=weight)
    last = np.searchsorted(curve.surv_times, at, side="right") - 1
    if not curve.surv_prob[last] > 0:
        raise Undefined(f"no patient of one arm survives time {at:g}")
    # With weights, the library's own standard error is that of the cumulative hazard.
    events, at_risk = curve.n_events[: last + 1], curve.n_risk[: last + 1]
    survival = float(curve.surv_prob[last])
    return survival, survival * math.sqrt(np.sum(events / (at_risk * (at_risk - events))))
