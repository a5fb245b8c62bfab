"""One analysis of a cohort from end to end: impute, fit, match, estimate, resample and pool."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data import Analysis, Dataset, Floats
from ...metrics import Interval
from .. import combining
from ..analyses import Estimate, Undefined
from ..combining import Outcome, attempt
from ..sampling import Trainer
from ..split import stream
from .balance import mean_difference, score_histograms, signed, standardised_differences
from .cohort import complete_cohorts
from .pairs import EVEN_WEIGHT, METHODS, Matcher, Pairs
from .ties import order_misleads


@dataclass(frozen=True, eq=False)
class Matched:
    """The pairs that one method makes in each complete table, and the weight of hybrid pairs."""

    matchers: Sequence[Matcher]
    pairs: Sequence[Pairs]
    weight: float = EVEN_WEIGHT

    def fits(self) -> list[Estimate]:
        return [pairs.fit(self.weight) for pairs in self.pairs]

    def interval(self) -> Interval:
        """With the model's own standard errors."""
        return combining.rubin(self.fits(), self.pairs[0].cohort.analysis.alpha)

    @property
    def parts(self) -> Floats:
        """Each real patient's part in the estimate, which includes a synthetic partner's."""
        parts = np.zeros(len(self.matchers[0].cohort))
        for pairs in self.pairs:
            real = pairs.real >= 0
            parts[pairs.real[real]] += pairs.weights(2 * self.weight)[real]
        return parts

    @property
    def lost(self) -> float:
        kept = np.mean([np.sum(pairs.real >= 0) for pairs in self.pairs])
        return float(1 - kept / len(self.matchers[0].cohort))

    @cached_property
    def differences(self) -> Floats:
        """The standardised difference of each confounder, as a mean over the tables."""
        found = [
            standardised_differences(matcher.cohort, pairs.cohort, pairs.weights(self.weight))
            for matcher, pairs in zip(self.matchers, self.pairs, strict=True)
        ]
        return np.asarray(np.mean(found, axis=0))

    @property
    def score_difference(self) -> float:
        """The same for the propensity score, in which small differences add up."""
        found = [
            mean_difference(
                matcher.scores,
                matcher.cohort.treated,
                p.scores,
                signed(p.cohort.treated, p.weights(self.weight)),
            )
            for matcher, p in zip(self.matchers, self.pairs, strict=True)
        ]
        return float(np.mean(found))

    @cached_property
    def histograms(self) -> Floats:
        found = [
            score_histograms(p.scores, p.cohort.treated, p.weights(self.weight), matcher.scores)
            for matcher, p in zip(self.matchers, self.pairs, strict=True)
        ]
        return np.asarray(np.mean(found, axis=0))

    @property
    def overlap(self) -> float:
        return float(self.histograms.min(axis=0).sum())


class Procedure:
    """Making one imputes and fits the propensity scores, and may raise `Undefined`."""

    def __init__(
        self, dataset: Dataset, analysis: Analysis, caliper: float, imputations: int, seed: int
    ) -> None:
        self._caliper, self._seed, self._alpha = caliper, seed, analysis.alpha
        cohorts = complete_cohorts(dataset, analysis, imputations, stream(seed, "impute"))
        self.matchers = [Matcher(cohort, caliper) for cohort in cohorts]
        self.shuffled = order_misleads(self.matchers[0], caliper)
        """Whether ties are broken at random, and not by the order of the rows."""
        if self.shuffled:
            order = np.random.default_rng(stream(seed, "ties")).permutation(len(cohorts[0]))
            self.matchers = [Matcher(cohort, caliper, order) for cohort in cohorts]

    @cached_property
    def unmatched(self) -> Matched:
        """All patients as they are."""
        everyone = [Pairs(m.cohort, m.scores, np.arange(len(m.cohort))) for m in self.matchers]
        return Matched(self.matchers, everyone)

    def ordinary(self) -> Matched:
        return Matched(self.matchers, [matcher.ordinary() for matcher in self.matchers])

    def hybrid(self, trainer: Trainer, pool: int) -> dict[str, Matched]:
        found = [
            _hybrid(matcher, trainer, pool, stream(self._seed, table))
            for table, matcher in enumerate(self.matchers)
        ]
        return {m: Matched(self.matchers, [pairs[m] for pairs in found]) for m in METHODS}

    def calibrated(
        self, matched: dict[str, Matched], trainer: Trainer, pool: int, resamples: int
    ) -> dict[str, Outcome]:
        """Intervals from a bootstrap of the scores, the generator, the matching and the model.

        The spread is taken about the estimate, and not about the resamples' mean. Where few
        patients of one arm stand in for many, resampling understates how much they vary, but it
        also shifts the estimate, and the shift makes up for that. Imputed tables take turns.
        """
        refits = [self._refit(number, trainer, pool) for number in range(resamples)]
        return {m: attempt(self._spread, matched[m], [r[m] for r in refits]) for m in METHODS}

    def _refit(self, number: int, trainer: Trainer, pool: int) -> dict[str, Estimate | Undefined]:
        seed = stream(self._seed, "resample", number)
        rng, cohort = np.random.default_rng(seed), self.matchers[number % len(self.matchers)].cohort
        arms = (np.flatnonzero(arm) for arm in (cohort.treated, ~cohort.treated))
        rows = rng.permutation(np.concatenate([rng.choice(arm, len(arm)) for arm in arms]))
        try:
            matcher = Matcher(cohort.of(cohort.values.T.take(rows, axis=1).T), self._caliper)
            pairs = _hybrid(matcher, trainer, pool, seed)
        except Undefined as fault:
            return dict.fromkeys(METHODS, fault)
        return {method: attempt(pairs[method].fit) for method in METHODS}

    def _spread(self, matched: Matched, refits: list[Estimate | Undefined]) -> Interval:
        fits, squares = matched.fits(), 0.0
        for number, refit in enumerate(refits):
            if isinstance(refit, Undefined):  # The others' spread would be that of survivors.
                faults = sum(isinstance(other, Undefined) for other in refits)
                raise Undefined(
                    f"{refit} (in {faults} of {len(refits)} resamples); so few patients or events "
                    "cannot stand in for others, so go by ordinary matching"
                )
            squares += (refit.value - fits[number % len(fits)].value) ** 2
        se, df = math.sqrt(squares / len(refits)), len(refits) - 1
        return combining.rubin([fit._replace(se=se, df=df) for fit in fits], self._alpha)


def _hybrid(matcher: Matcher, trainer: Trainer, pool: int, seed: int) -> dict[str, Pairs]:
    schema, values = matcher.cohort.schema, matcher.cohort.values
    return matcher.hybrid(trainer.fit(schema.decode(values), schema, seed).draw(pool))
