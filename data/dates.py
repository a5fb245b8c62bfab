"""Dates as people type them."""

import numpy as np
import pandas as pd

from .errors import InputError
from .texts import Texts

_TIME = r"([ T,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR = r"(\d{4}|\d\d)"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}"
_YEAR_LAST = rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.]{_YEAR}{_TIME}"
_WORDED = rf"([a-z]+,? )?({_DAY}[-/. ]*{_MONTH}[-/, ]*|{_MONTH}[- ]{_DAY}[-, ]+){_YEAR}{_TIME}"

DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_WORDED}"


def parse_dates(texts: Texts, name: str, date_format: str | None = None) -> pd.DatetimeIndex:
    """One date for each text of the column `name`; NaT where a text is no date."""
    if date_format:
        groups = [(np.ones(len(texts), dtype=bool), False)]
    else:
        year_first = texts.match(_YEAR_FIRST)
        day_first = _day_comes_first(texts[texts.match(_YEAR_LAST)], name)
        groups = [(year_first, False), (texts.match(DATE) & ~year_first, day_first)]
    dates = np.full(len(texts), np.datetime64("NaT"), dtype="datetime64[ns]")
    for chosen, day_first in groups:
        try:
            parsed = pd.to_datetime(
                texts[chosen].strings().tolist(),
                format=date_format or "mixed",
                dayfirst=day_first,
                errors="coerce",
                utc=True,
            )
        except ValueError as error:  # Values that do not fit become NaT, so this is the format.
            raise InputError(f"the `format` of column '{name}' is not valid: {error}") from None
        dates[chosen] = parsed.tz_localize(None)
    return pd.DatetimeIndex(dates)


def _day_comes_first(texts: Texts, name: str) -> bool:
    first, second = (
        texts.replace(f"(?i)^{_YEAR_LAST}$", part).numbers() for part in (r"\1", r"\2")
    )
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first == month_first and (first != second).any():
        problem = "mixes day-first and month-first dates" if day_first else "could be either"
        raise InputError(
            f"is the day or the month first in column '{name}'? It {problem}. Write the dates as "
            f'2020-12-27, or declare `columns: {{{name}: {{kind: date, format: "%d/%m/%Y"}}}}`.'
        )
    return bool(day_first)
