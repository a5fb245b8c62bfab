"""A second table, such as a synthetic one, read as a dataset's own table was."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .card import Card
from .dataset import Dataset
from .errors import InputError, located
from .kinds import ColumnSpec, Kind
from .levels import find_levels
from .schema import Column, Ints
from .table import load_table


def load_companion(card: Card, dataset: Dataset) -> tuple[pd.DataFrame, Ints]:
    """The dataset's columns of the card's table, spelt alike, and each row's patient.

    The table need not keep to the dataset's bounds or levels: how far it does is to be scored.
    """
    columns = {}
    for column in dataset.schema.columns:
        # Levels are declared so that they are spelt, and taken for gaps, as the dataset's were.
        levels = column.levels if column.discrete else None
        date_format = dataset.declared[column.name].format
        columns[column.name] = ColumnSpec(kind=column.kind, levels=levels, format=date_format)
    reading = {"path", "sheet", "catalog", "encoding", "decimal", "missing"}
    spelling = card.model_dump(include={"name", *reading})
    spelling |= {"id": card.id, "visit": card.visit} if card.visit else {}
    bare = Card(**spelling, data=card.data, columns=columns, keep=tuple(columns))
    with located(f"dataset '{card.label}'"):
        table = load_table(bare, Path())
        frame = pd.DataFrame({c.name: _spelt(table[c.name], c) for c in dataset.schema.columns})
        for column in dataset.schema.columns:
            dates = frame[column.name].dtype.kind == "M"
            if dates != (column.kind is Kind.DATE) and frame[column.name].notna().any():
                raise InputError(
                    f"column '{column.name}' holds dates in one table and not in the other. "
                    "Write it the same way in both."
                )
        if not card.visit:
            return frame, np.arange(len(frame))
        return frame, np.asarray(table.groupby(list(card.id), dropna=False).ngroup(), np.intp)


def _spelt(series: pd.Series[Any], column: Column) -> pd.Series[Any]:
    if not column.discrete:
        return series
    codes, seen = pd.factorize(series)
    found = find_levels(column.levels, seen.tolist())
    levels = [value if level is None else level for level, value in zip(found, seen, strict=True)]
    merged, names = pd.factorize(np.array([*levels, None], dtype=object))
    return pd.Series(
        pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object)), series.index
    )
