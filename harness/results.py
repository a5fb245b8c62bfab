"""Stored scores in memory, in columns compact enough for tens of millions of rows."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data import Floats, Ints, Mask
from ..tasks import Status
from ..tasks.protocol import FAILURES
from . import store
from .files import results_folder
from .manifest import Manifest, read_manifest
from .parts import SCHEMA, coded

Folder = str | os.PathLike[str]
TEXTS = ["analysis", "variant", "metric", "status", "reason"]


def load(folder: Folder) -> pd.DataFrame:
    """The scores of a run, finished or not, in the order of its spec."""
    return Results.read(folder).frame()


@dataclass(frozen=True, eq=False)
class Results:
    """A line is a task, dataset, generator and r. Cells are numbered by line, then by seed."""

    manifest: Manifest
    lines: pd.DataFrame
    seeds: Ints
    planned: Mask
    """Lines by seeds."""
    rows: pd.DataFrame
    """`cell`, `value`, and `TEXTS` as categories."""

    @classmethod
    def read(cls, folder: Folder) -> Self:
        place = results_folder(folder)
        manifest = read_manifest(place)
        plan = store.Plan(manifest)
        return cls._gathered(manifest, plan, store.current(place, plan))

    @classmethod
    def awaited(cls, manifest: Manifest) -> Self:
        """Before any cell is done."""
        return cls._gathered(manifest, store.Plan(manifest), ())

    @classmethod
    def of(cls, scores: pd.DataFrame, manifest: Manifest) -> Self:
        """From a table such as `load` gives."""
        plan = store.Plan(manifest)
        table = coded(pa.Table.from_pandas(scores, SCHEMA, preserve_index=False))
        return cls._gathered(manifest, plan, [(table, plan.numbers(table))])

    @classmethod
    def _gathered(
        cls, manifest: Manifest, plan: store.Plan, parts: Iterable[tuple[Any, Ints]]
    ) -> Self:
        known: dict[str, dict[str, int]] = {name: {} for name in TEXTS}
        pieces: dict[str, list[Any]] = {name: [] for name in ("cell", "value", *TEXTS)}
        for table, cell in parts:
            pieces["cell"].append(cell.astype(np.int32))
            pieces["value"].append(table["value"].to_numpy().copy())
            for name, codes in known.items():
                for chunk in table[name].chunks:
                    own = [
                        codes.setdefault(text, len(codes)) for text in chunk.dictionary.to_pylist()
                    ]
                    small = np.array(own, np.min_scalar_type(-len(codes) - 1))
                    pieces[name].append(small[chunk.indices.to_numpy()])
        pa.default_memory_pool().release_unused()
        columns: dict[str, Any] = {}
        for name in list(pieces):  # One at a time, so that only one is held twice.
            joined = np.concatenate(
                pieces.pop(name) or [np.zeros(0, float if name == "value" else np.int32)]
            )
            columns[name] = (
                pd.Categorical.from_codes(joined, pd.Index([*known[name]], dtype=object))
                if name in known
                else joined
            )
        rows = pd.DataFrame(columns, copy=False)
        return cls(manifest, plan.lines, plan.seeds.to_numpy(), plan.planned, rows)

    @cached_property
    def cell(self) -> Ints:
        return self.rows["cell"].to_numpy()

    @cached_property
    def _coded(self) -> dict[str, tuple[list[str], Any]]:
        columns = ((name, self.rows[name].cat) for name in TEXTS)
        return {
            name: (list(column.categories), column.codes.to_numpy()) for name, column in columns
        }

    def among(self, column: str, texts: Iterable[str], rows: Ints | slice = slice(None)) -> Mask:
        """Which of `rows` have one of `texts` in `column`."""
        (known, codes), wanted = self._coded[column], set(texts)
        return np.asarray(np.array([text in wanted for text in known], dtype=bool)[codes[rows]])

    def cells(self, rows: Mask | slice) -> Mask:
        """The cells that have any of `rows`, as lines by seeds."""
        found = np.zeros(self.planned.size, dtype=bool)
        found[self.cell[rows]] = True
        return found.reshape(self.planned.shape)

    @cached_property
    def done(self) -> Mask:
        return self.cells(slice(None))

    @cached_property
    def failed(self) -> Mask:
        return self.cells(self.among("status", FAILURES))

    @cached_property
    def undefined_headlines(self) -> Mask:
        """The rows that a leaderboard counts as the worst, though their cell did not fail."""
        shown = (m["name"] for task in self.manifest["tasks"].values() for m in task["headline"])
        return self.among("status", [Status.UNDEFINED]) & self.among("metric", shown)

    def rows_of(self, metric: str, variant: str | None = None) -> Ints:
        """Where it applies. A row with no variant holds for every variant."""
        names, codes = self._coded["metric"]
        at = np.flatnonzero(codes == names.index(metric)) if metric in names else np.zeros(0, int)
        applies = ~self.among("status", [Status.SKIPPED], at)
        return at[
            applies if variant is None else applies & self.among("variant", [variant, ""], at)
        ]

    def line_of(self, rows: Ints) -> Ints:
        return self.cell[rows] // len(self.seeds)

    def values(self, metric: str, variant: str = "", lacking: float = np.inf) -> Floats:
        """Lines by seeds: the mean over analyses, or NaN where it does not apply or is not done.

        A failed or undefined value counts as `lacking`.
        """
        at = self.rows_of(metric, variant)
        value, cell = self.rows["value"].to_numpy()[at], self.cell[at]
        value[np.isnan(value)] = lacking
        sums, counts = (np.bincount(cell, w, self.planned.size) for w in (value, None))
        with np.errstate(invalid="ignore"):
            return (sums / counts).reshape(self.planned.shape)

    def frame(self, rows: Ints | None = None) -> pd.DataFrame:
        """The long table of `rows`, or of all, with plain text."""
        chosen = self.rows if rows is None else self.rows.take(rows)
        chosen = chosen.sort_values("cell", kind="stable", ignore_index=True)
        line, seed = np.divmod(chosen["cell"].to_numpy(), len(self.seeds))
        columns = {name: values.to_numpy()[line] for name, values in self.lines.items()}
        columns |= {name: chosen[name].to_numpy() for name in (*TEXTS, "value")}
        columns["seed"] = self.seeds[seed]
        return pd.DataFrame({name: columns[name] for name in SCHEMA.names}, copy=False)
