"""One estimate from the analyses of several augmented trials."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ..metrics import Interval
from .analyses import Estimate, Undefined


def published(refits: Sequence[Estimate], alpha: float) -> Interval:
    """The rule for partially synthetic data, which counts synthetic patients as evidence."""
    return _combined(refits, fmean(refit.se**2 for refit in refits), alpha, math.inf)


def calibrated(refits: Sequence[Estimate], observed: Sequence[int], alpha: float) -> Interval:
    """The rule that counts only the real patients, of whom each arm has `observed` analysed.

    Each arm's share of the variance is scaled by that arm's growth. Where the arms grow in
    proportion, this is the single factor N / n.
    """
    if min(observed) == 0:
        raise Undefined("an arm has no real patient with complete data")
    within = fmean(
        refit.se**2 * share * size / real * len(observed)
        for refit in refits
        for share, size, real in zip(refit.shares, refit.patients, observed, strict=True)
    )
    # Synthetic patients add no degrees of freedom either.
    df = min(refit.df - sum(refit.patients) for refit in refits) + sum(observed)
    return _combined(refits, within, alpha, max(df, 1))


def _combined(refits: Sequence[Estimate], within: float, alpha: float, df: float) -> Interval:
    values = np.array([refit.value for refit in refits])
    between = float(values.var(ddof=1))
    return Interval.wald(float(values.mean()), math.sqrt(within + between / len(values)), alpha, df)
