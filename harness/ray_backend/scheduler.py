"""Running a backlog on Ray: sending batches, reading their reports, and watching their clocks."""

import math
import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError, WorkerCrashedError

from ...tasks import Status
from ..backlog import KEPT_TABLES, Backlog, Batch, Lane, Model
from ..placement import Demand, Room
from ..worker import Failure, Fit, Result, timed_out
from .dispatch import Dispatcher, Sent
from .faults import LOADING_SECONDS, Cause, Faults, cause_of, lacked_input
from .nodes import Nodes
from .remote import Report
from .versions import refusal

SHORTEST_NAP, LONGEST_NAP = 0.002, 0.1
NAP_A_BATCH = 2e-4
"""A pass looks at every batch in flight, so with thousands of them passes must be rare."""
GRACE_SECONDS = 1.0
"""The worker times a cell exactly. The driver's clock only catches one that never returns."""
SILENT_SECONDS = 30.0
"""A batch of quick fits that says nothing for so long runs again, with a report for each."""

Finished = tuple[Fit, Result]


@dataclass(eq=False)
class _Running:
    sent: Sent
    key: int
    """The number under which the fit that is running posts its progress."""
    deadline: float = math.inf
    node: str | None = None
    fitting: bool = False
    model: Any = None
    """Ray's reference to the model whose report comes next. The driver never opens it."""

    @property
    def grouped(self) -> bool:
        """Whether its next report is of several fits, so that a fault cannot be charged to one."""
        return self.sent.job.step > 1 and len(self.sent.batch.fits) > 1


