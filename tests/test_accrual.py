"""The accrual protocol, cell by cell."""

import lifelines
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import COX, Resampling, cell, dataset, split_of, trial

from synthgrid import InputError
from synthgrid.data import SynthgridError, load_dataset, trial_names
from synthgrid.tasks import analyse
from synthgrid.tasks.accrual import Accrual


def refills(frame, generator="bootstrap", r=0.3, params=None, **roles):
    """The cell, and the augmented tables that its analysis was given."""
    tables = []

    def analysis(data):
        tables.append(data)
        return data["age"].mean(), 1.0

    data = dataset(frame, analysis={"model": analysis}, **roles)
    scores = cell(data, generator, r, **(params or {}))
    assert len(tables) == 11  # The last is the full trial.
    return scores, tables[:-1]


def sizes(frame, by=("treatment", "site")):
    return frame.astype(dict.fromkeys(by, str)).groupby(list(by)).size().to_dict()


@pytest.mark.parametrize("generator", ["bootstrap", "independent", "sequential-trees"])
def test_each_of_ten_refills_restores_the_arms_and_strata(generator):
    frame = trial()
    _, tables = refills(frame.sample(frac=1, random_state=0), generator)
    assert all(sizes(table) == sizes(frame) for table in tables)
    assert all(sorted(table["months"][:140]) == sorted(frame["months"][:140]) for table in tables)
    assert len({table["months"].sum() for table in tables}) == 10


def test_the_generator_sees_nothing_of_the_late_patients():
    frame = trial()
    frame.loc[190:, ["site", "age"]] = ["Bern", 99]
    generator = Resampling()
    cell(dataset(frame), generator)
    assert list(generator.data) == ["site", "treatment", "age", "weight", "months", "died"]
    assert generator.data["months"].tolist() == frame["months"][:140].tolist()
    assert generator.schema["age"].max == frame["age"][:140].max()
    assert generator.schema["site"].levels == ("Cork", "Lyon", "Oslo")
    assert "Bern" not in generator.data["site"].cat.categories
    assert generator.schema.roles.arm == "treatment"


def test_places_in_a_stratum_never_reached_are_reallocated_within_the_arm():
    frame = trial()
    frame.loc[190:, "site"] = "Bern"
    scores, tables = refills(frame)
    assert scores["", "reallocated"].value == 10
    assert "never reached" in scores["", "reallocated"].reason
    assert all(sizes(table, ["treatment"]) == sizes(frame, ["treatment"]) for table in tables)


def test_one_arm_alone_is_refilled():
    frame = trial()
    _, tables = refills(frame, r=0.5, params={"arm": "control"})
    treated = sorted(frame.loc[frame["treatment"] == "drug", "months"])
    for table in tables:
        assert sizes(table) == sizes(frame)
        assert sorted(table.loc[table["treatment"] == "drug", "months"]) == treated


def test_both_rules_follow_their_formulas():
    frame = trial().drop(columns="site").assign(treatment=["drug", "placebo"] * 100)
    scores, tables = refills(frame, r=0.4, strata=[])
    means = np.array([table["age"].mean() for table in tables])
    for variant, within in (("published", 1), ("calibrated", 200 / 120)):
        se = np.sqrt(within + means.var(ddof=1) / 10)
        assert scores[variant, "estimate"].value == pytest.approx(means.mean())
        assert scores[variant, "se"].value == pytest.approx(se)
        assert scores[variant, "ci_high"].value == pytest.approx(means.mean() + 1.959964 * se)


