"""Columns that may identify patients, though nobody has said so."""

import re
from typing import Any

import pandas as pd

from ...data import Card, ColumnSpec, InputError, Kind
from ...data.kinds import names_identifier

FEWEST_VALUES, LEAST_NUMBER = 20, 10_000
_PERSONAL = re.compile(r"ssn|nhs|nino|dob|birth|phone|tel|mobile|zip|postcode|number|no|nr|num")
_ALWAYS_TEXT = re.compile(r"(first|last|given|family|full|sur)?name|initials|address|email|street")


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_as_id(name: str) -> bool:
    return names_identifier(name) or names_identifier("_".join(words_of(name)))


def names_person(name: str, series: pd.Series[Any]) -> bool:
    """A column of names or addresses, however many rows share each."""
    return any(map(_ALWAYS_TEXT.fullmatch, words_of(name))) and series.nunique() >= FEWEST_VALUES


def may_identify(name: str, series: pd.Series[Any], kind: Kind, patient: Any) -> bool:
    """By its name, or as large whole numbers of which each patient has their own."""
    if kind is Kind.CONTINUOUS or series.nunique() < FEWEST_VALUES:
        return False
    own = series.groupby(patient).first().dropna()
    if (distinct := own.nunique()) < FEWEST_VALUES:
        return False
    if kind is Kind.INTEGER and distinct >= 0.99 * len(own) and own.median() >= LEAST_NUMBER:
        return True
    personal = 2 * distinct > len(own) and any(map(_PERSONAL.fullmatch, words_of(name)))
    return (personal and kind is not Kind.CATEGORICAL) or named_as_id(name)


def check_one_row_a_patient(card: Card, stored: pd.DataFrame) -> None:
    """An identifier that repeats, even in a column left out, shows that rows are not patients."""
    for name in () if card.id else stored.columns:
        kind = card.columns.get(name, ColumnSpec()).kind
        if kind is Kind.IDENTIFIER or (kind is None and named_as_id(name)):
            values = stored[name].dropna().astype(str).str.strip()
            values = values[values != ""]
            if values.duplicated().any() and (kind or values.nunique() >= FEWEST_VALUES):
                raise InputError(
                    f"column '{name}' may identify patients, and repeats. Name the patient's `id`, "
                    "with `visit` if there are several rows. If it is not theirs, declare its kind."
                )
