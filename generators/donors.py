"""Drawing a training row from the group that a synthetic row falls in."""

import numpy as np

from ..data import Ints


class Donors:
    """Training rows, sorted by a group that is numbered from 0."""

    def __init__(self, groups: Ints, size: int = 0) -> None:
        self.counts = np.bincount(groups, minlength=size)
        self._starts = np.cumsum(self.counts) - self.counts
        # NumPy sorts integers of up to 16 bits in linear time.
        self._rows = np.argsort(groups.astype(np.min_scalar_type(len(self.counts))), kind="stable")

    def draw(self, groups: Ints, rng: np.random.Generator) -> Ints:
        """One row from each of `groups`, uniformly. An empty group gives an arbitrary row."""
        offsets = (rng.random(len(groups)) * self.counts[groups]).astype(np.intp)
        return self._rows.take(self._starts[groups] + offsets, mode="clip")
