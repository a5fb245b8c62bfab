"""The stored scores: one long table in Parquet parts, with each current cell exactly once.

A cell's rows always lie in one part, and a part is only ever replaced whole. So whenever a run is
killed, a cell is either there or missing.
"""

import os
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
from .manifest import Manifest, read_manifest

LABELS = ["task", "dataset", "generator", "key"]
CELL = [*LABELS, "r", "seed"]
SCHEMA = pa.schema(
    (name, {"r": pa.float64(), "seed": pa.int64(), "value": pa.float64()}.get(name, pa.string()))
    for name in [
        *("task", "dataset", "analysis", "generator", "r", "seed", "variant"),
        *("metric", "value", "status", "reason", "key"),
    ]
)
ROWS_A_PART = 100_000
FLUSH_SECONDS = 1.0


def load(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The scores of a run, finished or not, in the order of its spec."""
    folder = Path(folder)
    return read_scores(folder, read_manifest(folder))


def read_scores(folder: Path, manifest: Manifest) -> pd.DataFrame:
    plan = Plan(manifest)
    table = pa.concat_tables([SCHEMA.empty_table(), *(t for _, t in _parts(folder / SCORES))])
    number = plan.numbers(table)
    rows = np.flatnonzero(number >= 0)
    frame: pd.DataFrame = table.take(rows[np.argsort(number[rows], kind="stable")]).to_pandas()
    return frame


class Plan:
    """The current cells, numbered by series, then r, then seed."""

    def __init__(self, manifest: Manifest) -> None:
        self.series = manifest["series"]
        self.seeds = pd.Index(manifest["seeds"])
        lines = [{**series, "r": r} for series in self.series for r in series["r"]]
        self.lines = pa.Table.from_pylist(lines)
        self.cells = len(lines) * len(self.seeds)

    def numbers(self, table: Any) -> Ints:
        """The number of each row's cell; -1 if that is not a current cell."""
        keys = [*LABELS, "r"]
        rows = table.select(keys).append_column("row", pa.array(np.arange(len(table))))
        lines = self.lines.append_column("line", pa.array(np.arange(len(self.lines))))
        found = rows.join(lines, keys, join_type="inner").select(["row", "line"])
        line = np.full(len(table), -1)
        line[found["row"].to_numpy()] = found["line"].to_numpy()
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
        rows = table.filter(~_has_status(table, FAILURES)).to_pandas()
        # Two entries may have had one method. Either one's rows will do.
        rows = rows.drop(columns=LABELS[:-1]).drop_duplicates(
            ["key", "r", "seed", "analysis", "variant", "metric"]
        )
        renamed = pa.Table.from_pandas(rows.merge(names), SCHEMA, preserve_index=False)
        number = plan.numbers(renamed)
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
        pq.write_table(table.replace_schema_metadata(), file)


def _parts(folder: Path) -> Iterator[tuple[Path, Any]]:
    for path in sorted(folder.glob("part-*.parquet")):
        try:
            # One read of the file, which a live run may replace or archive at any moment.
            yield path, pq.ParquetFile(pa.BufferReader(path.read_bytes())).read().cast(SCHEMA)
        except FileNotFoundError:
            continue
        except (pa.ArrowException, OSError, ValueError):
            raise InputError(
                f"{path} is damaged or unreadable. Move it away and run the spec again, which "
                "recomputes only its cells."
            ) from None