class Scheduler:
    """`workers` caps the cores used of a cluster that has more."""

    def __init__(self, backlog: Backlog, workers: int | None, watched: bool = False) -> None:
        self._backlog, self._faults = backlog, Faults(backlog)
        self._nodes = Nodes(workers, backlog.limits.wait, backlog.generators_with)
        self._dispatcher = Dispatcher(backlog, self._nodes, watched)
        self._running: dict[Any, _Running] = {}

    @property
    def cores(self) -> int:
        return self._nodes.cores

    def results(self) -> Generator[list[Finished]]:
        """What has finished since the last item, several times a second, until all is done."""
        nap = SHORTEST_NAP
        try:
            while self._send():
                time.sleep(nap)
                streams = list(self._running)
                ready, _ = ray.wait(streams, num_returns=len(streams), timeout=0, fetch_local=False)
                finished = [item for stream in ready for item in self._read(self._running[stream])]
                self._stop_overdue()
                finished += [self._finish(*failure) for failure in self._faults.failures()]
                # Waking for each report would cost more than a cheap cell, but no core may wait.
                drained = 3 * len(self._running) <= 2 * len(streams) and bool(streams)
                longest = max(LONGEST_NAP, NAP_A_BATCH * len(streams))
                nap = max(nap / 2, SHORTEST_NAP) if drained else min(nap * 1.25, longest)
                yield finished
        finally:
            for stream in self._running:
                ray.cancel(stream, force=True)
            self._faults.close()
            self._nodes.stop_waiting()
            if self._dispatcher.board:
                self._dispatcher.board.close()

    def fitting(self) -> list[tuple[Lane, float]]:
        """The long fits under way, each with the share that is done."""
        shares = self._dispatcher.board.shares() if self._dispatcher.board else {}
        posting = (r for r in self._running.values() if r.key in shares) if shares else ()
        return [(running.sent.batch.lane, shares[running.key]) for running in posting]

    def _send(self) -> bool:
        """Whether any work is left."""
        if self._nodes.survey():
            self._dispatcher.pace()
            self._recall()
        # A cluster may yet grow, so there a demand is refused only once all else is done.
        if self._nodes.private:
            self._refuse_if_hopeless()
        for sent in self._dispatcher.send():
            self._running[sent.stream] = _Running(sent, sent.job.key)
        if self._running or self._faults.pending:
            return True
        self._refuse_if_hopeless()
        return bool(self._backlog.demands)

    def _refuse_if_hopeless(self) -> None:
        for demand in self._backlog.demands:
            self._nodes.refuse_if_hopeless(demand)

    def _recall(self) -> None:
        """Take back the waiting batches whose nodes have gone, or for which better ones came."""
        waiting: dict[tuple[Demand, Room, Room], list[_Running]] = {}
        for running in self._running.values():
            if running.node is None:
                waiting.setdefault(running.sent.placement, []).append(running)
        for (demand, room, taken), own in waiting.items():
            if self._nodes.grant(demand) != room or not self._nodes.slots(taken):
                for running in own:
                    self._backlog.give_back(self._stop(running))
        self._nodes.stop_waiting(but_for=[*self._backlog.demands, *(key[0] for key in waiting)])

    def _read(self, running: _Running) -> Iterator[Finished]:
        stream, job = running.sent.stream, running.sent.job
        while stream in self._running:
            try:
                item = next(stream)
                due = job.sends and running.fitting and running.model is None
                if due and item != stream.completed():
                    running.model = item
                else:
                    yield from self._reported(running, ray.get(item))
            except StopIteration:
                self._lost(running, WorkerCrashedError())
            except RayError as error:
                self._lost(running, error)
            if stream in self._running and not stream.next_ready():
                return

    def _reported(self, running: _Running, report: Report | str) -> Iterator[Finished]:
        if isinstance(report, str):
            raise refusal(report)
        batch, job = running.sent.batch, running.sent.job
        running.node, running.fitting = report.node, not report.loading
        running.key += len(report.results)
        for result in report.results:
            if not ((job.gpu or batch.model) and self._continues(running, report, result)):
                yield self._finish(batch, result)
        running.model = None
        allowed = batch.lane.orders.limits.timeout or math.inf
        if running.grouped:
            allowed = min(allowed, SILENT_SECONDS) + job.interval
        elif batch.model:
            allowed -= batch.model.seconds
        allowed = LOADING_SECONDS if report.loading else allowed + GRACE_SECONDS
        running.deadline = time.monotonic() + allowed
        if report.last:
            self._backlog.give_back(self._stop(running, kill=report.spoilt))

    def _continues(self, running: _Running, report: Report, result: Result) -> bool:
        """Whether a fit for a GPU goes on as a batch of its own, which is then queued."""
        batch, room = running.sent.batch, running.sent.room
        statuses = {cell.status for cell in result.cells if isinstance(cell, Failure)}
        own = Batch(batch.lane, deque([batch.fits[0]]), replayed=True)
        if report.handed_over and not statuses:
            own.model = Model(running.model, result.seconds)
        elif report.stranded and Status.FAILED in statuses:
            own.in_place = batch.model is not KEPT_TABLES  # A model may need its GPU to sample.
        elif Status.OUT_OF_MEMORY in statuses and 0 < room.gpu < 1 and not batch.alone:
            own.alone = True  # Another fit may have filled the GPU.
        else:
            batch.lane.hands_over &= bool(statuses) or not batch.in_place
            return False
        batch.fits.popleft()
        self._backlog.give_back(own)
        return True

    def _finish(self, batch: Batch, result: Result) -> Finished:
        fit = batch.fits.popleft()
        if batch.model:
            limits, seconds = batch.lane.orders.limits, batch.model.seconds + result.seconds
            late = limits.timeout and seconds > limits.timeout
            result = Result.failure(fit, timed_out(limits)) if late else result
            result = result._replace(seconds=seconds)
        batch.lane.finished(result.seconds)
        return fit, result

    def _stop_overdue(self) -> None:
        now = time.monotonic()
        for running in [r for r in self._running.values() if now > r.deadline]:
            if not running.sent.stream.next_ready():
                self._fault(running, Cause.HANG if running.fitting else Cause.SLOW_IMPORT)

    def _lost(self, running: _Running, error: RayError) -> None:
        cause = cause_of(error, running.fitting)
        if running.node is None and lacked_input(error):
            running.sent.batch.model, cause = None, Cause.NODE  # It went with its node.
        elif running.node is None and isinstance(error, RayTaskError):
            raise refusal(f"it cannot load this synthgrid ({type(error.cause).__name__})")
        self._fault(running, cause)

    def _fault(self, running: _Running, cause: Cause) -> None:
        batch = self._stop(running)
        if running.fitting and running.grouped:
            self._backlog.give_back(replace(batch, careful=True))  # Any of them may be at fault.
        else:
            self._faults.charge(batch, cause, running.node)

    def _stop(self, running: _Running, kill: bool = True) -> Batch:
        """Gives the fits that are left. To kill a task is to end its process."""
        if kill:
            ray.cancel(running.sent.stream, force=True)
        del self._running[running.sent.stream]
        self._dispatcher.returned(running.sent)
        return running.sent.batch
