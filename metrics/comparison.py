"""Real, synthetic and held-out tables under one encoding, with all that metrics share of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..data import Column, Floats, Ints, Schema
from ..data.errors import Undefined
from ..data.neighbours import Gower, Index, Neighbours
from .declaration import Inapplicable
from .ordering import column_order, first_of_each, row_order
from .study import Study

MAX_QUERIES = 100_000
LARGEST = 1e30
"""Infinite and absurd values are clipped to this, so that their squares stay finite."""

_TRAINING = 0

Memo = dict[object, object]


@dataclass(frozen=True, eq=False)
class _Basis:
    """What all tables take from the training rows.

    Nothing in this module refers back to its owner. Tables in a cycle would outlive their cell,
    and fill a worker's memory long before Python looks for cycles.
    """

    schema: Schema
    real: Floats
    seed: int
    max_queries: int | None

    @cached_property
    def order(self) -> Ints:
        return column_order(self.real)

    @cached_property
    def columns(self) -> list[Column]:
        return [self.schema.modelled[j] for j in self.order]

    @cached_property
    def gower(self) -> Gower:
        return Gower(self.columns, self.real[:, self.order])

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])


class Reference:
    """The real side: training rows and a holdout, encoded under the training rows' `schema`."""

    def __init__(
        self,
        schema: Schema,
        real: Floats,
        holdout: Floats | None = None,
        study: Study | None = None,
        seed: int = 0,
        max_queries: int | None = MAX_QUERIES,
    ) -> None:
        self.schema, self.study, self.seed = schema, study or Study(), seed
        self.max_queries = max_queries
        self._basis = _Basis(schema, _clipped(real), seed, max_queries)
        self.rng = self._basis.rng
        self.real = Table(self._basis, self._basis.real, _TRAINING)
        self.holdout = None if holdout is None else Table(self._basis, _clipped(holdout), 1)
        self._memos: tuple[Memo, Memo] = {}, {}

    def compare(self, synthetic: Floats) -> Comparison:
        return Comparison(self, Table(self._basis, _clipped(synthetic), 2), self.holdout)

    def control(self, with_holdout: bool) -> Comparison:
        """The holdout scored as if synthetic. Where a holdout is needed too, each gets a half."""
        if self.holdout is None:
            raise Inapplicable("it needs a holdout")
        synthetic, holdout = self._halves if with_holdout else (self.holdout, None)
        return Comparison(self, synthetic, holdout, self._memos[with_holdout])

    @cached_property
    def _halves(self) -> tuple[Table, Table]:
        holdout = cast(Table, self.holdout)
        first, second = (holdout.values[rows] for rows in np.array_split(holdout.order, 2))
        return Table(self._basis, first, 3), Table(self._basis, second, 4)

    @property
    def columns(self) -> list[Column]:
        """The columns of each table's `rows` and `points`."""
        return self._basis.columns

    @property
    def gower(self) -> Gower:
        return self._basis.gower


def _clipped(values: Floats) -> Floats:
    huge = (values > LARGEST).any() or (values < -LARGEST).any()
    return np.clip(values, -LARGEST, LARGEST) if huge else values


class Table:
    """`values` is as it came. `rows` has its columns and rows in orders set by content and seed.

    So whatever learns from `rows`, or takes the first of them as a sample, gives one result
    however a file is sorted and its columns are named or arranged.
    """

    def __init__(self, basis: _Basis, values: Floats, stream: int) -> None:
        self._basis, self.values, self._stream = basis, values, stream
        self._nearest: WeakKeyDictionary[Table, Neighbours] = WeakKeyDictionary()

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def order(self) -> Ints:
        by_content = row_order(self.values, self._basis.order)
        return self._basis.rng(0, self._stream).permutation(by_content)

    @cached_property
    def rows(self) -> Floats:
        return self.values.T[self._basis.order].take(self.order, axis=1).T

    @cached_property
    def named(self) -> dict[str, tuple[Column, Floats]]:
        """The columns of `rows`."""
        return {c.name: (c, v) for c, v in zip(self._basis.columns, self.rows.T, strict=True)}

    @cached_property
    def points(self) -> Floats:
        return self._basis.gower(self.rows)

    @property
    def queries(self) -> Floats:
        """The points whose neighbours are sought: all, up to the reference's limit."""
        return self.points[: self._basis.max_queries]

    @cached_property
    def index(self) -> Index:
        return Index(self.points)

    @property
    def distinct_points(self) -> Floats:
        return self.points[first_of_each(self.points)]

    def nearest(self, other: Table) -> Neighbours:
        """For each query, its nearest row in `other`; in the training rows or itself, two."""
        if other not in self._nearest:
            k = 2 if other is self or other._stream == _TRAINING else 1
            self._nearest[other] = other.index.nearest(self.queries, k)
        return self._nearest[other]

    def sample(self, n: int) -> Table:
        return self if n >= len(self) else Table(self._basis, self.values[self.order[:n]], 5)


def need_rows(fewest: int, *tables: Table) -> None:
    if min(map(len, tables)) < fewest:
        raise Undefined(
            f"it needs {fewest} rows in each table, and one has {min(map(len, tables))}"
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """What a metric is given."""

    reference: Reference
    synthetic: Table
    _holdout: Table | None
    _memo: Memo = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        real: pd.DataFrame,
        synthetic: pd.DataFrame,
        holdout: pd.DataFrame | None = None,
        schema: Schema | None = None,
        **options: Any,
    ) -> Comparison:
        """From clean DataFrames. `options` are those of `Reference`."""
        schema = schema or Schema.infer(real)
        encoded = None if holdout is None else schema.encode(holdout)
        reference = Reference(schema, schema.encode(real), encoded, **options)
        return reference.compare(schema.encode(synthetic))

    @property
    def schema(self) -> Schema:
        return self.reference.schema

    @property
    def real(self) -> Table:
        return self.reference.real

    @property
    def has_holdout(self) -> bool:
        return self._holdout is not None

    @property
    def holdout(self) -> Table:
        if self._holdout is None:
            raise Inapplicable("it needs a holdout")
        return self._holdout

    def once[T](self, compute: Callable[[Self], T]) -> T:
        """Share a step between the metrics that need it."""
        if compute not in self._memo:
            self._memo[compute] = compute(self)
        return cast(T, self._memo[compute])

    def sampled(self, *tables: Table) -> str:
        """The note for a metric that queried `tables`; empty if every row was queried."""
        most = self.reference.max_queries
        if most is None or all(len(table) <= most for table in tables):
            return ""
        return f"from a seeded sample of {most:,} query rows, against all reference rows"
