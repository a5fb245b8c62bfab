"""Greedy nearest-neighbour matching without replacement, compiled when this module is imported."""

import math

import numpy as np
from numba import njit

from ...data import Floats, Ints


class Candidates:
    """Their scores, sorted once for any number of matchings."""

    def __init__(self, scores: Floats) -> None:
        self._order, self._scores = _ranked(scores)

    def partners(self, seekers: Floats, caliper: float) -> Ints:
        """For each seeker's score, the position of its partner among the candidates, or -1.

        As in MatchIt, the highest score seeks first, and equal ones in the order given. Of equally
        near candidates the earliest is taken. A seeker with none within the caliper uses none up.
        """
        turns = _ranked(-seekers)[0]
        return np.asarray(_pair(seekers, turns, self._scores, self._order, caliper))


def _ranked(scores: Floats) -> tuple[Ints, Floats]:
    """The stable order of finite scores, and the scores in it."""
    # Plain integers sort several times as fast, so each position rides in its score's last bits.
    # The second sort has only the few scores to move that differ in those bits alone.
    last = (1 << len(scores).bit_length()) - 1
    keys = np.abs(scores - scores.min(initial=math.inf)).view(np.int64)
    keys &= ~last
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= last
    nearly = scores.take(keys)
    moves = np.argsort(nearly, kind="stable")
    return keys.take(moves), nearly.take(moves)


@njit(cache=True)  # type: ignore[untyped-decorator]
def _open(skip: Ints, group: int) -> int:
    """The nearest group that is not used up, in the direction of `skip`, which it shortens."""
    while skip[group] != group:
        skip[group] = skip[skip[group]]
        group = skip[group]
    return group


@njit("intp[:](f8[:], intp[:], f8[:], intp[:], f8)", cache=True)  # type: ignore[untyped-decorator]
def _pair(seekers: Floats, turns: Ints, ranked: Floats, order: Ints, caliper: float) -> Ints:
    # Candidates of one score form a group, with a queue. An endless score guards each end.
    n, groups = len(ranked), 0
    scores, head = np.empty(n + 2), np.empty(n + 2, np.intp)
    scores[0], head[0] = -math.inf, 0
    for i in range(n):
        if ranked[i] != scores[groups]:
            groups += 1
            scores[groups], head[groups] = ranked[i], i
    scores[groups + 1], head[groups + 1] = math.inf, 0

    down, up, at = np.arange(groups + 2), np.arange(groups + 2), groups + 1
    partners = np.full(len(seekers), -1, np.intp)
    for seeker in turns[: len(turns) if n else 0]:
        score = seekers[seeker]
        while scores[at - 1] >= score:
            at -= 1
        below, above = _open(down, at - 1), _open(up, at)
        lower = score - scores[below], order[head[below]]
        upper = scores[above] - score, order[head[above]]
        group, (distance, row) = (below, lower) if lower < upper else (above, upper)
        if distance <= caliper and 0 < group <= groups:
            partners[seeker] = row
            head[group] += 1
            if head[group] == n or ranked[head[group]] != scores[group]:
                down[group], up[group] = group - 1, group + 1
    return partners
