"""Greedy nearest-neighbour matching without replacement, compiled when this module is imported."""

import math

import numpy as np
from numba import njit

from ...data import Floats, Ints


def greedy(seekers: Floats, candidates: Floats, caliper: float) -> Ints:
    """For each seeker's score, the position of its partner among the candidates', or -1.

    As in MatchIt, the highest score seeks first, and equal ones in the order given. Of equally near
    candidates the earliest is taken. A seeker with none within the caliper uses none up.
    """
    turns = np.argsort(-seekers, kind="stable")
    return np.asarray(_pair(seekers, turns, candidates, np.argsort(candidates), caliper))


@njit(cache=True)  # type: ignore[untyped-decorator]
def _open(skip: Ints, group: int) -> int:
    """The nearest group that is not used up, in the direction of `skip`, which it shortens."""
    while skip[group] != group:
        skip[group] = skip[skip[group]]
        group = skip[group]
    return group


@njit("intp[:](f8[:], intp[:], f8[:], intp[:], f8)", cache=True)  # type: ignore[untyped-decorator]
def _pair(seekers: Floats, turns: Ints, candidates: Floats, order: Ints, caliper: float) -> Ints:
    # Candidates of one score form a group, with a queue. An endless score guards each end.
    n = len(candidates)
    scores, group_of, groups = np.empty(n + 2), np.empty(n, np.intp), 0
    scores[0] = -math.inf
    for row in order:
        if candidates[row] != scores[groups]:
            groups += 1
            scores[groups] = candidates[row]
        group_of[row] = groups
    scores[groups + 1] = math.inf
    first, behind = np.full(groups + 2, n, np.intp), np.empty(n, np.intp)
    for row in range(n - 1, -1, -1):
        behind[row], first[group_of[row]] = first[group_of[row]], row

    down, up = np.arange(groups + 2), np.arange(groups + 2)
    partners = np.full(len(seekers), -1, np.intp)
    for seeker in turns:
        score = seekers[seeker]
        at = int(np.searchsorted(scores[: groups + 2], score))
        below, above = _open(down, at - 1), _open(up, at)
        lower, upper = (score - scores[below], first[below]), (scores[above] - score, first[above])
        group, (distance, row) = (below, lower) if lower < upper else (above, upper)
        if distance <= caliper and row < n:
            partners[seeker], first[group] = row, behind[row]
            if first[group] == n:
                down[group], up[group] = group - 1, group + 1
    return partners
