"""One synthetic table, from a model that is checked against real rows which it never saw."""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data import Card, ColumnSpec, Dataset, InputError, Kind, Mask
from ...data.dataset import dataset_of
from ...data.errors import located
from ...data.limits import MAX_ROWS
from ...data.readers import is_parquet
from ...data.redaction import masking
from ...data.settings import construct, validating
from ...data.table import stored_table, table_of
from ...generators.contract import fit_in, report_of
from ...generators.private.chance import Chance
from ...metrics import Comparison, copying
from ...tasks import Sampler, Split, stream
from ...tasks.holdout import HeldOutAtRandom, reference_of
from ...tasks.quality import Quality
from ...tasks.sampling import seed_globals
from ..entries import CardLike, Table, check_seed, dataset_entry, one_generator
from ..new_file import new_path, write_new
from ..progress import fitting_bar
from ..recipes import Recipe
from ..render import FORMULA, as_csv
from ..scoring import Scorecard, scorecard_of
from .columns import Plan, plan_columns
from .declared import Declared
from .identifiers import check_one_row_a_patient

HOLDOUT, FEWEST_PATIENTS = 0.2, 30
CONFIDENTIAL = "The scores are computed on real rows, without noise. They are CONFIDENTIAL."


@dataclass(frozen=True)
class Release:
    """`table` is None if it was withheld for its `copies`."""

    table: pd.DataFrame | None = field(repr=False)
    copies: list[str]
    """How the model repeats real patients beyond chance, if it does. Empty for a private one."""
    notes: list[str]
    budget: dict[str, float] | None
    """What a private generator spent."""
    scorecard: Scorecard = field(repr=False)


def synthesize(
    data: Table,
    generator: Any,
    rows: int | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    allow_copies: bool = False,
    card: CardLike = None,
    progress: bool = True,
    **keys: Any,
) -> Release:
    """Fit a generator to four fifths of the patients, check it on the rest, and draw `rows` more.

    `keys`, or `card`, are those of a spec's dataset entry, and `generator` is a generator entry.
    `out` names a new CSV or Parquet file.
    """
    check_seed(seed)
    recipe, path = one_generator(generator), _free_path(out)
    private = recipe.traits.private
    if rows is None and private:
        raise InputError("the number of real rows is private too. Say how many `rows` to draw.")
    if rows is not None and not 1 <= rows <= MAX_ROWS:
        raise InputError(f"draw from 1 to {MAX_ROWS:,} rows.")
    entry, folder = dataset_entry(data, card, keys)
    with validating():  # Dates of recruitment are a column like any other here.
        source = Card.model_validate(entry).model_copy(update={"order": None})
    with located(f"dataset '{source.label}'"):
        stored, declared = stored_table(source, folder), Declared(source)
        check_one_row_a_patient(source, stored)
        table = table_of(stored, source, folder, declared if private else None)
        plan, table = plan_columns(source, table, private)
        if private:
            _check_declared(source, plan)
        readings = dict.fromkeys(plan.readings, ColumnSpec(kind=Kind.CATEGORICAL))
        source = source.model_copy(update={"columns": readings | source.columns})
        dataset = dataset_of(source, table, folder)
        if dataset.patients < FEWEST_PATIENTS:
            raise InputError(f"a model of under {FEWEST_PATIENTS} patients cannot be checked.")
    if private:
        _check_delta(recipe.params.get("delta", 0), dataset)
    rows = rows or dataset.patients

    split = Split(dataset, _held_out(dataset, seed, private))
    with fitting_bar(progress, secret=True) as context, masking(recipe.name, dataset.frame):
        # A plug-in may take its noise from the seed, so it gets one that nobody can guess.
        seed = secrets.randbits(63) if private else stream("synthesize", seed)
        seed_globals(None if private else seed)
        model = recipe.make()
        fit_in(context, model, split.frame.copy(), split.schema, seed)
        sampler = Sampler(model, split.schema, seed)
        values = sampler.draw(rows)
        # A few rows could pass by luck, so the model is judged on at least as many as it saw.
        more = max(len(split.values) - rows, 0)
        judged = np.concatenate([values, sampler.draw(more)]) if more else values
        budget = _budget(recipe, report_of(model), dataset) if private else None

    reference = reference_of(split, Quality.max_queries)
    copies = [] if private else [*_copies(reference.compare(judged))]
    quality = construct(Quality, {"details": True})
    scorecard = scorecard_of(dataset, reference.compare(judged[: len(split.values)]), quality)
    encoded, patient = split.rows(values)
    synthetic = split.row_schema.decode(encoded)
    typed = not (private or source.prepare or (source.path and not is_parquet(source.path)))
    result = plan.table(synthetic, patient, split.row_schema, dict(stored.items()) if typed else {})
    withheld = copies and not allow_copies
    if path and not withheld:
        _write(result, path)
    notes = [*plan.notes(), *[CONFIDENTIAL] * private]
    if declared.astray:
        counts = ", ".join(f"{count:,} of {name}" for name, count in declared.astray.items())
        notes.append(f"CONFIDENTIAL: values were moved into the declared domain ({counts}).")
    texts = (
        str(level)
        for column in split.schema.columns
        for level in column.levels
        if isinstance(level, str)
    )
    if path and not is_parquet(path) and any(map(FORMULA.match, texts)):
        notes.append(
            "Text that a spreadsheet would run has a leading apostrophe. Parquet has none."
        )
    return Release(None if withheld else result, copies, notes, budget, scorecard)


