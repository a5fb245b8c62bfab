"""What a worker does with a batch: split, fit once, and score every task that shares the fit."""

import copy
import importlib
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import psutil

from ..data import Dataset, Mask, Schema
from ..data.redaction import describe_error
from ..generators import Context, Generator
from ..generators.contract import report_of
from ..generators.wrappers import Wrapper
from ..tasks import (
    BaseTask,
    RefittingTask,
    Sampler,
    Score,
    Slot,
    Split,
    Status,
    Task,
    Trainer,
    stream,
)
from ..tasks.sampling import Tally, seed_globals, timed_fit
from .recipes import Recipe
from .replay import Costs, Recorder, Replay
from .spec import Limits

Fitted = tuple[Generator, float]
"""A generator, and the seconds that its fit took."""
Job = Callable[[], list[Score]]


class Fit(NamedTuple):
    """One fit, and the series whose cells at this r and seed need it."""

    r: float
    seed: int
    series: tuple[int, ...]
    kept: tuple[bytes, ...] = ()
    """Its draws of an earlier run."""
    keep: bool = False


class Failure(NamedTuple):
    status: Status
    reason: str


class Result(NamedTuple):
    """For each series of a fit, the scores of its cell or the reason for having none."""

    cells: list[list[Score] | Failure]
    seconds: float
    tables: tuple[tuple[str, bytes], ...] = ()
    """The draws to keep, by name."""

    @classmethod
    def failure(cls, fit: Fit, failure: Failure, seconds: float = 0.0) -> Result:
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
    endings: Mapping[int, Wrapper] = field(default_factory=dict)
    """Where generators share the stem of `generator`: the last wrapper of each series."""


def timed_out(limits: Limits) -> Failure:
    return Failure(Status.TIMEOUT, f"it ran for over {limits.timeout:g} s (limits.timeout)")


