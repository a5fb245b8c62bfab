"""Errors whose messages are written for users and are known to hold no patient rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MOST_NAMES_LISTED = 20


class SynthgridError(Exception):
    """An error whose message may be shown and stored as it is."""


class InputError(SynthgridError, ValueError):
    """A spec, file or argument that cannot be used. The message names the cause and the mend."""


class Undefined(SynthgridError):
    """A value does not exist for these rows, as under separation or with too few of them."""


def suggest(name: object, valid: Iterable[object]) -> str:
    """A sentence that names the valid name nearest to `name`, or else lists the valid ones."""
    names = {str(option).casefold(): str(option) for option in valid}
    if not names:
        return "There is none to choose from."
    for nearest in get_close_matches(str(name).casefold(), names, n=1, cutoff=0.5):
        return f"Did you mean '{names[nearest]}'?"
    listed = list(names.values())
    more = ", ..." if len(listed) > MOST_NAMES_LISTED else "."
    return f"Choose from: {', '.join(listed[:MOST_NAMES_LISTED])}{more}"


@contextmanager
def noting(name: str, refusals: dict[str, str] | None) -> Iterator[None]:
    """Keep an input error's message in `refusals`, under `name`, and go on. With None, raise it."""
    try:
        yield
    except InputError as error:
        if refusals is None:
            raise
        refusals[name] = str(error)


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` before the message of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
