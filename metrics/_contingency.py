"""The two-way tables of many pairs of coded columns, compiled on first use."""

import numpy as np
from numba import njit

from ..data import Floats, Ints
from .hellinger import Codes


@njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def compare(real: Codes, other: Codes, sizes: Ints, pairs: Ints) -> Floats:
    """For each pair: 1 - TVD of its tables, and Cramér's V in each (NaN if a column is constant).

    `real` and `other` hold one column in each row, coded from 0 to below its size.
    """
    tables, n = (real, other), real.shape[1] + other.shape[1]
    offsets = np.cumsum(sizes) - sizes
    margins, levels = np.zeros((2, sizes.sum())), np.zeros((2, len(sizes)))
    for t in range(2):
        for j in range(len(sizes)):
            for code in tables[t][j]:
                margins[t, offsets[j] + code] += 1
            levels[t, j] = np.count_nonzero(margins[t, offsets[j] : offsets[j] + sizes[j]])
    results = np.empty((len(pairs), 3))
    for p in range(len(pairs)):
        a, b = pairs[p]
        width = sizes[b]
        sparse = sizes[a] * width > 16 * n  # Then only the cells that occur are counted.
        cells = np.arange(0 if sparse else sizes[a] * width)
        if sparse:
            cells = np.sort(
                np.concatenate((real[a] * width + real[b], other[a] * width + other[b]))
            )
        counts = np.zeros((2, len(cells)), np.intp)
        for t in range(2):
            first, second, count = tables[t][a], tables[t][b], counts[t]
            for i in range(len(first)):
                cell = first[i] * width + second[i]
                count[np.uintp(np.searchsorted(cells, cell) if sparse else cell)] += 1
            fit = 0.0
            for c in np.flatnonzero(count):
                row, column = offsets[a] + cells[c] // width, offsets[b] + cells[c] % width
                fit += count[c] ** 2 / (margins[t, row] * margins[t, column])
            free = min(levels[t, a], levels[t, b]) - 1
            results[p, 1 + t] = np.sqrt(max(fit - 1, 0.0) / free) if free else np.nan
        gap = 0.0
        for i in range(len(cells)):
            gap += abs(counts[0, i] / real.shape[1] - counts[1, i] / other.shape[1])
        results[p, 0] = 1 - gap / 2
    return results


def warm_up() -> None:
    codes = np.zeros((2, 2), np.int32)
    compare(codes, codes, np.ones(2, np.intp), np.zeros((2, 2), np.intp))
