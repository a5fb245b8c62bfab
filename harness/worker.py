"""What a worker does with a batch: split, fit once, and score every task that shares the fit."""

import copy
import importlib
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import psutil

from ..data import Dataset
from ..data.redaction import describe_error
from ..generators import Context, Generator
from ..generators.contract import fit_in, report_of
from ..tasks import Sampler, Score, Slot, Split, Status, Task, stream
from ..tasks.sampling import seed_globals
from .recipes import Recipe
from .spec import Limits

Fitted = tuple[Generator, float]
"""A generator, and the seconds that its fit took."""


class Fit(NamedTuple):
    """One fit, and the series whose cells at this r and seed need it."""

    r: float
    seed: int
    series: tuple[int, ...]


class Failure(NamedTuple):
    status: Status
    reason: str


class Result(NamedTuple):
    """For each series of a fit, the scores of its cell or the reason for having none."""

    cells: list[list[Score] | Failure]
    seconds: float

    @classmethod
    def failure(cls, fit: Fit, failure: Failure, seconds: float = 0.0) -> "Result":
        return cls([failure] * len(fit.series), seconds)

    @property
    def spoils_worker(self) -> bool:
        """Whether the process may still hold the memory that the cell took."""
        failures = (cell for cell in self.cells if isinstance(cell, Failure))
        return any(failure.status is Status.OUT_OF_MEMORY for failure in failures)


@dataclass(frozen=True)
class Orders:
    """What the fits of one batch have in common."""

    generator: Recipe
    tasks: Mapping[int, Recipe]
    limits: Limits


def timed_out(limits: Limits) -> Failure:
    return Failure(Status.TIMEOUT, f"it ran for over {limits.timeout:g} s (limits.timeout)")


class Worker:
    """Making one loads the code, so that the cells' clocks and memory limits leave that out."""

    def __init__(self, dataset: Dataset, orders: Orders, gpu: bool = False) -> None:
        self._dataset, self._orders, self._context = dataset, orders, Context()
        self._split: Split | None = None
        self._broken: Failure | None = None
        try:
            self._tasks: dict[int, Task] = {i: task.make() for i, task in orders.tasks.items()}
            for task in self._tasks.values():
                task.warm_up(dataset)
            for module in orders.generator.traits.imports:
                importlib.import_module(module)
            if gpu and (cuda := importlib.import_module("torch").cuda).is_available():
                cuda.synchronize()  # It takes seconds to start.
                self._context = Context("cuda")
        except (Exception, SystemExit) as error:
            self._broken = self._failure(error)

    def run(self, fit: Fit, progress: Callable[[float], None] = Context.progress) -> Result:
        if self._broken:
            return Result.failure(fit, self._broken)
        self._context = Context(self._context.device, progress)
        limits = self._orders.limits
        started = time.perf_counter()
        cells = self._cells(fit)
        result = Result(cells, time.perf_counter() - started)
        if limits.timeout and result.seconds > limits.timeout and not result.spoils_worker:
            return Result.failure(fit, timed_out(limits), result.seconds)
        return result

    def _cells(self, fit: Fit) -> list[list[Score] | Failure]:
        outcomes: list[list[Score] | BaseException] = []
        try:
            with _memory_limit(self._orders.limits.memory_gb):
                split = self._split_for(fit)
                # Names stay out of the seed, so that all generators meet the same random numbers.
                seed = stream("cell", self._dataset.patients, fit.r, fit.seed)
                fitted = self._fitted(split, seed)
                for index in fit.series:
                    try:
                        own = fitted if index == fit.series[-1] else self._copy(fitted, split, seed)
                        outcomes.append(_scores(self._tasks[index], split, own, seed))
                    except (Exception, SystemExit) as error:
                        outcomes.append(error)
        except (Exception, SystemExit) as error:
            return [self._failure(error)] * len(fit.series)
        return [self._failure(o) if isinstance(o, BaseException) else o for o in outcomes]

    def _split_for(self, fit: Fit) -> Split:
        withhold = self._tasks[fit.series[0]].withholding(self._dataset)
        withheld = withhold(self._dataset, fit.r, fit.seed)
        if self._split is None or not np.array_equal(withheld, self._split.withheld):
            self._split = Split(self._dataset, withheld)
        return self._split

    def _fitted(self, split: Split, seed: int) -> Fitted | None:
        seed = stream(seed, "fit")
        seed_globals(seed)
        if self._orders.generator.maker is None:
            return None
        generator, data = self._orders.generator.make(), split.frame.copy()
        started = time.perf_counter()
        fit_in(self._context, generator, data, split.schema, seed)
        return generator, time.perf_counter() - started

    def _copy(self, fitted: Fitted | None, split: Split, seed: int) -> Fitted | None:
        """Sampling may change a generator, and no task's scores may depend on the other tasks."""
        try:
            return copy.deepcopy(fitted)
        except (TypeError, RuntimeError, copy.Error):  # It holds a lock, a file or a graph.
            return self._fitted(split, seed)

    def _failure(self, error: BaseException) -> Failure:
        # torch and the operating system report a refused allocation in their own ways.
        if re.search("CUDA (error: )?out of memory|CU[A-Z]+_STATUS_ALLOC_FAILED", str(error)):
            return Failure(Status.OUT_OF_MEMORY, "the GPU ran out of memory")
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            limit = self._orders.limits.memory_gb
            reason = f"it needed over {limit:g} GB (limits.memory_gb)" if limit else None
            return Failure(Status.OUT_OF_MEMORY, reason or "the machine refused it memory")
        return Failure(Status.FAILED, describe_error(error, self._dataset.frame))


def _scores(task: Task, split: Split, fitted: Fitted | None, seed: int) -> list[Score]:
    if fitted is None:
        return [_checked(score) for score in task.score_real(split)]
    generator, fit_seconds = fitted
    sampler = Sampler(generator, split.schema, stream(seed, "sample"))
    scores = [*task.score(split, sampler)]
    if sampler.rows:
        columns = [c.name for c, n in zip(split.schema.modelled, sampler.invalid, strict=True) if n]
        reason = f"values outside the training domain in: {', '.join(columns)}" if columns else ""
        scores.append(Slot("invalid_share").holding(sampler.invalid.mean() / sampler.rows, reason))
    scores += [Score("fit_seconds", fit_seconds), Score("sample_seconds", sampler.seconds)]
    taken = {score.metric for score in scores}
    for name, value in report_of(generator).items():
        scores.append(Score(f"reported_{name}" if name in taken else str(name), value))
    return [_checked(score) for score in scores]


def _checked(score: Score) -> Score:
    """A score of plain types, whose status owns up to a value that is not a number."""
    metric, value, analysis, variant, status, reason = score
    value = float(value)
    if status == Status.OK and value != value:
        status, reason = Status.UNDEFINED, "the value is not a number"
    return Score(str(metric), value, str(analysis), str(variant), str(status), str(reason))


@contextmanager
def _memory_limit(gigabytes: float | None) -> Iterator[None]:
    """Have the kernel refuse allocations past the limit, which no generator can outrun."""
    if gigabytes is None or sys.platform != "linux":
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    limit = psutil.Process().memory_info().data + int(gigabytes * 1e9)
    if before[0] != resource.RLIM_INFINITY:
        limit = min(limit, before[0])
    resource.setrlimit(resource.RLIMIT_DATA, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
