"""Exact nearest rows under Gower's distance, in memory that grows with the rows alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .schema import Column, Floats, Ints

FAR = 1e9
MISSING = 2 * FAR
"""The coordinate of a missing value: 0 from another, and over 1 from any value."""


class Gower:
    """Coordinates in which a column's share of the distance is min(|a - b|, 1).

    Numbers are divided by their range in `reference`. Levels keep their codes, which differ by
    at least 1.
    """

    def __init__(self, columns: Sequence[Column], reference: Floats) -> None:
        numeric = np.array([not column.discrete for column in columns])
        low, high = (np.nan_to_num(f.reduce(reference, axis=0)) for f in (np.fmin, np.fmax))
        self._low = np.where(numeric, low, 0)
        self._constant = numeric & (low == high)
        self.range = np.where(numeric & ~self._constant, high - low, 1)

    def __call__(self, values: Floats) -> Floats:
        points = np.subtract(values, self._low, order="C")
        points /= self.range
        points[:, self._constant] = np.sign(points[:, self._constant])
        np.clip(points, -FAR, FAR, out=points)
        points[np.isnan(points)] = MISSING
        return points


class Neighbours(NamedTuple):
    """For each query, its k nearest rows, the nearest first."""

    distances: Floats
    """Means over the columns. Equal distances are equal floats."""
    rows: Ints
    ties: Ints
    """How many rows lie at the least distance."""


class Index:
    """Rows in Gower coordinates, ready to be searched."""

    def __init__(self, points: Floats) -> None:
        from . import _kdtree

        self._tree = _kdtree.build(np.ascontiguousarray(points))

    def nearest(self, queries: Floats, k: int = 1, ignored: Ints | None = None) -> Neighbours:
        """`ignored` gives, for each query, a column to leave out."""
        from . import _kdtree

        ignored = np.full(len(queries), -1) if ignored is None else ignored
        queries = np.ascontiguousarray(queries)
        turns = np.argsort(_kdtree.leaves(self._tree, queries))  # So that the cache serves them.
        sums, rows, ties = _kdtree.nearest(self._tree, queries, turns, k, ignored)
        # To a power of two, where no simple fraction lies near the edge between two results.
        return Neighbours(np.rint(sums * 2.0**34) / 2.0**34 / queries.shape[1], rows, ties)

    def inside(self, lows: Floats, highs: Floats, enough: int) -> tuple[Ints, Ints]:
        """For each closed box, how many rows lie in it, counted up to `enough`, and one of them."""
        from . import _kdtree

        counts, rows = _kdtree.inside(self._tree, *map(np.ascontiguousarray, (lows, highs)), enough)
        return counts, rows
