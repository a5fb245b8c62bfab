"""A k-d tree for exact searches under the distance sum(min(|a - b|, 1)), compiled on first use."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .schema import Floats, Ints

LEAF = 256
TIE = 1e-10
"""Distances nearer to each other than this differ by rounding alone."""
_SAMPLE = 32
_STEPS = 255

# Sums may be reordered, which lets them use vector instructions. No value is NaN or infinite.
compiled = njit(cache=True, error_model="numpy", fastmath=True, nogil=True)


class Tree(NamedTuple):
    """Node 0 is the root. A node holds the positions `start` to `end` of `rows`."""

    rows: Ints
    points: Floats
    coarse: NDArray[np.uint8]
    """`points` in whole steps, column by column, and then a column of zeros."""
    start: Ints
    end: Ints
    left: Ints
    """The first of two adjacent children; 0 for a leaf."""
    low: Floats
    high: Floats


@compiled  # type: ignore[untyped-decorator]
def _coarse(value: float) -> int:
    """Two results differ by less than one step more than their values' distance."""
    return int(abs(value - 2 * np.rint(value / 2)) * _STEPS)


@compiled  # type: ignore[untyped-decorator]
def _apart(a: int, b: int) -> np.uint8:
    return np.uint8(max(a, b) - min(a, b))


