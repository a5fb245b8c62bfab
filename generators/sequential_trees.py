"""Sequential synthesis with decision trees (Nowok, Raab and Dibben 2016; El Emam et al. 2021).

Each column gets a tree on the columns before it. A synthetic row descends the tree and copies the
value of a random real row in its leaf. The trees are scikit-learn's CART, unpruned and unsmoothed
as in synthpop; El Kababji et al. used conditional-inference trees. The order is causal: baseline,
arm, event flag, time.

So that time does not grow as the square of the columns, a baseline column reads only so many
earlier ones: those on which it depends most, pair by pair. The arm and the outcomes read all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PositiveInt

from ..data import Column, Floats, Ints, Schema
from .contract import Span, Traits, generator
from .donors import Donors
from .scaling import Scaling
from .states import discretise

MOST_LEVELS = 32
"""A tree tells apart this many of a column's levels, the commonest. Donors still give the rest."""
BINS = 4
"""For judging how far a number depends on another column."""

Features = NDArray[np.float32]


class _Tree:
    """Donors by leaf. With no predictor or nothing to predict, all rows share one leaf."""

    def __init__(self, x: Features, y: Any, classify: bool, leaf: int, state: Any) -> None:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        self._tree = None
        if x.shape[1] and len(y) >= 2 * leaf and y.min() < y.max():
            # On two classes, squared error chooses the same splits as Gini and costs less.
            model = DecisionTreeClassifier if classify and y.max() > 1 else DecisionTreeRegressor
            fitted = model(min_samples_leaf=leaf, random_state=state).fit(x, y, check_input=False)
            self._tree = fitted.tree_
        self._donors = Donors(self._leaves(x))

    def draw(self, x: Features, rng: np.random.Generator) -> Ints:
        return self._donors.draw(self._leaves(x), rng)

    def _leaves(self, x: Features) -> Ints:
        return np.zeros(len(x), np.intp) if self._tree is None else self._tree.apply(x)


class _Step:
    """One column's model. A numeric column with gaps has a tree for the gap and one for values."""

    def __init__(self, column: Column, values: Floats, x: Features, leaf: int, state: Any) -> None:
        missing = np.isnan(values)
        self._value_tree = None
        if column.discrete:
            classes = _classes(np.where(missing, -1, values))
            self._tree = _Tree(x, classes, True, leaf, state)
            count = classes.max() + 1
            self.features = np.asarray(classes[:, None] == np.arange(count <= 2, count), np.float32)
            return
        # A tree sees only the order of a predictor, and ranks keep it whole in float32.
        ranks = np.unique(values, return_inverse=True)[1]
        if missing.any() and not missing.all():
            self._missing, self._observed = missing, np.flatnonzero(~missing)
            self._tree = _Tree(x, missing.astype(float), True, leaf, state)
            self._value_tree = _Tree(x[~missing], _scaled(values[~missing]), False, leaf, state)
            self.features = np.column_stack([ranks, missing]).astype(np.float32)
        else:
            self._tree = _Tree(x, _scaled(np.nan_to_num(values)), False, leaf, state)
            self.features = ranks[:, None].astype(np.float32)

    def draw(self, x: Features, rng: np.random.Generator) -> Ints:
        rows = self._tree.draw(x, rng)
        if self._value_tree is None:
            return rows
        return np.where(self._missing[rows], rows, self._observed[self._value_tree.draw(x, rng)])


def _classes(codes: Floats | Ints) -> Ints:
    _, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(rank, MOST_LEVELS - 1)[inverse]


def _scaled(values: Floats) -> Floats:
    """scikit-learn takes a variance near zero for a pure node, whatever the unit."""
    return Scaling.of(values).standardised(values)


def _predictors(columns: Sequence[Column], values: Floats, most: int) -> dict[int, Ints]:
    """For each column with too many before it, those whose chi-squared most exceeds chance."""
    if len(columns) <= most + 1:
        return {}
    states = [_classes(discretise(c, x, BINS)) for c, x in zip(columns, values.T, strict=True)]
    sizes = np.array([own.max() + 1 for own in states])
    starts = np.cumsum(sizes) - sizes
    flags = np.zeros((sizes.sum(), len(values)), np.float32)
    for start, own in zip(starts, states, strict=True):
        flags[start + own, np.arange(len(own))] = np.bincount(own)[own] ** -0.5
    chosen = {}
    for i in range(most + 1, len(columns)):
        tables = flags[: starts[i]] @ flags[starts[i] :][: sizes[i]].T
        chi_squared = len(values) * (np.add.reduceat(np.square(tables).sum(1), starts[:i]) - 1)
        free = (sizes[:i] - 1) * (sizes[i] - 1)
        excess = (chi_squared - free) / np.sqrt(np.maximum(free, 1))
        chosen[i] = np.sort(np.argsort(-excess, kind="stable")[:most])
    return chosen


SPACE = {"min_leaf": Span(2, 50, log=True)}


@generator(
    "sequential-trees", Traits(version=2, imports=("sklearn.tree",), seconds=0.02, space=SPACE)
)
@dataclass
class SequentialTrees:
    """One decision tree for each column, given the columns before it, as in synthpop."""

    min_leaf: PositiveInt = 5
    max_predictors: PositiveInt = 32

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        import sklearn

        self._schema, self._values = schema, schema.encode(data)
        self._steps: dict[int, tuple[_Step, slice | Ints]] = {}
        """Each with the features that it reads."""
        baseline, late = _causal_order(schema)
        chosen = _predictors(
            [schema.modelled[j] for j in baseline], self._values[:, baseline], self.max_predictors
        )
        state = np.random.RandomState(np.random.PCG64(seed))
        widest = sum(min(len(c.levels) + 2, MOST_LEVELS) for c in schema.modelled)
        x, ends = np.empty((len(data), widest + len(schema.modelled)), np.float32, order="F"), [0]
        with sklearn.config_context(skip_parameter_validation=True):
            for i, j in enumerate(baseline + late):
                read: slice | Ints = slice(ends[i])
                if i in chosen:
                    read = np.concatenate([np.arange(ends[k], ends[k + 1]) for k in chosen[i]])
                step = _Step(
                    schema.modelled[j], self._values[:, j], x[:, read], self.min_leaf, state
                )
                self._steps[j] = step, read
                ends.append(ends[i] + step.features.shape[1])
                x[:, ends[i] : ends[i + 1]] = step.features

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        values = np.empty((n, len(self._steps)), order="F")
        width = sum(step.features.shape[1] for step, _ in self._steps.values())
        x, used = np.empty((n, width), np.float32), 0
        for j, (step, read) in self._steps.items():
            rows = step.draw(x[:, read], rng)
            values[:, j] = self._values[:, j][rows]
            x[:, used : used + step.features.shape[1]] = step.features.take(rows, axis=0)
            used += step.features.shape[1]
        return self._schema.decode(values)


def _causal_order(schema: Schema) -> tuple[list[int], list[int]]:
    """The baseline's columns, and those that follow."""
    roles, at = schema.roles, schema.position
    late = dict.fromkeys(filter(None, [*roles.arms, *roles.outcomes, roles.target]))
    baseline = [column for column in schema.modelled if column.name not in late]
    baseline.sort(key=lambda column: len(column.levels) > MOST_LEVELS)
    return [at[column.name] for column in baseline], [at[name] for name in late]
