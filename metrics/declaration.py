"""What leaderboards and listings know about a metric."""

from dataclasses import dataclass

from ..data.registry import Registry


@dataclass(frozen=True)
class Metric:
    """A stored figure. One that is merely recorded, such as an estimate, has no ideal value."""

    name: str
    summary: str
    ideal: float | None = None
    worst: float | None = None
    """What a failed or undefined value counts as in a mean."""

    @property
    def direction(self) -> str | None:
        if self.ideal is None or self.worst is None:
            return None
        return "higher" if self.ideal > self.worst else "lower"


METRICS: Registry[Metric] = Registry("metric", __package__)


def declare(
    name: str, summary: str, ideal: float | None = None, worst: float | None = None
) -> None:
    METRICS.add(name, Metric(name, summary, ideal, worst))
