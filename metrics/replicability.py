"""The four criteria by which an analysis replicates the full trial's (El Kababji et al. 2025)."""

import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple, Self

from .declaration import declare

_criterion = partial(declare, ideal=1, worst=0, group="accrual")
_criterion("estimate_agreement", "The estimate lies in the full trial's interval.")
_criterion("decision_agreement", "Both are non-significant, or significant with one sign.")
_criterion("standardized_difference", "The estimates differ by at most 1.96 standard errors.")
_criterion("ci_overlap", "The mean share of each interval that the other one covers.")


class Interval(NamedTuple):
    """An estimate with its standard error and confidence limits."""

    estimate: float
    se: float
    low: float
    high: float

    @classmethod
    def wald(cls, estimate: float, se: float, alpha: float = 0.05, df: float = math.inf) -> Self:
        """Normal limits, or Student's where `df` is finite."""
        if math.isinf(df):
            quantile = NormalDist().inv_cdf(1 - alpha / 2)
        else:
            from scipy.special import stdtrit

            quantile = float(stdtrit(df, 1 - alpha / 2))
        return cls(estimate, se, estimate - quantile * se, estimate + quantile * se)

    @property
    def decision(self) -> int:
        """1 or -1 if the interval lies above or below zero; else 0."""
        return int(self.low > 0) - int(self.high < 0)


def estimate_agreement(full: Interval, other: Interval) -> float:
    return float(full.low <= other.estimate <= full.high)


def decision_agreement(full: Interval, other: Interval) -> float:
    return float(full.decision == other.decision)


def standardized_difference(full: Interval, other: Interval) -> float:
    return float(abs(other.estimate - full.estimate) <= 1.96 * math.hypot(full.se, other.se))


def ci_overlap(full: Interval, other: Interval) -> float:
    shared = max(0.0, min(full.high, other.high) - max(full.low, other.low))
    return (shared / (full.high - full.low) + shared / (other.high - other.low)) / 2
