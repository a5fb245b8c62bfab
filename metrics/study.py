"""What the metrics need to know of a study's outcomes."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from ..data import Column, Dataset, Floats, InputError, Kind, Schema, Target
from ..data.kinds import truth
from ..data.levels import unknown_event


@dataclass(frozen=True)
class Outcome:
    """A target under one schema. `measure` is the metric that scores its prediction."""

    measure: Literal["auc", "r2", "concordance"]
    column: str
    positive: tuple[Any, ...] = ()
    """The levels that count as 1, if the column stands for a yes or no."""
    time: str | None = None

    @classmethod
    def of(cls, target: Target, dataset: Dataset, schema: Schema) -> Self:
        column = dataset.schema[target.column]
        positive = target.value
        if column.kind is Kind.BOOLEAN and not positive:
            positive = tuple(filter(truth, column.levels)) or (True,)
        name = _slots(target.column, schema)[-1]
        if target.time is None:
            two_codes = column.kind is Kind.INTEGER and column.max - column.min == 1
            return cls("auc" if column.discrete or two_codes else "r2", name, positive)
        if not positive:
            raise unknown_event(column.name)
        time = dataset.schema[target.time]
        if time.kind not in (Kind.CONTINUOUS, Kind.INTEGER) or time.min < 0:
            raise InputError(f"column '{time.name}' must hold times of 0 or more. Correct it.")
        return cls("concordance", name, positive, _slots(target.time, schema)[-1])

    def read(self, columns: dict[str, tuple[Column, Floats]]) -> tuple[Floats, Floats]:
        """Each row's outcome, NaN where it has none that can be used, and its time."""
        column, y = columns[self.column]
        time = columns[self.time][1] if self.time else np.zeros(len(y))
        usable = ~np.isnan(y) & (time >= 0)
        if self.positive:
            y = column.among(y, self.positive).astype(float)
        return np.where(usable, y, np.nan), time


@dataclass(frozen=True)
class Study:
    target: Outcome | None = None
    features: tuple[str, ...] = ()
    survival: Outcome | None = None

    @classmethod
    def of(cls, dataset: Dataset, schema: Schema) -> Self:
        """The study of `dataset` under a schema of its patients, one row each."""
        targets = filter(None, [dataset.target, *map(Target.of, dataset.analyses.values())])
        timed = next((target for target in targets if target.time), None)
        return cls(
            Outcome.of(dataset.target, dataset, schema) if dataset.target else None,
            tuple(slot for name in dataset.features for slot in _slots(name, schema)),
            Outcome.of(timed, dataset, schema) if timed else None,
        )


def _slots(name: str, schema: Schema) -> list[str]:
    """A column that varies between visits is one column for each."""
    if name in schema.position:
        return [name]
    return [slot for slot in schema.position if slot.rpartition("@")[0] == name]
