"""Pure functions from tables or estimates to numbers."""

from .comparison import Comparison, Reference
from .declaration import METRICS, Inapplicable, Measured, Metric, declare, measure, metric
from .hellinger import Histograms
from .replicability import (
    Interval,
    ci_overlap,
    decision_agreement,
    estimate_agreement,
    standardized_difference,
)
from .study import Study

__all__ = [
    "METRICS",
    "Comparison",
    "Histograms",
    "Inapplicable",
    "Interval",
    "Measured",
    "Metric",
    "Reference",
    "Study",
    "ci_overlap",
    "decision_agreement",
    "declare",
    "estimate_agreement",
    "measure",
    "metric",
    "standardized_difference",
]
