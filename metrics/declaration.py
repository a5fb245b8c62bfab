"""What leaderboards and listings know about a metric, and what a metric gives."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ..data.errors import InputError, SynthgridError
from ..data.registry import Registry

if TYPE_CHECKING:
    from .comparison import Comparison

ANY = (-math.inf, math.inf)
UNIT = (0.0, 1.0)
POSITIVE = (0.0, math.inf)


class Inapplicable(SynthgridError):
    """The metric does not apply to this study, whatever the generator."""


class Measured(NamedTuple):
    """A metric's value, with what else it knows."""

    value: float
    interval: tuple[float, float] | None = None
    """95% confidence limits."""
    note: str = ""
    parts: Callable[[], Mapping[tuple[str, ...], float]] = dict
    """The values behind it, by column or pair of columns."""


Compute = Callable[["Comparison"], Measured]


@dataclass(frozen=True)
class Metric:
    """A stored figure. One that is merely recorded, such as an estimate, has no ideal value."""

    name: str
    summary: str
    ideal: float | None = None
    worst: float | None = None
    """What a failed or undefined value counts as in a mean."""
    range: tuple[float, float] = ANY
    group: str = "recorded"
    compute: Compute | None = None
    """Set if the metric scores a synthetic table against a real one."""
    holdout: bool = False
    """Whether `compute` reads the holdout."""
    interval: bool = False

    @property
    def direction(self) -> str | None:
        if self.ideal is None or self.worst is None:
            return None
        return "higher" if self.ideal > self.worst else "lower"

    @property
    def limits(self) -> tuple[str, ...]:
        """The names under which its confidence limits are stored."""
        return (f"{self.name}_ci_low", f"{self.name}_ci_high") if self.interval else ()


METRICS: Registry[Metric] = Registry("metric", __package__)


def declare(
    name: str,
    summary: str,
    ideal: float | None = None,
    worst: float | None = None,
    range: tuple[float, float] | None = None,
    group: str = "recorded",
) -> None:
    """Declare a figure that a task computes. With an ideal, its range is 0 to 1 by default."""
    range = range or (ANY if ideal is None else UNIT)
    METRICS.add(name, Metric(name, summary, ideal, worst, range, group))


def metric(
    group: str,
    ideal: float | None,
    worst: float | None,
    range: tuple[float, float] = UNIT,
    *,
    holdout: bool = False,
    interval: bool = False,
) -> Callable[[Compute], Compute]:
    """Declare a function of a comparison as a metric. Its docstring's first line is the summary."""

    def add(compute: Compute) -> Compute:
        name, summary = compute.__name__, (compute.__doc__ or "").partition("\n")[0]
        declared = Metric(name, summary, ideal, worst, range, group, compute, holdout, interval)
        METRICS.add(name, declared)
        for limit, side in zip(declared.limits, ("lower", "upper"), strict=False):
            declare(limit, f"The {side} 95% limit of {name}.", range=range)
        return compute

    return add


def measure(name: str, tables: Comparison) -> Measured:
    """One metric of a comparison. It raises `Undefined` or `Inapplicable` if there is no value."""
    compute = METRICS[name].compute
    if compute is None:
        raise InputError(f"'{name}' is computed by a task, and not from two tables.")
    return compute(tables)
