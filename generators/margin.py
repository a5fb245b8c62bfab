"""A column's empirical distribution, with ties broken at random."""

import numpy as np

from ..data import Floats


class Margin:
    """Only a continuous one gives values between those that it has seen."""

    def __init__(self, observed: Floats, continuous: bool) -> None:
        self._sorted = np.sort(observed) if len(observed) else np.array([np.nan])
        self._continuous = continuous

    def shares(self, x: Floats, rng: np.random.Generator) -> Floats:
        """Where in (0, 1) each of some observed values lies. Equal ones are spread evenly."""
        order = rng.permutation(len(x))
        order = order[np.argsort(x[order], kind="stable")]
        distinct, firsts, counts = np.unique(x[order], return_index=True, return_counts=True)
        low, high = (np.searchsorted(self._sorted, distinct, side) for side in ("left", "right"))
        tie = np.repeat(np.arange(len(distinct)), counts)
        within = (np.arange(len(x)) - firsts[tie] + 0.5) / counts[tie]
        shares = np.empty(len(x))
        shares[order] = (low[tie] + within * (high - low)[tie]) / len(self._sorted)
        return shares

    def values(self, shares: Floats) -> Floats:
        seen = self._sorted
        if not self._continuous:
            return seen.take((np.clip(shares, 0, 1) * len(seen)).astype(np.intp), mode="clip")
        at = np.clip(shares * len(seen) - 0.5, 0, len(seen) - 1)
        below = at.astype(np.intp)
        return seen[below] + (at - below) * (seen.take(below + 1, mode="clip") - seen[below])
