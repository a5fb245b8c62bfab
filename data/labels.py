"""Whether a column with value labels stands for its labels or for its codes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .card import Card
from .errors import InputError
from .kinds import ColumnSpec, Kind
from .texts import as_floats


def labelled(series: pd.Series[Any], labels: Mapping[Any, str], card: Card) -> pd.Series[Any]:
    """The labels, unless the card declares a quantity or names the levels by their codes."""
    name, numeric = str(series.name), series.dtype.kind in "iuf"
    if numeric:  # The labels of Stata's `.a` and its like belong to no value.
        labels = {code: text for code, text in labels.items() if not isinstance(code, str)}
        series = pd.Series(as_floats(series), series.index, name=name)
    missing = {text.lower() for text in card.missing or ()}
    gaps = [code for code, text in labels.items() if {text.lower(), _text(code)} & missing]
    series = series.mask(series.isin([*gaps, ""] if series.dtype == object else gaps))
    positions, codes = pd.factorize(series)
    known = np.array([code in labels for code in codes], dtype=bool)
    kind = card.columns.get(name, ColumnSpec()).kind
    if kind in (Kind.CONTINUOUS, Kind.INTEGER, Kind.IDENTIFIER) or not known.any():
        return series
    if numeric and not (kind or known.all()):
        row = series.index[np.isin(positions, np.flatnonzero(known))][0]
        raise InputError(
            f"column '{name}' has a value label in row {row}, and other values without one. If it "
            f"marks a gap, list the label under `missing`. If not, declare `columns: {{{name}: "
            "categorical}` for the labels, or `continuous` or `integer` for the numbers."
        )
    if _names_codes(card.levels_of(name), labels):
        return series.astype("category")
    texts = np.array([*(labels.get(code, _text(code)) for code in codes), None], dtype=object)
    return pd.Series(texts[positions], series.index, "category", name)


def _names_codes(values: list[Any], labels: Mapping[Any, str]) -> bool:
    """Among labels, 1 would be taken for Yes, though it may be the code of No."""
    texts = {text.casefold() for text in labels.values()}
    codes = {_text(code).casefold() for code in labels}
    return any(_text(value).casefold() in codes - texts for value in values)


def _text(code: Any) -> str:
    return code if isinstance(code, str) else str(code).removesuffix(".0")
