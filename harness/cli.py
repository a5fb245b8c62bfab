"""The command line: a thin layer over the Python functions, which load only when called."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .authoring import commands as authoring
from .exits import FAILED, INTERRUPTED, reporting_errors
from .options import Address, Workers
from .release import commands as release
from .studies import commands as studies

app = typer.Typer(
    help="Benchmark generators of synthetic health data: do a study's conclusions survive?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, and so patient rows.
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a run.")]
SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec of the grid.")]


class Format(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    CSV = "csv"
    JSON = "json"


class Listing(StrEnum):
    GENERATORS = "generators"
    WRAPPERS = "wrappers"
    DATASETS = "datasets"
    METRICS = "metrics"
    TASKS = "tasks"


@app.command()
def run(
    spec: SpecFile,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for the results.")],
    address: Address = None,
    workers: Workers = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Compute the failed cells again.")
    ] = False,
) -> None:
    """Run or resume a grid, and print its leaderboard."""
    try:
        from . import render, runner

        with reporting_errors():
            done = runner.run(
                spec, out, address=address, workers=workers, retry_failed=retry_failed
            )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished cells are saved; the same command resumes.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    line = f"{render.status_line(done.status)}; {done.computed} computed now"
    if done.archived:
        line += f"; {done.archived} cells of an earlier spec moved to archive/"
    typer.echo(f"{line}\n", err=True)
    for page in render.leaderboard_pages(done.leaderboard, done.trials, done.error_rates):
        render.print_page(page)
    for page in render.problem_pages(done.status):
        render.print_page(page, stderr=True)
    if done.status.failed:
        raise typer.Exit(FAILED)


@app.command()
def status(folder: Folder) -> None:
    """Show the progress and failures of a run, also of a live one."""
    from . import render
    from .status import status

    with reporting_errors():
        found = status(folder)
    typer.echo(f"{render.status_line(found)}\n")
    for page in render.problem_pages(found):
        render.print_page(page)
    if found.failed:
        raise typer.Exit(FAILED)


@app.command()
def leaderboard(
    folder: Folder,
    output: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    rates: Annotated[
        bool, typer.Option("--error-rates", help="Only the table of the simulated studies.")
    ] = False,
) -> None:
    """Rank the generators of a run."""
    from . import render
    from .error_rates import describe_errors
    from .leaderboard import describe_trials, rank
    from .manifest import read_manifest
    from .store import read_scores

    with reporting_errors():
        manifest = read_manifest(folder)
        scores = read_scores(folder, manifest)
    errors = describe_errors(scores, manifest)
    board = errors if rates else rank(scores, manifest)
    if output is Format.CSV:
        typer.echo(render.as_csv(board), nl=False)
    elif output is Format.JSON:
        typer.echo(board.to_json(orient="records", indent=1, double_precision=15))
    else:
        trials = describe_trials(scores, manifest)
        pages = (
            render.error_pages(errors) if rates else render.leaderboard_pages(board, trials, errors)
        )
        for page in pages:
            if output is Format.TABLE:
                render.print_page(page)
            else:
                typer.echo(render.as_markdown(page))


@app.command()
def score(
    real: Annotated[Path, typer.Argument(metavar="REAL", help="The rows that were trained on.")],
    synthetic: Annotated[Path, typer.Argument(metavar="SYNTHETIC", help="The generator's rows.")],
    holdout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Real rows that the generator never saw.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also test predictions of this column.")
    ] = None,
    sensitive: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A secret to attack and a group for fairness."),
    ] = None,
    card: Annotated[
        Path | None, typer.Option(metavar="FILE", help="YAML with the keys of a dataset entry.")
    ] = None,
    metrics: Annotated[
        str, typer.Option(help="Names, groups or file.py:function, with commas between.")
    ] = "fidelity,privacy,sdmetrics",
    learner: Annotated[str, typer.Option(help="What predicts the target.")] = "boosting",
    seed: int = 0,
    details: Annotated[bool, typer.Option("--details", help="List every column and pair.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a synthetic CSV or Parquet table for fidelity and privacy."""
    from . import render, scorecard, scoring

    roles: dict[str, Any] = {
        key: value for key, value in (("target", target), ("sensitive", sensitive)) if value
    }
    names = [name.strip() for name in metrics.split(",")]
    with reporting_errors():
        scored = scoring.score(
            real, synthetic, holdout, metrics=names, card=card, learner=learner, seed=seed, **roles
        )
    if as_json:
        typer.echo(scorecard.as_json(scored))
        return
    render.print_lines(scorecard.summary(scored))
    for page in scorecard.pages(scored, details):
        render.print_page(page)


for command in (studies.augment, studies.match, release.synthesize, release.audit):
    app.command()(command)
for own in authoring.COMMANDS:
    app.command()(own)


@app.command()
def tune(
    spec: SpecFile,
    metric: Annotated[
        str,
        typer.Option(help="detection_auc, column_shapes, pair_trends, hellinger or utility_ratio."),
    ] = "detection_auc",
    trials: Annotated[int, typer.Option(help="For each generator.")] = 20,
    updates: Annotated[int, typer.Option(help="For each trial of a neural generator.")] = 1000,
    seed: int = 0,
    address: Address = None,
    workers: Workers = None,
) -> None:
    """Search the parameters of a spec's generators, and print entries to paste into it."""
    from . import tuning

    budget: dict[str, Any] = {"trials": trials, "updates": updates, "seed": seed}
    try:
        with reporting_errors():
            tuned = tuning.tune(spec, metric=metric, address=address, workers=workers, **budget)
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    typer.echo(tuned.as_yaml(), nl=False)
    if len(tuned.entries) < tuned.trials["generator"].nunique():
        raise typer.Exit(FAILED)


@app.command("list")
def list_available(
    kind: Annotated[Listing, typer.Argument(case_sensitive=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list of objects.")] = False,
) -> None:
    """List the generators, wrappers, datasets, metrics or tasks."""
    from . import render
    from .catalogue import catalogue

    records = catalogue(kind)
    if as_json:
        typer.echo(json.dumps(records, indent=1))
    else:
        render.print_page(render.catalogue_page(kind, records))
