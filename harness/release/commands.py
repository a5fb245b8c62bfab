"""The commands `synthesize` and `audit`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from ..exits import FAILED, INTERRUPTED, reporting_errors
from ..options import (
    Address,
    CardFile,
    Data,
    Id,
    Json,
    Params,
    Workers,
    assigned,
    given,
    names,
    option,
)

Epsilon = Annotated[float | None, option("E", "The privacy budget. Default: 1.")]


def synthesize(
    data: Data,
    generator: Annotated[str, option("NAME", "A built-in generator, or file.py:Class.")],
    out: Annotated[Path, option("FILE", "A new CSV or Parquet file.")],
    rows: Annotated[
        int | None, option("N", "Patients to draw. Default: as many as the input.")
    ] = None,
    card: CardFile = None,
    id: Id = None,
    params: Params = None,
    epsilon: Epsilon = None,
    seed: int = 0,
    allow_copies: Annotated[
        bool, typer.Option("--allow-copies", help="Write it even if it copies real patients.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write one synthetic table, unless it copies real patients."""
    from .. import scorecard, terminal
    from .synthesize import synthesize

    with reporting_errors():
        entry = {"use": generator, "params": given(epsilon=epsilon) | (assigned(params) or {})}
        settings = given(out=out, seed=seed, allow_copies=allow_copies, card=card, id=names(id))
        release = synthesize(data, entry, rows, **settings)
    written = release.table is not None
    if as_json:
        found = {key: getattr(release, key) for key in ("copies", "notes", "budget")}
        scores = json.loads(scorecard.as_json(release.scorecard))
        typer.echo(json.dumps({"written": written, **found, **scores}, indent=1))
    else:
        terminal.print_lines([*release.notes, *scorecard.summary(release.scorecard)])
        for page in scorecard.pages(release.scorecard, details=False):
            mark = "CONFIDENTIAL. " * (release.budget is not None)
            terminal.print_page(page._replace(title=mark + page.title))
        if release.budget:
            spent = "Spent: epsilon {epsilon:.4g}, delta {delta:.3g}.".format(**release.budget)
            terminal.print_lines([f"{spent} Each further release from these patients adds to it."])
    for line in release.copies:
        typer.echo(f"It copies real patients: {line}", err=True)
    if not written:
        mend = "Use a smoother or a private generator, or --allow-copies if it stays confidential."
        typer.echo(f"Nothing was written. {mend}", err=True)
        raise typer.Exit(FAILED)
    typer.echo(f"Wrote {out}.", err=True)


def audit(
    generator: Annotated[
        str, typer.Argument(metavar="GENERATOR", help="A built-in generator, or file.py:Class.")
    ],
    epsilon: Epsilon = None,
    params: Params = None,
    fits: Annotated[int, option("N", "In all. More fits can refute a larger epsilon.")] = 1000,
    patients: Annotated[int, option("N", "In the made-up table.")] = 10,
    seed: int = 0,
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Attack a generator's output, for a lower bound on its epsilon."""
    from .. import terminal
    from .audit import audit

    settings = given(
        epsilon=epsilon, fits=fits, patients=patients, address=address, workers=workers
    )
    try:
        with reporting_errors():
            found = audit(
                {"use": generator, "params": assigned(params) or {}}, seed=seed, **settings
            )
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    bound = found.bound
    if as_json:
        typer.echo(json.dumps({**dataclasses.asdict(found), "refuted": found.refuted}, indent=1))
    else:
        verdict = "REFUTED." if found.refuted else "not refuted, which is no proof of it."
        if bound.ceiling <= found.claimed_epsilon:
            verdict = "beyond what so few fits could refute."
        lines = [
            f"{found.generator}: {found.fits:,} fits, of which {found.failed:,} failed.",
            f"The best attack reads {bound.attack}. It picks {bound.true_rate:.1%} of the tables "
            f"from one world, and {bound.false_rate:.1%} of those from the other.",
            f"Epsilon is at least {bound.epsilon:.2f}, with 95% confidence. "
            f"A perfect attack would show {bound.ceiling:.2f}.",
            f"The claim of epsilon {found.claimed_epsilon:.3g} at delta {found.delta:.3g} is "
            + verdict,
        ]
        terminal.print_lines(lines)
    if found.refuted:
        raise typer.Exit(FAILED)
