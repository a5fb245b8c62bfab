"""A cell's draws as one Parquet file, and a sampler that gives them again without the generator.

A generator may change as it samples, so draws serve only a task that asks for the same sizes in the
same order. Any other task gets a new fit.
"""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..data import Floats, Schema
from ..data.fingerprint import fingerprint
from ..generators import Generator
from ..tasks import Sampler, Split

_NOTES = b"synthgrid"


class Costs(NamedTuple):
    """What a cell stores of its generator."""

    fit_seconds: float
    sample_seconds: float
    report: dict[str, float]


class Draws(NamedTuple):
    tables: list[Floats]
    costs: Costs


class NotKept(Exception):
    pass


class Recorder(Sampler):
    def __init__(self, generator: Generator, schema: Schema, seed: int) -> None:
        super().__init__(generator, schema, seed)
        self._tables: list[Floats] = []

    def _sampled(self, n: int, seed: int) -> Floats:
        self._tables.append(super()._sampled(n, seed))
        return self._tables[-1]

    def packed(self, split: Split, costs: Costs) -> dict[str, bytes]:
        """The file, under a name that is the same for all tasks that draw alike."""
        columns = self._schema.modelled
        sizes = [len(table) for table in self._tables]
        report = {str(name): float(value) for name, value in costs.report.items()}
        notes = {
            "training": _training(split),
            "sizes": sizes,
            "costs": costs._replace(report=report),
            "levels": {column.name: column.levels for column in columns if column.discrete},
        }
        values = np.concatenate([np.empty((0, len(columns))), *self._tables])
        table = pa.table(
            [*values.T],
            [c.name for c in columns],
            metadata={_NOTES: json.dumps(notes, default=str)},
        )
        pq.write_table(table, file := io.BytesIO(), compression="zstd", write_page_checksum=True)
        return {fingerprint(sizes): file.getvalue()}


class Replay(Sampler):
    """`missed` says whether the task wanted other draws than any that were kept."""

    def __init__(self, kept: Iterable[bytes], split: Split, seed: int) -> None:
        super().__init__(None, split.schema, seed)
        self._kept = [*_unpacked(kept, split)]

    @property
    def missed(self) -> bool:
        return not self._kept

    def _sampled(self, n: int, seed: int) -> Floats:
        i = self._draws - 1
        return self._narrow(
            kept for kept in self._kept if i < len(kept.tables) and len(kept.tables[i]) == n
        ).tables[i]

    def costs(self) -> Costs:
        """Those of the cell that made these draws and no more."""
        return self._narrow(kept for kept in self._kept if len(kept.tables) == self._draws).costs

    def _narrow(self, fitting: Iterable[Draws]) -> Draws:
        self._kept = [*fitting]
        if self.missed:
            raise NotKept
        return self._kept[0]


def _unpacked(files: Iterable[bytes], split: Split) -> Iterator[Draws]:
    for content in files:
        with suppress(pa.ArrowException, OSError, ValueError, KeyError, TypeError):  # Damaged.
            file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
            table = file.read(use_threads=False)
            notes = json.loads(table.schema.metadata[_NOTES])
            if notes["training"] == _training(split) and sum(notes["sizes"]) == len(table):
                values = np.column_stack([column.to_numpy() for column in table.columns])
                tables = np.split(values, np.cumsum(notes["sizes"], dtype=int))[:-1]
                yield Draws(tables, Costs(*notes["costs"]))


def _training(split: Split) -> str:
    return fingerprint(split.withheld, [column.name for column in split.schema.modelled])
