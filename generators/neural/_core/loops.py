"""Reductions over short runs of columns, compiled on import or read from numba's cache."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

# Unsigned bounds spare each access the check for a negative index.
compiled = njit("float32[:, ::1](float32[:, ::1], uint64[::1])", cache=True, nogil=True)


@compiled  # type: ignore[untyped-decorator]
def group_maxima(x: Matrix, bounds: NDArray[np.uint64]) -> Matrix:
    out = np.empty_like(x)
    for i in range(len(x)):
        for g in range(len(bounds) - 1):
            largest = x[i, bounds[g]]
            for j in range(bounds[g], bounds[g + 1]):
                largest = max(largest, x[i, j])
            for j in range(bounds[g], bounds[g + 1]):
                out[i, j] = largest
    return out


@compiled  # type: ignore[untyped-decorator]
def group_totals(x: Matrix, bounds: NDArray[np.uint64]) -> Matrix:
    out = np.empty_like(x)
    for i in range(len(x)):
        for g in range(len(bounds) - 1):
            total = np.float32(0)
            for j in range(bounds[g], bounds[g + 1]):
                total += x[i, j]
            for j in range(bounds[g], bounds[g + 1]):
                out[i, j] = total
    return out
