"""Fidelity metrics against other libraries and known truths."""

import lifelines
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import COX, ROLES, cohort, shuffled_columns, trial, value
from scipy.stats.contingency import association

import synthgrid
from synthgrid.metrics import Comparison, measure


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_associations_equal_pandas_scipy_and_statsmodels(method):
    def strengths(frame):
        table = pd.crosstab(frame["stage"], frame["site"].fillna("gap"))
        return np.array(
            [
                frame["age"].corr(frame["marker"], method),
                association(table, "cramer"),
                np.sqrt(smf.ols("weight ~ stage", frame).fit().rsquared),
            ]
        )

    real, synthetic = cohort(), cohort(200, 1)
    name = "association_difference" + "_spearman" * (method == "spearman")
    found = measure(name, Comparison.of(real, synthetic))
    pairs = [("age", "marker"), ("stage", "site"), ("weight", "stage")]
    expected = np.abs(strengths(real) - strengths(synthetic))
    assert [found.parts()[pair] for pair in pairs] == pytest.approx(expected)
    assert found.value == pytest.approx(np.sqrt(np.mean(np.square([*found.parts().values()]))))


def test_two_columns_of_many_levels_are_counted_exactly():
    rng = np.random.default_rng(0)
    real, other = (pd.DataFrame(rng.integers(150, size=(900, 2))).astype(str) for _ in range(2))
    other = pd.concat([other[:300], real[:600]])
    other = other[other[0].isin(real[0]) & other[1].isin(real[1])][:400]
    gaps = real.value_counts(normalize=True).sub(other.value_counts(normalize=True), fill_value=0)
    assert value("pair_trends", real, other) == pytest.approx(1 - gaps.abs().sum() / 2)


def test_pmse_equals_statsmodels():
    real, synthetic = cohort(), cohort(300, 1).assign(age=lambda f: f["age"] + 3)
    columns = ["age", "marker", "stage", "female"]
    stacked = pd.concat([real.assign(fake=0), synthetic.assign(fake=1)])
    chances = smf.logit(f"fake ~ {'+'.join(columns)}", stacked).fit(disp=0).predict()
    expected = np.mean((chances - 300 / 800) ** 2)
    assert value("pmse", real[columns], synthetic[columns]) == pytest.approx(expected, rel=1e-4)


def test_multivariate_hellinger_is_that_of_two_normals():
    rng = np.random.default_rng(0)
    real, synthetic = (
        pd.DataFrame(rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 40_000)) for r in (0.8, 0)
    )
    expected = np.sqrt(1 - (1 - 0.8**2) ** 0.25 / (1 - 0.4**2) ** 0.5)
    assert value("hellinger_multivariate", real, synthetic) == pytest.approx(expected, abs=0.01)
    assert value("hellinger_multivariate", real, real + 3) > 0.5


def test_detection_sees_the_lost_dependence_that_margins_miss():
    real, holdout = cohort(2000), cohort(1000, 1)
    useless = shuffled_columns(real)
    assert value("column_shapes", real, useless) == 1
    assert value("detection_auc", real, useless, holdout) > 0.75
    for honest in (real, cohort(2000, 2)):
        assert value("detection_auc", real, honest, holdout) == pytest.approx(0.5, abs=0.05)


def test_precision_and_recall_tell_a_collapse_from_a_fresh_sample():
    real, fresh = cohort(2000), cohort(2000, 1)
    collapsed = fresh[:3].sample(2000, replace=True, random_state=0)
    assert [value(name, real, real) for name in ("alpha_precision", "beta_recall")] == [1, 1]
    assert value("alpha_precision", real, fresh) > 0.95
    assert value("alpha_precision", real, fresh.assign(age=fresh["age"] + 60)) < 0.3
    for sample in (fresh, fresh[:500]):
        assert value("beta_recall", real, sample) == pytest.approx(0.5, abs=0.06)
    assert value("beta_recall", real, collapsed) < 0.05


def test_the_survival_distance_equals_lifelines_and_sees_swapped_arms():
    real = trial(600)
    swapped = real.assign(treatment=real["treatment"].map({"drug": "placebo", "placebo": "drug"}))
    card = synthgrid.score(real, swapped, metrics="fidelity", arm=ROLES["arm"], analysis=COX)
    times = np.linspace(0, 36, 36_001)
    drug, placebo = (
        lifelines.KaplanMeierFitter().fit(arm["months"], arm["died"]).predict(times)
        for _, arm in real.groupby("treatment")
    )
    assert card.scores["column_shapes"] == 1
    assert card.scores["survival_distance"] == pytest.approx(
        (drug - placebo).abs().mean(), abs=1e-4
    )
    assert "treatment = drug" in set(card.details["part"])
