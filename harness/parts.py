"""The Parquet files of a folder of scores: writing, reading and merging them.

A cell's rows lie in one part, and a part is only ever replaced whole. Merged parts are removed
after their successor is written, so a cell may for a while be in two parts, and is never in none.
"""

import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..data import InputError
from . import files

SCHEMA = pa.schema(
    (name, {"r": pa.float64(), "seed": pa.int64(), "value": pa.float64()}.get(name, pa.string()))
    for name in [
        *("task", "dataset", "analysis", "generator", "r", "seed", "variant"),
        *("metric", "value", "status", "reason", "key"),
    ]
)
CODED = pa.dictionary(pa.int32(), pa.string())
MOST_LOOSE = 16
FULL_ROWS = 500_000
_FULL = "-full.parquet"


class Damaged(InputError):
    pass


def coded(table: Any) -> Any:
    """With each text column as codes into one dictionary."""
    fields = [(f.name, CODED if f.type == pa.string() else f.type) for f in SCHEMA]
    return table.cast(pa.schema(fields)).unify_dictionaries().combine_chunks()


def new(folder: Path, ending: str = ".parquet") -> Path:
    return folder / f"part-{uuid.uuid4().hex}{ending}"


def write(path: Path, table: Any) -> None:
    with files.replacing(path) as file:
        # Without Arrow's schema, other readers get plain text in place of the codes.
        pq.write_table(coded(table), file, store_schema=False, write_page_checksum=True)


def read(path: Path) -> Any:
    content = files.read(path)  # In one go, since a live run may replace it at any moment.
    try:
        file = pq.ParquetFile(
            pa.BufferReader(content), read_dictionary=SCHEMA.names, page_checksum_verification=True
        )
        return coded(file.read())
    except MemoryError:  # Arrow's is one of its own exceptions too, but the part is sound.
        raise
    except pa.ArrowException, OSError, ValueError, KeyError:
        raise Damaged(
            f"{path} is damaged. Run the spec again, which recomputes only its cells."
        ) from None


def every(folder: Path, mend: bool = False) -> Iterator[tuple[Path, Any]]:
    """All parts, with the successors of any that go meanwhile. `mend` sets damaged ones aside."""
    tried: set[str] = set()
    overtaken = True
    while overtaken:
        overtaken = False
        for name in sorted(_names(folder) - tried):
            tried.add(name)
            try:
                table = read(folder / name)
            except FileNotFoundError:
                overtaken = True
            except Damaged:
                if not mend:
                    raise
                _set_aside(folder / name)
            else:
                yield folder / name, table


def compact(folder: Path) -> None:
    """Once there are many loose parts, merge them into full ones and a loose rest."""
    loose = sorted(name for name in _names(folder) if not name.endswith(_FULL))
    if len(loose) < MOST_LOOSE:
        return
    group: dict[str, Any] = {}
    for name in loose:
        group[name] = read(folder / name)
        full = sum(map(len, group.values())) >= FULL_ROWS
        if full or (name == loose[-1] and len(group) > 1):
            write(new(folder, _FULL) if full else new(folder), pa.concat_tables(group.values()))
            for merged in group:
                files.remove(folder / merged)
            group = {}


def _names(folder: Path) -> set[str]:
    """A listing that overlaps a merge may miss both a part and its successor, so two must agree."""
    before = None
    while True:
        names = {n for n in files.names(folder) if n.startswith("part-") and n.endswith(".parquet")}
        if names == before:
            return names
        before = names


def _set_aside(path: Path) -> None:
    aside = path.parent.parent / files.DAMAGED / path.name
    files.move(path, aside)
    print(f"{path} is damaged, and is now {aside}. Its cells are computed again.", file=sys.stderr)
