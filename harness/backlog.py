"""The fits that remain, handed out longest first, in batches of about equal duration."""

import heapq
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Dataset, Mask
from ..tasks import Task
from .grid import Grid
from .placement import Demand
from .worker import Fit, Orders

GPU_BATCH_SECONDS = 60.0
"""A batch on a GPU has a process of its own, which takes seconds to start."""
LARGEST_BATCH = 5_000
TRIAL_VALUES = 10_000
"""The size of the table for which a generator declares its time."""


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
    demand: Demand
    fits: Iterator[Fit]
    unsent: int
    unfinished: int
    declared_seconds: float
    generator_pace: Pace
    dataset_pace: Pace
    pace: Pace = field(default_factory=Pace)
    careful: bool = False
    """Whether a fit has hung or crashed, so that each one is reported as it ends."""
    hands_over: bool = True
    """Whether a model that is fitted on a GPU can be scored elsewhere."""

    @property
    def seconds(self) -> float:
        """The time of one fit: as seen here, else on other datasets, else as declared."""
        pace = self.pace if self.pace.fits else self.generator_pace
        # No fit is quicker than its scoring, which the quickest on this dataset is mostly.
        guess = self.declared_seconds + self.dataset_pace.least
        return max(pace.seconds / pace.fits if pace.fits else guess, 1e-6)

    @property
    def rank(self) -> int:
        """Lowest for the longest fits. It is coarse, so that like lanes do not take turns."""
        scale = 0 if self.pace.fits else max(self.dataset.frame.size / TRIAL_VALUES, 1)
        return -round(math.log2(max(self.seconds, self.declared_seconds * scale)))

    def finished(self, seconds: float) -> None:
        self.unfinished -= 1
        for pace in (self.pace, self.generator_pace, self.dataset_pace):
            pace.least = min(pace.least, seconds) if pace.fits else seconds
            pace.fits += 1
            pace.seconds += seconds


class Model(NamedTuple):
    """A fitted generator that waits somewhere to be scored, and the time that it has cost."""

    handle: Any
    seconds: float


KEPT_TABLES = Model(b"", 0.0)
"""No model at all, for fits whose kept tables may serve."""


@dataclass
class Batch:
    lane: Lane
    fits: deque[Fit]
    careful: bool = False
    """Report each fit as it ends, so that a fault can be charged to one."""
    fresh: bool = False
    """Run in a new process, which no other fit can have spoilt."""
    alone: bool = False
    """Take a whole node, whose memory no other fit can then fill."""
    in_place: bool = False
    """Score where the model is fitted, even on a GPU."""
    model: Model | None = None
    """If set, only scoring remains."""
    replayed: bool = False
    """Whether its kept tables have had their chance to spare it a GPU."""

    @property
    def demand(self) -> Demand:
        return self.lane.demand.scoring if self.model else self.lane.demand

    def has_room_for(self, other: Batch) -> bool:
        """Fits that come back for a GPU one by one should not each pay for a process."""
        plain = self.replayed and not (self.model or self.fresh or self.alone)
        short = (len(self.fits) + len(other.fits)) * self.lane.seconds <= GPU_BATCH_SECONDS
        return plain and short and replace(other, fits=self.fits) == self


@dataclass
class _Queue:
    """The work of one demand."""

    lanes: list[tuple[int, int, Lane]] = field(default_factory=list)
    """A heap, by rank and place in the backlog."""
    returned: deque[Batch] = field(default_factory=deque)
    last: deque[Batch] = field(default_factory=deque)
    """Batches that wait for a whole node, which is free only at the end."""

    def first(self) -> tuple[int, int]:
        """The order of the next lane, once those that have proved quick have sunk."""
        while self.lanes and (top := self.lanes[0])[0] != (rank := top[2].rank):
            heapq.heapreplace(self.lanes, (rank, *top[1:]))
        return self.lanes[0][:2]


