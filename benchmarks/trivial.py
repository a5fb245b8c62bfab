"""A generator and a task that do nothing, so that all of a cell's time is the harness's."""

from synthgrid.tasks import Score, Task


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