@pytest.mark.parametrize(
    ("r", "params", "strata"), [(0.5, {}, []), (0.8, {"arm": "control"}, []), (0.5, {}, ["site"])]
)
def test_only_the_calibrated_rule_keeps_false_positives_at_five_percent(r, params, strata):
    """Over 400 trials with no effect, the Monte Carlo error of a true 0.05 is 0.011."""
    rejected = {"calibrated": 0, "published": 0}
    for seed in range(400):
        frame = trial(400, seed, effect=0)[["treatment", "months", "died"]]
        # The second site opens late, so a few of its patients stand in for half the trial.
        frame = frame.assign(day=frame.index, site=frame.index >= 170)
        data = dataset(frame, id=[], order="day" if strata else None, strata=strata, analysis=COX)
        scores = cell(data, r=r, seed=seed, **params)
        for rule in rejected:
            rejected[rule] += scores[rule, "ci_low"].value * scores[rule, "ci_high"].value > 0
    assert 0.02 < rejected["calibrated"] / 400 < 0.08
    assert rejected["published"] / 400 > 0.11


def test_swapped_arms_lose_the_conclusion_though_the_margins_are_right():
    def swap(sample):
        return sample.assign(treatment=np.where(sample["treatment"] == "drug", "placebo", "drug"))

    data = dataset(trial(1000))
    honest, swapped = cell(data, Resampling(), r=0.5), cell(data, Resampling(swap), r=0.5)
    assert swapped["calibrated", "hellinger"].value < 0.06
    for metric in ("estimate_agreement", "decision_agreement", "standardized_difference"):
        assert (honest["calibrated", metric].value, swapped["calibrated", metric].value) == (1, 0)


def test_the_real_control_is_the_under_accrued_trial():
    frame = trial()
    scores = cell(dataset(frame), "real")
    early, full = analyse(dataset(frame[:140])), analyse(dataset(frame))
    for variant in ("calibrated", "published"):
        assert scores[variant, "estimate"].value == pytest.approx(early.estimate)
        assert scores[variant, "se"].value == pytest.approx(early.se)
        assert scores[variant, "full_estimate"].value == pytest.approx(full.estimate)
    assert scores["", "patients_withheld"].value == 60
    assert scores["", "withheld_at_random"].value == 0


def test_hellinger_is_smaller_at_the_training_size():
    scores = cell(dataset(trial(600)), r=0.1)
    small, large = (scores["calibrated", m].value for m in ("hellinger", "hellinger_train_size"))
    assert 0 < 2 * large < small < 0.2


def test_the_order_interaction_equals_lifelines_and_statsmodels():
    frame = trial().assign(
        drug=lambda f: (f["treatment"] == "drug") * 1, order=np.arange(200) / 199
    )
    fit = lifelines.CoxPHFitter().fit(frame, "months", "died", formula="drug * order + age")
    ols = smf.ols("months ~ drug * order", frame).fit()
    for analysis, estimate, se in (
        ({**COX, "covariates": ["age"]}, fit.params_, fit.standard_errors_),
        ({"model": "linear", "outcome": "months"}, ols.params, ols.bse),
    ):
        scores = cell(dataset(trial(), analysis=analysis), "real")
        ours = [scores["", name].value for name in ("order_interaction", "order_interaction_se")]
        assert ours == pytest.approx([estimate["drug:order"], se["drug:order"]], abs=1e-4)


@pytest.mark.parametrize("scheduled", [True, False])
def test_a_patients_rows_are_withheld_and_synthesised_whole(scheduled):
    rng = np.random.default_rng(0)
    frame = trial(100).merge(pd.DataFrame({"week": [0, 4, 8]}), how="cross")
    frame["pain"] = rng.normal(size=300)
    frame["week"] += 0 if scheduled else rng.random(300)
    frame = frame[rng.random(300) < 0.8]

    def histories(table):
        return [(*rows["week"], *rows["pain"]) for _, rows in table.groupby("patient")]

    real = histories(frame)
    early = real[: int(0.7 * len(real))]
    for table in refills(frame.sample(frac=1, random_state=0), visit="week")[1]:
        assert len(histories(table)) == len(real)
        assert set(histories(table)) == set(early)


