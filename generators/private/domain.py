"""What a private generator may know of a table for free: its schema, and nothing of its rows."""

from dataclasses import replace

import numpy as np

from ...data import Column, Floats, Ints, Kind, Roles, Schema

MOST_OWN_BINS = 32


def public(schema: Schema) -> Schema:
    """Without roles, under which a numeric stratum would take its values from the rows."""
    return replace(schema, roles=Roles())


def confined(values: Floats, schema: Schema) -> Floats:
    """Each row on its own, moved into the domain."""
    values = values.copy(order="F")
    for column, x in zip(schema.modelled, values.T, strict=True):
        low, high = _ends(column)
        np.clip(np.rint(x) if column.kind is Kind.INTEGER else x, low, high, out=x)
        if not column.nullable:
            x[np.isnan(x)] = low
    return values


def examples(schema: Schema) -> Floats:
    """Made-up rows that have each level, bound and gap. Encoders are fitted to these."""
    columns = []
    for column in schema.modelled:
        low, high = _ends(column)
        middle = low / 2 + high / 2
        middle = np.floor(middle) if column.kind is Kind.INTEGER else middle
        own = [*range(len(column.levels))] if column.discrete else [low, middle, high]
        columns.append(own + [np.nan] * (column.nullable or not own))
    longest = max(map(len, columns), default=1)
    return np.array([np.resize(own, longest) for own in columns], float).reshape(-1, longest).T


def _ends(column: Column) -> tuple[float, float]:
    if column.discrete:
        return (0, len(column.levels) - 1) if column.levels else (np.nan, np.nan)
    if column.kind is Kind.INTEGER:
        return np.ceil(column.min), np.floor(column.max)
    return column.min, column.max


class Bins:
    """A column as codes. Numbers fall in equal bins, and come back spread evenly within them.

    The lower bound has a code to itself, since it is so often a spike at zero. So has each value
    of a short run of integers, and a gap.
    """

    def __init__(self, column: Column, bins: int) -> None:
        low, high = _ends(column)
        self._whole = column.discrete or column.kind is Kind.INTEGER
        if not low < high:
            edges = np.array([low])
        elif column.discrete or (self._whole and high - low < max(MOST_OWN_BINS, bins)):
            edges = np.arange(low, high + 1)
        else:
            edges = np.linspace(low, high, bins + 1)
        self._tops = np.unique(np.floor(edges) if self._whole else edges)
        self.size = len(self._tops) + (column.nullable and not np.isnan(low))

    def encode(self, x: Floats) -> Ints:
        """Of values in the domain. NaN sorts last."""
        return np.searchsorted(self._tops, x)

    def decode(self, codes: Ints, rng: np.random.Generator) -> Floats:
        tops = np.append(self._tops, np.nan)
        below = rng.random(len(codes)) * np.diff(tops, prepend=tops[0])[codes]
        return np.asarray(tops[codes] - (np.floor(below) if self._whole else below))
