"""The exit statuses of the commands."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


@contextmanager
def reporting_errors() -> Iterator[None]:
    from ..data import InputError, SynthgridError

    try:
        yield
    except SynthgridError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None
