"""The stored scores: one long table in Parquet parts, with each current cell exactly once.

A cell's rows always lie in one part, and a part is only ever replaced whole. So whenever a run is
killed, a cell is either there or missing.
"""

import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..data import InputError, Ints, Mask
from ..tasks import Score
from ..tasks.protocol import FAILURES
from .files import ARCHIVE, SCORES, replacing
from .manifest import Manifest

LABELS = ["task", "dataset", "generator", "key"]
CELL = [*LABELS, "r", "seed"]
SCHEMA = pa.schema(
    (name, {"r": pa.float64(), "seed": pa.int64(), "value": pa.float64()}.get(name, pa.string()))
    for name in [
        *("task", "dataset", "analysis", "generator", "r", "seed", "variant"),
        *("metric", "value", "status", "reason", "key"),
    ]
)
CODED = pa.dictionary(pa.int32(), pa.string())
ROWS_A_PART = 100_000
FLUSH_SECONDS = 1.0


def current(folder: Path, plan: "Plan") -> Iterator[tuple[Any, Ints]]:
    """The rows of each current cell exactly once, as coded tables, with each row's cell."""
    for _, table in _parts(folder / SCORES):
        number = plan.numbers(table)
        wanted = number >= 0
        yield (table, number) if wanted.all() else (table.filter(wanted), number[wanted])


def coded(table: Any) -> Any:
    """With each text column as codes into one dictionary."""
    fields = [(f.name, CODED if f.type == pa.string() else f.type) for f in SCHEMA]
    return table.cast(pa.schema(fields)).unify_dictionaries().combine_chunks()


class Plan:
    """The current cells, numbered by series, then r, then seed."""

    def __init__(self, manifest: Manifest) -> None:
        self.series = manifest["series"]
        self.seeds = pd.Index(manifest["seeds"])
        lines = [{**series, "r": r} for series in self.series for r in series["r"]]
        self.lines = pd.DataFrame(lines, columns=CELL[:-1]).astype({"r": float})
        self.cells = len(lines) * len(self.seeds)
        self._numbers = {line: i for i, line in enumerate(self.lines.itertuples(False, None))}

    def numbers(self, table: Any) -> Ints:
        """The number of each row's cell, in a coded table; -1 if that is not a current cell."""
        if not len(table):
            return np.zeros(0, dtype=np.intp)
        # Rows come in runs of one line, and only the first of each run needs looking up.
        changes = np.zeros(len(table) - 1, dtype=bool)
        for column in [*(table[name].chunk(0).indices for name in LABELS), table["r"]]:
            changes |= np.diff(column.to_numpy()) != 0
        starts = np.append(0, np.flatnonzero(changes) + 1)
        firsts = table.select(CELL[:-1]).take(starts).to_pandas().itertuples(False, None)
        lines = [self._numbers.get(first, -1) for first in firsts]
        line = np.repeat(lines, np.diff(starts, append=len(table)))
        seed = self.seeds.get_indexer(table["seed"].to_numpy())
        return np.where((line >= 0) & (seed >= 0), line * len(self.seeds) + seed, -1)

    def by_series(self, cells: Mask) -> list[Mask]:
        """A mask over all cells as one of r by seed for each series."""
        ends = np.cumsum([len(series["r"]) for series in self.series])
        return np.split(cells.reshape(-1, len(self.seeds)), ends[:-1])


def retire(folder: Path, plan: Plan, statuses: Collection[str] = ()) -> tuple[Mask, int]:
    """Archive the cells that are not current or have one of `statuses`.

    Gives a mask of the cells that stay, and the number that went.
    """
    stored, archived = np.zeros(plan.cells, dtype=bool), 0
    for path, table in _parts(folder / SCORES):
        number = plan.numbers(table)
        stays = (number >= 0) & ~_has_status(table, statuses)
        stored[number[stays]] = True
        if not stays.all():
            going = table.filter(~stays)
            archived += len(going.group_by(CELL).aggregate([]))
            _write(_new_part(folder / ARCHIVE), going)
            if stays.any():
                _write(path, table.filter(stays))
            else:
                path.unlink()
    return stored, archived


def restore(folder: Path, plan: Plan, stored: Mask) -> None:
    """Copy back archived cells that are current again, under today's names, and mark them."""
    names = pd.DataFrame(plan.series)[LABELS]
    for _, table in _parts(folder / ARCHIVE) if not stored.all() else ():
        rows = table.filter(~_has_status(table, FAILURES)).cast(SCHEMA).to_pandas()
        # Two entries may have had one method. Either one's rows will do.
        rows = rows.drop(columns=LABELS[:-1]).drop_duplicates(
            ["key", "r", "seed", "analysis", "variant", "metric"]
        )
        renamed = pa.Table.from_pandas(rows.merge(names), SCHEMA, preserve_index=False)
        number = plan.numbers(coded(renamed))
        wanted = (number >= 0) & ~stored[number]
        if wanted.any():
            _write(_new_part(folder / SCORES), renamed.filter(wanted))
            stored[number[wanted]] = True


@dataclass
class _Part:
    path: Path
    table: Any = field(default_factory=SCHEMA.empty_table)
    rows: list[tuple[Any, ...]] = field(default_factory=list)


class Writer:
    """Streams scores to disk. The newest part is rewritten as it grows, which keeps parts few."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / SCORES
        self._part = _Part(_new_part(self._folder))
        self._due = 0.0

    def add(self, labels: dict[str, str], r: float, seed: int, scores: Iterable[Score]) -> None:
        cell = (*(labels[name] for name in LABELS), r, seed)
        self._part.rows.extend([cell + score for score in scores])

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        part = self._part
        if not part.rows:
            return
        columns = dict(zip([*CELL, *Score._fields], zip(*part.rows, strict=True), strict=True))
        table = pa.concat_tables([part.table, pa.table(columns, SCHEMA)])
        _write(part.path, table)
        # One assignment, so that Ctrl-C before or after it neither loses nor doubles a row.
        full = len(table) >= ROWS_A_PART
        self._part = _Part(_new_part(self._folder)) if full else _Part(part.path, table)
        self._due = time.monotonic() + FLUSH_SECONDS


def _has_status(table: Any, statuses: Collection[str]) -> Mask:
    wanted = pa.array([str(status) for status in statuses], pa.string())
    return np.asarray(pc.is_in(table["status"], wanted).to_numpy(), dtype=bool)


def _new_part(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    return folder / f"part-{uuid.uuid4().hex}.parquet"


def _write(path: Path, table: Any) -> None:
    with replacing(path) as file:
        pq.write_table(table.cast(SCHEMA).replace_schema_metadata(), file)


def _parts(folder: Path) -> Iterator[tuple[Path, Any]]:
    for path in sorted(folder.glob("part-*.parquet")):
        try:
            # One read of the file, which a live run may replace or archive at any moment.
            file = pq.ParquetFile(pa.BufferReader(path.read_bytes()), read_dictionary=SCHEMA.names)
            yield path, coded(file.read())
        except FileNotFoundError:
            continue
        except (pa.ArrowException, OSError, ValueError):
            raise InputError(
                f"{path} is damaged or unreadable. Move it away and run the spec again, which "
                "recomputes only its cells."
            ) from None
