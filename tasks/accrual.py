"""Can synthetic patients stand in for those a trial failed to recruit? (El Kababji et al. 2025)

The last-recruited patients are withheld. A generator fitted on the others refills their places
several times, the trial's analysis is refitted on each, and the combined result is compared with
the full trial's. We add the calibrated rule, under which false positives keep their nominal rate.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from .. import metrics
from ..data import Analysis, Dataset, Floats, InputError
from ..metrics import Histograms
from .analyses import Analyser, Undefined, check_analyses, model_of
from .augmented import RULES, Augmented
from .combining import Outcome, attempt
from .effects import INTERVAL, against_truth, interval_scores, truth_metrics
from .protocol import Score, Slot, Status, Task, task
from .recruitment import check_recruitment, order_interaction
from .refill import Places, most_rows
from .sampling import Sampler
from .split import RecruitedLast, Split

CRITERIA = {
    "estimate_agreement": metrics.estimate_agreement,
    "decision_agreement": metrics.decision_agreement,
    "standardized_difference": metrics.standardized_difference,
    "ci_overlap": metrics.ci_overlap,
}
FULL_INTERVAL = tuple(f"full_{name}" for name in INTERVAL)
FIDELITY = ("hellinger", "hellinger_train_size")


@task("accrual")
@dataclass(frozen=True)
class Accrual(Task):
    """Refill a trial's last-recruited places with synthetic patients, and replicate its analysis.

    `m` is the number of refills. With `arm`, only that arm falls short and is refilled.
    `patience` bounds rejection sampling, as a multiple of the draws a faithful generator needs.
    """

    default_r = (0.1, 0.2, 0.3, 0.4, 0.5)
    variants = RULES
    headline = (
        "ci_overlap",
        "decision_agreement",
        "estimate_agreement",
        "standardized_difference",
        "hellinger",
    )

    m: Annotated[int, Field(ge=2, le=1000)] = 10
    arm: Literal["treated", "control"] | None = None
    patience: Annotated[float, Field(ge=1, le=10_000)] = 50.0

    def check(self, dataset: Dataset, r: Iterable[float]) -> None:
        if not dataset.analyses:
            raise InputError("accrual refits the trial's analysis. Give the dataset an `analysis`.")
        if self.arm and not dataset.arm:
            raise InputError("the task refills one arm, so the dataset needs an `arm`.")
        check_analyses(dataset)
        check_recruitment(dataset, self.withholding(dataset), r)

    def warm_up(self, dataset: Dataset) -> None:
        for analysis in dataset.analyses.values():
            model_of(analysis).warm_up()

    def withholding(self, dataset: Dataset) -> RecruitedLast:
        return RecruitedLast(getattr(dataset.arm, self.arm) if self.arm else ())

    def slots(self, dataset: Dataset) -> list[Slot]:
        return [
            Slot(metric, name, variant)
            for name, analysis in dataset.analyses.items()
            for variant in self.variants
            for metric in (*INTERVAL, *FULL_INTERVAL, *truth_metrics(dataset), *CRITERIA, *FIDELITY)
            if _applies(metric, analysis)
        ]

    def score(self, split: Split, sampler: Sampler) -> Iterator[Score]:
        places = split.once(Places, lambda: Places.withheld(split))
        at_training_size, sample = self._distance_at_training_size(split, sampler)
        synthetic = places.fill(sampler, sample, self.m, self.patience)
        trial = Augmented(split, places, synthetic, self.m)
        distance = float(_histograms(split).distances(synthetic, trial.refill).mean())
        for name, analysis in split.dataset.analyses.items():
            results = trial.combined(analysis)
            yield from self._compared(split, name, results, (distance, at_training_size))
        yield from _design(split)
        moved = "the early patients never reached a stratum of an arm" if places.reallocated else ""
        yield Slot("reallocated").holding(places.reallocated, moved)

    def score_real(self, split: Split) -> Iterator[Score]:
        """The under-accrued trial as it stands, with the withheld patients scored as a refill."""
        late = split.withheld_values
        distance = float(_histograms(split).distances(late, np.zeros(len(late), np.intp))[0])
        dataset = split.dataset
        for name, analysis in dataset.analyses.items():
            early = partial(
                attempt, Analyser.of(dataset, analysis).interval, ~split.withheld[dataset.patient]
            )
            results = dict.fromkeys(self.variants, split.once(("early", name), early))
            yield from self._compared(split, name, results, (distance, None))
            yield from split.once(("order", name), partial(order_interaction, dataset, name))
        yield from _design(split)

    def _distance_at_training_size(self, split: Split, sampler: Sampler) -> tuple[float, Floats]:
        """The mean over m samples, and the last draw, with which rejection sampling can start."""
        size, columns = split.values.shape
        distances: list[float] = []
        while len(distances) < self.m:
            tables = min(self.m - len(distances), max(most_rows(columns) // size, 1))
            sample = sampler.draw(tables * size)
            distances += [*_histograms(split).distances(sample, np.arange(tables * size) // size)]
        return float(np.mean(distances)), sample

    def _compared(
        self,
        split: Split,
        name: str,
        results: dict[str, Outcome],
        distances: tuple[float, float | None],
    ) -> Iterator[Score]:
        analysis = split.dataset.analyses[name]
        full = split.once(
            ("full", name), lambda: attempt(Analyser.of(split.dataset, analysis).interval)
        )
        if isinstance(full, Undefined):
            full = Undefined(f"in the full trial, {full}")
        for variant, result in results.items():
            slot = partial(Slot, analysis=name, variant=variant)
            yield from interval_scores(slot, result)
            yield from interval_scores(slot, full, FULL_INTERVAL)
            yield from against_truth(slot, result, split.dataset)
            for metric, criterion in CRITERIA.items():
                if not _applies(metric, analysis):
                    yield slot(metric).lacking(Status.SKIPPED, "the analysis is descriptive")
                elif isinstance(full, Undefined) or isinstance(result, Undefined):
                    fault = full if isinstance(full, Undefined) else result
                    yield slot(metric).lacking(Status.UNDEFINED, str(fault))
                else:
                    yield slot(metric).holding(criterion(full, result))
            for metric, distance in zip(FIDELITY, distances, strict=True):
                if distance is None:
                    yield slot(metric).lacking(Status.SKIPPED, "no real sample has that size")
                else:
                    yield slot(metric).holding(distance)


def _applies(metric: str, analysis: Analysis) -> bool:
    return metric != "decision_agreement" or not model_of(analysis).descriptive


def _histograms(split: Split) -> Histograms:
    return split.once(Histograms, lambda: Histograms(split.schema, split.values))


def _design(split: Split) -> Iterator[Score]:
    at_random = split.dataset.order is None
    reason = "the dataset names no `order`, so patients were withheld at random"
    yield Slot("patients_withheld").holding(int(split.withheld.sum()))
    yield Slot("withheld_at_random").holding(at_random, reason if at_random else "")
