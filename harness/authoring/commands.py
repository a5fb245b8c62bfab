"""The commands for those who write a spec or a generator."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..exits import FAILED, reporting_errors
from ..options import Params, assigned, option

if TYPE_CHECKING:
    from .checking import Checked


def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A table's file or URL.")],
    out: Annotated[Path | None, option("FILE", "A new file. Default: DATA's name, .yaml.")] = None,
    sheet: Annotated[str | None, option("NAME", "Of a workbook that has several.")] = None,
    encoding: Annotated[str | None, option("NAME", "Of text that is not UTF-8.")] = None,
) -> None:
    """Write and print a spec for a table, with its columns' kinds and likely roles."""
    from ..starter import init

    with reporting_errors():
        written = init(data, out, sheet=sheet, encoding=encoding)
    typer.echo(written.read_text(encoding="utf-8"), nl=False)
    typer.echo(f"Wrote {written}. Check it, then: synthgrid run {written} --out results", err=True)


def check_generator(
    generator: Annotated[
        str,
        typer.Argument(
            metavar="GENERATOR", help="A name, file.py:Class, or a YAML spec for all of its own."
        ),
    ],
    params: Params = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list of objects.")] = False,
) -> None:
    """Check that a generator keeps the contract, on made-up tables."""
    from ...data import InputError
    from . import checking

    with reporting_errors():
        if not generator.endswith((".yaml", ".yml")):
            found = [checking.check_generator(generator, **assigned(params) or {})]
        elif params:
            raise InputError("a spec has its own parameters. Leave out --param.")
        else:
            found = [*map(checking.judge, checking.recipes_in(generator))]
    if as_json:
        records = [
            {"generator": each.generator, "name": name, **outcome._asdict()}
            for each in found
            for name, outcome in each.checks.items()
        ]
        typer.echo(json.dumps(records, indent=1))
    else:
        for each in found:
            _print(each)
    if not all(found):
        raise typer.Exit(FAILED)


def _print(found: Checked) -> None:
    from .. import render, terminal
    from .checks import CHECKS

    rows = [
        [name, outcome.status, outcome.reason or CHECKS[name].run.__doc__ or ""]
        for name, outcome in found.checks.items()
    ]
    terminal.print_page(render.Page(found.headline, ["check", "result", "detail"], rows))
    for name, outcome in found.checks.items():
        if outcome.output:
            terminal.print_lines([f"Its output in {name}:", *outcome.output.splitlines()])


COMMANDS: tuple[Callable[..., None], ...] = (init, check_generator)
