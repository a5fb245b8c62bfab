"""A k-d tree for exact searches under the distance sum(min(|a - b|, 1)), compiled on first use."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ._screen import BLOCK, STEPS, lowest_bit, screen
from .neighbours import MISSING, Index
from .schema import Floats, Ints, Mask

LEAF = 256
TIE = 1e-10
"""Distances nearer to each other than this differ by rounding alone."""
_SAMPLE = 32

# Sums may be reordered, which lets them use vector instructions. No value is NaN or infinite.
compiled = njit(cache=True, error_model="numpy", fastmath=True, nogil=True)


class Tree(NamedTuple):
    """Node 0 is the root. A node holds the positions `start` to `end` of `rows`."""

    rows: Ints
    points: Floats
    start: Ints
    end: Ints
    left: Ints
    """The first of two adjacent children; 0 for a leaf."""
    low: Floats
    high: Floats
    column: Ints
    cut: Floats
    """The highest value of a node's `column` that goes left."""
    whole: Mask
    """The columns of whole numbers, such as levels, whose values are equal or else 1 apart."""
    blocks: NDArray[np.uint8]
    """The leaves' `points` as bytes, by block, column and row."""
    block: Ints
    """The first block of each leaf."""


@compiled  # type: ignore[untyped-decorator]
def _byte(value: float, whole: bool) -> int:
    """Of numbers, two differ by less than one step more than their values' distance."""
    if whole:
        return int(min(abs(value), MISSING)) % 251
    return 255 if value >= MISSING else int(min(max(value, 0.0), 1.0) * STEPS)


