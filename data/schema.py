"""What each column of a table is, and the one numeric encoding that every layer shares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .dates import parse_dates
from .errors import InputError, SynthgridError, suggest
from .kinds import ColumnSpec, Kind, infer_kind, level_order
from .settings import validating
from .texts import Texts, as_floats

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

_MILLISECONDS_A_DAY = 86_400_000


class EncodingError(SynthgridError):
    """A table does not have the columns or kinds of its schema."""


@dataclass(frozen=True)
class Roles:
    """What the study does with the columns. `outcomes` lists event flags before times."""

    arms: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    confounders: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()
    target: str | None = None
    visits: tuple[str, ...] = ()
    """Where a patient's rows stand side by side, the columns that are missing if one is absent."""

    @property
    def arm(self) -> str | None:
        """The arm column; in a factorial trial, the first."""
        return self.arms[0] if self.arms else None


@dataclass(frozen=True)
class Column:
    """One column. `min` and `max` are on the encoded scale, on which a date is days since 1970."""

    name: str
    kind: Kind
    dtype: str
    levels: tuple[Any, ...] = ()
    min: float = np.nan
    max: float = np.nan
    nullable: bool = False
    public: bool = False
    """Whether all of the above was declared, and so tells nothing of the rows."""

    @property
    def discrete(self) -> bool:
        return self.kind in (Kind.CATEGORICAL, Kind.BOOLEAN)

    @classmethod
    def describe(cls, name: str, series: pd.Series[Any], declared: ColumnSpec) -> Self:
        """The column that holds `series`, with `declared` taking precedence over the data."""
        kind = declared.kind or infer_kind(name, series)
        dtype = str(series.dtype)
        column = cls(name, kind, dtype)
        if kind is Kind.IDENTIFIER:
            return column
        if column.discrete:
            codes, seen = pd.factorize(series)
            levels = tuple(sorted(declared.levels or seen.tolist(), key=level_order))
            return cls(name, kind, dtype, levels)._with_gaps(bool((codes < 0).any()), declared)
        return column.narrowed(column.encode(series), declared)[0]

    def narrowed(self, values: Floats, declared: ColumnSpec) -> tuple[Self, Floats]:
        """The column as `values` and `declared` alone show it, and `values` in its encoding."""
        present = values[~np.isnan(values)]
        column = self._with_gaps(len(present) < len(values), declared)
        if not self.discrete:
            low, high = declared.bounds()
            if len(present):
                low = float(present.min()) if np.isnan(low) else low
                high = float(present.max()) if np.isnan(high) else high
            return replace(column, min=low, max=high), values
        seen = np.bincount(present.astype(np.intp), minlength=len(self.levels)) > 0
        if declared.levels or seen.all():
            return column, values
        codes = np.append(np.cumsum(seen) - 1, np.nan)[np.fmin(values, len(seen)).astype(np.intp)]
        return replace(column, levels=tuple(compress(self.levels, seen))), codes

    def _with_gaps(self, gaps: bool, declared: ColumnSpec) -> Self:
        nullable = gaps or declared.nullable
        public = declared.complete and nullable == declared.nullable
        # The same object where it will do, since it holds its lookup tables.
        same = (nullable, public) == (self.nullable, self.public)
        return self if same else replace(self, nullable=nullable, public=public)

    def among(self, values: Floats, levels: Iterable[Any]) -> Mask:
        """Which encoded values are one of `levels`."""
        found = np.zeros(len(values), dtype=bool)
        for level in levels:
            found |= values == self._code_of.get(level, -1)
        return found

    def terms(self, values: Floats) -> list[Any]:
        """For a regression: the number, or an indicator of each level but the first."""
        return (
            [values == code for code in range(1, len(self.levels))] if self.discrete else [values]
        )

    def encode(self, series: pd.Series[Any]) -> Floats:
        """Numbers, with NaN for missing. A level is its position; any other is `len(levels)`."""
        try:
            if self.discrete:
                return self._encode_levels(series)
            if self.kind is Kind.DATE:
                return self._encode_dates(series)
            if isinstance(series.dtype, np.dtype) and series.dtype.char in "dlq?":
                return np.asarray(series, dtype=float)
            if series.dtype.kind in "mM":
                raise TypeError
            return as_floats(pd.to_numeric(series))
        except InputError:
            raise
        except TypeError, ValueError:
            raise EncodingError(
                f"column '{self.name}' should be {self.kind} and holds values that are not"
            ) from None

    def decode(self, values: Floats) -> Any:
        """The inverse of `encode`, in the column's own dtype where that can hold the values."""
        missing = np.isnan(values)
        if self._counts_from_zero and (values < len(self.levels)).all():
            return values.astype(self.dtype)
        if self.discrete:
            codes = np.where(missing | (values >= len(self.levels)), -1, values).astype(np.intp)
            return pd.api.extensions.take(self._level_array, codes, allow_fill=True)
        if self.kind is Kind.DATE:
            stamps = np.rint(values * _MILLISECONDS_A_DAY).astype("datetime64[ms]")
            dates = pd.DatetimeIndex(stamps).as_unit("ns")
            dtype = pd.api.types.pandas_dtype(self.dtype)
            aware = isinstance(dtype, pd.DatetimeTZDtype)
            return (dates.tz_localize("UTC") if aware else dates).astype(
                dtype if dtype.kind == "M" else dates.dtype
            )
        if self.kind is Kind.INTEGER:
            values = np.rint(values)
            if self.max == 2**63:  # The largest int64 rounds up to a float that no int64 holds.
                values = np.minimum(values, np.nextafter(self.max, 0))
        if self.dtype.startswith(("Int", "UInt", "Float")):
            return pd.Series(values, dtype=self.dtype).array
        whole = self.kind is Kind.INTEGER and "int" in self.dtype and not missing.any()
        return values.astype(self.dtype if whole or self.dtype == "float32" else float)

    def valid(self, values: Floats) -> Mask:
        """Which encoded values lie in the column's domain."""
        if self.discrete:
            inside = values < len(self.levels)
        else:
            inside = (values >= self.min) & (values <= self.max)
            if self.kind is Kind.INTEGER:
                inside &= values == np.rint(values)
        return inside | np.isnan(values) if self.nullable else inside

    @cached_property
    def _level_array(self) -> Any:
        if self.dtype == "category":
            return pd.Categorical(self.levels, categories=pd.Index(self.levels))
        if self.dtype in ("int64", "float64", "bool"):
            return np.array(self.levels, dtype=self.dtype)
        return pd.Series(self.levels, dtype=self.dtype).values

    @cached_property
    def _counts_from_zero(self) -> bool:
        """Whether the levels are their own codes, as those of most yes/no columns are."""
        plain = self.discrete and self.dtype in ("int64", "bool")
        return plain and self.levels == tuple(range(len(self.levels)))

    @cached_property
    def _code_of(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def _encode_levels(self, series: pd.Series[Any]) -> Floats:
        values: Any = series.values
        if self._counts_from_zero and series.dtype == self.dtype and values.min(initial=0) >= 0:
            return np.asarray(np.minimum(values, len(self.levels)), float)
        seen: Any
        if isinstance(values, pd.Categorical):
            positions, seen = values.codes, values.categories
        else:
            positions, seen = pd.factorize(values)
        codes = [self._code_of.get(level, len(self.levels)) for level in seen.tolist()]
        return np.array([*codes, np.nan]).take(positions)

    def _encode_dates(self, series: pd.Series[Any]) -> Floats:
        if series.dtype.kind == "M":
            dates = pd.DatetimeIndex(series)
        else:
            positions, seen = pd.factorize(series)
            parsed = parse_dates(Texts.tidy(seen), self.name)
            if parsed.hasnans:
                raise ValueError
            dates = pd.DatetimeIndex(parsed.array.take(positions, allow_fill=True))
        stamps = dates.to_numpy("datetime64[ms]")
        return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / _MILLISECONDS_A_DAY)


