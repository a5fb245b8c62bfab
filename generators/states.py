"""A column as a few states: quantile bins, with states of their own for gaps and spikes."""

import numpy as np

from ..data import Column, Floats, Ints


def discretise(column: Column, values: Floats, bins: int) -> Ints:
    """States numbered from 0, each of which occurs."""
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    present = np.count_nonzero(~np.isnan(distinct))
    if column.discrete or present <= bins:
        return inverse
    shares = counts[:present] / counts[:present].sum()
    quantile = ((np.cumsum(shares) - shares / 2) * bins).astype(np.intp)
    spike = shares > 1 / bins
    starts = np.ones(len(distinct), dtype=bool)
    starts[1:present] = (np.diff(quantile) > 0) | spike[1:] | spike[:-1]
    return np.cumsum(starts, dtype=np.intp).take(inverse) - 1