@compiled  # type: ignore[untyped-decorator]
def _tests(lows: Floats, highs: Floats, columns: Ints, whole: Mask, tests: Ints) -> tuple[int, int]:
    """Fill in the tests of a box for `screen`, and count those of numbers and of labels."""
    numbers = labels = 0
    for j in columns:
        if not whole[j]:
            at, numbers = numbers, numbers + 1
        elif lows[j] == highs[j] == np.rint(lows[j]):
            at, labels = len(tests) - 1 - labels, labels + 1
        else:
            continue
        tests[at, 0] = j
        tests[at, 1], tests[at, 2] = _byte(lows[j], whole[j]), _byte(highs[j], whole[j])
    return numbers, labels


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
    column, cut = np.zeros(2 * n, np.intp), np.zeros(2 * n)
    end[0], nodes, node = n, 1, 0
    while node < nodes:
        column[node] = -1
        if end[node] - start[node] > LEAF:
            column[node], cut[node] = _cut(x, rows[start[node] : end[node]])
        if column[node] >= 0:
            middle = start[node]
            for i in range(start[node], end[node]):
                if x[rows[i], column[node]] <= cut[node]:
                    rows[middle], rows[i] = rows[i], rows[middle]
                    middle += 1
            left[node] = nodes
            start[nodes], end[nodes] = start[node], middle
            start[nodes + 1], end[nodes + 1] = middle, end[node]
            nodes += 2
        node += 1
    start, end, left = start[:nodes].copy(), end[:nodes].copy(), left[:nodes].copy()
    column, cut = column[:nodes].copy(), cut[:nodes].copy()
    points, whole = x[rows], np.ones(d, np.bool_)
    for i in range(n):
        for j in range(d):
            whole[j] &= x[i, j] == np.rint(x[i, j])
    block = np.zeros(nodes + 1, np.intp)
    for node in range(nodes):
        size = 0 if left[node] else min(end[node] - start[node], LEAF)
        block[node + 1] = block[node] + (size + BLOCK - 1) // BLOCK
    blocks = np.zeros((block[nodes], d, BLOCK), np.uint8)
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
        for i in range(
            min(end[node] - start[node], LEAF)
        ):  # A larger leaf holds copies of one row.
            for j in range(d):
                value = points[start[node] + i, j]
                blocks[block[node] + i // BLOCK, j, i % BLOCK] = _byte(value, whole[j])
                low[node, j], high[node, j] = min(low[node, j], value), max(high[node, j], value)
    return Tree(rows, points, start, end, left, low, high, column, cut, whole, blocks, block)


@compiled  # type: ignore[untyped-decorator]
def leaves(tree: Tree, queries: Floats) -> Ints:
    """The `start` of the leaf in which each query falls."""
    at = np.empty(len(queries), np.intp)
    for q in range(len(queries)):
        node = 0
        while tree.left[node]:
            node = tree.left[node] + (queries[q, tree.column[node]] > tree.cut[node])
        at[q] = tree.start[node]
    return at


@compiled  # type: ignore[untyped-decorator]
def nearest(
    tree: Tree, queries: Floats, turns: Ints, k: int, ignored: Ints
) -> tuple[Floats, Ints, Ints]:
    """For each query, the k least distances, their rows, and how many rows tie for the least.

    Queries go in the order `turns`. Each leaves out its `ignored` column, unless that is -1.
    """
    rows, points, start, end, left, low, high, _, _, whole, blocks, block = tree
    n, d = queries.shape
    distances, found = np.full((n, k), d + 1.0), np.full((n, k), -1, np.intp)
    ties = np.zeros(n, np.intp)
    pending, bounds = np.empty(len(start) + 1, np.intp), np.empty(len(start) + 1)
    cap, used, tests = np.ones(d), np.empty(d, np.intp), np.empty((d, 3), np.intp)
    for q in turns:
        count = 0
        for j in range(d):
            cap[j], used[count] = j != ignored[q], j
            count += j != ignored[q]
        numbers, labels = _tests(queries[q], queries[q], used[:count], whole, tests)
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
            for b in range(block[node + 1] - block[node]):
                most = int((distances[q, k - 1] + TIE) * STEPS) + numbers
                passed = screen(blocks, block[node] + b, tests, (numbers, labels), most)
                while passed:
                    i, passed = b * BLOCK + lowest_bit(passed), passed & (passed - 1)
                    if i >= size:
                        break
                    distance = 0.0
                    for j in range(d):
                        distance += min(abs(points[start[node] + i, j] - queries[q, j]), cap[j])
                    if distance > distances[q, k - 1] + TIE:
                        continue
                    if distance < distances[q, 0] - TIE:
                        ties[q] = 0
                    if distance <= distances[q, 0] + TIE:
                        ties[q] += 1 if i else 1 + max(size - LEAF, 0)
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
    rows, points, start, end, left, low, high, _, _, whole, blocks, block = tree
    n, d = lows.shape
    counts, found = np.zeros(n, np.intp), np.full(n, -1, np.intp)
    pending = np.empty(len(start) + 1, np.intp)
    used, tests = np.empty(d, np.intp), np.empty((d, 3), np.intp)
    for q in range(n):
        count = 0
        for j in range(d):
            used[count] = j
            count += (lows[q, j] > low[0, j]) | (highs[q, j] < high[0, j])
        numbers, labels = _tests(lows[q], highs[q], used[:count], whole, tests)
        pending[0], top = 0, 1
        while top and counts[q] < enough:
            top -= 1
            node, apart = pending[top], 0
            for u in range(count):
                j = used[u]
                apart += (low[node, j] > highs[q, j]) | (high[node, j] < lows[q, j])
            if apart:
                continue
            if left[node]:
                pending[top], pending[top + 1] = left[node], left[node] + 1
                top += 2
                continue
            for b in range(block[node + 1] - block[node]):
                passed = screen(blocks, block[node] + b, tests, (numbers, labels), 0)
                while passed and counts[q] < enough:
                    i, passed = start[node] + b * BLOCK + lowest_bit(passed), passed & (passed - 1)
                    if i >= end[node]:
                        break
                    apart = 0
                    for j in range(d):
                        apart += (points[i, j] < lows[q, j]) | (points[i, j] > highs[q, j])
                    if not apart:
                        counts[q], found[q] = counts[q] + 1, rows[i]
    return counts, found


def warm_up() -> None:
    points = np.zeros((2, 2))
    index = Index(points)
    index.nearest(points)
    index.inside(points, points, 1)
