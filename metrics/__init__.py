"""Pure functions from tables or estimates to numbers."""

from .declaration import METRICS, Metric, declare
from .hellinger import Histograms, hellinger
from .replicability import (
    Interval,
    ci_overlap,
    decision_agreement,
    estimate_agreement,
    standardized_difference,
)

__all__ = [
    "METRICS",
    "Histograms",
    "Interval",
    "Metric",
    "ci_overlap",
    "decision_agreement",
    "declare",
    "estimate_agreement",
    "hellinger",
    "standardized_difference",
]
