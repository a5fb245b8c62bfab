"""Running a backlog as Ray tasks: a bounded window, with each fault charged to one fit."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import LocalRayletDiedError, NodeDiedError, OutOfMemoryError, RayError

from ...data import Dataset
from ...generators.contract import takes_context
from ...tasks import Status
from ..backlog import Backlog, Batch, Lane
from ..worker import Failure, Fit, Orders, Result, Worker, timed_out
from .board import Board, poster

BATCHES_A_CORE = 3
POLL_SECONDS = 0.2
GATHER_SECONDS = 0.02
"""Waking for each cheap cell would cost more than the cell. Queued batches keep cores busy."""
GRACE_SECONDS = 1.0
"""The worker times a cell exactly. The driver's clock only catches one that never returns."""
LOADING_SECONDS = 600.0
MOST_CRASHES = 2
MOST_LOST_NODES = 20

_LOADING, _LOADED = "loading", "loaded"

Finished = tuple[Fit, Result]


def gpus_in_cluster() -> float:
    return float(ray.cluster_resources().get("GPU", 0))


def _run_batch(
    dataset: Dataset, orders: Orders, fits: list[Fit], board: Any, key: int
) -> Iterator[str | Result]:
    """Each item tells the driver that the next step has begun, which starts its clock."""
    yield _LOADING
    worker = Worker(dataset, orders, gpu=bool(ray.get_gpu_ids()))
    yield _LOADED
    for i, fit in enumerate(fits):
        result = worker.run(fit, poster(board, key + i))
        yield result
        if result.spoils_worker:
            threading.Event().wait()  # The driver ends this process when it reads the result.


@dataclass
class _Running:
    batch: Batch
    key: int
    """The number under which the fit that is running posts its progress."""
    deadline: float = math.inf
    loaded: bool = False


class Scheduler:
    """`workers` caps the cores used of a cluster that has more."""

    def __init__(self, backlog: Backlog, workers: int | None, watched: bool = False) -> None:
        self._backlog, self._workers, self._watched = backlog, workers, watched
        # Ray's own retries would rerun a batch from the top, and after a lack of memory for ever.
        self._remote = ray.remote(num_cpus=1, max_retries=0)(_run_batch)
        # A process keeps its first GPU, and that GPU's memory, for as long as it lives.
        self._gpu_remote = ray.remote(num_cpus=1, max_retries=0, max_calls=1)(_run_batch)
        self._board: Board | None = None
        self._submitted, self._gpus = 0, 0.0
        self._datasets: dict[Dataset, Any] = {}
        self._running: dict[Any, _Running] = {}
        self._lost_nodes: dict[tuple[Lane, Fit], int] = {}
        self._counted = -math.inf
        self._window = self.cores = 1

    def results(self) -> Generator[list[Finished], None, None]:
        """What has finished since the last item, several times a second, until all is done."""
        try:
            while self._submit():
                streams = list(self._running)
                ray.wait(streams, timeout=POLL_SECONDS)
                time.sleep(GATHER_SECONDS)
                ready, _ = ray.wait(streams, num_returns=len(streams), timeout=0)
                finished = [item for stream in ready for item in self._read(stream)]
                now = time.monotonic()
                for stream, running in list(self._running.items()):
                    if now > running.deadline and not stream.next_ready():
                        finished.append(self._overdue(stream))
                yield finished
        finally:
            for stream in self._running:
                ray.cancel(stream, force=True)
            if self._board:
                self._board.close()

    def fitting(self) -> list[tuple[Lane, float]]:
        """The long fits under way, each with the share that is done."""
        shares = self._board.shares() if self._board else {}
        return [(r.batch.lane, shares[r.key]) for r in self._running.values() if r.key in shares]

    def _submit(self) -> bool:
        if time.monotonic() > self._counted + 5:  # A cluster may grow or shrink.
            self._counted = time.monotonic()
            cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
            self.cores, self._gpus = min(cores, self._workers or cores), gpus_in_cluster()
            self._window = self.cores if self.cores < cores else BATCHES_A_CORE * cores
        while len(self._running) < self._window and (batch := self._backlog.take(self._gpus)):
            lane = batch.lane
            if lane.dataset not in self._datasets:
                self._datasets[lane.dataset] = ray.put(lane.dataset)
            remote, board = self._remote, None
            if self._gpus and lane.traits.gpu:
                remote = self._gpu_remote.options(num_gpus=lane.traits.gpu)
            if self._watched and takes_context(lane.orders.generator.cls):
                self._board = self._board or Board()
                board = self._board.actor
            dataset, key = self._datasets[lane.dataset], self._submitted
            stream = remote.remote(dataset, lane.orders, [*batch.fits], board, key)
            self._running[stream] = _Running(batch, key)
            self._submitted += len(batch.fits)
        return bool(self._running)

    def _read(self, stream: Any) -> Iterator[Finished]:
        running = self._running[stream]
        batch, timeout = running.batch, running.batch.lane.orders.limits.timeout or math.inf
        while True:
            try:
                item = ray.get(next(stream))
            except RayError as error:
                del self._running[stream]
                yield from self._crashed(batch, error)
                return
            running.loaded = item != _LOADING
            allowed = timeout + GRACE_SECONDS if running.loaded else LOADING_SECONDS
            running.deadline = time.monotonic() + allowed
            if isinstance(item, Result):
                running.key += 1
                yield _finish(batch, item)
                if item.spoils_worker:
                    return self._stop(stream)
                if not batch.fits:
                    del self._running[stream]
                    return
            if not stream.next_ready():
                return

    def _overdue(self, stream: Any) -> Finished:
        running = self._running[stream]
        limits = running.batch.lane.orders.limits
        failure = Failure(Status.TIMEOUT, f"its code took over {LOADING_SECONDS:g} s to import")
        failure = timed_out(limits) if running.loaded else failure
        result = Result.failure(running.batch.fits[0], failure, limits.timeout or 0.0)
        finished = _finish(running.batch, result)
        self._stop(stream)
        return finished

    def _stop(self, stream: Any) -> None:
        """End the worker's process, and queue the fits that it had yet to start."""
        ray.cancel(stream, force=True)
        self._backlog.give_back(self._running.pop(stream).batch)

    def _crashed(self, batch: Batch, error: Exception) -> Iterator[Finished]:
        """Rerun the suspect alone. Its worker may have died of another cause, or one fit later."""
        suspect = Batch(batch.lane, deque([batch.fits.popleft()]), batch.crashes)
        self._backlog.give_back(Batch(batch.lane, batch.fits))
        key = (batch.lane, suspect.fits[0])
        if isinstance(error, NodeDiedError | LocalRayletDiedError):
            self._lost_nodes[key] = self._lost_nodes.get(key, 0) + 1
        else:
            suspect.crashes += 1
        if suspect.crashes < MOST_CRASHES and self._lost_nodes.get(key, 0) < MOST_LOST_NODES:
            self._backlog.give_back(suspect)
            return
        if isinstance(error, OutOfMemoryError):
            failure = Failure(Status.OUT_OF_MEMORY, "the machine ran out of memory")
        else:  # Ray's own message may quote the data.
            cause = type(getattr(error, "cause", error)).__name__
            failure = Failure(Status.FAILED, f"the worker process crashed on each try ({cause})")
        yield _finish(suspect, Result.failure(suspect.fits[0], failure, seconds=1.0))


def _finish(batch: Batch, result: Result) -> Finished:
    batch.lane.finished(result.seconds)
    return batch.fits.popleft(), result
