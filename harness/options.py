"""The options that several commands take, and how their text is read."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help)


Data = Annotated[str, typer.Argument(metavar="DATA", help="A table's file or URL, or a built-in.")]
SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec of the grid.")]
CardFile = Annotated[Path | None, option("FILE", "YAML with the keys of a dataset entry.")]
Id = Annotated[list[str] | None, option("COLUMN", "The patient's identifier.", "--id")]
Params = Annotated[list[str] | None, option("KEY=VALUE", "For the generator.", "--param")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Address = Annotated[
    str | None, typer.Option(help="A Ray cluster's host:port, or auto. Default: a private Ray.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")]


def given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def names(lists: list[str] | None) -> list[str] | None:
    return lists and [name.strip() for text in lists for name in text.split(",") if name.strip()]


def assigned(texts: list[str] | None) -> dict[str, Any] | None:
    """Values are read as YAML, as they would be in a spec."""
    from ..data import InputError
    from ..data.errors import located
    from ..data.settings import parse_yaml

    assigned = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        with located(text):
            if not equals:
                raise InputError("write it as name=value.")
            assigned[key.strip()] = parse_yaml(value)
    return assigned or None
