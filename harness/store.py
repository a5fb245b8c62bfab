"""The stored scores: one long table in Parquet parts, with each current cell exactly once."""

import itertools
import operator
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..data import Ints, Mask
from ..tasks import Score
from ..tasks.protocol import FAILURES
from . import files, parts
from .files import ARCHIVE, SCORES
from .manifest import Manifest
from .parts import SCHEMA, coded

LABELS = ["task", "dataset", "generator", "key"]
CELL = [*LABELS, "r", "seed"]
ROWS_A_PART = 20_000
FLUSH_SECONDS = 1.0
MOST_BYTES = 50_000_000
"""With more than this waiting for a slow store, the driver waits too."""
_BYTES_A_FIELD = 40
_labelled = operator.itemgetter(*LABELS)


def current(folder: Path, plan: Plan) -> Iterator[tuple[Any, Ints]]:
    """The rows of each current cell exactly once, as coded tables, with each row's cell."""
    seen = np.zeros(plan.cells, dtype=bool)
    for _, table in parts.every(folder / SCORES):
        number = plan.numbers(table)
        wanted = _unseen(number, seen)
        if wanted.any():
            yield (table, number) if wanted.all() else (table.filter(wanted), number[wanted])


class Plan:
    """The current cells, numbered by series, then r, then seed."""

    def __init__(self, manifest: Manifest) -> None:
        self.series = manifest["series"]
        self.seeds = pd.Index(manifest["seeds"])
        lines = [{**series, "r": r} for series in self.series for r in series["r"]]
        self.lines = pd.DataFrame(lines, columns=CELL[:-1]).astype({"r": float})
        self.cells = len(lines) * len(self.seeds)
        self.planned = np.ones((len(lines), len(self.seeds)), dtype=bool)
        for name, seeds in manifest.get("own_seeds", {}).items():
            self.planned[self.lines["generator"] == name] = self.seeds.isin(seeds)
        self._numbers = {line: i for i, line in enumerate(self.lines.itertuples(False, None))}

    def numbers(self, table: Any) -> Ints:
        """The number of each row's cell, in a coded table; -1 if that is not a current cell."""
        if not len(table):
            return np.zeros(0, dtype=np.intp)
        # Rows come in runs of one line, and each kind of run is looked up once.
        columns = [
            *(table[name].chunk(0) for name in LABELS),
            table["r"].chunk(0).dictionary_encode(),
        ]
        codes = np.array([column.indices.to_numpy() for column in columns])
        starts = np.append(0, np.flatnonzero(np.diff(codes).any(axis=0)) + 1)
        kind = np.zeros(len(starts), dtype=np.intp)
        for column, own in zip(columns, codes[:, starts], strict=True):
            kind = pd.factorize(kind * len(column.dictionary) + own)[0]
        firsts = starts[np.unique(kind, return_index=True)[1]]
        found = zip(
            *(column.take(firsts).dictionary_decode().to_pylist() for column in columns),
            strict=True,
        )
        lines = np.array([self._numbers.get(line, -1) for line in found])
        line = np.repeat(lines[kind], np.diff(starts, append=len(table)))
        seed = self.seeds.get_indexer(table["seed"].to_numpy())
        number = np.where((line >= 0) & (seed >= 0), line * len(self.seeds) + seed, -1)
        return np.where(self.planned.ravel()[number], number, -1)

    def missing(self, stored: Mask) -> list[Mask]:
        """For each series, as r by seed, the planned cells that are not among `stored`."""
        ends = np.cumsum([len(series["r"]) for series in self.series])
        return np.split(self.planned & ~stored.reshape(self.planned.shape), ends[:-1])


def retire(folder: Path, plan: Plan, statuses: Collection[str] = ()) -> tuple[Mask, int]:
    """Archive the cells that are not current or have one of `statuses`, and mend what a kill left.

    Gives a mask of the cells that stay, and the number that went.
    """
    for name in (SCORES, ARCHIVE):
        files.clear_drafts(folder / name)
    (seen, stored), archived = np.zeros((2, plan.cells), dtype=bool), 0
    for path, table in parts.every(folder / SCORES, mend=True):
        number = plan.numbers(table)
        first = _unseen(number, seen)
        stays = first & ~_among(table, "status", statuses)
        goes = (number < 0) | (first & ~stays)
        stored[number[stays]] = True
        if goes.any():
            going = table.filter(goes)
            archived += len(going.group_by(CELL).aggregate([]))
            parts.write(parts.new(folder / ARCHIVE), going)
        if not stays.any():
            files.remove(path)
        elif not stays.all():
            parts.write(path, table.filter(stays))
    with suppress(parts.Damaged):  # It is set aside when the archive is next needed.
        parts.compact(folder / ARCHIVE)
    return stored, archived


