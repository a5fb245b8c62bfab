"""The kept synthetic tables of a results folder. They reach workers along with their fits."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..data import Mask
from ..data.fingerprint import fingerprint
from . import files
from .backlog import Backlog, Batch
from .grid import Grid
from .worker import Fit, Result


class Shelf:
    """A folder for each generator, dataset and rule of withholding, whatever the task."""

    def __init__(self, grid: Grid, folder: Path, keep: bool) -> None:
        self._grid, self._folder, self._keep = grid, folder / files.TABLES, keep
        self._keys = set(files.names(self._folder))
        self._places: dict[int, Path] = {}
        self._names: dict[Path, dict[str, list[str]]] = {}

    @property
    def in_use(self) -> bool:
        return self._keep or bool(self._keys)

    def stock(self, batch: Batch) -> None:
        """Give its fits what is kept of them, and tell them whether to send back their draws."""
        if self.in_use:
            batch.fits = deque(
                fit._replace(kept=fit.kept or tuple(self._kept(fit)), keep=self._keep)
                for fit in batch.fits
            )

    def files_of(self, fit: Fit, result: Result) -> Iterator[tuple[Path, bytes]]:
        for name, content in result.tables:
            yield self._place(fit) / f"{_stem(fit)}-{name}.parquet", content

    def _kept(self, fit: Fit) -> Iterator[bytes]:
        place = self._place(fit)
        if place not in self._names:
            files.clear_drafts(place)
            self._names[place] = defaultdict(list)
            for name in files.names(place) if place.name in self._keys else ():
                self._names[place][name.rpartition("-")[0]].append(name)
        for name in self._names[place].get(_stem(fit), ()):
            with suppress(FileNotFoundError):
                yield files.read(place / name)

    def _place(self, fit: Fit) -> Path:
        index = fit.series[0]
        if index not in self._places:
            series = self._grid.series[index]
            dataset = series.dataset
            rule = self._grid.tasks[series.task.name].withholding(dataset)
            content = self._grid.datasets[dataset], dataset.schema.undeclared
            self._places[index] = self._folder / fingerprint(series.generator.key, content, rule)
        return self._places[index]


class StockedBacklog(Backlog):
    def __init__(self, grid: Grid, missing: Sequence[Mask], shelf: Shelf) -> None:
        super().__init__(grid, missing, stems=not shelf.in_use)  # A fit has one generator's tables.
        self.shelf = shelf

    def take(self, *args: Any, **kwargs: Any) -> Batch | None:
        batch = super().take(*args, **kwargs)
        if batch:
            self.shelf.stock(batch)
        return batch


def _stem(fit: Fit) -> str:
    return f"r{fit.r}-seed{fit.seed}"