class Backlog:
    """`missing` marks, for each series of the grid, the cells to compute, as r by seed.

    With `stems`, generators that have one stem share its fit.
    """

    def __init__(self, grid: Grid, missing: Sequence[Mask], stems: bool = True) -> None:
        self.limits = grid.spec.limits
        # Among fits of like rank, too, no core should wait at the end for another's long one.
        self.lanes = sorted(
            _lanes(grid, missing, stems),
            key=lambda lane: (-lane.declared_seconds, -lane.dataset.frame.size),
        )
        self._queues: dict[Demand, _Queue] = defaultdict(_Queue)
        for place, lane in enumerate(self.lanes):
            heapq.heappush(self._queues[lane.demand].lanes, (lane.rank, place, lane))

    @property
    def wants_gpu(self) -> bool:
        return any(lane.demand.most.gpu for lane in self.lanes)

    @property
    def demands(self) -> list[Demand]:
        """Those for which there is work to hand out."""
        return [
            d for d, queue in self._queues.items() if queue.lanes or queue.returned or queue.last
        ]

    @property
    def returned(self) -> int:
        """How many batches have come back. Most are models that wait to be scored."""
        return sum(len(queue.returned) for queue in self._queues.values())

    def take(self, demands: Iterable[Demand], seconds: float, gpu_slots: int = 0) -> Batch | None:
        """The most urgent work of these demands, to last about `seconds` unless it is for a GPU."""
        queues = [self._queues[demand] for demand in demands]
        for queue in queues:
            if queue.returned:
                return queue.returned.popleft()
        if not any(queue.lanes for queue in queues):
            return next((queue.last.popleft() for queue in queues if queue.last), None)
        lanes = min((queue for queue in queues if queue.lanes), key=_Queue.first).lanes
        lane = lanes[0][2]
        size = seconds / lane.seconds if lane.generator_pace.fits else 1
        if gpu_slots:
            size = min(GPU_BATCH_SECONDS / lane.seconds, lane.unfinished / gpu_slots)
        fits = deque(itertools.islice(lane.fits, int(min(max(size, 1), LARGEST_BATCH))))
        lane.unsent -= len(fits)
        if not lane.unsent:
            heapq.heappop(lanes)
        return Batch(lane, fits)

    def give_back(self, batch: Batch) -> None:
        if batch.fits:
            queue = self._queues[batch.demand]
            waiting = queue.last if batch.alone else queue.returned
            if waiting and waiting[-1].has_room_for(batch):
                waiting[-1].fits += batch.fits
            else:
                waiting.append(batch)

    def generators_with(self, demand: Demand) -> list[str]:
        waiting = (lane for lane in self.lanes if lane.unfinished)
        own = (lane for lane in waiting if demand in (lane.demand, lane.demand.scoring))
        return [*dict.fromkeys(lane.orders.generator.name for lane in own)]

    def core_seconds_left(self) -> float:
        return sum(lane.unfinished * lane.seconds for lane in self.lanes)


def _lanes(grid: Grid, missing: Sequence[Mask], stems: bool) -> Iterator[Lane]:
    sharing: dict[tuple[Hashable, ...], list[int]] = {}
    for index, series in enumerate(grid.series):
        if missing[index].any():
            task, generator = grid.tasks[series.task.name], series.generator
            stem = stems and isinstance(task, Task) and generator.stem
            model = (stem, grid.demands[generator]) if stem else generator
            rule = task.withholding(series.dataset)
            sharing.setdefault((model, series.dataset, rule), []).append(index)
    paces: dict[object, Pace] = defaultdict(Pace)
    for indices in sharing.values():
        first = grid.series[indices[0]]
        needs: dict[float, dict[int, Mask]] = {}
        for index in indices:
            for r, seeds in zip(grid.series[index].r, missing[index], strict=True):
                needs.setdefault(r, {})[index] = seeds
        tasks = {index: grid.series[index].task for index in indices}
        generators = {index: grid.series[index].generator for index in indices}
        several = len({*generators.values()}) > 1
        endings = {index: g.wrappers[-1] for index, g in generators.items() if several}
        count = sum(int(_any(masks).sum()) for masks in needs.values())
        yield Lane(
            dataset=first.dataset,
            orders=Orders(first.generator, tasks, grid.spec.limits, endings),
            demand=grid.demands[first.generator],
            fits=_fits(needs, grid.seeds),
            unsent=count,
            unfinished=count,
            declared_seconds=first.generator.traits.seconds,
            generator_pace=paces[first.generator],
            dataset_pace=paces[first.dataset],
        )


def _any(masks: dict[int, Mask]) -> Mask:
    return np.asarray(np.any(list(masks.values()), axis=0))


def _fits(needs: dict[float, dict[int, Mask]], seeds: Sequence[int]) -> Iterator[Fit]:
    for r, masks in needs.items():
        for at in map(int, np.flatnonzero(_any(masks))):
            yield Fit(r, seeds[at], tuple([index for index, mask in masks.items() if mask[at]]))
