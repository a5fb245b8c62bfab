"""A table with no dates or constants, for models that take only numbers and labels."""

from typing import Any

import numpy as np
import pandas as pd

from ..data import Column, Floats, InputError, Ints, Kind, Mask, Schema
from ..data.levels import find_levels


class FlatTable:
    """Missing is a level of a label. A numeric column with gaps gets a label that flags them.

    A column of up to `few` distinct values, missing among them, is a label whatever its kind.
    """

    def __init__(self, values: Floats, schema: Schema, few: int = 2) -> None:
        self._schema = schema
        self._levels: dict[int, Floats] = {}
        self._constants = np.full(values.shape[1], np.nan)
        self._numeric: list[int] = []
        self._label_of: dict[int, int] = {}
        self._clipped = self._restored = 0
        self.sizes: list[int] = []
        """How many levels each label has."""
        for j, column in enumerate(schema.modelled):
            distinct = np.unique(values[:, j])
            if len(distinct) == 1:
                self._constants[j] = distinct[0]
            elif schema.is_label(column) or len(distinct) <= few:
                self._levels[j], self._label_of[j] = distinct, len(self.sizes)
                self.sizes.append(len(distinct))
            else:
                self._numeric.append(j)
                if np.isnan(distinct[-1]):
                    self._label_of[j] = len(self.sizes)
                    self.sizes.append(2)
        self.numeric: list[Column] = [schema.modelled[j] for j in self._numeric]

    @property
    def empty(self) -> bool:
        return not (self.sizes or self.numeric)

    def split(self, values: Floats) -> tuple[Floats, Ints]:
        """The training rows as numbers, which may have gaps, and labels."""
        labels = np.empty((len(values), len(self.sizes)), np.intp, order="F")
        for j, at in self._label_of.items():
            x = values[:, j]
            labels[:, at] = (
                np.searchsorted(self._levels[j], x) if j in self._levels else np.isnan(x)
            )
        return values[:, self._numeric], labels

    def label(self, name: str | None) -> tuple[int, Floats] | None:
        """Which label is this column, and the encoded value of each of its levels."""
        j = self._schema.position.get(name or "")
        return (self._label_of[j], self._levels[j]) if j in self._levels else None

    def code(self, name: str, value: Any) -> tuple[int, int] | None:
        """The label and level that stand for a column's value; None if all rows have it."""
        j, column = self._schema.locate(name), self._schema[name]
        if j in self._numeric:
            raise InputError(f"column '{name}' is numeric. Declare it as categorical.")
        if column.discrete and not pd.isna(value):
            value = find_levels(column.levels, [value])[0]
            wanted = np.inf if value is None else column.levels.index(value)
        else:
            wanted = column.encode(pd.Series([value]))[0]
        levels = self._levels.get(j, self._constants[j : j + 1])
        for code in np.flatnonzero(np.isnan(levels) if np.isnan(wanted) else levels == wanted):
            return (self._label_of[j], int(code)) if j in self._levels else None
        raise InputError(f"no training row has that value in column '{name}'. Choose another.")

    def outside(self, numbers: Floats, labels: Ints) -> Mask:
        """Which of a model's numbers lie beyond the schema's bounds, once rounded."""
        return self._beyond(self._rounded(numbers, labels))

    def _beyond(self, rounded: Floats) -> Mask:
        low, high = np.array([(c.min, c.max) for c in self.numeric]).reshape(-1, 2).T
        return np.asarray((rounded < low) | (rounded > high))

    def restore(self, numbers: Floats, labels: Ints) -> pd.DataFrame:
        """A model's output as the original table, with numbers clipped to the schema's bounds."""
        values = np.empty((len(numbers), len(self._constants)), order="F")
        values[:] = self._constants
        for j, levels in self._levels.items():
            values[:, j] = levels[labels[:, self._label_of[j]]]
        values[:, self._numeric] = numbers = self._rounded(numbers, labels)
        self._clipped += int(self._beyond(numbers).sum())
        self._restored += int(np.sum(~np.isnan(numbers)))
        return self._schema.decode(self._schema.snapped(values))

    def _rounded(self, numbers: Floats, labels: Ints) -> Floats:
        """With whole integers, and gaps where the flags say so."""
        numbers = np.array(numbers, order="F")
        for j, column, x in zip(self._numeric, self.numeric, numbers.T, strict=True):
            if column.kind is Kind.INTEGER:
                np.rint(x, out=x)
            if j in self._label_of:
                x[labels[:, self._label_of[j]] == 1] = np.nan
        return numbers

    @property
    def clipped_share(self) -> float:
        """Of the numbers restored so far, the share that was out of bounds."""
        return self._clipped / max(self._restored, 1)
