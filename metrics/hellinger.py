"""Hellinger distances: a mean over columns, and the multivariate form of El Emam et al. 2022."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..data import Floats, Ints, Schema
from ..data.errors import Undefined
from .comparison import Comparison, need_rows
from .declaration import Measured, declare, metric
from .shapes import mean_of_columns

declare(
    "hellinger_train_size", "Hellinger for a sample of the training size.", 0, 1, group="accrual"
)

BINS = 10
RIDGE = 1e-6

Codes = NDArray[np.int32]


class Histograms:
    """The columns of a real table in bins, against which encoded samples are measured.

    A level is a bin. So is each value of a numeric column that has at most ten; any other is cut
    at its deciles, with open ends. Missing values have a bin of their own.
    """

    def __init__(self, schema: Schema, real: Floats) -> None:
        self._cuts = []
        for column, values in zip(schema.modelled, real.T, strict=True):
            if column.discrete:
                self._cuts.append(np.arange(len(column.levels)) + 0.5)
                continue
            ordered = np.sort(values[~np.isnan(values)])
            distinct = np.unique(ordered)
            if len(distinct) > BINS:
                deciles = ordered[-(-len(ordered) * np.arange(1, BINS) // BINS) - 1]
                self._cuts.append(np.unique(deciles))
            elif len(distinct) > 1:
                self._cuts.append((distinct[1:] + distinct[:-1]) / 2)
            else:  # A constant must be told from the values on either side of it.
                self._cuts.append(np.concatenate([np.nextafter(distinct, -np.inf), distinct]))
        self._discrete = [column.discrete for column in schema.modelled]
        sizes = np.array([len(cuts) + 2 for cuts in self._cuts])
        self._starts, self._size = np.cumsum(sizes) - sizes, int(sizes.sum())
        self._values = real

    def distances(self, values: Floats, table: Ints) -> Floats:
        """The distance to each of several tables. `table` numbers them, row by row, from 0."""
        return np.asarray(self.by_column(values, table).mean(axis=1))

    def by_column(self, values: Floats, table: Ints) -> Floats:
        squares = (self._root_shares(values, table) - self._real) ** 2
        return np.asarray(np.sqrt(np.add.reduceat(squares, self._starts, axis=1) / 2))

    def codes(self, values: Floats) -> Codes:
        """The bin of each value, with one row for each column."""
        codes = np.empty(values.shape[::-1], np.int32)
        for j, bins in enumerate(self._bins(values)):
            codes[j] = bins
        return codes

    @cached_property
    def _real(self) -> Floats:
        return self._root_shares(self._values, np.zeros(len(self._values), dtype=np.intp))

    def _bins(self, values: Floats) -> Iterator[Ints]:
        for column, cuts, discrete in zip(values.T, self._cuts, self._discrete, strict=True):
            if discrete:
                yield np.fmin(column, len(cuts) + 1).astype(np.intp)
            else:  # With so few cuts, comparing with each beats a binary search.
                bins = (column > cuts[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
                bins[np.isnan(column)] = len(cuts) + 1
                yield bins

    def _root_shares(self, values: Floats, table: Ints) -> Floats:
        rows = np.bincount(table)
        counts = np.empty((len(rows), self._size))
        for bins, cuts, start in zip(self._bins(values), self._cuts, self._starts, strict=True):
            size = len(cuts) + 2
            joint = np.bincount(table * size + bins, minlength=len(rows) * size)
            counts[:, start : start + size] = joint.reshape(-1, size)
        return np.sqrt(counts / rows[:, None])


@metric("fidelity", ideal=0, worst=1)
def hellinger(tables: Comparison) -> Measured:
    """How far apart each column's distribution is, gaps included."""
    histograms, values = Histograms(tables.schema, tables.real.values), tables.synthetic.values
    distances = histograms.by_column(values, np.zeros(len(values), np.intp))
    return mean_of_columns(tables.schema, distances[0])


@metric("fidelity", ideal=0, worst=1)
def hellinger_multivariate(tables: Comparison) -> Measured:
    """How far apart the two tables are as Gaussian copulas."""
    from scipy.special import ndtri

    n, scores = len(tables.real), []
    # Ranked together: each table's own ranks would hide any error in its margins.
    for values in np.concatenate([tables.real.values, tables.synthetic.values]).T:
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(counts) > 1:
            scores.append(ndtri((np.cumsum(counts) - counts / 2) / len(values))[inverse])
    if not scores:
        raise Undefined("every column is constant")
    need_rows(len(scores) + 1, tables.real, tables.synthetic)
    real, other = np.split(np.array(scores), [n], axis=1)
    first, second = (np.cov(z).reshape(len(z), -1) + RIDGE * np.eye(len(z)) for z in (real, other))
    pooled, shift = (first + second) / 2, real.mean(axis=1) - other.mean(axis=1)
    logs = [np.linalg.slogdet(matrix)[1] for matrix in (first, second, pooled)]
    affinity = (logs[0] + logs[1]) / 4 - logs[2] / 2 - shift @ np.linalg.solve(pooled, shift) / 8
    return Measured(float(np.sqrt(max(-np.expm1(affinity), 0))))
