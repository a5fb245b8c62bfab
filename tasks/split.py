"""Which patients a generator sees, and in what form."""

import hashlib
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd

from ..data import Dataset, Floats, Ints, Mask, Schema
from ..data.visits import VisitLayout


def stream(*coordinates: int | float | str) -> int:
    """The seed of the random stream at `coordinates`. Below 2**31, any library takes it."""
    digest = hashlib.blake2b(repr(coordinates).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1


def kept_of(patients: int, r: float) -> int:
    return math.floor(round((1 - r) * patients, 6))


class Withholding(Hashable, Protocol):
    """A rule that marks the patients to withhold. It depends on nothing but its arguments."""

    def __call__(self, dataset: Dataset, r: float, seed: int) -> Mask: ...


def nobody(dataset: Dataset, r: float, seed: int) -> Mask:
    return np.zeros(dataset.patients, dtype=bool)


@dataclass(frozen=True)
class RecruitedLast:
    """The last-recruited fraction r; with `levels`, only those of them in that arm.

    Patients of one day come in random order. A trial with no order gets a random one in which
    the arms are spread evenly, as by block randomisation, however its file is sorted.
    """

    levels: tuple[Any, ...] = ()

    def __call__(self, dataset: Dataset, r: float, seed: int) -> Mask:
        n = dataset.patients
        chance = np.random.default_rng(stream("order", n, seed)).random(n)
        arms = dataset.per_patient(dataset.arm.column) if dataset.arm else np.zeros(n)
        order = _spread(arms.astype(np.intp), chance) if dataset.order is None else dataset.order
        withheld = np.ones(n, dtype=bool)
        withheld[np.lexsort((chance, order))[: kept_of(n, r)]] = False
        if self.levels and dataset.arm:
            withheld &= dataset.schema[dataset.arm.column].among(arms, self.levels)
        return withheld


def _spread(arms: Ints, chance: Floats) -> Floats:
    sizes = np.bincount(arms)
    place = np.empty(len(arms))
    place[np.lexsort((chance, arms))] = np.arange(len(arms))
    return (place - (np.cumsum(sizes) - sizes)[arms] + 0.5) / sizes[arms]


class Split:
    """A dataset with some patients withheld.

    `frame`, `values` and `schema` hold the training patients, one row each, as the generator gets
    them. Nothing in them comes from the withheld patients.
    """

    def __init__(self, dataset: Dataset, withheld: Mask) -> None:
        self.dataset, self.withheld = dataset, withheld
        self._kept = ~withheld[dataset.patient]
        self._memo: dict[Hashable, object] = {}
        self.row_schema, rows = dataset.schema.narrowed(
            dataset.values[self._kept], dataset.declared
        )
        self.layout = None
        self.schema: Schema = self.row_schema
        self.values: Floats = rows
        if dataset.visit:
            patient = dataset.patient[self._kept]
            self.layout = VisitLayout.of(self.row_schema, rows, patient, dataset.visit)
            self.values = self.layout.widen(rows, patient)
            self.schema = self.layout.wide_schema(self.values)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.schema.decode(self.values)

    @cached_property
    def withheld_values(self) -> Floats:
        """The withheld patients, encoded like the training patients."""
        return self.encode(self.dataset.frame[~self._kept], self.dataset.patient[~self._kept])

    def encode(self, frame: pd.DataFrame, patient: Ints) -> Floats:
        """Other rows with the dataset's columns, encoded like the training patients."""
        rows = self.row_schema.encode(frame)
        return self.layout.widen(rows, patient) if self.layout else rows

    def rows(self, patients: Floats) -> tuple[Floats, Ints]:
        """Encoded patients as rows under `row_schema`, and the patient of each row."""
        return (
            self.layout.lengthen(patients) if self.layout else (patients, np.arange(len(patients)))
        )

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Share a result between the cells that have this split."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(T, self._memo[key])
