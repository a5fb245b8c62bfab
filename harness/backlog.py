"""The fits that remain, handed out in batches of about equal duration."""

import itertools
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data import Dataset, Mask
from ..generators import Traits
from .grid import Grid
from .worker import Fit, Orders

BATCH_SECONDS = 0.5
GPU_BATCH_SECONDS = 60.0
"""A batch on a GPU has a process of its own, which takes seconds to start."""
LARGEST_BATCH = 500


@dataclass
class Pace:
    fits: int = 0
    seconds: float = 0.0
    least: float = 0.0


@dataclass(eq=False)
class Lane:
    """The fits of one generator on one dataset, under one rule of withholding."""

    dataset: Dataset
    orders: Orders
    fits: Iterator[Fit]
    unfinished: int
    traits: Traits
    generator_pace: Pace
    dataset_pace: Pace
    pace: Pace = field(default_factory=Pace)

    @property
    def seconds(self) -> float:
        """The time of one fit: as seen here, else on other datasets, else as declared."""
        pace = self.pace if self.pace.fits else self.generator_pace
        # No fit is quicker than its scoring, which the quickest on this dataset is mostly.
        return (
            pace.seconds / pace.fits if pace.fits else self.traits.seconds + self.dataset_pace.least
        )

    def finished(self, seconds: float) -> None:
        self.unfinished -= 1
        for pace in (self.pace, self.generator_pace, self.dataset_pace):
            pace.least = min(pace.least, seconds) if pace.fits else seconds
            pace.fits += 1
            pace.seconds += seconds


@dataclass
class Batch:
    lane: Lane
    fits: deque[Fit]
    crashes: int = 0
    """How often a worker has died while the first of `fits` was unfinished."""


class Backlog:
    """`missing` marks, for each series of the grid, the cells to compute, as r by seed."""

    def __init__(self, grid: Grid, missing: Sequence[Mask]) -> None:
        sharing: dict[tuple[Hashable, ...], list[int]] = {}
        for index, series in enumerate(grid.series):
            if missing[index].any():
                rule = grid.tasks[series.task.name].withholding(series.dataset)
                sharing.setdefault((series.generator, series.dataset, rule), []).append(index)
        paces: dict[object, Pace] = defaultdict(Pace)
        self._lanes = []
        for indices in sharing.values():
            first = grid.series[indices[0]]
            needs: dict[float, dict[int, Mask]] = {}
            for index in indices:
                for r, seeds in zip(grid.series[index].r, missing[index], strict=True):
                    needs.setdefault(r, {})[index] = seeds
            tasks = {index: grid.series[index].task for index in indices}
            lane = Lane(
                dataset=first.dataset,
                orders=Orders(first.generator, tasks, grid.spec.limits),
                fits=_fits(needs, grid.seeds),
                unfinished=sum(int(_any(masks).sum()) for masks in needs.values()),
                traits=first.generator.traits,
                generator_pace=paces[first.generator],
                dataset_pace=paces[first.dataset],
            )
            self._lanes.append(lane)
        # The slow ones first, so that no core waits at the end for another's long cell.
        self._lanes.sort(key=lambda lane: (-lane.traits.seconds, -lane.dataset.frame.size))
        self._waiting = deque(self._lanes)
        self._returned: deque[Batch] = deque()

    @property
    def wants_gpu(self) -> bool:
        return any(lane.traits.gpu for lane in self._lanes)

    def take(self, gpus: float = 0) -> Batch | None:
        if self._returned:
            return self._returned.popleft()
        while self._waiting:
            lane = self._waiting[0]
            size = BATCH_SECONDS / max(lane.seconds, 1e-6) if lane.generator_pace.fits else 1
            if gpus and lane.traits.gpu:
                size = min(
                    GPU_BATCH_SECONDS / lane.seconds, lane.unfinished * lane.traits.gpu / gpus
                )
            fits = deque(itertools.islice(lane.fits, int(np.clip(size, 1, LARGEST_BATCH))))
            if fits:
                return Batch(lane, fits)
            self._waiting.popleft()
        return None

    def give_back(self, batch: Batch) -> None:
        if batch.fits:
            self._returned.append(batch)

    def core_seconds_left(self) -> float:
        return sum(lane.unfinished * lane.seconds for lane in self._lanes)


def _any(masks: dict[int, Mask]) -> Mask:
    return np.asarray(np.any(list(masks.values()), axis=0))


def _fits(needs: dict[float, dict[int, Mask]], seeds: Sequence[int]) -> Iterator[Fit]:
    for r, masks in needs.items():
        for at in np.flatnonzero(_any(masks)).tolist():
            yield Fit(r, seeds[at], tuple(index for index, mask in masks.items() if mask[at]))
