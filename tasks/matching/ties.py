"""Among equal scores, matching takes the earlier row. A file sorted by outcome would mislead it."""

import numpy as np

from ...data import Floats
from ..analyses import Undefined
from .pairs import Matcher

TREND = 2.576
"""The normal quantile of a test at the 1% level."""
SHIFT = 0.2
"""In standard errors."""


def order_misleads(matcher: Matcher, caliper: float) -> bool:
    """Whether the order of tied rows predicts the outcome, and its reverse moves the estimate."""
    cohort = matcher.cohort
    if not _predicts_outcome(matcher):
        return False
    try:
        forwards = matcher.ordinary().fit()
        backwards = Matcher(cohort, caliper, np.arange(len(cohort))[::-1]).ordinary().fit()
    except Undefined:
        return True
    return abs(forwards.value - backwards.value) > SHIFT * forwards.se


def _predicts_outcome(matcher: Matcher) -> bool:
    """The permutation test of a trend in ranks, within the groups of one arm and score."""
    cohort = matcher.cohort
    signed = np.where(cohort.treated, -matcher.scores, matcher.scores)
    _, group, sizes = np.unique(signed, return_inverse=True, return_counts=True)

    def centred(x: Floats) -> Floats:
        _, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2)[inverse]
        return np.asarray(ranks - (np.bincount(group, ranks) / sizes)[group])

    rows, place = cohort.analyser.rows, centred(np.arange(len(cohort), dtype=float))
    assert rows is not None
    for outcome in map(centred, (rows.y, rows.time, rows.offset)):
        spreads = np.bincount(group, place**2) * np.bincount(group, outcome**2)
        if (place @ outcome) ** 2 > TREND**2 * np.sum(spreads / np.maximum(sizes - 1, 1)):
            return True
    return False
