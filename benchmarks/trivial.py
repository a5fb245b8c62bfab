"""A generator and a task that do nothing, so that all of a cell's time is the harness's."""

import numpy as np

from synthgrid.tasks import Score, Task

ACCRUAL_ROWS = 34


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
    """Rows of the number and form that a cell of `accrual` has."""

    def score_real(self, split):
        own = (
            Score(f"metric_{i // 2}", value, "primary", ("calibrated", "published")[i % 2])
            for i, value in enumerate(np.random.default_rng().random(ACCRUAL_ROWS - 1))
        )
        return [*super().score_real(split), *own]
