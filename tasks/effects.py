"""An estimated effect as rows of scores, and against the truth where that is known."""

from collections.abc import Callable, Iterator, Sequence

from ..data import Dataset, Floats
from .analyses import Undefined
from .combining import Outcome
from .protocol import Score, Slot, Status

INTERVAL = ("estimate", "se", "ci_low", "ci_high")
AGAINST_TRUTH = ("truth", "error", "rejects", "covers")

Place = Callable[[str], Slot]


def interval_scores(slot: Place, result: Outcome, names: Sequence[str] = INTERVAL) -> list[Score]:
    if isinstance(result, Undefined):
        return [slot(name).lacking(Status.UNDEFINED, str(result)) for name in names]
    return [slot(name).holding(value) for name, value in zip(names, result, strict=True)]


def truth_metrics(dataset: Dataset) -> tuple[str, ...]:
    return AGAINST_TRUTH if dataset.simulation else ()


def against_truth(
    slot: Place, result: Outcome, dataset: Dataset, parts: Floats | None = None
) -> Iterator[Score]:
    """`parts` weights the patients whose effect is estimated. By default they count alike."""
    if dataset.simulation is None:
        return
    if isinstance(result, Undefined):
        yield from interval_scores(slot, result, AGAINST_TRUTH)
        return
    truth = dataset.simulation.truth(dataset.frame, parts)
    values = (
        truth,
        result.estimate - truth,
        result.decision != 0,
        result.low <= truth <= result.high,
    )
    yield from (
        slot(name).holding(value) for name, value in zip(AGAINST_TRUTH, values, strict=True)
    )
