"""The commands that read results."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .exits import BAD_INPUT, FAILED, reporting_errors
from .options import Json, assigned, option

_HELP = "The --out folder of a run."
Folder = Annotated[str, typer.Argument(metavar="DIR", help=_HELP)]
Folders = Annotated[
    list[str], typer.Argument(metavar="DIR...", help=f"{_HELP} Several are merged.")
]
Tasks = Annotated[list[str] | None, option("NAME", "Only this task. Filters repeat.", "--task")]
Datasets = Annotated[list[str] | None, option("NAME", "Only this dataset.", "--dataset")]
Generators = Annotated[
    list[str] | None, option("NAME", "Only this generator and the controls.", "--generator")
]
Metrics = Annotated[list[str] | None, option("NAME", "Only this; the first ranks.", "--metric")]
Fractions = Annotated[list[float] | None, option("R", "Only this withheld fraction.", "--r")]


class Format(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    CSV = "csv"
    JSON = "json"
    LATEX = "latex"


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def status(folder: Folder) -> None:
    """Show the progress and failures of a run, also of a live one."""
    from . import render, terminal
    from .status import status

    with reporting_errors():
        found = status(folder)
    typer.echo(f"{render.status_line(found)}\n")
    for page in render.problem_pages(found):
        terminal.print_page(page)
    if found.failed:
        raise typer.Exit(FAILED)


def leaderboard(
    folders: Folders,
    output: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    task: Tasks = None,
    dataset: Datasets = None,
    generator: Generators = None,
    metric: Metrics = None,
    r: Fractions = None,
    overall: Annotated[bool, _flag("--overall", "Only the ranking over all tasks.")] = False,
    pairs: Annotated[bool, _flag("--pairs", "Only the paired comparisons.")] = False,
    flags: Annotated[bool, _flag("--flags", "Only the tests behind the flags.")] = False,
    rates: Annotated[bool, _flag("--error-rates", "Only the simulated studies.")] = False,
) -> None:
    """Rank the generators of one or more runs, also of live ones."""
    from ..data import InputError
    from . import render, terminal
    from .ranking import Board, pages

    views = {"overall": overall, "pairs": pairs, "flags": flags, "error_rates": rates}
    view, *more = [name for name, asked in views.items() if asked] or ["tasks"]
    with reporting_errors():
        if more:
            raise InputError("give one of --overall, --pairs, --flags and --error-rates.")
        board = Board.read(
            folders, task=task, dataset=dataset, generator=generator, metric=metric, r=r
        )
    if output is Format.CSV:
        typer.echo(render.as_csv(getattr(board, view)), nl=False)
    elif output is Format.JSON:
        typer.echo(getattr(board, view).to_json(orient="records", indent=1, double_precision=15))
    elif rates and board.error_rates.empty:
        typer.echo("These results have no simulated study, and so no error rates.", err=True)
    else:
        for page in pages.VIEWS[view](board):
            if output is Format.TABLE:
                terminal.print_page(page)
            else:
                typer.echo(
                    (render.as_latex if output is Format.LATEX else render.as_markdown)(page)
                )


def report(
    folders: Folders,
    out: Annotated[Path | None, option("FILE", "Default: report.html in the first DIR.")] = None,
    task: Tasks = None,
    dataset: Datasets = None,
    generator: Generators = None,
    metric: Metrics = None,
    r: Fractions = None,
) -> None:
    """Write the leaderboard and its figures as one HTML file."""
    from .report import report

    with reporting_errors():
        typer.echo(
            report(
                *folders,
                out=out,
                task=task,
                dataset=dataset,
                generator=generator,
                metric=metric,
                r=r,
            )
        )


def check(
    new: Annotated[str, typer.Argument(metavar="NEW", help="The results to check.")],
    baseline: Annotated[str | None, option("DIR", "The results to compare with.")] = None,
    generator: Annotated[list[str] | None, option("NAME", "Check only this generator.")] = None,
    against: Annotated[str | None, option("NAME", "Compare --generator with this one.")] = None,
    tolerance: Annotated[list[str] | None, option("METRIC=X", "How much worse it may get.")] = None,
    time: Annotated[float | None, option("FACTOR", "Fail if it is so much slower.")] = None,
    markdown: Annotated[Path | None, option("FILE", "Also write a Markdown summary.")] = None,
    junit: Annotated[Path | None, option("FILE", "Also write JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    """Fail if a generator is worse than in a baseline, or than another generator."""
    from . import gate, render, terminal

    with reporting_errors():
        pairs: dict[str, Any] = {"generator": generator or (), "against": against}
        verdict = gate.check(new, baseline, **pairs, tolerances=assigned(tolerance), time=time)
        for path, text in ((markdown, verdict.as_markdown), (junit, verdict.as_junit)):
            if path:
                render.save(path, text())
    if as_json:
        typer.echo(verdict.as_json())
    else:
        for page in verdict.pages():
            terminal.print_page(page)
        terminal.print_lines(verdict.summary())
    if not verdict.passed:
        raise typer.Exit(BAD_INPUT if verdict.undecided else FAILED)


COMMANDS = (status, leaderboard, report, check)
