"""Means over datasets, with intervals from a bootstrap of whole datasets and then of seeds."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ...data import Floats, Ints, Mask

RESAMPLES = 2000
MOST_BLOCKS = 200
"""More seeds than this are resampled in so many blocks, so that the cost stops growing."""


def mean_of(values: Floats, axis: int) -> Floats:
    """Of the values that are there. NaN, and no warning, where none is."""
    there = ~np.isnan(values)
    return _ratio(np.where(there, values, 0).sum(axis), there.sum(axis))


def variance_of_mean(values: Floats, axis: int) -> Floats:
    """Zero where there is one value."""
    deviations = values - np.expand_dims(mean_of(values, axis), axis)
    freedom = np.maximum((~np.isnan(values)).sum(axis) - 1, 1)
    return np.asarray(mean_of(deviations**2, axis) / freedom)


def _ratio(sums: Floats, counts: Floats | Ints) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return sums / counts


class Totals(NamedTuple):
    """Generators by datasets by seeds. The values of r share patients, so they stay together."""

    sums: Floats
    counts: Floats

    @classmethod
    def of(cls, values: Floats, dataset: Ints, datasets: int) -> Self:
        """`values` is generators by settings by seeds, and `dataset` is that of each setting.

        A generator with an infinite value, which stands for a lacking one, has no mean.
        """
        there = ~np.isnan(values) & ~np.isinf(values).any(axis=(1, 2), keepdims=True)
        seeds = values.shape[2]
        starts = np.arange(min(seeds, MOST_BLOCKS)) * seeds // min(seeds, MOST_BLOCKS)
        totals = np.zeros((2, len(values), datasets, len(starts)))
        for total, part in zip(totals, (np.where(there, values, 0), there), strict=True):
            blocks = np.add.reduceat(part, starts, axis=2, dtype=float)
            for setting, at in enumerate(dataset):
                total[:, at] += blocks[:, setting]
        return cls(*totals)

    @property
    def by_seed(self) -> Floats:
        return _ratio(self.sums, self.counts)

    @property
    def by_dataset(self) -> Floats:
        return _ratio(self.sums.sum(axis=2), self.counts.sum(axis=2))

    @property
    def mean(self) -> Floats:
        return mean_of(self.by_dataset, axis=1)

    @property
    def units(self) -> int:
        """How many independent things the first stage draws from."""
        datasets = np.count_nonzero(self._there.any(axis=1))
        return int(datasets if datasets > 1 else self._there.sum())

    @property
    def _there(self) -> Mask:
        return np.asarray(self.counts.any(axis=0))

    def resampled(self) -> Floats:
        """Resamples by generators. Equal shapes get equal draws, so that all stay paired."""
        there = self._there
        datasets = np.flatnonzero(there.any(axis=1))
        sums, counts = np.zeros((2, RESAMPLES, len(self.sums)))
        for j, at in enumerate(datasets):
            weights, times = _draws(int(there[at].sum()), 0), _draws(len(datasets), 1)[:, j]
            means = _ratio(*(weights @ part[:, at, there[at]].T for part in self))
            for copy in range(int(times.max())):  # Each copy of a dataset has seeds of its own.
                rows = np.flatnonzero(times > copy)
                drawn = means[(rows + copy) % RESAMPLES]
                sums[rows] += np.nan_to_num(drawn)
                counts[rows] += ~np.isnan(drawn)
        return _ratio(sums, counts)


@lru_cache(maxsize=16)
def _draws(size: int, stage: int) -> Floats:
    """How often each of `size` things comes up in each resample."""
    rng = np.random.default_rng([size, stage])
    return rng.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(float)


def estimate(name: str, parts: Sequence[Totals]) -> dict[str, Floats]:
    """The mean of the parts' means, with its 95% limits: `name`, `name_low` and `name_high`."""
    from scipy.special import ndtr, stdtrit

    mean = mean_of(np.array([part.mean for part in parts]), axis=0)
    low = high = np.full(len(mean), np.nan)
    if (n := max(part.units for part in parts)) > 1:
        draws = np.sort(mean_of(np.array([part.resampled() for part in parts]), axis=0), axis=0)
        # Plain percentiles are too narrow with few units. This is Hesterberg's expansion.
        tail = float(ndtr(math.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.025)))
        last = np.maximum((~np.isnan(draws)).sum(axis=0) - 1, 0)
        inward, generators = (tail * last).astype(int), np.arange(len(mean))
        low, high = draws[inward, generators], draws[last - inward, generators]
    return {
        name: mean,
        f"{name}_low": np.minimum(low, mean),
        f"{name}_high": np.maximum(high, mean),
    }
