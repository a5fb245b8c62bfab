"""Which of two generators wins more often, and whether that is beyond noise."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ...data import Floats, Ints, Mask
from .resampling import Totals, mean_of, variance_of_mean

LEVEL = 0.05
MOST_COMPARED = 500
_CAUTION = 1.5
"""A few seeds can agree by luck. So the standard error is never under this over their count."""

Ranks = tuple[Floats, Callable[[Floats], Totals]]
"""Each cell's ranks in one task, and how to total values of their shape."""


def duels(tasks: Sequence[Ranks]) -> pd.DataFrame:
    """For generators `first` < `second`: the `win_rate` of the first, `p`, and `p_adjusted`."""
    count = len(tasks[0][0])
    first, second = np.triu_indices(count if count <= MOST_COMPARED else 0, k=1)
    found = [np.zeros((2, 0))]
    for g in np.unique(first):
        wins = [total(np.sign(ranks[g + 1 :] - ranks[g])) for ranks, total in tasks]
        margin = mean_of(np.array([part.mean for part in wins]), axis=0)
        units = mean_of(np.array([part.by_seed for part in wins]), axis=0)
        found.append(np.array([(1 + margin) / 2, _p_values(margin, units)]))
    rate, p = np.concatenate(found, axis=1)
    columns = {"first": first, "second": second, "win_rate": rate, "p": p, "p_adjusted": holm(p)}
    return pd.DataFrame(columns)


def _p_values(margin: Floats, units: Floats) -> Floats:
    """A t-test whose variance is that between datasets, but no less than the seeds' alone.

    `units` is opponents by datasets by seeds. The degrees of freedom are Satterthwaite's.
    """
    from scipy.special import stdtr

    seeds = (~np.isnan(units)).sum(axis=2)
    datasets, n = (seeds > 0).sum(axis=1), np.maximum(seeds.sum(axis=1), 1)
    means = mean_of(units, axis=2)
    within = mean_of(variance_of_mean(units, axis=2), axis=1) / np.maximum(datasets, 1)
    between = np.maximum(np.nan_to_num(variance_of_mean(means, axis=1)) - within, 0)
    parts = np.array([between, within, (_CAUTION / n) ** 2])
    freedoms = np.maximum([datasets - 1, n - datasets, n - 1], 1)
    variance = parts.sum(axis=0)
    freedom = np.minimum(variance**2 / (parts**2 / freedoms).sum(axis=0), freedoms[2])
    p: Floats = 2 * stdtr(freedom, -np.abs(margin) / np.sqrt(variance))
    return np.nan_to_num(p, nan=1)


def holm(p: Floats) -> Floats:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def clear_wins(merit: Floats, failures: Ints, pairs: pd.DataFrame) -> Mask:
    """Winners by losers. Failures are no noise, so being ahead with fewer is a clear win too."""
    untested = len(merit) > MOST_COMPARED
    beats = (merit[:, None] > merit) & ((failures[:, None] < failures) | untested)
    clear = pairs[pairs["p_adjusted"] < LEVEL]
    beats[clear["first"], clear["second"]] |= clear["win_rate"] > 0.5
    beats[clear["second"], clear["first"]] |= clear["win_rate"] < 0.5
    return np.asarray(beats)


def shared_ranks(merit: Floats, grades: Ints, beats: Mask, controls: Mask) -> Ints:
    """Down the order, generators share a rank until they have clearly beaten all the rest.

    A control's wins count only while it has its rank to itself, or it would part two equals.
    """
    order, ranks = np.lexsort((-merit, grades)), np.zeros(len(merit), dtype=np.intp)
    rank, beaten = 1, dict[bool, Mask]()
    for place, g in enumerate(order, start=1):
        ranks[g], kind = rank, bool(controls[g])
        beaten[kind] = beaten.get(kind, False) | beats[g]
        if (beaten[min(beaten)] | (grades > grades[g]))[order[place:]].all():
            rank, beaten = place + 1, {}
    return ranks
