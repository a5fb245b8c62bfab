"""One estimate from the analyses of several augmented trials or imputed tables."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from ..data import Ints
from ..metrics import Interval
from .analyses import Estimate, Undefined

Outcome = Interval | Undefined


def attempt[*Arguments, T](
    compute: Callable[[*Arguments], T], *arguments: *Arguments
) -> T | Undefined:
    """The result, or the reason why it does not exist."""
    try:
        return compute(*arguments)
    except Undefined as fault:
        return fault


def rubin(fits: Sequence[Estimate], alpha: float) -> Interval:
    """Rubin's rules for imputed tables. The degrees of freedom are Satterthwaite's."""
    m, first = len(fits), fits[0]
    if m == 1:
        return Interval.wald(first.value, first.se, alpha, first.df)
    values, within = np.array([fit.value for fit in fits]), fmean(fit.se**2 for fit in fits)
    between = (1 + 1 / m) * float(values.var(ddof=1))
    share, df = between / (within + between), min(fit.df for fit in fits)
    doubt = share**2 / (m - 1) + (1 - share) ** 2 / df
    df = min(df, 1 / doubt) if doubt else df
    return Interval.wald(float(values.mean()), math.sqrt(within + between), alpha, df)


def published(refits: Sequence[Estimate], alpha: float) -> Interval:
    """The rule for partially synthetic data, which counts synthetic patients as evidence."""
    return _combined(refits, fmean(refit.se**2 for refit in refits), alpha, math.inf)


def calibrated(refits: Sequence[Estimate], real: Ints, augmented: Ints, alpha: float) -> Interval:
    """The rule that counts only the real patients.

    `real` counts those analysed, by arm and group; `augmented` counts all, for each refit. A real
    patient stands for as many as the group has grown by, and each arm's share of the variance is
    scaled by Kish's design effect of those weights. Where all groups grow alike, that is N / n.
    """
    if not real.any(axis=1).all():
        raise Undefined("an arm has no real patient with complete data")
    growth = (augmented**2 / np.maximum(real, 1)).sum(axis=2) / augmented.sum(axis=2)
    within = fmean(r.se**2 * (r.shares @ g) for r, g in zip(refits, growth, strict=True))
    # Synthetic patients add no degrees of freedom either.
    df = (np.array([refit.df for refit in refits]) - (augmented - real).sum(axis=(1, 2))).min()
    return _combined(refits, within, alpha, max(float(df), 1))


def _combined(refits: Sequence[Estimate], within: float, alpha: float, df: float) -> Interval:
    values = np.array([refit.value for refit in refits])
    between = float(values.var(ddof=1))
    return Interval.wald(float(values.mean()), math.sqrt(within + between / len(values)), alpha, df)