@dataclass(frozen=True)
class Schema:
    """The columns of a table, in order, and their roles."""

    columns: tuple[Column, ...]
    roles: Roles = field(default_factory=Roles)

    @classmethod
    def infer(
        cls,
        frame: pd.DataFrame,
        columns: Mapping[str, ColumnSpec | Mapping[str, Any] | str] | None = None,
        roles: Roles | None = None,
    ) -> Self:
        """Read kinds, levels and bounds off `frame`. `columns` overrides them, as in a spec."""
        with validating():
            declared = {k: ColumnSpec.model_validate(v) for k, v in (columns or {}).items()}
        for name in declared:
            if name not in frame.columns:
                raise InputError(f"there is no column '{name}'. {suggest(name, frame.columns)}")
        described = (
            Column.describe(name, frame[name], declared.get(name) or ColumnSpec())
            for name in frame.columns
        )
        return cls(tuple(described), roles or Roles())

    def narrowed(self, values: Floats, declared: Mapping[str, ColumnSpec]) -> tuple[Self, Floats]:
        """The schema of some encoded rows, with no trace of the others, and the rows under it."""
        columns, recoded = [], np.empty(values.shape, order="F")
        for j, column in enumerate(self.modelled):
            narrow, recoded[:, j] = column.narrowed(values[:, j], declared[column.name])
            columns.append(narrow)
        return replace(self, columns=tuple(columns)), recoded

    @cached_property
    def modelled(self) -> tuple[Column, ...]:
        """All columns but identifiers: those of an encoded table."""
        return tuple(column for column in self.columns if column.kind is not Kind.IDENTIFIER)

    @cached_property
    def position(self) -> dict[str, int]:
        """Where each modelled column stands in an encoded table."""
        return {column.name: j for j, column in enumerate(self.modelled)}

    def locate(self, name: str) -> int:
        """The position of a column that a user has named."""
        if name not in self.position:
            raise InputError(f"there is no column '{name}'. {suggest(name, self.position)}")
        return self.position[name]

    def is_label(self, column: Column) -> bool:
        """Whether only its own values may be generated. A stratum's are labels, even if numbers."""
        return column.discrete or column.name in self.roles.strata

    @property
    def undeclared(self) -> list[str]:
        """The columns whose domain was read from the rows."""
        return [column.name for column in self.modelled if not column.public]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def encode(self, frame: pd.DataFrame) -> Floats:
        """The modelled columns of `frame` as a matrix; see `Column.encode`."""
        absent = [f"'{name}'" for name in self.position if name not in frame.columns]
        if absent:
            raise EncodingError(f"it lacks the column {', '.join(absent)}")
        values = np.empty((len(frame), len(self.modelled)), order="F")
        for j, column in enumerate(self.modelled):
            values[:, j] = column.encode(frame[column.name])
        return values

    def snapped(self, values: Floats) -> Floats:
        """`values` within the bounds, and in whole days for dates that have no time of day."""
        for column, numbers in zip(self.modelled, values.T, strict=True):
            if column.kind is Kind.DATE and column.min % 1 == column.max % 1 == 0:
                np.rint(numbers, out=numbers)
            if not column.discrete:
                np.clip(numbers, column.min, column.max, out=numbers)
        return values

    def decode(self, values: Floats) -> pd.DataFrame:
        """The table that `values` encodes. Identifiers are fresh row numbers."""
        data = {
            column.name: np.arange(len(values))
            if column.kind is Kind.IDENTIFIER
            else column.decode(values[:, self.position[column.name]])
            for column in self.columns
        }
        return pd.DataFrame(data, index=pd.RangeIndex(len(values)), copy=False)
