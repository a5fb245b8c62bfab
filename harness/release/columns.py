"""Which of a table's columns are modelled, which are made afresh, and which must stay behind."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...data import Card, Column, ColumnSpec, InputError, Ints, Kind, Schema
from ...data.kinds import infer_kind
from .declared import as_declared
from .identifiers import may_identify, names_person

FEWEST_HOLDERS = 3
"""Text that fewer patients have is never written, unless it is a declared level."""
FIRST_IDENTIFIER = 1_000_000_001
_READING = re.compile(r"\d{1,3}[/:]\d{2,3}")


@dataclass
class Plan:
    names: list[str]
    """All that are written, in the input's order."""
    fresh: list[str] = field(default_factory=list)
    blank: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)
    thinned: list[str] = field(default_factory=list)
    declared: Mapping[str, ColumnSpec] = field(default_factory=dict)
    """For a private generator, all that the output's types may follow."""
    first: int = FIRST_IDENTIFIER

    def notes(self) -> Iterator[str]:
        for names, words in (
            (self.fresh, "Identifiers, numbered afresh"),
            (self.blank, "Free text, left blank"),
            (self.thinned, f"Values of under {FEWEST_HOLDERS} patients are treated as missing in"),
        ):
            if names:
                yield f"{words}: {', '.join(names)}."

    def table(
        self, rows: pd.DataFrame, patient: Ints, schema: Schema, stored: Mapping[Any, Any]
    ) -> pd.DataFrame:
        """The synthetic `rows` with the other columns. `stored` has the input's typed columns."""
        columns = {}
        for name in self.names:
            if name in self.blank:
                columns[name] = pd.Series(None, rows.index, "string")
            elif name in self.fresh:
                numeric = name in stored and stored[name].dtype.kind in "iuf"
                columns[name] = pd.Series(self.first + patient).astype(int if numeric else str)
            elif name in self.declared:
                columns[name] = as_declared(rows[name], self.declared[name])
            else:
                columns[name] = _retyped(rows[name], schema[name], stored.get(name))
        return pd.DataFrame(columns)


def plan_columns(card: Card, table: pd.DataFrame, private: bool) -> tuple[Plan, pd.DataFrame]:
    """The plan, and the table to model. For a private generator, the card alone decides."""
    plan, table = Plan(list(table.columns), declared=card.columns if private else {}), table.copy()
    patient = table.groupby(list(card.id), observed=True).ngroup() if card.id else table.index
    for name in plan.names:
        spec, series = card.columns.get(name, ColumnSpec()), table[name]
        if spec.kind is Kind.IDENTIFIER or (name in card.id and name not in card.analysed):
            plan.fresh.append(name)
        elif private or spec.levels or any(arm.column == name for arm in card.arms):
            continue
        elif _holds_readings(series):
            plan.readings.append(name)
        elif series.dtype.kind not in "iufM" and names_person(name, series):
            plan.blank.append(name)
        elif (kind := spec.kind or infer_kind(name, series)) is Kind.IDENTIFIER:
            worded = series.dropna().astype(str).str.contains(r"\s").any()
            (plan.blank if worded else plan.fresh).append(name)
        elif not spec.kind and may_identify(name, series, kind, patient):
            raise InputError(
                f"column '{name}' may identify patients, and would be copied. Declare it "
                "an `identifier`, `drop` it or, if it is a measurement, declare its kind."
            )
        elif kind is Kind.CATEGORICAL and series.dtype.kind not in "iuf":
            sharing = pd.Series(patient, table.index).groupby(series, observed=True).nunique()
            rare = sharing.index[sharing < FEWEST_HOLDERS]
            if 2 * series.isin(rare).sum() > series.count():
                plan.blank.append(name)
            elif len(rare):
                plan.thinned.append(name)
                table[name] = series.mask(series.isin(rare))
    if not private:
        taken = [pd.to_numeric(table[name].astype(str), errors="coerce") for name in plan.fresh]
        while any(own.between(plan.first, 2 * plan.first).any() for own in taken):
            plan.first = 10 * plan.first - 9
    for name in {*plan.blank, *plan.fresh}.intersection(card.analysed):
        raise InputError(
            f"column '{name}' has a role, and looks like free text. Declare its `levels`."
        )
    return plan, table.drop(columns=[n for n in (*plan.blank, *plan.fresh) if n not in card.id])


def _holds_readings(series: pd.Series[Any]) -> bool:
    """Blood pressures or times of day, which are no free text."""
    values = () if series.dtype.kind in "iufbM" else series.dropna().unique()
    return len(values) > 0 and all(_READING.fullmatch(str(value)) for value in values)


def _retyped(series: pd.Series[Any], column: Column, stored: Any) -> pd.Series[Any]:
    """In the type of the `stored` column, if it had one and that holds the values."""
    numbers = column.levels and all(type(level) in (int, float) for level in column.levels)
    if column.kind is Kind.INTEGER or (numbers and not np.mod(column.levels, 1).any()):
        series = series.astype("Int64")
    if stored is None or isinstance(stored.dtype, pd.SparseDtype):
        return series
    dtype, held = stored.dtype, pd.api.types.infer_dtype(stored)
    if isinstance(dtype, pd.CategoricalDtype):  # Its other categories are the real rows'.
        known = dtype.categories[dtype.categories.isin(column.levels)]
        whole = len(known) == len(column.levels) > 0
        return series.astype(pd.CategoricalDtype(known, dtype.ordered)) if whole else series
    if held == "string":
        return series.astype("string").astype(object).where(series.notna(), None).astype(dtype)
    if held == "date":
        return pd.Series(series.dt.date)
    if dtype.kind == "m":
        return pd.to_timedelta(series.astype(float), unit="D")
    if isinstance(dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_localize("UTC")
    gapless = isinstance(dtype, np.dtype) and dtype.kind in "iub"
    if dtype.kind not in "iufbM" or (gapless and series.hasnans):
        return series
    if (series.dtype.kind == "M") != (dtype.kind == "M"):
        return series
    if dtype.kind in "iu":
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        if not (series.dropna().between(limits.min, limits.max) & (series.dropna() % 1 == 0)).all():
            return series
    return series.astype(dtype)