def test_a_file_sorted_by_arm_loses_both_arms_alike():
    data = dataset(trial().sort_values("treatment"), order=None)
    splits = [split_of(data, 0.5, seed) for seed in (0, 0, 1)]
    assert splits[0].frame["treatment"].value_counts().tolist() == [50, 50]
    assert (splits[0].withheld == splits[1].withheld).all()
    assert (splits[0].withheld != splits[2].withheld).any()
    assert cell(data)["", "withheld_at_random"].value == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda: dataset(trial().assign(treatment=sorted(trial()["treatment"]))), "one after"),
        (lambda: dataset(trial(5)), "the minimum is 10"),
        (
            lambda: dataset(trial().assign(treatment=["drug"] * 120 + ["drug", "placebo"] * 40)),
            "leaves 0 patients with treatment = placebo",
        ),
        (lambda: dataset(analysis=None), "Give the dataset an `analysis`"),
    ],
)
def test_a_trial_that_cannot_be_split_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        Accrual().check(data(), [0.5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sample: sample.head(10), "returned 10 rows when 1400 were asked"),
        (lambda sample: sample.drop(columns="age"), "lacks the column 'age'"),
        (lambda sample: sample.assign(age="old"), "'age' should be integer"),
        (lambda sample: sample.to_numpy(), "not a DataFrame"),
        (lambda sample: sample.assign(treatment="drug"), "gave up after .* treatment = placebo"),
    ],
)
def test_a_bad_sample_fails_with_its_reason(change, message):
    with pytest.raises(SynthgridError, match=message):
        cell(dataset(), Resampling(change))


def test_a_negative_time_is_a_status_and_a_time_of_zero_is_data():
    def times(value):
        return Resampling(lambda s: s.assign(months=s["months"].where(s.index % 9 > 0, value)))

    assert cell(dataset(), times(0))["calibrated", "estimate"].status == "ok"
    scores = cell(dataset(), times(-1))
    for metric in ("estimate", "ci_overlap"):
        assert scores["calibrated", metric].status == "undefined"
        assert np.isnan(scores["calibrated", metric].value)
        assert "negative times" in scores["calibrated", metric].reason
    assert scores["calibrated", "full_estimate"].status == "ok"
    assert scores["calibrated", "hellinger"].status == "ok"


def test_one_undefined_refill_is_not_averaged_away():
    calls = iter(range(99))
    data = dataset(analysis={"model": lambda data: (np.nan if next(calls) == 3 else 1, 1)})
    score = cell(data)["published", "estimate"]
    assert score.status == "undefined"
    assert "1 of 10" in score.reason


def test_synthetic_patients_without_an_outcome_widen_no_interval_and_earn_no_score():
    def keeping(fifths):
        return Resampling(lambda s: s.assign(months=s["months"].where(s.index % 5 < fifths)))

    data = dataset(trial(1000))
    assert cell(data, keeping(3), r=0.5)["calibrated", "se"].value == pytest.approx(
        cell(data, "real", r=0.5)["calibrated", "se"].value, rel=0.03
    )
    blank = cell(data, keeping(0))["calibrated", "ci_overlap"]
    assert (blank.status, "complete data" in blank.reason) == ("undefined", True)


def test_a_sorted_sample_does_not_bias_the_refills():
    ordered = cell(dataset(), Resampling(lambda sample: sample.sort_values("months")))
    assert ordered["calibrated", "hellinger_train_size"].value < 0.08


def test_a_descriptive_analysis_has_no_decision():
    scores = cell(dataset(arm=None, analysis={"model": "mean", "outcome": "weight"}))
    assert scores["calibrated", "decision_agreement"].status == "skipped"
    assert scores["calibrated", "ci_overlap"].value > 0.5


@pytest.mark.parametrize("name", trial_names())
def test_every_card_runs(name):
    data = load_dataset(name)
    Accrual().check(data, Accrual.default_r)
    scores = cell(data, "sequential-trees", r=0.5, m=3)
    assert {score.status for score in scores.values()} == {"ok"}
    assert {(slot.variant, slot.metric) for slot in Accrual().slots(data)} <= set(scores)
