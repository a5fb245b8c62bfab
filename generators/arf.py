"""The adversarial random forest (Watson et al. 2023).

A forest learns to tell real rows from fakes. New fakes draw each column on its own within the
forest's leaves, until no forest can tell; the columns are then independent within a leaf. A
synthetic row picks a leaf by its share of the real rows. It draws levels and gaps from those rows,
and numbers from a normal distribution truncated to the leaf. Level codes are split as if ordered.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from ..data import Floats, Ints, Schema
from .contract import Span, Traits, generator
from .donors import Donors


class _Leaves:
    """One tree's leaves, less any with too few real rows, whose sibling takes their space."""

    def __init__(self, tree: Any, ranks: Floats, numeric: Ints, fewest: int) -> None:
        node, active = np.zeros(len(ranks), dtype=np.intp), np.arange(len(ranks))
        bounds = np.tile(
            np.array([-np.inf, np.inf], np.float32), (tree.node_count, len(numeric), 1)
        )
        place = np.full(ranks.shape[1], -1)
        place[numeric] = np.arange(len(numeric))
        left, right, feature, threshold = (
            np.array(part)
            for part in (tree.children_left, tree.children_right, tree.feature, tree.threshold)
        )
        while len(active := active[left[node[active]] >= 0]):
            at = node[active]
            high = ranks[active, feature[at]] > threshold[at]
            lows, highs = np.bincount(2 * at + high, minlength=2 * len(left)).reshape(-1, 2).T
            splits = np.minimum(lows, highs) >= fewest
            high = np.where(splits[at], high, (highs > lows)[at])
            node[active] = np.where(high, right[at], left[at])
            parents = np.flatnonzero(lows + highs)
            bounds[left[parents]] = bounds[right[parents]] = bounds[parents]
            parents = parents[splits[parents] & (place[feature[parents]] >= 0)]
            for children, side in ((left, 1), (right, 0)):
                bounds[children[parents], place[feature[parents]], side] = threshold[parents]
        reached, self.of_row = np.unique(node, return_inverse=True)
        self.bounds = bounds[reached]
        """For each leaf and numeric column, its lowest and highest rank."""
        self.donors = Donors(self.of_row)

    def draw(self, n: int, columns: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """For `n` new rows, their leaves, and for each column a real row of that leaf."""
        leaves = self.of_row[rng.integers(len(self.of_row), size=n)]
        return leaves, self.donors.draw(np.repeat(leaves, columns), rng).reshape(n, columns)


SPACE = {"trees": Span(10, 100, log=True), "min_leaf": Span(2, 50, log=True)}


@generator("arf", Traits(imports=("sklearn.ensemble", "scipy.special"), seconds=0.3, space=SPACE))
@dataclass
class AdversarialForest:
    """Independent columns within the leaves of a forest that can no longer spot the fakes."""

    trees: PositiveInt = 30
    min_leaf: PositiveInt = 5
    delta: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    max_rounds: NonNegativeInt = 10

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._schema, self._values = schema, schema.encode(data)
        self._numeric = np.flatnonzero([not column.discrete for column in schema.modelled])
        # A tree sees only order, and ranks keep it whole in float32. Gaps rank last.
        coded = [np.unique(column, return_inverse=True) for column in self._values.T]
        self._distinct = [values[~np.isnan(values)] for values, _ in coded]
        ranks = np.array([codes for _, codes in coded], dtype=np.float32).T

        forest, self._accuracy = self._adversary(ranks, rng.permuted(ranks, axis=0), rng)
        self._forest = self._leaves(forest, ranks)
        for _ in range(self.max_rounds if self._accuracy > 0.5 + self.delta else 0):
            donors = np.concatenate([rows for _, _, rows in self._draws(len(ranks), rng)])
            forest, accuracy = self._adversary(ranks, np.take_along_axis(ranks, donors, 0), rng)
            finished = accuracy <= 0.5 + self.delta or accuracy > self._accuracy
            self._accuracy = accuracy
            if finished:  # The forest to keep is the one that made these fakes.
                break
            self._forest = self._leaves(forest, ranks)

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rng, parts = np.random.default_rng(seed), []
        for tree, leaves, donors in self._draws(n, rng):
            values = np.take_along_axis(self._values, donors, axis=0)
            for k, j in enumerate(self._numeric.tolist()):
                present = np.flatnonzero(~np.isnan(values[:, j]))
                if len(present):
                    values[present, j] = self._numbers(tree, leaves[present], k, j, rng)
            parts.append(values)
        return self._schema.decode(self._schema.snapped(rng.permutation(np.concatenate(parts))))

    def report(self) -> dict[str, float]:
        return {"adversary_accuracy": self._accuracy}

    def _adversary(self, real: Any, fake: Any, rng: np.random.Generator) -> tuple[list[Any], float]:
        """A forest's trees, and their accuracy on the rows that each was not grown on."""
        from sklearn.tree import DecisionTreeRegressor

        x, y = np.concatenate([real, fake]), np.repeat([1.0, 0.0], len(real))
        by_row, by_column = np.ascontiguousarray(x), np.asfortranarray(x)
        state = np.random.RandomState(np.random.PCG64(rng.integers(2**63)))
        trees, votes, voters = [], np.zeros(len(y)), np.zeros(len(y))
        for _ in range(self.trees):
            weights = np.bincount(rng.integers(len(y), size=len(y)), minlength=len(y))
            # On two classes, squared error chooses the same splits as Gini and costs less.
            model = DecisionTreeRegressor(
                min_samples_leaf=self.min_leaf, max_features="sqrt", random_state=state
            )
            trees.append(model.fit(by_column, y, weights, check_input=False).tree_)
            unseen = np.flatnonzero(weights == 0)
            votes[unseen] += trees[-1].predict(by_row[unseen]).ravel() - 0.5
            voters[unseen] += 1
        right = ((votes > 0) == y)[voters > 0]
        return trees, float(right.mean()) if len(right) else 0.5

    def _leaves(self, forest: list[Any], ranks: Any) -> list[_Leaves]:
        return [_Leaves(tree, ranks, self._numeric, self.min_leaf) for tree in forest]

    def _draws(self, n: int, rng: np.random.Generator) -> list[tuple[_Leaves, Ints, Ints]]:
        sizes = rng.multinomial(n, np.full(self.trees, 1 / self.trees))
        columns = self._values.shape[1]
        return [
            (t, *t.draw(size, columns, rng)) for t, size in zip(self._forest, sizes, strict=True)
        ]

    def _numbers(
        self, tree: _Leaves, leaves: Ints, k: int, j: int, rng: np.random.Generator
    ) -> Floats:
        """Values of the column `j`, which is the kth numeric one."""
        from scipy.special import ndtr, ndtri

        present = ~np.isnan(self._values[:, j])
        of_row, x = tree.of_row[present], self._values[present, j]
        example = np.zeros(len(tree.bounds))
        example[of_row] = x
        x = x - example[of_row]  # So that a constant leaf gives its constant exactly.
        n, sums, squares = (np.bincount(of_row, w)[leaves] for w in (None, x, x * x))
        mean = example[leaves] + sums / n
        sd = np.sqrt(np.maximum(squares - sums**2 / n, 0) / np.maximum(n - 1, 1))
        distinct = self._distinct[j]
        low, high = np.interp(tree.bounds[leaves, k].T, np.arange(len(distinct)), distinct)
        least, most = (ndtr((end - mean) / np.where(sd > 0, sd, 1)) for end in (low, high))
        shares = np.clip(least + rng.random(len(leaves)) * (most - least), 1e-12, 1 - 1e-12)
        return np.asarray(mean + sd * ndtri(shares))
