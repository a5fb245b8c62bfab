"""Which level of a column a value means, whatever its case or type."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .errors import MOST_NAMES_LISTED, InputError, suggest
from .kinds import truth

FEWEST_SHARING = 5
"""A value that fewer rows have could name a patient, so no message shows it."""


def find_levels(levels: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """For each of `values`, the one of `levels` that it means, or else None."""
    exact = {level: level for level in levels}
    loose = {_loosely(level): level for level in levels}
    if len(levels) <= 2:
        loose |= {str(truth(level)): level for level in levels if truth(level) is not None}

    def find(value: Any) -> Any:
        if not isinstance(value, list | dict) and value in exact:
            return exact[value]
        return loose.get(_loosely(value), loose.get(str(truth(value))))

    return [find(value) for value in values]


def match_levels(
    series: pd.Series[Any], values: Sequence[Any], private: bool = False
) -> tuple[Any, ...]:
    """The levels of `series` that a spec's `values` mean."""
    levels = series.dropna().unique().tolist() if values else []
    matched = find_levels(levels, values)
    for value, level in zip(values, matched, strict=True):
        if level is None:
            # Values that are many, or that few rows share, may identify patients.
            shared = [level for level, n in series.value_counts().items() if n >= FEWEST_SHARING]
            listed = shared and len(levels) <= MOST_NAMES_LISTED and not private
            hint = suggest(value, shared) if listed else "Check it."
            raise InputError(f"no row has '{value}' in column '{series.name}'. {hint}")
    return tuple(matched)


def unknown_event(name: str) -> InputError:
    return InputError(
        f"column '{name}' is not coded 0/1 or yes/no, so which value is the event? "
        f"Write it as {{column: {name}, value: ...}}."
    )


def _loosely(value: object) -> object:
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold()
    text = text.removesuffix(" 00:00:00").removesuffix(".")
    try:
        return float(text)
    except ValueError:
        return text