class Worker:
    """Making one loads the code, so that the cells' clocks and memory limits leave that out."""

    def __init__(self, dataset: Dataset, orders: Orders, gpu: bool = False) -> None:
        self._dataset, self._orders, self._context = dataset, orders, Context()
        self._split: Split | None = None
        self._broken: Failure | None = None
        self._tables: dict[str, bytes] = {}
        try:
            self._tasks: dict[int, BaseTask] = {i: task.make() for i, task in orders.tasks.items()}
            for task in self._tasks.values():
                task.warm_up(dataset)
            endings = (module for ending in orders.endings.values() for module in ending.imports)
            for module in (*orders.generator.traits.imports, *endings):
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
        self._tables = {}
        cells = self._cells(fit)
        result = Result(cells, time.perf_counter() - started, tuple(self._tables.items()))
        if limits.timeout and result.seconds > limits.timeout and not result.spoils_worker:
            return Result.failure(fit, timed_out(limits), result.seconds)
        return result

    def _cells(self, fit: Fit) -> list[list[Score] | Failure]:
        outcomes: dict[int, list[Score] | BaseException] = {}
        try:
            with _memory_limit(self._orders.limits.memory_gb):
                # Names stay out of the seed, so that all generators meet the same random numbers.
                seed = stream("cell", self._dataset.patients, fit.r, fit.seed)
                for index, compute in self._jobs(fit, self._dataset.drawn(fit.seed), seed):
                    try:
                        outcomes[index] = [*map(_checked, compute())]
                    except (Exception, SystemExit) as error:
                        outcomes[index] = error
        except (Exception, SystemExit) as error:
            return [self._failure(error)] * len(fit.series)
        return [self._failure(o) if isinstance(o, BaseException) else o for o in outcomes.values()]

    def _jobs(self, fit: Fit, dataset: Dataset, seed: int) -> Iterator[tuple[int, Job]]:
        """One for each series, and another if kept draws did not serve. They share one fit."""
        split: Split | None = None
        shared: tuple[Fitted | None] | None = None
        for index in fit.series:
            task = self._tasks[index]
            if isinstance(task, RefittingTask):
                yield index, partial(self._refitting, task, dataset, seed)
                continue
            assert isinstance(task, Task)
            split = split or self._split_for(
                dataset, task.withholding(dataset)(dataset, fit.r, fit.seed)
            )
            if fit.kept:
                replay = Replay(fit.kept, split, stream(seed, "sample"))
                yield index, partial(self._replayed, task, split, replay)
                if not replay.missed:
                    continue
            shared = shared or (self._fitted(split, seed),)
            last = index == fit.series[-1]
            yield index, partial(self._scores, index, split, *shared, seed, last, fit.keep)

    def _split_for(self, dataset: Dataset, withheld: Mask) -> Split:
        last = self._split
        if not (last and last.dataset is dataset and np.array_equal(withheld, last.withheld)):
            last = self._split = Split(dataset, withheld)
        return last

    def _fitted(self, split: Split, seed: int) -> Fitted | None:
        recipe = self._orders.generator
        if recipe.maker is None:
            seed_globals(stream(seed, "fit"))
            return None
        return self._timed(recipe.make_stem if self._orders.endings else recipe.make, split, seed)

    def _timed(self, make: Callable[[], Generator], split: Split, seed: int) -> Fitted:
        return timed_fit(make, self._context, split.frame.copy(), split.schema, seed)

    def _scores(
        self, index: int, split: Split, fitted: Fitted | None, seed: int, last: bool, keep: bool
    ) -> list[Score]:
        task = self._tasks[index]
        assert isinstance(task, Task)
        fitted = fitted if last else self._copy(fitted, split, seed)
        if fitted is None:
            return [*task.score_real(split)]
        generator, seconds = fitted
        if ending := self._orders.endings.get(index):
            generator, more = self._timed(partial(ending.after, generator), split, seed)
            seconds += more
        sampler = (Recorder if keep else Sampler)(generator, split.schema, stream(seed, "sample"))
        scores = [*task.score(split, sampler), *self._guarantee(split.schema)]
        costs = Costs(seconds, sampler.tally.seconds, report_of(generator))
        if isinstance(sampler, Recorder):
            self._tables |= sampler.packed(split, costs)
        return _with_costs(scores, costs, sampler.tally)

    def _replayed(self, task: Task, split: Split, replay: Replay) -> list[Score]:
        scores = [*task.score(split, replay), *self._guarantee(split.schema)]
        return _with_costs(scores, replay.costs(), replay.tally)

    def _guarantee(self, schema: Schema) -> Iterator[Score]:
        if self._orders.generator.traits.private:
            names = ", ".join(schema.undeclared)
            reason = f"the guarantee is conditional on the domain, read from the rows, of: {names}"
            yield Slot("domain_from_data").holding(bool(names), reason if names else "")

    def _refitting(self, task: RefittingTask, dataset: Dataset, seed: int) -> list[Score]:
        recipe = self._orders.generator
        trainer = Trainer(recipe.make, self._context) if recipe.maker else None
        scores = [*task.score(dataset, trainer, seed)]
        if trainer is None or trainer.first is None:
            return scores
        scores += self._guarantee(dataset.schema)
        costs = Costs(fmean(trainer.seconds), trainer.tally.seconds, report_of(trainer.first))
        return _with_costs(scores, costs, trainer.tally)

    def _copy(self, fitted: Fitted | None, split: Split, seed: int) -> Fitted | None:
        """Sampling may change a generator, and no task's scores may depend on the other tasks."""
        try:
            return copy.deepcopy(fitted)
        except TypeError, RuntimeError, copy.Error:  # It holds a lock, a file or a graph.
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


def _with_costs(scores: list[Score], costs: Costs, tally: Tally) -> list[Score]:
    if tally.values:
        columns = ", ".join(tally.invalid)
        reason = f"values outside the training domain in: {columns}" if columns else ""
        share = sum(tally.invalid.values()) / tally.values
        scores.append(Slot("invalid_share").holding(share, reason))
    scores += [
        Score("fit_seconds", costs.fit_seconds),
        Score("sample_seconds", costs.sample_seconds),
    ]
    taken = {score.metric for score in scores}
    for name, value in costs.report.items():
        scores.append(Score(f"reported_{name}" if name in taken else str(name), value))
    return scores


def _checked(score: Score) -> Score:
    """A score of plain types, whose status owns up to a value that is not a number."""
    metric, value, analysis, variant, status, reason = score
    value = float(value)
    if status == Status.OK and value != value:
        status, reason = Status.UNDEFINED, "the value is not a number"
    status = sys.intern(str(status))  # It is then pickled once for all rows.
    return Score(str(metric), value, str(analysis), str(variant), status, str(reason))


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
