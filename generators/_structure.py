"""pgmpy's hill climbing with a BIC that counts integer states directly."""

import math
from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
from pgmpy.structure_score import BaseStructureScore

from ..data import Ints


class CountingBIC(BaseStructureScore):  # type: ignore[misc]
    """pgmpy's `bic-d` for variables named 0, 1, ... whose states are numbered from 0."""

    def __init__(self, states: Sequence[Ints]) -> None:
        # The base constructor only profiles a DataFrame, which this score never reads.
        self._states = states
        self._sizes = [int(column.max()) + 1 for column in states]
        self._rows = len(states[0])
        counts = np.arange(self._rows + 1)
        self._n_log_n = counts * np.log(np.maximum(counts, 1))
        self._sums: dict[tuple[int, ...], float] = {(): self._n_log_n[-1]}
        self._scores: dict[tuple[int, tuple[int, ...]], float] = {}

    def local_score(self, variable: int, parents: tuple[int, ...]) -> float:
        score = self._scores.get((variable, parents))
        if score is None:
            free = math.prod(self._sizes[p] for p in parents) * (self._sizes[variable] - 1)
            fit = self._sum((*parents, variable)) - self._sum(parents)
            score = self._scores[variable, parents] = fit - 0.5 * math.log(self._rows) * free
        return score

    def _sum(self, variables: tuple[int, ...]) -> float:
        """The sum of n log n over the cells of the variables' joint table."""
        key = tuple(sorted(variables))
        if key not in self._sums:
            cell, size = self._states[key[0]], self._sizes[key[0]]
            for variable in key[1:]:
                cell = cell * self._sizes[variable] + self._states[variable]
                size *= self._sizes[variable]
                if size > 16 * self._rows:  # Number only the cells that occur.
                    cell, size = pd.factorize(cell)[0], self._rows
            self._sums[key] = float(self._n_log_n[np.bincount(cell)].sum())
        return self._sums[key]


def find_parents(
    states: Sequence[Ints], max_parents: int, required: Sequence[tuple[int, int]] = ()
) -> dict[int, tuple[int, ...]]:
    """The parents of each variable, with parents listed before their children."""
    search = HillClimbSearch(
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
