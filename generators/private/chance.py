"""The randomness on which privacy rests. Nothing else draws from it."""

import math
import os

import numpy as np

from ...data import Floats, Ints


class Chance:
    """Seeded, for a benchmark that must repeat. With no seed, it is the operating system's."""

    def __init__(self, seed: int | None) -> None:
        self._rng = None if seed is None else np.random.default_rng([seed, 1])

    def uniform(self, *shape: int) -> Floats:
        """Never 0 or 1."""
        size = 8 * math.prod(shape)
        words = np.frombuffer(self._rng.bytes(size) if self._rng else os.urandom(size), np.uint64)
        return np.asarray(((words >> 12) + 0.5) * 2.0**-52).reshape(shape)

    def normal(self, *shape: int) -> Floats:
        from scipy.special import ndtri

        return self._rng.standard_normal(shape) if self._rng else ndtri(self.uniform(*shape))

    def integers(self, below: int, n: int) -> Ints:
        return (self.uniform(n) * below).astype(np.intp)

    def poisson_sample(self, n: int, rate: float) -> Ints:
        """Each of n rows on its own, with chance `rate`. The gaps between them are geometric."""
        found, last = [], -1
        while last < n:
            gaps = np.log(self.uniform(int(1.2 * rate * n) + 20)) / math.log1p(-rate)
            found.append(last + np.cumsum(gaps.astype(np.intp) + 1))
            last = found[-1][-1]
        rows = np.concatenate(found)
        return np.asarray(rows[rows < n])
