"""From a card to its table: read, named as the card names it, cleaned, prepared and filtered."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from .card import Card
from .cleaning import Spelling, clean
from .errors import InputError, located, noting, suggest
from .kinds import ColumnSpec, Kind
from .labels import labelled
from .levels import match_levels
from .limits import check_size
from .origins import read_source
from .plugins import find_plugin
from .readers import Reading, read_table
from .redaction import describe_error
from .statistical import Labels
from .urls import Url

_UNNAMED = "unnamed_"


def load_table(card: Card, folder: Path) -> pd.DataFrame:
    """The card's typed table. Its index holds the row numbers below the header, from 1."""
    return table_of(stored_table(card, folder), card, folder)


def table_of(
    frame: pd.DataFrame,
    card: Card,
    folder: Path,
    typed: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
) -> pd.DataFrame:
    """The same from its stored table. `typed` takes the place of the usual cleaning."""
    if card.prepare is not None:
        with located("prepare"):
            frame = _named(_prepared(frame, card, folder), card)
    for name in _mentioned(card):
        if name not in frame.columns:
            raise InputError(f"there is no column '{name}'. {suggest(name, frame.columns)}")
    for name in set(card.drop).intersection(card.analysed):
        raise InputError(f"column '{name}' has a role in the study. Take it out of `drop`.")
    kept = _kept(frame, card)
    frame = frame[[c for c in frame.columns if c in kept or c in card.where]]
    frame = typed(frame) if typed else cleaned(frame, card)
    for name, values in card.where.items():
        with located("where"):
            levels = match_levels(frame[name], values, private=name in card.bookkeeping)
            frame = frame[frame[name].isin(levels)]
    if frame.empty:
        raise InputError("the table has no rows. Check the file, and any `where`.")
    # A spreadsheet's spare columns have no name and no values.
    spare = {c for c in frame.columns if c.startswith(_UNNAMED) and frame[c].isna().all()}
    return frame[[name for name in frame.columns if name in kept - spare]]


def stored_table(card: Card, folder: Path, refusals: dict[str, str] | None = None) -> pd.DataFrame:
    """Before any cleaning, with all its rows and columns, and its value labels in place."""
    read, labels = _read(card, folder)
    check_size(*read.shape)
    frame = _named(read, card)
    used = {*_kept(frame, card), *card.where}
    for own, name in zip(read.columns, frame.columns, strict=False):
        if own in labels and (name in card.analysed or name not in card.bookkeeping):
            with noting(name, refusals if name in used else {}):
                frame[name] = labelled(frame[name], labels[own], card)
    return frame


def _read(card: Card, folder: Path) -> tuple[pd.DataFrame, Labels]:
    if card.data is not None:
        return card.data, {}
    if card.simulation:
        return card.simulation.draw(0), {}
    if card.path is None:
        return read_source(card.source or ""), {}
    catalog = card.catalog and _within(folder, card.catalog)
    how = Reading(card.encoding, card.decimal, card.sheet, catalog)
    return read_table(_within(folder, card.path), how)


def _within(folder: Path, path: Path | Url) -> Path | Url:
    return path if isinstance(path, Url) else folder / os.path.expanduser(path)


def _kept(frame: pd.DataFrame, card: Card) -> set[str]:
    chosen = {*(frame.columns if card.keep is None else card.keep)} - {*card.drop}
    return {*chosen, *card.analysed, *card.bookkeeping}


def _mentioned(card: Card) -> list[str]:
    listed = [*card.where, *card.columns, *card.drop, *(card.keep or ())]
    return [*card.bookkeeping, *card.analysed, *listed]


def _named(frame: pd.DataFrame, card: Card) -> pd.DataFrame:
    """Headers without padding, spelt as the card spells them where they differ only in form."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = [str(name).strip() or f"{_UNNAMED}{j + 1}" for j, name in enumerate(frame.columns)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are called '{name}'. Rename all but one.")
    folded = [_folded(name) for name in names]
    mentioned = _mentioned(card)
    for name in mentioned:
        if name not in names and folded.count(_folded(name)) == 1:
            j = folded.index(_folded(name))
            names[j] = names[j] if names[j] in mentioned else name
    return frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _folded(name: str) -> str:
    return re.sub(r"[\s\u200b\ufeff_.-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def cleaned(
    frame: pd.DataFrame,
    card: Card,
    refusals: dict[str, str] | None = None,
    worded_gaps: bool = True,
) -> pd.DataFrame:
    missing = None if card.missing is None else {text.lower() for text in card.missing}
    identifiers = {name: ColumnSpec(kind=Kind.IDENTIFIER) for name in card.id if name != card.order}
    # An id that is also a stratum, such as the site in [site, number], is typed as one.
    declared = {k: v for k, v in identifiers.items() if k not in card.analysed} | card.columns
    spelling = Spelling(missing, card.decimal, worded_gaps)
    return clean(frame, declared, spelling, card.analysed, refusals)


def _prepared(frame: pd.DataFrame, card: Card, folder: Path) -> pd.DataFrame:
    frame = cleaned(frame, card, refusals={}, worded_gaps=False)
    function = find_plugin(card.prepare, folder).load()
    categorical = frame.select_dtypes("category").columns
    plain = frame.astype(dict.fromkeys(categorical, object))
    try:
        prepared = function(plain.reset_index(drop=True))
    except Exception as error:
        raise InputError(describe_error(error, frame)) from None
    if not isinstance(prepared, pd.DataFrame):
        raise InputError("the function must return a DataFrame.")
    # Without their dtype, numbered categories would come back as quantities.
    codes = [name for name in categorical if frame[name].cat.categories.dtype.kind in "iuf"]
    return prepared.astype({n: "category" for n in codes if prepared.dtypes.get(n) == "object"})
