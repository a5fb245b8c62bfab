"""A table typed for a private generator: cell by cell, from the card alone.

The usual cleaning lets a column's other cells decide what one means, and how a level is spelt. So
one patient could recode many others, or show in the form of the output.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...data import Card, ColumnSpec, InputError, Ints, Kind, Mask
from ...data.cleaning import MISSING_AMONG_NUMBERS
from ...data.levels import find_levels

MOST_ASTRAY = 0.1
"""Beyond this share of a column, it is the card or the file that is wrong, and not some rows."""


@dataclass
class Declared:
    """Numbers are clipped. A gap that is not allowed becomes the first level or lower bound."""

    card: Card
    astray: dict[str, int] = field(default_factory=dict)
    """How many values of each column had to be moved into its domain."""

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        gaps = frame.apply(self._gaps)
        filled = ~gaps.all(axis=1)
        frame, gaps = frame[filled].copy(), gaps[filled]
        for name, series in frame.items():
            spec = self.card.columns.get(str(name), ColumnSpec())
            if spec.complete:
                frame[name] = self._typed(str(name), series, spec, gaps[name].to_numpy())
            elif name in self.card.where:
                wanted = self.card.where[str(name)]
                frame[name] = pd.Series(wanted).reindex(_codes(series, wanted)).to_numpy()
            elif name in self.card.id:
                frame[name] = series.astype(str).str.strip().mask(gaps[name])
        return frame

    def _gaps(self, series: pd.Series[Any]) -> pd.Series[bool]:
        words = MISSING_AMONG_NUMBERS if self.card.missing is None else ["", *self.card.missing]
        codes, distinct = pd.factorize(series.astype(str))
        text = distinct.str.strip().str.lower().str.removesuffix(".0")
        return series.isna() | text.isin([word.lower() for word in words])[codes]

    def _typed(self, name: str, series: pd.Series[Any], spec: ColumnSpec, gaps: Mask) -> Any:
        if spec.levels:
            levels = [*dict.fromkeys(spec.levels)]
            codes = _codes(series, levels)
            self._count(name, (codes < 0) & ~(gaps & spec.nullable))
            codes = np.maximum(codes, -1 if spec.nullable else 0)
            return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
        numbers, (low, high) = np.where(gaps, np.nan, self._numbers(series, spec)), spec.bounds()
        if spec.kind is Kind.INTEGER:
            numbers, low, high = np.rint(numbers), np.ceil(low), np.floor(high)
        self._count(name, ~((numbers >= low) & (numbers <= high)) & ~(gaps & spec.nullable))
        numbers = np.clip(numbers if spec.nullable else np.nan_to_num(numbers, nan=low), low, high)
        return pd.to_datetime(numbers, unit="D").round("ms") if spec.kind is Kind.DATE else numbers

    def _numbers(self, series: pd.Series[Any], spec: ColumnSpec) -> Any:
        text = series.astype(str).str.strip()
        if spec.kind is Kind.DATE:
            form = spec.format if spec.format and series.dtype.kind != "M" else "ISO8601"
            dates = pd.to_datetime(text, format=form, errors="coerce", utc=True)
            return (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "D")
        if self.card.decimal == "," and series.dtype.kind not in "iuf":
            text = text.str.replace(".", "").str.replace(",", ".")
        return pd.to_numeric(text, errors="coerce")

    def _count(self, name: str, astray: Any) -> None:
        if astray.sum() > MOST_ASTRAY * len(astray):
            raise InputError(
                f"{astray.mean():.0%} of column '{name}' does not fit its declaration. Check its "
                "`levels` or bounds, `nullable`, a date's `format`, and the card's `decimal`."
            )
        if astray.any():
            self.astray[name] = int(astray.sum())


def _codes(series: pd.Series[Any], levels: Sequence[Any]) -> Ints:
    """The position of the level that each value means, or -1."""
    positions, seen = pd.factorize(series)
    places = {level: at for at, level in reversed([*enumerate(levels)])}
    found = find_levels(levels, seen.tolist())
    return np.array([*(-1 if f is None else places[f] for f in found), -1])[positions]


def as_declared(series: pd.Series[Any], spec: ColumnSpec) -> pd.Series[Any]:
    """A synthetic column in a type that follows from its declaration."""
    if not spec.levels:
        return series.astype("Int64") if spec.kind is Kind.INTEGER else series
    types = {type(level) for level in spec.levels}
    for allowed, dtype in (({bool}, "boolean"), ({int}, "Int64"), ({int, float}, "float64")):
        if types <= allowed:
            return series.astype(object).astype(dtype)  # type: ignore[call-overload,no-any-return]
    words = pd.CategoricalDtype([*dict.fromkeys(map(str, spec.levels))])
    return series.astype(object).map(str, na_action="ignore").astype(words)
