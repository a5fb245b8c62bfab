"""Orders of a table's columns and rows that depend on its content alone."""

import numpy as np
from numpy.typing import NDArray

from ..data import Floats, Ints

Hashes = NDArray[np.uint64]


def column_order(values: Floats) -> Ints:
    margins = [np.uint64(_hashed(column).sum()) for column in values.T]
    # Two yes/no columns may have one margin. The rows in which they say yes tell them apart.
    rows = np.zeros(len(values), np.uint64)
    for column, margin in zip(values.T, margins, strict=True):
        rows += _mixed(_hashed(column) ^ margin)
    return np.argsort([_mixed(_hashed(column) ^ rows).sum() for column in values.T], kind="stable")


def row_order(values: Floats, columns: Ints) -> Ints:
    return np.argsort(_row_hashes(values, columns))


def first_of_each(values: Floats) -> Ints:
    """The rows that repeat no earlier one."""
    return np.sort(np.unique(_row_hashes(values, np.arange(values.shape[1])), return_index=True)[1])


def _row_hashes(values: Floats, columns: Ints) -> Hashes:
    rows = np.zeros(len(values), np.uint64)
    for j in columns:
        rows = _mixed(rows ^ _bits(values[:, j]))
    return rows


def _bits(column: Floats) -> Hashes:
    """Zero and NaN each have several bit patterns."""
    return np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)


def _hashed(column: Floats) -> Hashes:
    return _mixed(_bits(column))


def _mixed(bits: Hashes) -> Hashes:
    """The SplitMix64 step."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