def _check_declared(card: Card, plan: Plan) -> None:
    if card.visit:
        raise InputError(
            "the schedule of visits would be read from the rows. For a private generator, give "
            "each patient one row, with a column for each visit."
        )
    complete = {name for name, spec in card.columns.items() if spec.complete}
    if names := [name for name in plan.names if name not in {*complete, *plan.fresh}]:
        raise InputError(
            f"a private generator needs the domain of every column, and lacks that of "
            f"{', '.join(names)}. Under `columns`, give the `kind`, with `levels` or with `min` "
            "and `max`, and `nullable: true` if it can be missing. Take them from the protocol, "
            "not from the rows."
        )


def _check_delta(delta: float, dataset: Dataset) -> None:
    if delta * dataset.patients > 0.1:
        raise InputError(
            "delta must be well below one over the number of patients, or a few could be given "
            "away outright. Lower it, as with --param delta=1e-9."
        )


def _held_out(dataset: Dataset, seed: int, private: bool) -> Mask:
    """With a holdout of fixed size, adding one patient could move another into training."""
    if private:
        return Chance(None).uniform(dataset.patients) < HOLDOUT
    return HeldOutAtRandom()(dataset, HOLDOUT, seed)


def _budget(recipe: Recipe, report: dict[str, float], dataset: Dataset) -> dict[str, float]:
    if not {"epsilon", "delta"} <= report.keys():
        raise InputError(f"{recipe.name} claims privacy, so its report() needs epsilon and delta.")
    _check_delta(report["delta"], dataset)
    return report


def _copies(tables: Comparison) -> Iterator[str]:
    if copying.repeats_rows(tables):
        yield "The table has many rows twice or more, which would hide copies. Remove the repeats."
    if (exact := copying.exact_copies(tables)).clear:
        yield (
            f"{exact.found:.1%} of the synthetic rows repeat a real patient exactly, where "
            f"{exact.fresh:.1%} of fresh real rows do."
        )
    if (near := copying.near_copies(tables)).clear:
        yield (
            f"{near.found:.1%} of the training patients have a near copy, where "
            f"{near.fresh:.1%} of the held-out ones do."
        )


def _free_path(out: str | os.PathLike[str] | None) -> Path | None:
    path = None if out is None else new_path(out)
    if path and not (is_parquet(path) or path.suffix.lower() == ".csv"):
        raise InputError("the output is CSV or Parquet. End its name in .csv or .parquet.")
    return path


def _write(table: pd.DataFrame, path: Path) -> None:
    write_new(path, table.to_parquet(index=False) if is_parquet(path) else as_csv(table).encode())