def restore(folder: Path, plan: Plan, stored: Mask) -> None:
    """Copy back archived cells that are current again, under today's names, and mark them."""
    names = pd.DataFrame(plan.series)[LABELS][[cells.any() for cells in plan.missing(stored)]]
    for _, table in parts.every(folder / ARCHIVE, mend=True) if len(names) else ():
        useful = _among(table, "key", names["key"]) & ~_among(table, "status", FAILURES)
        # Two entries may have had one method. Either one's rows will do.
        rows = table.filter(useful).drop_columns(LABELS[:-1]).to_pandas()
        rows = rows.drop_duplicates(["key", "r", "seed", "analysis", "variant", "metric"])
        if len(rows):
            renamed = coded(pa.Table.from_pandas(rows.merge(names), SCHEMA, preserve_index=False))
            wanted = _unseen(plan.numbers(renamed), stored)
            if wanted.any():
                parts.write(parts.new(folder / SCORES), renamed.filter(wanted))


def _unseen(number: Ints, seen: Mask) -> Mask:
    """The rows of current cells that no earlier part had. Their cells are marked as `seen`."""
    first = (number >= 0) & ~seen[number]
    seen[number[first]] = True
    return first


def _among(table: Any, column: str, texts: Iterable[str]) -> Mask:
    wanted = pa.array([*map(str, texts)], pa.string())
    return np.asarray(pc.is_in(table[column], wanted).to_numpy(), dtype=bool)


class Writer:
    """Streams scores to their folder, from a thread of its own so that no worker waits for it.

    The newest part is rewritten as it grows, and finished ones are merged.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder / SCORES
        self._path, self._table = parts.new(self._folder), coded(SCHEMA.empty_table())
        self._cells: list[tuple[Any, ...]] = []
        self._files: list[tuple[Path, bytes]] = []
        self._bytes, self._due = 0, 0.0
        self._thread = ThreadPoolExecutor(1)
        self._writing = self._thread.submit(parts.compact, self._folder)

    def add(self, labels: dict[str, str], r: float, seed: int, scores: Iterable[Score]) -> None:
        rows = [*itertools.chain.from_iterable(scores)]  # Flat, which spares the collector.
        self._cells.append((*_labelled(labels), r, seed, rows))
        self._bytes += _BYTES_A_FIELD * len(rows)

    def attach(self, path: Path, content: bytes) -> None:
        """A file that is stored before the cells that are added after it."""
        self._files.append((path, content))
        self._bytes += len(content)

    def flush_if_due(self) -> None:
        if self._bytes > MOST_BYTES or (time.monotonic() >= self._due and self._writing.done()):
            self._hand_over()

    def flush(self) -> None:
        self._hand_over()
        self._writing.result()

    def _hand_over(self) -> None:
        self._writing.result()  # After a fault, nothing more is written.
        if self._cells:
            # Ctrl-C from here on may lose these cells, but cannot double them.
            waiting, self._cells, self._files, self._bytes = (self._cells, self._files), [], [], 0
            self._writing = self._thread.submit(self._write, *waiting)
            self._due = time.monotonic() + FLUSH_SECONDS

    def _write(self, cells: list[tuple[Any, ...]], attached: list[tuple[Path, bytes]]) -> None:
        for path, content in attached:
            with files.replacing(path) as file:
                file.write(content)
        self._table = pa.concat_tables([self._table, coded(_tabled(cells))])
        parts.write(self._path, self._table)
        if len(self._table) >= ROWS_A_PART:
            self._path, self._table = parts.new(self._folder), self._table.schema.empty_table()
            parts.compact(self._folder)


def _tabled(cells: list[tuple[Any, ...]]) -> Any:
    *coordinates, rows = zip(*cells, strict=True)
    width, flat = len(Score._fields), [*itertools.chain.from_iterable(rows)]
    cell = np.repeat(np.arange(len(cells)), [len(fields) // width for fields in rows])
    columns = {name: _column(name, flat[j::width]) for j, name in enumerate(Score._fields)}
    for name, values in zip(CELL, coordinates, strict=True):
        columns[name] = _column(name, values).take(cell)
    return pa.table(columns).select(SCHEMA.names)


def _column(name: str, values: Sequence[Any]) -> Any:
    column = pa.array(values, SCHEMA.field(name).type)
    return column.dictionary_encode() if column.type == pa.string() else column
