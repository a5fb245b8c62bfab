"""Can synthetic patients partner those whom matching would lose? (Bouvarel et al. 2025)

Partial hybrid matching finds a synthetic partner for each patient whom ordinary matching leaves
over, and full hybrid matching for every patient. The paper weights such pairs by a half, and finds
too many false positives. We add the bootstrap that it proposes and leaves untried.
"""

import importlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from ...data import Dataset
from ...metrics import ci_overlap
from ..analyses import Undefined, model_of
from ..combining import Outcome, attempt
from ..effects import INTERVAL, against_truth, interval_scores, truth_metrics
from ..protocol import RefittingTask, Score, Slot, Status, task
from ..sampling import Trainer
from .cohort import check_cohort, eligible
from .pairs import EVEN_WEIGHT, METHODS, Matcher
from .procedure import Matched, Procedure

BALANCE = ("pairs", "patients_lost", "max_smd", "score_overlap")
SHUFFLED = "the order of the rows predicts the outcome, so ties were broken at random"
POOL_SIZES, POOL_A_PATIENT = (50_000, 10_000_000), (25, 500)


class Variant(NamedTuple):
    result: Outcome
    matched: Matched | None = None


@task("matching")
@dataclass(frozen=True)
class Matching(RefittingTask):
    """Match a cohort's patients on their propensity scores, with synthetic ones as partners.

    `weight` is that of hybrid pairs in the published variants. `resamples` is the size of the
    calibrated variants' bootstrap; `calibrated: false` leaves them out, and all their fits.
    """

    headline = ("ci_overlap", "max_smd", "patients_lost")

    caliper: Annotated[float, Field(gt=0, le=1000)] = 0.25
    pool: Annotated[int, Field(ge=100, le=100_000_000)] | None = None
    weight: Annotated[float, Field(ge=0.01, le=1)] = EVEN_WEIGHT
    calibrated: bool = True
    resamples: Annotated[int, Field(ge=5, le=10_000)] = 50
    imputations: Annotated[int, Field(ge=2, le=200)] = 10
    details: bool = False

    @property
    def variants(self) -> tuple[str, ...]:
        rules = ("calibrated", "published") if self.calibrated else ("published",)
        return tuple(f"{method}-{rule}" for rule in rules for method in METHODS)

    def check(self, dataset: Dataset, r: Iterable[float]) -> None:
        check_cohort(dataset)

    def warm_up(self, dataset: Dataset) -> None:
        importlib.import_module("._greedy", __package__)
        importlib.import_module("scipy.special")
        for analysis in dataset.analyses.values():
            model_of(analysis).warm_up()

    def slots(self, dataset: Dataset) -> list[Slot]:
        metrics = (*INTERVAL, *truth_metrics(dataset), "ci_overlap", *BALANCE)
        return [
            Slot(m, name, v) for name in dataset.analyses for v in self.variants for m in metrics
        ]

    def procedure(self, dataset: Dataset, name: str, seed: int) -> Procedure:
        return Procedure(dataset, dataset.analyses[name], self.caliper, self.imputations, seed)

    def hybrids(self, procedure: Procedure, trainer: Trainer) -> dict[str, Variant]:
        pool = self.pool or _ample_pool(procedure.matchers[0])
        trainer.expect(len(procedure.matchers) + self.resamples * self.calibrated)
        matched = attempt(procedure.hybrid, trainer, pool)
        if isinstance(matched, Undefined):
            return dict.fromkeys(self.variants, Variant(matched))
        variants = {}
        if self.calibrated:
            results = procedure.calibrated(matched, trainer, pool, self.resamples)
            variants = {f"{m}-calibrated": Variant(results[m], matched[m]) for m in METHODS}
        for method in METHODS:
            weighted = replace(matched[method], weight=self.weight)
            variants[f"{method}-published"] = Variant(attempt(weighted.interval), weighted)
        return variants

    def score(self, dataset: Dataset, trainer: Trainer | None, seed: int) -> Iterator[Score]:
        for name in dataset.analyses:
            procedure = attempt(self.procedure, dataset, name, seed)
            if isinstance(procedure, Undefined):
                slots = (slot for slot in self.slots(dataset) if slot.analysis == name)
                yield from (slot.lacking(Status.UNDEFINED, str(procedure)) for slot in slots)
                continue
            plain = ordinary(procedure)
            variants = dict.fromkeys(self.variants, plain)
            for variant, found in (
                self.hybrids(procedure, trainer) if trainer else variants
            ).items():
                yield from self._scores(dataset, name, variant, found, plain.result)
            yield from self._before(dataset, name, procedure)

    def _scores(
        self, dataset: Dataset, name: str, variant: str, found: Variant, plain: Outcome
    ) -> Iterator[Score]:
        slot = partial(Slot, analysis=name, variant=variant)
        result, matched = found
        yield from interval_scores(slot, result)
        yield from against_truth(slot, result, dataset, matched.parts if matched else None)
        if isinstance(result, Undefined):
            yield slot("ci_overlap").lacking(Status.UNDEFINED, str(result))
        elif isinstance(plain, Undefined):
            yield slot("ci_overlap").lacking(Status.UNDEFINED, f"in ordinary matching, {plain}")
        else:
            yield slot("ci_overlap").holding(ci_overlap(plain, result))
        if matched is None:
            yield from (slot(metric).lacking(Status.UNDEFINED, str(result)) for metric in BALANCE)
            return
        pairs = float(np.mean([*map(len, matched.pairs)]))
        values = (pairs, matched.lost, np.abs(matched.differences).max(), matched.overlap)
        yield from (slot(m).holding(value) for m, value in zip(BALANCE, values, strict=True))
        yield from self._details("smd_detail", name, variant, matched)

    def _before(self, dataset: Dataset, name: str, procedure: Procedure) -> Iterator[Score]:
        before = procedure.unmatched
        yield Slot("max_smd_before", name).holding(np.abs(before.differences).max())
        yield Slot("score_overlap_before", name).holding(before.overlap)
        excluded = np.sum(~eligible(dataset, dataset.analyses[name]))
        yield Slot("patients_excluded", name).holding(int(excluded))
        yield Slot("ties_shuffled", name).holding(procedure.shuffled, SHUFFLED * procedure.shuffled)
        yield from self._details("smd_before_detail", name, "", before)

    def _details(self, metric: str, name: str, variant: str, matched: Matched) -> Iterator[Score]:
        confounders = matched.matchers[0].cohort.confounders if self.details else ()
        for column, difference in zip(confounders, matched.differences, strict=False):
            yield Slot(metric, f"{name}: {column.name}", variant).holding(difference)


def ordinary(procedure: Procedure) -> Variant:
    matched = attempt(procedure.ordinary)
    if isinstance(matched, Undefined):
        return Variant(matched)
    return Variant(attempt(matched.interval), matched)


def _ample_pool(matcher: Matcher) -> int:
    """Where the odds of one's own arm are 100 to 1, partners run out below 100 a patient. Seekers
    then take them from further and further to one side, which confounds the pairs."""
    own = np.where(matcher.cohort.treated, matcher.scores, 1 - matcher.scores)
    high = np.quantile(own, 0.95)
    each = np.clip(high / max(1 - high, 1e-9), *POOL_A_PATIENT)
    return int(np.clip(each * len(own), *POOL_SIZES))
