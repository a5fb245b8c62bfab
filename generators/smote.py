"""SMOTE-style interpolation, used to make a whole table and not to balance its classes.

A new row lies on the segment from a training row to one of its nearest neighbours in the same
class. Neighbours are by Gower's distance, and levels and gaps come from the nearer parent, where
SMOTE-NC takes a vote. It is the anchor for high utility with little privacy.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ..data import Schema
from ..data.neighbours import Gower, Index
from .classes import class_columns, classes_of, members
from .contract import Span, Traits, generator

SPACE = {"neighbours": Span(1, 50, log=True)}


@generator("smote", Traits(imports=("synthgrid.data._kdtree",), seconds=0.005, space=SPACE))
@dataclass
class Smote:
    """Rows between a training row and a near neighbour of its class."""

    neighbours: PositiveInt = 5

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        self._schema, self._values = schema, schema.encode(data)
        points = Gower(schema.modelled, self._values)(self._values)
        classes = classes_of(schema, self._values, class_columns(schema))
        self._choices = np.clip(np.bincount(classes) - 1, 1, self.neighbours)[classes]
        self._near = np.zeros((len(points), self._choices.max()), dtype=np.intp)
        for rows in members(classes):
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
