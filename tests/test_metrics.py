import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from helpers import Resampling, dataset, trial

from synthgrid import metrics
from synthgrid.metrics import Comparison, Interval, measure
from synthgrid.tasks import Split, Trainer
from synthgrid.tasks.accrual import Accrual
from synthgrid.tasks.prediction import Prediction
from synthgrid.tasks.quality import Quality


def hellinger(real, synthetic):
    return measure("hellinger", Comparison.of(real, synthetic)).value


@pytest.mark.parametrize(
    ("full", "reduced", "decision", "overlap"),
    [  # Table 4 of El Kababji et al. 2025
        ((0.52, 0.25), (0.39, 0.36), 0, 0.85),
        ((-1.85, 1.48), (-3.46, 2.03), 1, 0.79),
        ((0.033, 0.076), (-0.006, 0.102), 1, 0.87),
        ((-0.036, 0.076), (-0.124, 0.108), 1, 0.78),
    ],
)
def test_the_criteria_give_the_papers_table(full, reduced, decision, overlap):
    full, reduced = Interval.wald(*full), Interval.wald(*reduced)
    assert metrics.estimate_agreement(full, reduced) == 1
    assert metrics.standardized_difference(full, reduced) == 1
    assert metrics.decision_agreement(full, reduced) == decision
    assert metrics.ci_overlap(full, reduced) == pytest.approx(overlap, abs=0.01)


def test_the_opposite_conclusion_fails_every_criterion():
    full, swapped = Interval.wald(-0.5, 0.1), Interval.wald(0.5, 0.1)
    for name in ("estimate_agreement", "decision_agreement", "standardized_difference"):
        assert getattr(metrics, name)(full, swapped) == 0
    assert metrics.ci_overlap(full, swapped) == 0


def distance(p, q):
    return np.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum() / 2)


def test_hellinger_aligns_levels_and_counts_gaps_and_strangers():
    real = pd.DataFrame({"x": ["a", "b", "c", "c"]})
    synthetic = pd.DataFrame({"x": ["b", "c", None, "z"]})
    expected = distance([0.25, 0.25, 0.5, 0, 0], [0, 0.25, 0.25, 0.25, 0.25])
    assert hellinger(real, synthetic) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_hellinger_of_numbers_is_that_of_their_deciles(seed):
    rng = np.random.default_rng(seed)
    real, synthetic = rng.normal(size=333), rng.normal(0.5, 2, 200)
    cuts = [-np.inf, *np.quantile(real, np.arange(1, 10) / 10, method="inverted_cdf"), np.inf]
    p, q = (pd.cut(x, cuts).value_counts().to_numpy() / len(x) for x in (real, synthetic))
    assert hellinger(pd.DataFrame({"x": real}), pd.DataFrame({"x": synthetic})) == pytest.approx(
        distance(p, q)
    )


@pytest.mark.parametrize(("real", "synthetic"), [(5, 6), (5, 4), (np.nan, 1), (2.5, np.nan)])
def test_hellinger_runs_from_zero_to_one_on_constants(real, synthetic):
    real, synthetic = (pd.DataFrame({"x": [value] * 9}) for value in (real, synthetic))
    assert hellinger(real, real) == 0
    assert hellinger(real, synthetic) == 1


@pytest.mark.parametrize("control", [False, True])
@pytest.mark.parametrize("task", [Quality(), Prediction(("linear",)), Accrual()])
def test_a_cells_tables_are_freed_without_a_search_for_cycles(task, control):
    def cell():
        data = dataset(trial(150, 7))
        split = Split(data, task.withholding(data)(data, 0.3, 0))
        sampler = Trainer(Resampling).fit(split.frame, split.schema, 0)
        assert [*(task.score_real(split) if control else task.score(split, sampler))]
        return weakref.ref(split.values)

    task.warm_up(dataset())
    cell()  # Imports and compiling leave cycles of their own.
    gc.disable()
    try:
        assert cell()() is None
    finally:
        gc.enable()
