"""Dates as people type them."""

import re

import pandas as pd

from .errors import InputError

_TIME = r"([ T,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d{{1,2}}\1\d{{1,2}}{_TIME}", re.IGNORECASE)
_YEAR_LAST = re.compile(rf"(\d{{1,2}})([-/.])(\d{{1,2}})\2(\d{{4}}|\d\d){_TIME}", re.IGNORECASE)
_WORDED = re.compile(
    rf"([a-z]+,? )?({_DAY}[-/. ]*{_MONTH}[-/, ]*|{_MONTH}[- ]{_DAY}[-, ]+)(\d{{4}}|\d\d){_TIME}",
    re.IGNORECASE,
)


def looks_like_date(text: str) -> bool:
    return any(shape.fullmatch(text) for shape in (_YEAR_FIRST, _YEAR_LAST, _WORDED))


def parse_dates(texts: list[str], name: str, date_format: str | None = None) -> pd.DatetimeIndex:
    """One date for each text of the column `name`; NaT where a text is no date."""
    if date_format is not None:
        dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
        return dates.tz_localize(None).as_unit("ns")
    parsed = pd.Series(pd.NaT, index=range(len(texts)), dtype="datetime64[ns, UTC]")
    iso = [i for i, text in enumerate(texts) if _YEAR_FIRST.fullmatch(text)]
    rest = [i for i, text in enumerate(texts) if _YEAR_LAST.fullmatch(text) or _WORDED.match(text)]
    for positions, day_first in ((iso, False), (rest, _day_comes_first(texts, name))):
        parsed.iloc[positions] = pd.to_datetime(
            [texts[i] for i in positions],
            format="mixed",
            dayfirst=day_first,
            errors="coerce",
            utc=True,
        )
    return pd.DatetimeIndex(parsed).tz_localize(None)


def _day_comes_first(texts: list[str], name: str) -> bool:
    pairs = [(int(m[1]), int(m[3])) for m in map(_YEAR_LAST.fullmatch, texts) if m]
    day_first = any(first > 12 for first, _ in pairs)
    month_first = any(second > 12 for _, second in pairs)
    if day_first == month_first and any(first != second for first, second in pairs):
        problem = "mixes day-first and month-first dates" if day_first else "could be either"
        raise InputError(
            f"is the day or the month first in column '{name}'? It {problem}. Write the dates as "
            f'2020-12-27, or declare `columns: {{{name}: {{kind: date, format: "%d/%m/%Y"}}}}`.'
        )
    return day_first
