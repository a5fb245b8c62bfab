"""SMOTE-style interpolation, used to make a whole table and not to balance its classes.

A new row lies on the segment from a training row to one of its nearest neighbours in the same
class. Neighbours are by Gower's distance, and levels and gaps come from the nearer parent, where
SMOTE-NC takes a vote. It is the anchor for high utility with little privacy.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ..data import Floats, Ints, Schema
from ..data.neighbours import Gower, Index
from .contract import Traits, generator


@generator("smote", Traits(imports=("synthgrid.data._kdtree",), seconds=0.005))
@dataclass
class Smote:
    """Rows between a training row and a near neighbour of its class."""

    neighbours: PositiveInt = 5

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        self._schema, self._values = schema, schema.encode(data)
        points = Gower(schema.modelled, self._values)(self._values)
        classes = _classes(schema, self._values)
        self._choices = np.clip(np.bincount(classes) - 1, 1, self.neighbours)[classes]
        self._near = np.zeros((len(points), self._choices.max()), dtype=np.intp)
        by_class = np.argsort(classes, kind="stable")
        for rows in np.split(by_class, np.cumsum(np.bincount(classes))[:-1]):
            k = self._choices[rows[0]]
            found = Index(points[rows]).nearest(points[rows], min(k + 1, len(rows)))
            # The nearest is the row itself or its twin. A class of one has no other.
            self._near[rows, :k] = rows[found.rows[:, -k:]]

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        rows = rng.integers(len(self._values), size=n)
        first = self._values[rows]
        second = self._values[self._near[rows, rng.integers(self._choices[rows])]]
        along = rng.random((n, 1))
        between = first + along * (second - first)
        copied = np.isnan(between) | [column.discrete for column in self._schema.modelled]
        values = np.where(copied, np.where(along < 0.5, first, second), between)
        return self._schema.decode(self._schema.snapped(values))


def _classes(schema: Schema, values: Floats) -> Ints:
    """By the target, or else a trial's arm and first outcome. A number is split at its median."""
    roles = schema.roles
    names = [roles.target] if roles.target else [*roles.arms, *roles.outcomes[:1]]
    keys = [np.zeros(len(values))]
    for name in names:
        key = values[:, schema.position[name]]
        if not (schema[name].discrete or np.isnan(key).all()):
            key = np.where(np.isnan(key), np.nan, key > np.nanmedian(key))
        keys.append(np.nan_to_num(key, nan=-1))
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
