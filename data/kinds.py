"""The kinds of column, how one is inferred, and how a spec declares one."""

import datetime
import re
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import field_validator, model_validator

from .dates import all_dates
from .errors import suggest
from .settings import Settings
from .texts import Texts

TRUE_WORDS = frozenset({"yes", "y", "true", "t", "1"})
FALSE_WORDS = frozenset({"no", "n", "false", "f", "0"})
_FEWEST_IDENTIFIERS = 20
_IDENTIFIER_NAME = re.compile(
    r"(.*[\W_])?(p?id|pidnum|ptid|patid|u?subjid|mrn|patient|subject|participant|rownames)"
    r"([\W_]?(id|no|nr|num|number))?",
    re.IGNORECASE,
)


class Kind(StrEnum):
    CONTINUOUS = "continuous"
    INTEGER = "integer"
    CATEGORICAL = "categorical"
    BOOLEAN = "boolean"
    DATE = "date"
    IDENTIFIER = "identifier"


class ColumnSpec(Settings):
    """What a spec says about one column. `kind` alone may stand for the whole entry."""

    kind: Kind | None = None
    min: float | datetime.date | None = None
    max: float | datetime.date | None = None
    levels: tuple[Any, ...] | None = None
    format: str | None = None
    nullable: bool = False

    @classmethod
    def expand(cls, value: object) -> object:
        return {"kind": value}

    @field_validator("kind", mode="before")
    @classmethod
    def _known_kind(cls, kind: object) -> object:
        if kind is not None and str(kind).lower() not in list(Kind):
            raise ValueError(f"unknown kind '{kind}'. {suggest(kind, Kind)}")
        return kind and str(kind).lower()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.bounds()
        if low > high:
            raise ValueError("`min` is above `max`")
        if self.levels is not None and self.kind not in (Kind.CATEGORICAL, Kind.BOOLEAN):
            raise ValueError("`levels` needs `kind: categorical` or `kind: boolean`")
        if self.format is not None and self.kind is not Kind.DATE:
            raise ValueError("`format` needs `kind: date`")
        return self

    @property
    def complete(self) -> bool:
        """Whether it gives the kind and the whole domain, so that no row need be read for them."""
        if self.kind in (Kind.CATEGORICAL, Kind.BOOLEAN):
            return bool(self.levels)
        return None not in (self.kind, self.min, self.max)

    def bounds(self) -> tuple[float, float]:
        """`min` and `max` on the encoded scale, NaN where not declared."""
        return _encoded(self.min), _encoded(self.max)


class InferredSpec(ColumnSpec):
    """One whose kind was read from the rows."""

    @property
    def complete(self) -> bool:
        return False


def _encoded(bound: float | datetime.date | None) -> float:
    if isinstance(bound, datetime.date):
        return float((bound - datetime.date(1970, 1, 1)).days)
    return np.nan if bound is None else bound


def truth(level: object) -> bool | None:
    """Whether a level says yes or no; None if it says neither."""
    if isinstance(level, str):
        word = level.casefold()
        return True if word in TRUE_WORDS else False if word in FALSE_WORDS else None
    return True if level == 1 else False if level == 0 else None


def level_order(level: Any) -> tuple[int, float, str, str]:
    """An order of levels, and so of their codes, that spelling and letter case do not move."""
    says = truth(level)
    if says is not None:
        return (0, float(says), "", str(level))
    if isinstance(level, int | float):
        return (0, float(level), "", "")
    return (1, 0.0, str(level).casefold(), str(level))


def names_identifier(name: object) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(str(name)))


def infer_kind(name: str, series: pd.Series[Any]) -> Kind:
    """The kind of a column, from its dtype and values; only for an identifier, its name too."""
    if series.dtype.kind == "M":
        return Kind.DATE
    gaps = pd.isna(series.array)
    present = series.array[~gaps] if gaps.any() else series.array
    levels = present.unique()
    distinct = len(levels) == len(present) >= _FEWEST_IDENTIFIERS
    if 0 < len(levels) <= 2:
        truths = {truth(level) for level in levels.tolist()}
        if None not in truths and len(truths) == len(levels):
            return Kind.BOOLEAN
    if series.dtype.kind in "iuf":
        values = np.asarray(present, float)
        if not len(values) or not np.array_equal(values, np.rint(values)):
            return Kind.CONTINUOUS
        row_numbers = distinct and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
        named = distinct and names_identifier(name)
        return Kind.IDENTIFIER if row_numbers or named else Kind.INTEGER
    if len(levels) and all_dates(Texts.tidy(levels)):
        return Kind.DATE
    boxed_numbers = {"integer", "floating", "mixed-integer-float"}
    if series.dtype == object and pd.api.types.infer_dtype(np.asarray(levels)) in boxed_numbers:
        return infer_kind(name, series.dropna().astype(float))
    return Kind.IDENTIFIER if distinct else Kind.CATEGORICAL
