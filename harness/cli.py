"""The command line: a thin layer over the Python functions, which load only when called."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from . import reading
from .authoring import commands as authoring
from .exits import FAILED, INTERRUPTED, reporting_errors
from .options import Address, CardFile, Json, SpecFile, Workers, given
from .release import commands as release
from .run_command import run
from .studies import commands as studies

app = typer.Typer(
    help="Benchmark generators of synthetic health data: do a study's conclusions survive?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, and so patient rows.
)


class Listing(StrEnum):
    GENERATORS = "generators"
    WRAPPERS = "wrappers"
    ADAPTERS = "adapters"
    DATASETS = "datasets"
    METRICS = "metrics"
    TASKS = "tasks"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"synthgrid {version('synthgrid')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for first in (run, *reading.COMMANDS):
    app.command()(first)


@app.command()
def score(
    real: Annotated[str, typer.Argument(metavar="REAL", help="The rows that were trained on.")],
    synthetic: Annotated[str, typer.Argument(metavar="SYNTHETIC", help="The generator's rows.")],
    holdout: Annotated[
        str | None, typer.Option(metavar="FILE", help="Real rows that the generator never saw.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also test predictions of this column.")
    ] = None,
    sensitive: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A secret to attack and a group for fairness."),
    ] = None,
    card: CardFile = None,
    metrics: Annotated[
        str, typer.Option(help="Names, groups or file.py:function, with commas between.")
    ] = "fidelity,privacy,sdmetrics",
    learner: Annotated[str, typer.Option(help="What predicts the target.")] = "boosting",
    seed: int = 0,
    details: Annotated[bool, typer.Option("--details", help="List every column and pair.")] = False,
    as_json: Json = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with figures.")
    ] = None,
) -> None:
    """Score a synthetic table for fidelity and privacy."""
    from . import scorecard, scoring, terminal

    roles = given(target=target or None, sensitive=sensitive or None)
    names = [name.strip() for name in metrics.split(",")]
    options: dict[str, Any] = {"card": card, "learner": learner, "seed": seed, "html": html}
    with reporting_errors():
        scored = scoring.score(real, synthetic, holdout, metrics=names, **options, **roles)
    if as_json:
        typer.echo(scorecard.as_json(scored))
        return
    terminal.print_lines(scorecard.summary(scored))
    for page in scorecard.pages(scored, details):
        terminal.print_page(page)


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
    """List the generators, wrappers, adapters, datasets, metrics or tasks."""
    from . import render, terminal
    from .catalogue import catalogue

    records = catalogue(kind)
    if as_json:
        typer.echo(json.dumps(records, indent=1))
    else:
        terminal.print_page(render.catalogue_page(kind, records))
