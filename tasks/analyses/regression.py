"""Analyses of continuous, binary and count outcomes."""

import numpy as np

from ...data import Analysis, Floats
from . import estimating, glm
from .model import Fit, Model, Rows, Undefined, check_finite_ratio, events_per_arm, identified

_LINEAR = ("statsmodels.regression.linear_model",)
_OUTCOME = ("arm", "outcome")

mean_model = Model(
    ("outcome",), effect="mean", descriptive=True, imports=("statsmodels.stats.weightstats",)
)
linear_model = Model(_OUTCOME, ("covariates",), "gaussian", "difference", imports=_LINEAR)
logistic_model = Model(_OUTCOME, ("covariates",), "binomial", "odds ratio")
poisson_model = Model(_OUTCOME, ("covariates", "offset"), "poisson", "rate ratio")
gee_model = Model(
    (*_OUTCOME, "family"),
    ("covariates", "offset", "correlation"),
    clustered=True,
    imports=("scipy.sparse", "statsmodels.genmod.families"),
)


@mean_model("mean")
def mean(rows: Rows, analysis: Analysis) -> Fit:
    """The mean outcome of all patients, with Student's interval."""
    from statsmodels.stats.weightstats import DescrStatsW

    _check_spread(rows.y, terms=1)
    summary = DescrStatsW(rows.y)
    return Fit(summary.mean, summary.std_mean, len(rows.y) - 1)


@linear_model("linear")
def linear(rows: Rows, analysis: Analysis) -> Fit:
    """The difference in means by least squares, with the classical standard error."""
    from statsmodels.regression.linear_model import WLS

    x = _design(rows)
    _check_spread(rows.y, terms=x.shape[1])
    df = rows.weight.sum() - x.shape[1]
    if df <= 0:
        raise Undefined(f"the weights must add up to over {x.shape[1]}")
    result = WLS(rows.y, x, rows.weight, hasconst=True).fit()
    if result.ssr < 1e-20 * result.centered_tss:
        raise Undefined("the covariates and the arm determine the outcome exactly")
    return Fit(result.params[-1], result.bse[-1] * (result.df_resid / df) ** 0.5, float(df))


@logistic_model("logistic")
def logistic(rows: Rows, analysis: Analysis) -> Fit:
    """The log odds ratio."""
    return _generalised(rows, _design(rows), "binomial")[0]


@poisson_model("poisson")
def poisson(rows: Rows, analysis: Analysis) -> Fit:
    """The log rate ratio, with dispersion 1. The offset is on the log scale."""
    return _generalised(rows, _design(rows), "poisson")[0]


@gee_model("gee")
def gee(rows: Rows, analysis: Analysis) -> Fit:
    """The marginal effect over a patient's rows, with the sandwich standard error."""
    x, family = _design(rows), analysis.family or "gaussian"
    if family == "gaussian":
        _check_spread(rows.y, terms=x.shape[1])
        start = np.asarray(np.linalg.lstsq(x, rows.y - rows.offset)[0], float)
    else:
        # A sandwich error stays small under separation, so the plain fit has to look for it.
        start = _generalised(rows, x, family)[1]
    return Fit(*estimating.solve(rows, x, family, analysis.correlation != "independence", start))


def _generalised(rows: Rows, x: Floats, family: str) -> tuple[Fit, Floats]:
    events_per_arm(rows)
    if family == "binomial" and not all(rows.per_arm(1 - rows.y)):
        raise Undefined("separation: every patient of one arm has the event")
    coefficients, se, information = glm.solve(rows.y, x, family, rows.offset, rows.weight)
    check_finite_ratio(se[-1])
    return Fit(coefficients[-1], se[-1], information=rows.per_arm(information)), coefficients


def _design(rows: Rows) -> Floats:
    return np.column_stack([np.ones(len(rows.x)), identified(rows.x)])


def _check_spread(y: Floats, terms: int) -> None:
    if len(y) <= terms:
        raise Undefined(f"the model needs at least {terms + 1} complete rows")
    if y.min() == y.max():
        raise Undefined("the outcome is constant")
