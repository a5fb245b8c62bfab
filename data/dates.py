"""Dates as people type them."""

import datetime
import re

import numpy as np
import pandas as pd

from .errors import InputError
from .texts import Texts

_TIME = r"([ T,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR = r"(\d{4}|\d\d)"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}"
_ISO = rf"\d{{4}}-\d\d-\d\d{_TIME}"
_YEAR_LAST = rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.]{_YEAR}{_TIME}"
_WORDED = rf"([a-z]+,? )?({_DAY}[-/. ]*{_MONTH}[-/, ]*|{_MONTH}[- ]{_DAY}[-, ]+){_YEAR}{_TIME}"

DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_WORDED}"
_FEWEST_SWAPPED = 5
_MOST_YEARS_AHEAD = 10


def all_dates(texts: Texts) -> bool:
    """The first is looked at for a year, which spares most columns the compiling of `DATE`."""
    return not len(texts) or (bool(re.search(_YEAR, texts.first())) and texts.all_match(DATE))


def parse_dates(texts: Texts, name: str, date_format: str | None = None) -> pd.DatetimeIndex:
    """One date for each text of the column `name`; NaT where a text is no date."""
    if date_format:
        # A sheet's cells that are true dates come as ISO text, whatever those beside them are.
        iso = texts.match(_ISO) & (not date_format.lower().startswith(("%y", "iso", "mixed")))
        groups = [(iso, "mixed", False), (~iso, date_format, False)]
    else:
        year_first = texts.match(_YEAR_FIRST)
        day_first = _day_comes_first(texts[texts.match(_YEAR_LAST)], name)
        rest = texts.match(DATE) & ~year_first
        groups = [(year_first, "mixed", False), (rest, "mixed", day_first)]
    dates = np.full(len(texts), np.datetime64("NaT", "ns"))
    for chosen, form, day_first in groups:
        try:
            parsed = pd.to_datetime(
                texts[chosen].strings().tolist(),
                format=form,
                dayfirst=day_first,
                errors="coerce",
                utc=True,
            )
        except ValueError as error:  # Values that do not fit become NaT, so this is the format.
            raise InputError(f"the `format` of column '{name}' is not valid: {error}") from None
        dates[chosen] = parsed.tz_localize(None)
    _check_unswapped(texts, pd.DatetimeIndex(dates), name)
    _check_century(texts, pd.DatetimeIndex(dates), name)
    return pd.DatetimeIndex(dates)


def _check_unswapped(texts: Texts, dates: pd.DatetimeIndex, name: str) -> None:
    """A spreadsheet that expects the other order converts 03/04 wrongly, and leaves 27/04 text."""
    if (left := texts.match(_YEAR_LAST)).any():
        converted = dates[texts.match(_ISO)]
        many = (converted.day != converted.month).sum() >= _FEWEST_SWAPPED
        if many and (converted.day <= 12).all() and (dates[left].day > 12).all():
            raise InputError(
                f"column '{name}' has true dates up to the 12th of a month and text after it, so "
                "a spreadsheet has swapped their day and month. Export it anew, or `drop` it."
            )


def _check_century(texts: Texts, dates: pd.DatetimeIndex, name: str) -> None:
    """A birth on 27/12/55 is read as one in 2055."""
    ahead = np.asarray(dates.year > datetime.date.today().year + _MOST_YEARS_AHEAD)
    if ahead.any() and not texts[ahead].match(r".*\d{4}.*").all():
        raise InputError(
            f"which century do the two-digit years of column '{name}' mean? Write them with four "
            "digits, or `drop` it."
        )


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
