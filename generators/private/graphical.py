"""A graphical model fitted to noisy marginal tables (McKenna, Sheldon and Miklau 2019).

It sees no real row, so nothing here costs privacy.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data import Floats, Ints

Clique = tuple[int, ...]
"""Columns, in rising order."""

_LOWEST_EXPONENT = -60.0
_ITERATIONS_BETWEEN_CHECKS = 25


class Measurement(NamedTuple):
    counts: Floats
    precision: Floats | float
    """One over the variance of each count."""

    def pooled(self, other: Measurement) -> Measurement:
        precision = self.precision + other.precision
        total = self.counts * self.precision + other.counts * other.precision
        return Measurement(total / precision, precision)


def tabulate(codes: Ints, sizes: Sequence[int], clique: Clique) -> Floats:
    cell = codes[:, clique[0]]
    for j in clique[1:]:
        cell = cell * sizes[j] + codes[:, j]
    shape = [sizes[j] for j in clique]
    return np.bincount(cell, minlength=math.prod(shape)).reshape(shape).astype(float)


def junction_tree(sizes: Sequence[int], cliques: Iterable[Clique]) -> list[Clique]:
    """Nodes that hold all the cliques. All that a node shares with earlier ones is in one of them.

    The column with the smallest table of neighbours is eliminated first.
    """
    near = {j: {j} for j in range(len(sizes))}
    for clique in cliques:
        for j in clique:
            near[j].update(clique)
    eliminated = []
    while near:
        gone = min(near, key=lambda j: math.prod(sizes[k] for k in near[j]))
        eliminated.append(near.pop(gone))
        for j in eliminated[-1] - {gone}:
            near[j] = (near[j] | eliminated[-1]) - {gone}
    nodes: list[set[int]] = []
    for node in reversed(eliminated):
        inside = next((i for i, earlier in enumerate(nodes) if earlier < node), None)
        if inside is None:
            nodes.append(node)
        else:
            nodes[inside] = node
    return [tuple(sorted(node)) for node in nodes]


def cells(sizes: Sequence[int], cliques: Iterable[Clique]) -> int:
    return sum(math.prod(sizes[j] for j in clique) for clique in cliques)


class Model:
    """Log-linear, with a term for each measured clique. Every column is in one."""

    def __init__(self, sizes: Sequence[int], rows: float) -> None:
        self.sizes, self.rows = sizes, rows
        self.measured: dict[Clique, Measurement] = {}
        self._terms: dict[Clique, Floats] = {}

    def add(self, clique: Clique, new: Measurement) -> None:
        self.measured[clique] = (
            self.measured[clique].pooled(new) if clique in self.measured else new
        )
        if clique not in self._terms:
            # A column starts at its own counts, which spares the slow descent of its rare levels.
            floor = np.mean(new.precision) ** -0.5 / 10
            start = np.log(np.maximum(new.counts, floor))
            self._terms[clique] = start if len(clique) == 1 else np.zeros(new.counts.shape)

    def fit(self, iterations: int) -> None:
        """Weighted least squares, by mirror descent with momentum from the last fit."""
        tree, terms = _Tree(self.sizes, [*self.measured]), self._terms
        loss, slopes = self._loss(tree, terms)
        rate = 1 / (self.rows**2 * max(np.max(m.precision) for m in self.measured.values()))
        velocity, checked, run = dict.fromkeys(terms, np.zeros(())), math.inf, 0
        for iteration in range(1, iterations + 1):
            velocity = {c: run / (run + 3) * velocity[c] - rate * slopes[c] for c in terms}
            tried = {c: terms[c] + velocity[c] for c in terms}
            new, new_slopes = self._loss(tree, tried)
            if new <= loss:
                terms, loss, slopes, rate, run = tried, new, new_slopes, rate * 1.02, run + 1
            else:
                rate, run = rate / 2, 0
            if iteration % _ITERATIONS_BETWEEN_CHECKS == 0:
                if checked - loss < 0.1:  # In units of chi-squared.
                    break
                checked = loss
        self._terms, self._tree, self._beliefs = terms, tree, tree.beliefs(terms)

    def _loss(
        self, tree: _Tree, terms: Mapping[Clique, Floats]
    ) -> tuple[float, dict[Clique, Floats]]:
        beliefs, loss, slopes = tree.beliefs(terms), 0.0, {}
        for clique, (counts, precision) in self.measured.items():
            gaps = self.rows * tree.marginal(beliefs, clique) - counts
            weighted = precision * gaps
            loss, slopes[clique] = loss + float(np.vdot(weighted, gaps)), self.rows * weighted
        return loss, slopes

    def counts(self, clique: Clique) -> Floats:
        """Of a measured clique."""
        return self.rows * self._tree.marginal(self._beliefs, clique)

    def sample(self, n: int, rng: np.random.Generator) -> Ints:
        """Independent rows of codes."""
        codes = np.zeros((n, len(self.sizes)), np.intp, order="F")
        for node, shared, belief in zip(
            self._tree.nodes, self._tree.shared, self._beliefs, strict=True
        ):
            new = [j for j in node if j not in shared]
            table = belief.transpose([node.index(j) for j in (*shared, *new)])
            table = table.reshape(cells(self.sizes, [shared]), -1) + 1e-300
            given = np.zeros(n, np.intp)
            for j in shared:
                given = given * self.sizes[j] + codes[:, j]
            # Each conditional distribution takes one unit of the line, so one search draws all.
            line = np.cumsum(table / table.sum(axis=1, keepdims=True))
            drawn = np.searchsorted(line, given + rng.random(n)) - given * table.shape[1]
            drawn = np.clip(drawn, 0, table.shape[1] - 1)
            codes.T[new] = np.unravel_index(drawn, [self.sizes[j] for j in new])
        return codes


class _Tree:
    """Belief propagation over a junction tree."""

    def __init__(self, sizes: Sequence[int], cliques: Sequence[Clique]) -> None:
        self._sizes, self.nodes = sizes, junction_tree(sizes, cliques)
        self.shared: list[Clique] = []
        self._parents, seen = [], set[int]()
        for i, node in enumerate(self.nodes):
            self.shared.append(tuple(j for j in node if j in seen))
            self._parents.append(self._home(self.shared[-1], self.nodes[:i] or [node]))
            seen.update(node)
        self._homes = {clique: self._home(clique, self.nodes) for clique in cliques}

    def _home(self, clique: Clique, nodes: Sequence[Clique]) -> int:
        holders = (i for i, node in enumerate(nodes) if {*clique} <= {*node})
        return min(holders, key=lambda i: cells(self._sizes, [nodes[i]]))

    def _spread(self, table: Floats, clique: Clique, i: int) -> Floats:
        return table.reshape([self._sizes[j] if j in clique else 1 for j in self.nodes[i]])

    def _summed(self, table: Floats, i: int, clique: Clique) -> Floats:
        node = self.nodes[i]
        operands: Any = table, range(len(node)), [node.index(j) for j in clique]
        return np.asarray(np.einsum(*operands))

    def beliefs(self, terms: Mapping[Clique, Floats]) -> list[Floats]:
        """The distribution of each node."""
        tables: list[Floats] = [np.ones(()) for _ in self.nodes]
        for clique, term in terms.items():
            i, factor = self._homes[clique], np.exp(np.maximum(term - term.max(), _LOWEST_EXPONENT))
            tables[i] = tables[i] * self._spread(factor, clique, i)
        sent = {}
        for i in range(len(self.nodes) - 1, -1, -1):
            tables[i] = np.broadcast_to(tables[i], [self._sizes[j] for j in self.nodes[i]])
            sent[i] = self._summed(tables[i], i, self.shared[i]) + 1e-300
            if i:
                parent = self._parents[i]
                message = self._spread(sent[i] / sent[i].max(), self.shared[i], parent)
                tables[parent] = tables[parent] * message
        tables[0] = tables[0] / sent[0]
        for i, parent in enumerate(self._parents[1:], start=1):
            update = self._summed(tables[parent], parent, self.shared[i]) / sent[i]
            tables[i] = tables[i] * self._spread(update, self.shared[i], i)
        return tables

    def marginal(self, beliefs: Sequence[Floats], clique: Clique) -> Floats:
        return self._summed(beliefs[self._homes[clique]], self._homes[clique], clique)
