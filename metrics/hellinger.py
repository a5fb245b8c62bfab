"""The univariate Hellinger distance, as a mean over columns."""

import numpy as np
import pandas as pd

from ..data import Floats, Ints, Schema
from .declaration import declare

declare("hellinger", "Mean column distance from the training rows to a refill.", 0, 1)
declare("hellinger_train_size", "The same, to a sample as large as the training rows.", 0, 1)

BINS = 10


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
        self._real = self._root_shares(real, np.zeros(len(real), dtype=np.intp))

    def distances(self, values: Floats, table: Ints) -> Floats:
        """The distance to each of several tables. `table` numbers them, row by row, from 0."""
        squares = (self._root_shares(values, table) - self._real) ** 2
        by_column = np.sqrt(np.add.reduceat(squares, self._starts, axis=1) / 2)
        return np.asarray(by_column.mean(axis=1))

    def _root_shares(self, values: Floats, table: Ints) -> Floats:
        rows = np.bincount(table)
        counts = np.empty((len(rows), self._size))
        for column, cuts, start, discrete in zip(
            values.T, self._cuts, self._starts, self._discrete, strict=True
        ):
            size = len(cuts) + 2
            if discrete:
                bins = np.fmin(column, size - 1).astype(np.intp)
            else:  # With so few cuts, comparing with each beats a binary search.
                bins = (column > cuts[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
                bins[np.isnan(column)] = size - 1
            joint = np.bincount(table * size + bins, minlength=len(rows) * size)
            counts[:, start : start + size] = joint.reshape(-1, size)
        return np.sqrt(counts / rows[:, None])


def hellinger(real: pd.DataFrame, synthetic: pd.DataFrame, schema: Schema | None = None) -> float:
    """From 0, where each column has the same distribution, to 1, where none overlaps."""
    schema = schema or Schema.infer(real)
    histograms = Histograms(schema, schema.encode(real))
    return float(histograms.distances(schema.encode(synthetic), np.zeros(len(synthetic), int))[0])
