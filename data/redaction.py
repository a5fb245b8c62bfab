"""Describing an exception from other people's code without repeating the data it may quote."""

import calendar
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from .errors import InputError, SynthgridError

MAX_MESSAGE_LENGTH = 300
_WORD = re.compile(r"[^\W_]+")
_ESCAPED = re.compile(r"[\w\\]*\\[uUx][\w\\]+")
_NUMBER = re.compile(r"[-+]?\d[\d.:/-]*")


def describe_error(error: BaseException, data: pd.DataFrame | None = None) -> str:
    """The type, message and place of `error`, on one line.

    Where `data` was in reach, a message that is not a literal of the raising function loses its
    numbers and every word that occurs in the values of `data`.
    """
    if isinstance(error, SynthgridError):
        return str(error)
    frames = list(traceback.walk_tb(error.__traceback__))
    message = str(error)
    literal = bool(frames) and message in frames[-1][0].f_code.co_consts
    message = message.strip().partition("\n")[0][:MAX_MESSAGE_LENGTH]
    if data is not None and not literal:
        private = _words(data)
        if len(message) == MAX_MESSAGE_LENGTH:
            message = message.rpartition(" ")[0]  # A word cut short would not be recognised.
        message = _ESCAPED.sub("*", message)
        message = _WORD.sub(lambda word: "*" if word[0].casefold() in private else word[0], message)
        message = _NUMBER.sub("#", message)
    text = f"{type(error).__name__}: {message}" if message else type(error).__name__
    if frames and not isinstance(error, SyntaxError | ImportError):
        frame, line = frames[-1]
        text += f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return text


def _words(data: pd.DataFrame) -> set[str]:
    text = data.select_dtypes(exclude=["number", "datetime"])
    values = (str(value) for _, column in text.items() for value in column.dropna().unique())
    words = {word for value in values for word in _WORD.findall(value.casefold())}
    if any(dtype.kind == "M" for dtype in data.dtypes):
        words |= {month.casefold() for month in (*calendar.month_name, *calendar.month_abbr)}
    return words


@contextmanager
def masking(culprit: str, data: pd.DataFrame) -> Iterator[None]:
    """An error of other people's code may quote patients, so it is passed on masked."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise SynthgridError(f"{culprit} failed: {describe_error(error, data)}") from None