@compiled  # type: ignore[untyped-decorator]
def _cut(x: Floats, rows: Ints) -> tuple[int, float]:
    """The column in which `rows` differ most, and the highest value that goes left."""
    spread = np.zeros(x.shape[1])
    sample = rows[:: len(rows) // _SAMPLE][:_SAMPLE]
    for i in range(_SAMPLE // 2):
        a, b = x[sample[i]], x[sample[i + _SAMPLE // 2]]
        for j in range(len(spread)):
            spread[j] += min(abs(a[j] - b[j]), 1.0)
    column = int(spread.argmax())
    if spread[column] == 0:
        for row in rows:
            for j in range(len(spread)):
                if x[row, j] != x[rows[0], j]:
                    return j, min(x[row, j], x[rows[0], j])
        return -1, 0.0
    values = np.sort(x[:, column][sample])
    steps = np.flatnonzero(values[1:] > values[:-1])
    return column, values[steps[np.abs(steps + 1 - _SAMPLE // 2).argmin()]]


@compiled  # type: ignore[untyped-decorator]
def build(x: Floats) -> Tree:
    n, d = x.shape
    rows = np.arange(n)
    start, end, left = np.zeros(2 * n, np.intp), np.zeros(2 * n, np.intp), np.zeros(2 * n, np.intp)
    end[0], nodes, node = n, 1, 0
    while node < nodes:
        column, cut = -1, 0.0
        if end[node] - start[node] > LEAF:
            column, cut = _cut(x, rows[start[node] : end[node]])
        if column >= 0:
            middle = start[node]
            for i in range(start[node], end[node]):
                if x[rows[i], column] <= cut:
                    rows[middle], rows[i] = rows[i], rows[middle]
                    middle += 1
            left[node] = nodes
            start[nodes], end[nodes] = start[node], middle
            start[nodes + 1], end[nodes + 1] = middle, end[node]
            nodes += 2
        node += 1
    points, coarse = x[rows], np.zeros((d + 1, n + LEAF), np.uint8)
    low, high = np.empty((nodes, d)), np.empty((nodes, d))
    for node in range(nodes - 1, -1, -1):
        child = left[node]
        if child:
            for j in range(d):
                low[node, j] = min(low[child, j], low[child + 1, j])
                high[node, j] = max(high[child, j], high[child + 1, j])
            continue
        for j in range(d):
            low[node, j] = high[node, j] = points[start[node], j]
        for i in range(start[node], end[node]):
            for j in range(d):
                coarse[j, i] = _coarse(points[i, j])
                low[node, j] = min(low[node, j], points[i, j])
                high[node, j] = max(high[node, j], points[i, j])
    return Tree(rows, points, coarse, start[:nodes], end[:nodes], left[:nodes], low, high)


@compiled  # type: ignore[untyped-decorator]
def nearest(tree: Tree, queries: Floats, k: int, ignored: Ints) -> tuple[Floats, Ints, Ints]:
    """For each query, the k least distances, their rows, and how many rows tie for the least.

    A query leaves its `ignored` column out of the distance, unless that is -1.
    """
    rows, points, coarse, start, end, left, low, high = tree
    n, d = queries.shape
    distances, found = np.full((n, k), d + 1.0), np.full((n, k), -1, np.intp)
    ties = np.zeros(n, np.intp)
    pending, bounds = np.empty(len(start) + 1, np.intp), np.empty(len(start) + 1)
    # A sum of steps that overflows is too low, which rules out no row wrongly.
    steps, cap = np.empty(LEAF, np.uint16), np.ones(d)
    # Columns go in fours. The zeros fill the last four, and stand in for an ignored column.
    query, used = np.zeros((d + 3) & -4, np.uint8), np.full((d + 3) & -4, d, np.uintp)
    for q in range(n):
        for j in range(d):
            cap[j] = j != ignored[q]
            query[j], used[j] = (_coarse(queries[q, j]), j) if cap[j] else (0, d)
        pending[0], bounds[0], top = 0, 0.0, 1
        while top:
            top -= 1
            node, reach = pending[top], distances[q, k - 1] + TIE
            if bounds[top] > reach:
                continue
            child = left[node]
            if child:
                first = second = 0.0
                for j in range(d):
                    v = queries[q, j]
                    first += min(max(max(low[child, j] - v, v - high[child, j]), 0.0), cap[j])
                    second += min(
                        max(max(low[child + 1, j] - v, v - high[child + 1, j]), 0.0), cap[j]
                    )
                nearer = int(second < first)  # It goes on top, to be searched first.
                pending[top], bounds[top] = child + 1 - nearer, max(first, second)
                pending[top + 1], bounds[top + 1] = child + nearer, min(first, second)
                top += 2
                continue
            size = end[node] - start[node]
            seen = min(size, LEAF)  # A larger leaf holds copies of one row.
            # Bytes rule out nearly every row, at a tenth of the cost of its distance.
            width = np.uintp((seen + 63) & -64)  # Whole vectors; the surplus does no harm.
            for i in range(width):
                steps[i] = 0
            at = np.uintp(start[node])
            for j in range(0, len(query), 4):
                a, b, c, e = query[j], query[j + 1], query[j + 2], query[j + 3]
                ja, jb, jc, je = used[j], used[j + 1], used[j + 2], used[j + 3]
                for i in range(width):
                    steps[i] += (
                        _apart(a, coarse[ja, at + i])
                        + _apart(b, coarse[jb, at + i])
                        + _apart(c, coarse[jc, at + i])
                        + _apart(e, coarse[je, at + i])
                    )
            most = int(reach * _STEPS) + d
            least = steps[0]
            for i in range(width):
                least = min(least, steps[i])
            for i in range(seen if least <= most else 0):
                if steps[i] > most:
                    continue
                distance = 0.0
                for j in range(d):
                    distance += min(abs(points[start[node] + i, j] - queries[q, j]), cap[j])
                if distance > distances[q, k - 1] + TIE:
                    continue
                if distance < distances[q, 0] - TIE:
                    ties[q] = 0
                if distance <= distances[q, 0] + TIE:
                    ties[q] += 1 if i else 1 + size - seen
                place = k
                while place and distance < distances[q, place - 1] - TIE:
                    place -= 1
                    if place + 1 < k:
                        distances[q, place + 1] = distances[q, place]
                        found[q, place + 1] = found[q, place]
                if place < k:
                    distances[q, place], found[q, place] = distance, rows[start[node] + i]
    return distances, found, ties


@compiled  # type: ignore[untyped-decorator]
def inside(tree: Tree, lows: Floats, highs: Floats, enough: int) -> tuple[Ints, Ints]:
    """For each closed box, how many rows lie in it, counted up to `enough`, and one of them."""
    rows, points, _, start, end, left, low, high = tree
    n, d = lows.shape
    counts, found = np.zeros(n, np.intp), np.full(n, -1, np.intp)
    pending, candidates = np.empty(len(start) + 1, np.intp), np.empty(LEAF, np.uintp)
    for q in range(n):
        pending[0], top = 0, 1
        while top and counts[q] < enough:
            top -= 1
            node, apart = pending[top], 0
            for j in range(d):
                apart += (low[node, j] > highs[q, j]) | (high[node, j] < lows[q, j])
            if apart:
                continue
            if left[node]:
                pending[top], pending[top + 1] = left[node], left[node] + 1
                top += 2
                continue
            alive = min(end[node] - start[node], LEAF)
            for i in range(alive):
                candidates[i] = start[node] + i
            for j in range(d):
                least, most = lows[q, j], highs[q, j]
                if alive and (low[node, j] < least or high[node, j] > most):
                    kept = np.uintp(0)
                    for i in range(alive):  # Without a branch, which would be mispredicted.
                        row = candidates[kept] = candidates[i]
                        kept += np.uintp((points[row, j] >= least) & (points[row, j] <= most))
                    alive = np.intp(kept)
            if alive:
                counts[q], found[q] = min(counts[q] + alive, enough), rows[candidates[0]]
    return counts, found


def warm_up() -> None:
    points = np.zeros((2, 2))
    nearest(build(points), points, 1, np.full(2, -1))
    inside(build(points), points, points, 1)
