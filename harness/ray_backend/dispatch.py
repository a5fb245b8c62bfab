"""Which batch goes to Ray next, and in what form. Each size of fit has a window of its own."""

import secrets
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import ray

from ...data import Dataset
from ...generators.contract import takes_context
from ...tasks import RefittingTask
from ..backlog import GPU_BATCH_SECONDS, KEPT_TABLES, Backlog, Batch, Lane
from ..placement import Demand, Room
from .board import Board
from .nodes import Nodes, options_for
from .remote import Job, run_batch
from .versions import versions

BATCHES_A_SLOT = 3
"""Those that wait keep the cores busy between passes, and show an autoscaler the demand."""
BATCH_SECONDS = 0.5
BATCHES_A_SECOND = 100
"""The driver pays by the batch and the report, so on a large cluster these grow longer."""
REPORTS_A_BATCH = 2
LARGEST_REPORT = 250
MODELS_A_CORE = 100
"""So many may wait to be scored before the GPUs pause."""


@dataclass(eq=False)
class Sent:
    """A batch in Ray's hands."""

    batch: Batch
    stream: Any
    room: Room
    """The size under whose window it went."""
    taken: Room
    job: Job

    @property
    def placement(self) -> tuple[Demand, Room, Room]:
        return self.batch.demand, self.room, self.taken


class Dispatcher:
    def __init__(self, backlog: Backlog, nodes: Nodes, watched: bool) -> None:
        self._backlog, self._nodes, self._watched = backlog, nodes, watched
        self.board: Board | None = None
        self._out: Counter[Room] = Counter()
        self._turns: Counter[Room] = Counter()
        self._datasets: dict[Dataset, Any] = {}
        self._orders: dict[Lane, tuple[str, bytes, bool]] = {}
        self._functions: dict[tuple[Room, int, bool], Any] = {}
        self._fits_sent = 0
        self.pace()

    def pace(self) -> None:
        """Estimate afresh the work that is yet to be sent."""
        self._unsent_seconds = sum(lane.unsent * lane.seconds for lane in self._backlog.lanes)

    @property
    def _seconds(self) -> float:
        """Of a batch. Near the end they shrink again, so that all cores finish together."""
        cores = self._nodes.cores
        return max(BATCH_SECONDS, min(cores / BATCHES_A_SECOND, self._unsent_seconds / (2 * cores)))

    def send(self) -> Iterator[Sent]:
        """Fill the windows. The size that holds the fewest cores always goes next."""
        queues: dict[Room, list[Demand]] = {}
        for demand in self._backlog.demands:
            if room := self._nodes.grant(demand):
                queues.setdefault(room, []).append(demand)
        windows = {room: self._window(room, any(not r.gpu for r in queues)) for room in queues}
        while wanting := [room for room in queues if self._out[room] < windows[room]]:
            # The sizes take turns when a cap leaves room for only one.
            room = min(wanting, key=lambda r: (self._out[r] * r.cpus, self._turns[r]))
            held = sum(count * r.cpus for r, count in self._out.items())
            if self._nodes.capped and held + room.cpus > self._nodes.cores:
                return
            gpu_slots = self._nodes.slots(room) if room.gpu else 0
            batch = self._backlog.take(queues[room], self._seconds, gpu_slots)
            if batch is None:
                del queues[room]
            elif room.gpu and not batch.replayed and any(fit.kept for fit in batch.fits):
                self._backlog.give_back(replace(batch, model=KEPT_TABLES, replayed=True))
            else:
                yield self._sent(batch, room)

    def returned(self, sent: Sent) -> None:
        self._out[sent.room] -= 1
        if not sent.batch.lane.unfinished:
            self._orders.pop(sent.batch.lane, None)

    def _window(self, room: Room, cpu_work: bool) -> int:
        cores, slots = self._nodes.cores, self._nodes.slots(room)
        if room.gpu and cpu_work:
            if self._backlog.returned > MODELS_A_CORE * cores:
                return 0
            if slots * room.cpus >= cores:  # Their long batches would hold every core.
                return max(slots - 1, 1)
        return slots if self._nodes.capped else BATCHES_A_SLOT * slots

    def _sent(self, batch: Batch, room: Room) -> Sent:
        lane = batch.lane
        if lane.dataset not in self._datasets:
            # As an array, it is not copied for a worker that has it open already.
            pickled = np.frombuffer(ray.cloudpickle.dumps(lane.dataset), np.uint8)
            self._datasets[lane.dataset] = ray.put(pickled)
        if lane not in self._orders:
            posts = self._watched and takes_context(lane.orders.generator.cls)
            self._orders[lane] = secrets.token_hex(8), ray.cloudpickle.dumps(lane.orders), posts
        name, orders, posts = self._orders[lane]
        if posts:
            self.board = self.board or Board()
        # A task that fits as it goes cannot be split into a fit and a scoring.
        whole = any(issubclass(task.cls, RefittingTask) for task in lane.orders.tasks.values())
        interval = self._seconds / REPORTS_A_BATCH
        careful = batch.careful or lane.careful or room.gpu or batch.model
        sends = bool(room.gpu) and lane.hands_over and not (whole or batch.in_place)
        job = Job(
            lane=name,
            orders=orders,
            fits=[tuple(fit._replace(kept=()) if sends else fit) for fit in batch.fits],
            gpu=bool(room.gpu),
            sends=sends,
            step=1 if careful else int(min(max(interval / lane.seconds, 1), LARGEST_REPORT)),
            interval=interval,
            budget=4 * (GPU_BATCH_SECONDS if room.gpu else self._seconds),
            memory_gb=lane.orders.limits.memory_gb,
            board=self.board.actor if posts and self.board else None,
            key=self._fits_sent,
        )
        model = batch.model and batch.model.handle
        taken = self._nodes.whole(room) if batch.alone else room
        # A process keeps its first GPU, and that GPU's memory, for as long as it lives.
        function = self._function(taken, room.cpus, job.gpu or batch.fresh or batch.alone)
        stream = function.remote(versions(), job, self._datasets[lane.dataset], model)
        self._fits_sent += len(batch.fits)
        self._unsent_seconds -= len(batch.fits) * lane.seconds
        self._out[room] += 1
        self._turns[room] = self._fits_sent
        return Sent(batch, stream, room, taken, job)

    def _function(self, room: Room, threads: int, once: bool) -> Any:
        """With `once`, each task has a new process."""
        key = (room, threads, once)
        if key not in self._functions:
            options = options_for(room) | self._nodes.environment(threads, "once" * once)
            self._functions[key] = ray.remote(max_calls=int(once), **options)(run_batch)
        return self._functions[key]
