"""The `run` command."""

from typing import Annotated

import typer

from .exits import FAILED, INTERRUPTED, reporting_errors
from .options import Address, SpecFile, Workers


def run(
    spec: SpecFile,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder or URL for the results.")
    ] = None,
    address: Address = None,
    workers: Workers = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Compute the failed cells again.")
    ] = False,
    keep_tables: Annotated[
        bool,
        typer.Option(
            "--keep-tables", help="Store the synthetic tables, which may hold copies of patients."
        ),
    ] = False,
    updates: Annotated[
        int | None, typer.Option(min=1, help="The budget of each neural generator that sets none.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the cells and the resources wanted.")
    ] = False,
) -> None:
    """Run or resume a grid, and print its leaderboard."""
    if dry_run:
        from . import preview, render, terminal

        with reporting_errors():
            terminal.print_page(preview.dry_run(spec).page())
        return
    if out is None:
        raise typer.BadParameter("name a folder for the results.", param_hint="--out")
    try:
        from . import render, runner, terminal
        from .ranking import pages

        with reporting_errors():
            done = runner.run(
                spec,
                out,
                address=address,
                workers=workers,
                retry_failed=retry_failed,
                keep_tables=keep_tables,
                updates=updates,
            )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished cells are saved; the same command resumes.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    line = f"{render.status_line(done.status)}; {done.computed} computed now"
    if done.archived:
        line += f"; {done.archived} cells of an earlier spec moved to archive/"
    typer.echo(f"{line}\n", err=True)
    for page in pages.board_pages(done.board):
        terminal.print_page(page)
    for page in render.problem_pages(done.status):
        terminal.print_page(page, stderr=True)
    if done.status.failed:
        raise typer.Exit(FAILED)
