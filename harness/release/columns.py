"""Which of a table's columns are modelled, which are made afresh, and which must stay behind."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...data import Card, Column, ColumnSpec, InputError, Ints, Kind, Schema
from ...data.kinds import infer_kind, names_identifier

FEWEST_SHARING = 3
"""Text that fewer patients have is never written, unless it is a declared level."""
FIRST_IDENTIFIER = 1_000_000_001
_FEWEST_NUMBERED, _FEWEST_DIGITS = 20, 6


@dataclass
class Plan:
    names: list[str]
    """All that are written, in the input's order."""
    fresh: list[str] = field(default_factory=list)
    blank: list[str] = field(default_factory=list)
    thinned: list[str] = field(default_factory=list)
    first: int = FIRST_IDENTIFIER

    def notes(self) -> Iterator[str]:
        for names, words in (
            (self.fresh, "Identifiers, numbered afresh"),
            (self.blank, "Free text, left blank"),
            (self.thinned, f"Values of under {FEWEST_SHARING} patients are treated as missing in"),
        ):
            if names:
                yield f"{words}: {', '.join(names)}."

    def table(
        self, rows: pd.DataFrame, patient: Ints, schema: Schema, dtypes: Mapping[Any, Any]
    ) -> pd.DataFrame:
        """The synthetic `rows` with the other columns, in the input's `dtypes` where it has any."""
        columns = {}
        for name in self.names:
            dtype = dtypes.get(name)
            if name in self.blank:
                columns[name] = pd.Series(None, rows.index, "string")
            elif name in self.fresh:
                numbers = pd.Series(self.first + patient)
                columns[name] = (
                    numbers if dtype is not None and dtype.kind in "iuf" else numbers.astype(str)
                )
            else:
                columns[name] = _retyped(rows[name], schema[name], dtype)
        return pd.DataFrame(columns)


def plan_columns(card: Card, table: pd.DataFrame, private: bool) -> tuple[Plan, pd.DataFrame]:
    """The plan, and the table to model. For a private generator, the card alone decides."""
    plan, table = Plan(list(table.columns)), table.copy()
    patient = table.groupby(list(card.id), observed=True).ngroup() if card.id else table.index
    for name in plan.names:
        spec, series = card.columns.get(name, ColumnSpec()), table[name]
        if spec.kind is Kind.IDENTIFIER or (name in card.id and name not in card.analysed):
            plan.fresh.append(name)
        elif private or spec.levels:
            continue
        elif (kind := spec.kind or infer_kind(name, series)) is Kind.IDENTIFIER:
            worded = series.dropna().astype(str).str.contains(r"\s").any()
            (plan.blank if worded else plan.fresh).append(name)
        elif not spec.kind and _may_identify(name, series, kind):
            raise InputError(
                f"column '{name}' may identify patients, and its values would be copied. Make it "
                "the `id` (with `visit`, if it repeats), `drop` it, or declare its kind."
            )
        elif kind is Kind.CATEGORICAL and series.dtype.kind not in "iuf":
            sharing = pd.Series(patient, table.index).groupby(series, observed=True).nunique()
            rare = sharing.index[sharing < FEWEST_SHARING]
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


def _may_identify(name: str, series: "pd.Series[Any]", kind: Kind) -> bool:
    """By its name, or as many different numbers of one length, like those of telephones."""
    values = series.dropna()
    if kind in (Kind.BOOLEAN, Kind.DATE) or values.nunique() < _FEWEST_NUMBERED:
        return False
    if kind is Kind.INTEGER and values.min() >= 10 ** (_FEWEST_DIGITS - 1):
        same_length = len(str(int(values.min()))) == len(str(int(values.max())))
        if same_length and values.nunique() > 0.9 * len(values):
            return True
    return names_identifier(name)


def _retyped(series: "pd.Series[Any]", column: Column, dtype: Any) -> "pd.Series[Any]":
    numbers = column.levels and all(type(level) in (int, float) for level in column.levels)
    if column.kind is Kind.INTEGER or (numbers and not np.mod(column.levels, 1).any()):
        series = series.astype("Int64")  # Or gaps in the real rows would show as decimals.
    if dtype is None:
        return series
    if isinstance(dtype, pd.CategoricalDtype):  # Its other categories are the real rows'.
        known = [level for level in dtype.categories if level in {*column.levels}]
        whole = len(known) == len(column.levels) > 0
        return series.astype(pd.CategoricalDtype(known, dtype.ordered)) if whole else series
    if dtype.kind == "m":
        return pd.to_timedelta(series.astype(float), unit="D")
    if isinstance(dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_localize("UTC")
    if dtype.kind not in "iufbM":  # Text that was read as numbers or dates stays so.
        textual = isinstance(series.dtype, pd.CategoricalDtype)
        return series.astype(dtype) if textual else series
    if (series.dtype.kind == "M") != (dtype.kind == "M") or (
        dtype.kind in "iub" and series.hasnans
    ):
        return series
    fitted = series.astype(dtype)
    return series if dtype.kind in "iu" and (fitted != series).any() else fitted
