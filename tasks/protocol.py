"""What a task is, and the rows that it gives."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import StrEnum
from typing import ClassVar, NamedTuple

from ..data import Dataset
from ..data.registry import Registry
from ..metrics import METRICS, Metric
from .sampling import Sampler, Trainer
from .split import RecruitedLast, Split, Withholding, nobody


class Status(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    """The metric does not apply."""
    UNDEFINED = "undefined"
    """This one value does not exist, as under separation."""
    FAILED = "failed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"


FAILURES = (Status.FAILED, Status.TIMEOUT, Status.OUT_OF_MEMORY)


class Score(NamedTuple):
    """One row of a cell. `analysis` and `variant` are empty where it describes the whole cell."""

    metric: str
    value: float = math.nan
    analysis: str = ""
    variant: str = ""
    status: str = Status.OK
    reason: str = ""


class Slot(NamedTuple):
    """The place of a score in a cell."""

    metric: str
    analysis: str = ""
    variant: str = ""

    def holding(self, value: float, reason: str = "") -> Score:
        return Score(self.metric, value, self.analysis, self.variant, Status.OK, reason)

    def lacking(self, status: Status, reason: str) -> Score:
        return Score(self.metric, math.nan, self.analysis, self.variant, status, reason)


class BaseTask(ABC):
    """What the harness knows of any protocol. Its fields are its parameters."""

    version: ClassVar[int] = 1
    """Raise it when the scores change, so that stored ones are superseded."""
    default_r: ClassVar[tuple[float, ...]] = (0.2,)
    headline: ClassVar[tuple[str, ...]]
    """The declared metrics that the leaderboard shows. It ranks by the first."""

    @property
    def variants(self) -> tuple[str, ...]:
        """The default view first."""
        return ("",)

    def shown(self) -> list[Metric]:
        """The headline, for a task whose parameters change it."""
        return [METRICS[name] for name in self.headline]

    def check(self, dataset: Dataset, r: Iterable[float]) -> None:  # noqa: B027
        """Raise an input error, before any work starts, if the task cannot run on `dataset`."""

    def warm_up(self, dataset: Dataset) -> None:  # noqa: B027
        """Import and compile, before the clock starts."""

    @abstractmethod
    def withholding(self, dataset: Dataset) -> Withholding:
        """Who is kept from the generator. Tasks with equal rules share one fit."""

    def slots(self, dataset: Dataset) -> list[Slot]:
        """The rows that a failed cell has too, so that no mean covers survivors only."""
        return [Slot(metric, "", variant) for variant in self.variants for metric in self.headline]


class Task(BaseTask):
    """A protocol that scores a fitted generator on one split."""

    def withholding(self, dataset: Dataset) -> Withholding:
        return RecruitedLast()

    @abstractmethod
    def score(self, split: Split, sampler: Sampler) -> Iterable[Score]:
        """The scores of a generator."""

    @abstractmethod
    def score_real(self, split: Split) -> Iterable[Score]:
        """The scores of the `real` control: what the real rows give with no generator."""


class RefittingTask(BaseTask):
    """A protocol that withholds nobody, and fits the generator to tables of its own making."""

    default_r = (0.0,)

    def withholding(self, dataset: Dataset) -> Withholding:
        return nobody

    @abstractmethod
    def score(self, dataset: Dataset, trainer: Trainer | None, seed: int) -> Iterable[Score]:
        """The scores of a generator or, with no trainer, of the `real` control."""


TASKS: Registry[type[BaseTask]] = Registry("task", __package__)

task = TASKS.declare
"""Declares a dataclass as a built-in task."""
