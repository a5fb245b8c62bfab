"""pgmpy's hill climbing, with a BIC that counts integer states and moves that are scored once."""

import functools
import math
from collections.abc import Collection, Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
from pgmpy.structure_score import BaseStructureScore

from ..data import Ints, Mask

_MOST_REMEMBERED = 2**17

Edge = tuple[int, int]
Move = tuple[str, Edge]


class CountingBIC(BaseStructureScore):  # type: ignore[misc]
    """pgmpy's `bic-d` for variables named 0, 1, ... whose states are numbered from 0."""

    def __init__(self, states: Sequence[Ints]) -> None:
        # The base constructor only profiles a DataFrame, which this score never reads.
        self._states = states
        self._sizes = [int(column.max()) + 1 for column in states]
        self._rows = len(states[0])
        counts = np.arange(self._rows + 1)
        self._n_log_n = counts * np.log(np.maximum(counts, 1))
        self._sum = functools.lru_cache(_MOST_REMEMBERED)(self._counted_sum)

    def local_score(self, variable: int, parents: Collection[int]) -> float:
        free = math.prod(self._sizes[p] for p in parents) * (self._sizes[variable] - 1)
        fit = self._sum(*sorted((*parents, variable))) - self._sum(*sorted(parents))
        return fit - 0.5 * math.log(self._rows) * free

    def _counted_sum(self, *variables: int) -> float:
        """The sum of n log n over the cells of the variables' joint table."""
        if not variables:
            return float(self._n_log_n[-1])
        cell, size = self._states[variables[0]], self._sizes[variables[0]]
        for variable in variables[1:]:
            cell = cell * self._sizes[variable] + self._states[variable]
            size *= self._sizes[variable]
            if size > 16 * self._rows:  # Number only the cells that occur.
                cell, size = pd.factorize(cell)[0], self._rows
        return float(self._n_log_n[np.bincount(cell)].sum())


class Search(HillClimbSearch):  # type: ignore[misc]
    """Finds the graph that its base does, which at each step scores and walks the graph for every
    pair of variables. Here a variable is scored again only when its parents have changed."""

    def fit(self, names: pd.DataFrame) -> Any:
        d = names.shape[1]
        self._scored: dict[int, set[int]] = {}
        self._own, self._toggled = np.empty(d), np.empty((d, d))
        """The score of y, and at [x, y] its score once x has joined or left its parents."""
        return super().fit(names)

    def _legal_operations_dag(
        self, model: Any, tabu_list: Collection[Move], required_edges: Collection[Edge], **_: Any
    ) -> Iterator[tuple[Move, float]]:
        """The best addition, and every removal and flip, each with its gain."""
        parents = {y: set(model.predecessors(y)) for y in model}
        for y in parents:
            if self._scored.get(y) != parents[y]:
                self._score(y, parents[y])
        own, toggled, tabu = self._own, self._toggled, set(tabu_list)
        above, far_above = _ancestors(parents)
        gains = np.where(above, -np.inf, toggled - own)
        for x, y in [*model.edges, *(edge for kind, edge in tabu if kind == "+")]:
            gains[x, y] = -np.inf
        if (best := gains.max()) > 0:
            tied = {divmod(at, len(own)) for at in np.flatnonzero(gains == best).tolist()}
            yield ("+", _first(tied, model)), best
        free = [edge for edge in model.edges if edge not in required_edges]
        for x, y in free:
            if ("-", (x, y)) not in tabu:
                yield ("-", (x, y)), toggled[x, y] - own[y]
        for x, y in free:
            if not far_above[y, x] and tabu.isdisjoint([("flip", (x, y)), ("flip", (y, x))]):
                yield ("flip", (x, y)), toggled[y, x] + toggled[x, y] - own[x] - own[y]

    def _score(self, y: int, parents: set[int]) -> None:
        score = functools.partial(self.scoring_method.local_score, y)
        self._scored[y], self._own[y], self._toggled[:, y] = parents, score(parents), -np.inf
        for x in range(len(self._own)) if len(parents) < self.max_indegree else parents:
            if x != y:
                self._toggled[x, y] = score(parents ^ {x})


def _ancestors(parents: dict[int, set[int]]) -> tuple[Mask, Mask]:
    """At [y, x], whether a path leads from x to y, and whether one of several edges does."""
    above, far_above = np.zeros((2, len(parents), len(parents)), dtype=bool)
    for y in TopologicalSorter(parents).static_order():
        for x in parents[y]:
            far_above[y] |= above[x]
            above[y, x] = True
        above[y] |= far_above[y]
    return above, far_above


def _first(tied: set[Edge], model: Any) -> Edge:
    """pgmpy breaks a tie between new edges by the order of this very set."""
    if len(tied) == 1:
        return tied.pop()
    absent = set(permutations(range(len(model)), 2)) - set(model.edges())
    return next(edge for edge in absent - {(y, x) for x, y in model.edges()} if edge in tied)


def find_parents(
    states: Sequence[Ints], max_parents: int, required: Sequence[Edge] = ()
) -> dict[int, tuple[int, ...]]:
    """The parents of each variable, with parents listed before their children."""
    search = Search(
        scoring_method=CountingBIC(states),
        max_indegree=max_parents,
        expert_knowledge=ExpertKnowledge(required_edges=list(required)),
        return_type="dag",
        show_progress=False,
    )
    # The search takes only the names from this frame. They are integers because it breaks ties
    # in the order of a set, and the hashes of strings differ between processes.
    graph = search.fit(pd.DataFrame(np.zeros((2, len(states))))).causal_graph_
    parents = {j: tuple(sorted(map(int, graph.predecessors(j)))) for j in range(len(states))}
    return {j: parents[j] for j in TopologicalSorter(parents).static_order()}
