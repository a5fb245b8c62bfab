"""Propensity scores, and the pairs that each way of matching makes from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data import Floats, Ints
from ..analyses import Estimate, Undefined, glm
from ..analyses.model import independent_columns
from .cohort import Cohort

METHODS = PARTIAL, FULL = "partial", "full"
EVEN_WEIGHT = 0.5
"""With this weight for hybrid pairs, every real patient counts once."""
_DETERMINED = "the confounders determine who is treated; leave out any that follows from the arm"


class Propensity:
    """A logistic regression of treatment on the main effects of the confounders."""

    def __init__(self, cohort: Cohort) -> None:
        terms = [column.terms(cohort[column.name]) for column in cohort.confounders]
        x = np.column_stack([np.zeros(len(cohort)), *(t for own in terms for t in own)])
        centred, scale, keep = independent_columns(x)
        ones = np.ones(len(cohort))
        design = np.column_stack([ones, centred[:, keep] / scale[keep]])
        try:
            beta = glm.solve(ones * cohort.treated, design, "binomial", 0 * ones, ones).coefficients
        except Undefined:
            raise Undefined(_DETERMINED) from None
        slopes = np.zeros(len(keep))
        slopes[keep] = beta[1:] / scale[keep]
        self._intercept = beta[0] - slopes @ x.mean(axis=0)
        self._slopes = np.split(slopes[1:], np.cumsum([*map(len, terms)])[:-1])

    def of(self, cohort: Cohort) -> Floats:
        """Probabilities of treatment. Sums run by column, so that equal rows tie exactly."""
        logit = np.full(len(cohort), self._intercept)
        with np.errstate(all="ignore"):
            for column, slopes in zip(cohort.confounders, self._slopes, strict=True):
                x = cohort[column.name]
                if column.discrete:
                    logit += np.append(0, slopes).take(x.astype(np.intp), mode="clip")
                else:
                    logit += slopes[0] * x
            return np.asarray(1 / (1 + np.exp(-logit)))


@dataclass(frozen=True, eq=False)
class Pairs:
    """Matched patients. Rows 2k and 2k + 1 are a pair."""

    cohort: Cohort
    scores: Floats
    real: Ints
    """Each row's position among the real patients, or -1 if it is synthetic."""

    def __len__(self) -> int:
        return len(self.real) // 2

    def weights(self, hybrid: float = EVEN_WEIGHT) -> Floats:
        weights, synthetic = np.ones(len(self.real)), np.flatnonzero(self.real < 0)
        weights[synthetic] = weights[synthetic ^ 1] = hybrid
        return weights

    def fit(self, hybrid: float = EVEN_WEIGHT) -> Estimate:
        return self.cohort.analyser.weighted(self.weights(hybrid))


class Matcher:
    """Matches one cohort. The caliper is in standard deviations of its patients' probabilities."""

    def __init__(self, cohort: Cohort, caliper: float, order: Ints | None = None) -> None:
        """Among equal scores, patients come in `order`, or else as they stand."""
        self.cohort = cohort
        self._propensity = Propensity(cohort)
        self.scores = self._propensity.of(cohort)
        if self.scores[cohort.treated].min() > 0.99 > 0.01 > self.scores[~cohort.treated].max():
            raise Undefined(_DETERMINED)
        self.width = caliper * float(self.scores.std(ddof=1))
        self._order = np.arange(len(cohort)) if order is None else order

    @cached_property
    def _real_pairs(self) -> Ints:
        treated = self.cohort.treated[self._order]
        return self._pairing(self._order[~treated], self.scores, 1)(self._order[treated])

    def ordinary(self) -> Pairs:
        return self._pairs(self._real_pairs, self.cohort.values[:0], self.scores[:0])

    def hybrid(self, pool: Floats) -> dict[str, Pairs]:
        """Synthetic partners for those whom ordinary matching loses, and for everyone."""
        synthetic = self.cohort.of(pool)
        scores = self._propensity.of(synthetic)
        usable = synthetic.matchable() & ~np.isnan(scores)
        treated, controls = (np.flatnonzero(usable & (synthetic.treated == arm)) for arm in (1, 0))
        # Controls seek from the lowest score, as it is there that treated partners are scarce.
        of_treated, of_controls = (
            self._pairing(controls, scores, 1),
            self._pairing(treated, scores, -1),
        )

        def partnered(patients: Ints) -> Ints:
            arm = self.cohort.treated[patients]
            found = [of_treated(patients[arm]), of_controls(patients[~arm])]
            return np.asarray(np.concatenate(found) + np.array([0, len(self.cohort)]))

        lost = np.ones(len(self.cohort), dtype=bool)
        lost[self._real_pairs] = False
        rows = {
            PARTIAL: np.concatenate([self._real_pairs, partnered(self._order[lost[self._order]])]),
            FULL: partnered(self._order),
        }
        return {method: self._pairs(own, pool, scores) for method, own in rows.items()}

    def _pairing(self, rows: Ints, scores: Floats, sign: int) -> Callable[[Ints], Ints]:
        """From real patients to the pairs that they make with `rows`, all free at each call."""
        from ._greedy import Candidates

        candidates = Candidates(sign * scores[rows])

        def paired(seekers: Ints) -> Ints:
            partners = candidates.partners(sign * self.scores[seekers], self.width)
            return np.column_stack([seekers[partners >= 0], rows[partners[partners >= 0]]])

        return paired

    def _pairs(self, rows: Ints, pool: Floats, scores: Floats) -> Pairs:
        """`rows` counts the real patients first, and then the pool."""
        if not len(rows):
            raise Undefined("no patient has a partner within the caliper")
        rows, n = rows.ravel(), len(self.cohort)
        real = np.where(rows < n, rows, -1)
        values, chosen = self.cohort.values.T.take(real, axis=1), self.scores[real]
        partners = rows[real < 0] - n
        values[:, real < 0], chosen[real < 0] = pool.T.take(partners, axis=1), scores[partners]
        return Pairs(self.cohort.of(values.T), chosen, real)
