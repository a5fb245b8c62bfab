"""Whose fault it was when a worker was lost, and whether the fit gets another try."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from typing import Any, NamedTuple

import ray
from ray.exceptions import (
    LocalRayletDiedError,
    NodeDiedError,
    ObjectLostError,
    OutOfMemoryError,
    RayError,
    RaySystemError,
    RayTaskError,
)
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...tasks import Status
from ..backlog import Backlog, Batch, Lane
from ..worker import Failure, Result, timed_out
from .nodes import probe

LOADING_SECONDS = 600.0
_CRASHED = Failure(Status.FAILED, "the worker process crashed on each try")


class Cause(Enum):
    """With the number of times that it may strike one fit."""

    HANG = 1, None
    SLOW_IMPORT = 1, Failure(Status.TIMEOUT, f"its code took over {LOADING_SECONDS:g} s to import")
    MEMORY = 2, Failure(Status.OUT_OF_MEMORY, "the machine ran out of memory")
    CRASH = 3, _CRASHED
    START = 5, _CRASHED  # A quick crash may take with it the report that its fit had begun.
    NODE = 20, Failure(Status.FAILED, "its machine was lost on each try")


def cause_of(error: BaseException, fitting: bool) -> Cause:
    """Ray's own message is never kept, since it may quote the data."""
    if isinstance(error, NodeDiedError | LocalRayletDiedError | ObjectLostError):
        return Cause.NODE
    if isinstance(error, OutOfMemoryError):
        return Cause.MEMORY
    return Cause.CRASH if fitting else Cause.START


def lacked_input(error: BaseException) -> bool:
    """Whether a task could not start because Ray had lost one of its arguments."""
    if isinstance(error, RayTaskError):  # A system error is what the worker could not unpickle.
        return isinstance(error.cause, RayError) and not isinstance(error.cause, RaySystemError)
    return isinstance(error, ObjectLostError)


class _Verdict(NamedTuple):
    suspect: Batch
    cause: Cause


class Faults:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._strikes: Counter[tuple[Lane, float, int, Cause]] = Counter()
        self._unconfirmed: dict[Any, _Verdict] = {}
        self._confirmed: list[_Verdict] = []

    @property
    def pending(self) -> bool:
        return bool(self._unconfirmed or self._confirmed)

    def charge(self, batch: Batch, cause: Cause, node: str | None) -> None:
        """Charge the first fit of `batch`. The others go back as if they had never been sent."""
        suspect = replace(batch, fits=deque([batch.fits.popleft()]))
        self._backlog.give_back(batch)
        key = (suspect.lane, suspect.fits[0].r, suspect.fits[0].seed, cause)
        self._strikes[key] += 1
        if self._strikes[key] < cause.value[0]:
            suspect.fresh |= cause in (Cause.CRASH, Cause.START)
            suspect.alone |= cause is Cause.MEMORY
            self._backlog.give_back(suspect)
        elif node is None or cause is Cause.NODE:
            self._confirmed.append(_Verdict(suspect, cause))
        else:
            # A machine that has just gone looks like a hang or a crash, until Ray misses it.
            there = NodeAffinitySchedulingStrategy(node, soft=False)
            asked = probe(num_cpus=0, max_retries=3, scheduling_strategy=there)
            self._unconfirmed[asked] = _Verdict(suspect, cause)

    def failures(self) -> Iterator[tuple[Batch, Result]]:
        """The fits that have had their last try, each in a batch of its own."""
        asked = list(self._unconfirmed)
        for answered in ray.wait(asked, num_returns=len(asked), timeout=0)[0] if asked else ():
            verdict = self._unconfirmed.pop(answered)
            try:
                ray.get(answered)
                self._confirmed.append(verdict)
            except RayError:
                self.charge(verdict.suspect, Cause.NODE, None)
        while self._confirmed:
            suspect, cause = self._confirmed.pop()
            limits, suspect.lane.careful = suspect.lane.orders.limits, True
            seconds = limits.timeout if cause is Cause.HANG else None
            failure = cause.value[1] or timed_out(limits)
            yield suspect, Result.failure(suspect.fits[0], failure, seconds or 1.0)

    def close(self) -> None:
        for asked in self._unconfirmed:
            ray.cancel(asked)
