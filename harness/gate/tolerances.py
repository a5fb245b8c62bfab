"""What is gated, and how much worse each figure may get."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ...data import InputError
from ...data.errors import suggest
from ..error_rates import RATES
from ..ranking.flags import NOMINAL
from ..ranking.panel import declared, signs
from ..results import Results

PRIVACY = {
    "membership_auc": 0.02,
    "membership_tpr": 0.02,
    "nearer_to_training": 0.03,
    "new_rows": 0.01,
    "attribute_inference": 0.03,
    "linkability": 0.03,
    "singling_out": 0.03,
}
"""Distances such as `dcr_ratio` are left out: they also fall when a poor generator gets better."""
TOLERANCES = {
    "detection_auc": 0.02,
    "column_shapes": 0.005,
    "pair_trends": 0.002,
    "association_difference": 0.005,
    "hellinger": 0.01,
    "hellinger_multivariate": 0.01,
    "validity": 0.005,
    **PRIVACY,
    **dict.fromkeys(RATES, 0.02),
}
_NOMINAL = {"false_positive_rate": NOMINAL, "coverage": 1 - NOMINAL}
SHARE_OF_SPAN = 0.02
"""For any other headline metric: of the way from its ideal to its worst."""


class Gauge(NamedTuple):
    metric: str
    sign: int
    """1 if more is better, and -1 if less is."""
    tolerance: float
    ideal: float | None = None
    worst: float | None = None
    rate: bool = False
    """Whether it is an error rate of the simulated studies, and so no stored metric."""


def gauges(results: Results, task: str, own: Mapping[str, float]) -> list[Gauge]:
    """The figures of a task that may be gated. `own` changes or adds tolerances."""
    headline = [metric["name"] for metric in results.manifest["tasks"][task]["headline"]]
    found = []
    for name in dict.fromkeys([*headline, *TOLERANCES, *own]):
        metric, tolerance = declared(results, task, name), own.get(name, TOLERANCES.get(name))
        if name in RATES and name not in headline:
            sign = -1 if name == RATES[0] else 1
            found.append(Gauge(name, sign, tolerance or 0, _NOMINAL.get(name), rate=True))
        elif sign := signs(results, task, name):
            span = 1 if metric.ideal is None else abs(metric.ideal - (metric.worst or 0))
            tolerance = SHARE_OF_SPAN * span if tolerance is None else tolerance
            found.append(Gauge(name, sign, tolerance, metric.ideal, metric.worst))
    return found


def check_tolerances(results: Results, own: Mapping[str, object]) -> None:
    stored = results.rows["metric"].unique().tolist()
    known = [m for m in stored if any(signs(results, t, m) for t in results.manifest["tasks"])]
    for name, value in own.items():
        if name not in (*known, *RATES):
            hint = suggest(name, known)
            raise InputError(f"the baseline has no metric '{name}' that can be gated. {hint}")
        if isinstance(value, bool) or not (
            isinstance(value, int | float) and 0 <= value <= math.inf
        ):
            raise InputError(f"the tolerance of {name} must be a number, from 0 up.")
