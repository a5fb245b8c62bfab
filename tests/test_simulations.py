"""Simulated studies have the effects that they claim, and the grid measures errors against them."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import cell, cli, write_spec

import synthgrid
from synthgrid.data import InputError, load_dataset
from synthgrid.harness.error_rates import describe_errors
from synthgrid.harness.ranking import Board
from synthgrid.harness.results import Results
from synthgrid.tasks import analyse
from synthgrid.tasks.matching import Matching


def simulated(name, **params):
    return load_dataset({"use": f"sim-{name}", "params": params})


@pytest.mark.parametrize("name", ["survival", "binary", "continuous"])
@pytest.mark.parametrize("drift", [0, 4])
def test_a_huge_trial_finds_the_truth(name, drift):
    data = simulated(name, patients=200_000, effect=-1, drift=drift, treated=0.4)
    truth, found = data.simulation.truth(data.frame), analyse(data)
    assert abs(found.estimate - truth) < 3.5 * found.se < 0.04
    assert (abs(truth + 1) > 0.08) == (drift > 0 and name != "continuous")


@pytest.mark.parametrize("covariates", ["binary", "normal"])
def test_a_huge_cohort_weighted_by_its_scores_finds_the_marginal_effect(covariates):
    data = simulated("h1b", patients=300_000, effect=3, covariates=covariates)
    (matcher,) = Matching().procedure(data, "primary", 0).matchers
    treated, scores = matcher.cohort.treated, matcher.scores
    weighted = matcher.cohort.analyser.weighted(1 / np.where(treated, scores, 1 - scores))
    truth = data.simulation.truth(data.frame)
    assert weighted.value == pytest.approx(truth, abs=0.035)
    assert truth < 2.9 < analyse(data).estimate


@pytest.mark.parametrize(("treated", "lost"), [(0.5, 0.289), (0.2, 0.602)])
def test_ordinary_matching_loses_as_many_patients_as_in_the_paper(treated, lost):
    data = simulated("h0a", treated=treated)
    studies = [data.drawn(seed) for seed in range(30)]
    losses = [Matching().procedure(study, "primary", 0).ordinary().lost for study in studies]
    assert np.mean(losses) == pytest.approx(lost, abs=0.02)
    shares = pd.concat(study.frame for study in studies)[["treated", "event"]].mean()
    assert shares.tolist() == pytest.approx([treated, 0.3], abs=0.01)


def test_early_patients_miss_an_effect_that_drifts():
    found = cell(simulated("continuous", patients=20_000, drift=1), r=0.5)
    assert found["calibrated", "error"].value == pytest.approx(-0.25, abs=0.07)
    assert (found["calibrated", "truth"].value, found["calibrated", "covers"].value) == (0.3, 0)


def test_each_seed_draws_its_own_study_and_parameters_make_the_key():
    data = simulated("survival")
    assert data.drawn(1).frame.equals(data.drawn(1).frame)
    assert not data.drawn(1).frame.equals(data.drawn(2).frame)
    assert data.fingerprint() == simulated("survival", patients=400).fingerprint()
    assert data.fingerprint() != simulated("survival", drift=0.1).fingerprint()


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"use": "sim-h0a", "where": {"x1": 1}}, "takes only `name` and `params`"),
        ({"use": "sim-h0a", "params": {"efect": 1}}, "Did you mean 'effect'"),
        ({"use": "sim-binary", "params": {"patients": 10**9}}, "patients"),
        ({"use": "sim-binary", "params": {"outcome": "survival"}}, "Use another"),
        ({"use": "colon", "params": {"effect": 1}}, "is for a simulated study"),
    ],
)
def test_what_would_falsify_the_truth_is_refused(entry, words):
    with pytest.raises(InputError, match=words):
        load_dataset(entry)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    datasets = [{"use": f"sim-{name}", "params": {"patients": 300}} for name in ("h0b", "h1b")]
    tasks = [{"use": "matching", "params": {"resamples": 5, "pool": 3000, "details": True}}]
    spec = write_spec(
        folder,
        generators=["bootstrap"],
        datasets=[*datasets, "lalonde"],
        tasks=[*tasks, "accrual"],
        r=[0.3],
        seeds=8,
    )
    assert cli("run", spec, "--out", folder / "out").exit_code == 0
    return folder / "out"


def test_the_grid_gives_error_rates_with_their_monte_carlo_errors(results):
    scores, rates = synthgrid.load(results), synthgrid.error_rates(results)
    assert scores.groupby("task")["r"].unique().map(list).to_dict() == {
        "accrual": [0.3],
        "matching": [0],
    }
    assert len(rates) == 2 * 3 * (4 + 2)
    for line in rates.itertuples():
        keys = ["task", "dataset", "variant", "generator"]
        rows = scores[(scores[keys] == [getattr(line, key) for key in keys]).all(axis=1)]
        of = rows.pivot_table("value", "seed", "metric")
        assert of["estimate"].nunique() > 4
        assert line.bias == pytest.approx((of["estimate"] - of["truth"]).mean())
        assert line.bias_mc_error == pytest.approx(line.empirical_se / 8**0.5)
        assert line.empirical_se == pytest.approx(of["error"].std())
        assert line.mean_se == pytest.approx(of["se"].mean())
        assert line.coverage == of["truth"].between(of["ci_low"], of["ci_high"]).mean()
        rejects = ((of["ci_low"] > 0) | (of["ci_high"] < 0)).mean()
        expected = [rejects, np.nan] if "h0b" in line.dataset else [np.nan, rejects]
        np.testing.assert_equal([line.false_positive_rate, line.power], expected)


def test_the_leaderboard_shows_them(results):
    text = cli("leaderboard", results).stdout
    assert "matching against the truth of sim-h0b (patients=300)" in text
    assert text.index("matching, partial-calibrated") < text.index("matching, full-published")
    board = json.loads(cli("leaderboard", results, "--format", "json").stdout)
    assert {"false_positive_rate", "power", "coverage_mc_error"} <= board[0].keys()
    rates = json.loads(cli("leaderboard", results, "--format", "json", "--error-rates").stdout)
    assert [row["bias"] for row in rates] == pytest.approx([*synthgrid.error_rates(results).bias])


def test_a_failed_study_counts_as_wrong_and_leaves_no_mean_of_survivors(results):
    manifest = json.loads((results / "provenance.json").read_text())
    scores = synthgrid.load(results).query("generator == 'bootstrap' and task == 'matching'").copy()
    scores.loc[scores["seed"] < 6, ["value", "status"]] = np.nan, "failed"
    found = Results.of(scores, manifest)
    rates = describe_errors(found)
    assert (rates["lacking"] == 6).all()
    assert rates[["bias", "mean_se", "empirical_se"]].isna().all(axis=None)
    for table in (rates, Board(found).tasks.query("cells > 0")):
        assert table["false_positive_rate"].min() >= 0.75
        assert table[["power", "coverage"]].max(axis=None) <= 0.25


def test_matching_takes_no_r(tmp_path):
    spec = {"generators": [], "datasets": ["nhefs"], "tasks": [{"use": "matching", "r": [0.2]}]}
    with pytest.raises(InputError, match="withholds no patients"):
        synthgrid.run(spec, tmp_path)
