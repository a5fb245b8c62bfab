"""A generator and a task that do nothing, so that all of a cell's time is the harness's."""

import numpy as np

from synthgrid.tasks import Score, Slot, Task

SLOTS = [Slot(f"metric_{i}", "primary", rule) for rule in ("one", "other") for i in range(16)]
"""With the headline and the two timings, one more than the 34 rows of an `accrual` cell."""


class Idle:
    def fit(self, data, schema, seed):
        pass

    def sample(self, n, seed):
        raise AssertionError("the task draws nothing")


class Nothing(Task):
    headline = ("hellinger",)

    def score(self, split, sampler):
        return self.score_real(split)

    def score_real(self, split):
        return [Score("hellinger", 0.0)]


class AsManyAsAccrual(Nothing):
    def score_real(self, split):
        values = np.random.default_rng().random(len(SLOTS))
        return [*super().score_real(split), *map(Slot.holding, SLOTS, values, strict=True)]
