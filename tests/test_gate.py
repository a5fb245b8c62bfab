"""The regression gate, on scores whose change is known."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from fabricated import scores, stored
from helpers import cli
from scipy.stats import ttest_rel

import synthgrid
from synthgrid import InputError
from synthgrid.testing import assert_no_regression

SHAPE = (3, 1, 10)
USUAL = {"detection_auc": 0.7, "membership_auc": 0.52, "fit_seconds": 1, "sample_seconds": 0.5}


@pytest.fixture
def run(tmp_path):
    """Stores a run whose metrics are the usual ones, plus `changes`, plus fresh noise."""
    rng = np.random.default_rng(0)

    def run(name="mine", sd=0.01, shape=SHAPE, real="", done=None, exact=None, **changes):
        values = {m: v + changes.get(m, 0) + rng.normal(0, sd, shape) for m, v in USUAL.items()}
        values |= {metric: np.full(shape, value) for metric, value in (exact or {}).items()}
        control = scores("real", "quality", key=real, detection_auc=np.full(shape, 0.5))
        folder = tmp_path / str(rng.integers(1 << 60))
        return stored(folder, scores(name, "quality", **values), control, done=done)

    return run


def failing(verdict):
    return set(verdict.regressions[["kind", "metric", "dataset"]].itertuples(False, None))


def test_a_worsening_must_be_beyond_both_noise_and_tolerance(run):
    old = run(sd=0.001)
    assert synthgrid.check(run(sd=0.001, detection_auc=0.01), old).passed
    assert synthgrid.check(run(detection_auc=-0.1), old).passed
    noisy = synthgrid.check(run(detection_auc=0.03 + 0.2 * (-1) ** np.arange(10)), old)
    assert noisy.passed
    assert "More seeds would tell" in noisy.summary()[1]
    worse = run(detection_auc=0.04)
    assert ("score", "detection_auc", "") in failing(synthgrid.check(worse, old))
    assert synthgrid.check(worse, old, tolerances={"detection_auc": 0.1}).passed


def test_one_dataset_is_not_diluted_by_the_others(run):
    new = run(membership_auc=np.array([0.04, 0, 0])[:, None, None])
    assert failing(synthgrid.check(new, run())) == {("privacy", "membership_auc", "d0")}


def test_a_change_on_the_good_side_of_the_ideal_is_none(run):
    assert synthgrid.check(run(detection_auc=-0.2), run(detection_auc=-0.3)).passed


def test_its_p_value_is_a_paired_t_test(tmp_path):
    old = np.random.default_rng(0).uniform(0.3, 0.9, (1, 2, 8))
    new = old - np.random.default_rng(1).normal(0.03, 0.03, old.shape)
    runs = (
        stored(tmp_path / n, scores("a", r=(0.2, 0.4), ci_overlap=v))
        for n, v in (("new", new), ("old", old))
    )
    expected = ttest_rel(new.mean(axis=1)[0], old.mean(axis=1)[0], alternative="less").pvalue
    assert synthgrid.check(*runs).findings["p_adjusted"].dropna().tolist() == [
        pytest.approx(expected)
    ]


def test_noise_alone_seldom_fails_even_with_no_tolerance(run):
    none = {"detection_auc": 0, "membership_auc": 0}
    runs = [run() for _ in range(61)]
    verdicts = [synthgrid.check(*runs[i : i + 2], tolerances=none) for i in range(60)]
    assert sum(not verdict.passed for verdict in verdicts) <= 6  # 5%, and chance.


def test_new_failures_fail_and_mended_ones_hide_nothing(run):
    gap = np.zeros(SHAPE)
    gap[0, 0, :4] = np.nan
    verdict = synthgrid.check(run(detection_auc=gap), run())
    assert failing(verdict) == {("new failures", "", "")}
    assert "4 of the baseline's 30 cells. The first reason: boom" in verdict.summary()[1]
    assert synthgrid.check(run(detection_auc=gap), run(detection_auc=gap)).passed
    verdict = synthgrid.check(run(detection_auc=0.04), run(detection_auc=gap))
    assert ("score", "detection_auc", "") in failing(verdict)


@pytest.fixture
def gappy(tmp_path):
    """Stores a run whose `detection_auc` is undefined in the cells `where`, which do not fail."""
    rng = np.random.default_rng(0)

    def gappy(where=False, change=0):
        values = np.where(where, np.nan, 0.55 + change + rng.normal(0, 0.005, (4, 1, 10)))
        table = scores("mine", "quality", detection_auc=values).replace("failed", "undefined")
        return stored(tmp_path / str(rng.integers(1 << 60)), table)

    return gappy


def test_a_metric_that_turns_undefined_in_some_seeds_fails(gappy):
    two, one = gappy(np.arange(10) < 2), gappy(np.arange(10) < 1)
    verdict = synthgrid.check(two, gappy())
    assert failing(verdict) == {("undefined values", "", "")}
    assert "detection_auc turned undefined in 8 cells" in verdict.summary()[1]
    assert synthgrid.check(two, gappy(), tolerances={"detection_auc": np.inf}).passed
    assert synthgrid.check(gappy(), two).passed
    too_few = synthgrid.check(one, gappy())
    assert too_few.passed
    assert "turned undefined in 4 cells" in too_few.summary()[2]


@pytest.mark.parametrize(("new", "old"), [(1, 0), (0, 1), (4, 4)])
def test_undefined_values_count_as_the_worst_and_hide_no_worsening(gappy, new, old):
    verdict = synthgrid.check(gappy(np.arange(10) < new, 0.03), gappy(np.arange(10) < old))
    assert ("score", "detection_auc", "") in failing(verdict)
    assert "where both runs define it" in verdict.summary()[1]
    (row,) = next(verdict.pages()).rows
    assert float(row[3]) == pytest.approx(0.58 + 0.042 * new, abs=0.005)


def test_a_generator_that_is_often_undefined_seldom_fails_against_itself(gappy):
    rng = np.random.default_rng(1)
    runs = [gappy(rng.random((4, 1, 10)) < 0.5) for _ in range(61)]
    assert sum(not synthgrid.check(*runs[i : i + 2]).passed for i in range(60)) <= 6


@pytest.mark.parametrize(
    "lack", [{"done": "seed < 9"}, {"shape": (2, 1, 10)}, {"shape": (3, 1, 8)}]
)
def test_missing_cells_fail(run, lack):
    assert failing(synthgrid.check(run(**lack), run())) == {("missing cells", "", "")}
    assert synthgrid.check(run(), run(**lack)).passed


@pytest.mark.parametrize(
    ("now", "metrics"),
    [
        ({"epsilon": 1.01, "domain_from_data": 0}, []),
        ({"epsilon": 3, "domain_from_data": 0}, ["epsilon"]),
        ({"epsilon": 1, "domain_from_data": 1}, ["domain_from_data"]),
        ({}, ["epsilon", "domain_from_data"]),
    ],
)
def test_a_weaker_guarantee_fails(run, now, metrics):
    verdict = synthgrid.check(run(exact=now), run(exact={"epsilon": 1, "domain_from_data": 0}))
    assert verdict.regressions["metric"].tolist() == metrics


def test_a_leak_in_some_seeds_fails_and_so_does_a_gross_one_in_a_single_seed(run):
    erratic = synthgrid.check(run(membership_auc=0.45 * (np.arange(10) < 2)), run())
    assert {finding[:2] for finding in failing(erratic)} == {("privacy", "membership_auc")}
    single = [run(shape=(1, 1, 1), membership_auc=change) for change in (0.3, 0.3, 0)]
    assert len(synthgrid.check(single[0], single[2]).regressions) == 1
    assert synthgrid.check(single[0], single[1]).undecided


def test_nothing_to_compare_is_no_pass(run):
    verdict = synthgrid.check(run(), run(detection_auc=np.nan))
    assert (verdict.undecided, "nothing to compare" in verdict.summary()[0]) == (True, True)
    assert failing(synthgrid.check(run(), run(exact={"new_rows": 1}))) == {
        ("missing values", "", "")
    }


def test_error_rates_may_rise_to_their_nominal_level(tmp_path):
    def study(rate):
        rejects = (np.arange(4000) % 200 < 200 * rate).astype(float)
        rejects = np.random.default_rng(0).permutation(rejects).reshape(1, 1, -1)
        table = scores("a", rejects=rejects, covers=1 - rejects, ci_overlap=rejects * 0)
        return stored(tmp_path / str(rate), table, nulls=["d0"])

    timid = study(0.01)
    assert synthgrid.check(study(0.05), timid).passed
    assert {*synthgrid.check(study(0.1), timid).regressions["metric"]} == {
        "false_positive_rate",
        "coverage",
    }


def test_time_is_reported_and_gated_on_request(run):
    new, old = run(fit_seconds=1.5), run()
    done = cli("check", new, "--baseline", old, "--json")
    seconds = next(f for f in json.loads(done.stdout)["findings"] if f["kind"] == "time")
    assert (done.exit_code, seconds["new"] / seconds["baseline"]) == (0, pytest.approx(2, abs=0.02))
    codes = [
        cli("check", new, "--baseline", old, "--time", factor).exit_code for factor in (1.5, 3, 0.5)
    ]
    assert codes == [1, 0, 2]


def test_too_few_seeds_are_no_pass_unless_nothing_changed(run):
    old = run(shape=(3, 1, 3))
    done = cli("check", run(shape=(3, 1, 3)), "--baseline", old)
    assert (done.exit_code, "3 paired seeds are too few" in done.stdout) == (2, True)
    assert cli("check", old, "--baseline", old).exit_code == 0


def test_runs_that_cannot_be_compared_are_refused(run):
    old = run()
    for new, options, message in [
        (run(real="other"), {}, "the task 'quality' has other parameters"),
        (run("renamed"), {}, "--generator and --against"),
        (old, {"generator": "mien"}, "Did you mean 'mine'"),
        (old, {"against": "real"}, "Name it with --generator"),
        (old, {"tolerances": {"detection": 1}}, "Did you mean 'detection_auc'"),
        (old, {"tolerances": {"detection_auc": "1%"}}, "must be a number"),
    ]:
        with pytest.raises(InputError, match=message):
            synthgrid.check(new, old, **options)
    assert synthgrid.check(run("renamed"), old, generator="renamed", against="mine").passed
    assert cli("check", old).exit_code == 2


def test_the_outputs_for_ci_keep_names_as_text(run, tmp_path):
    name = '<b>"a"|*&\x07'
    new, old = run(name, membership_auc=0.1), run(name)
    files = ["--junit", tmp_path / "ci/gate.xml", "--markdown", tmp_path / "gate.md"]
    assert cli("check", new, "--baseline", old, *files).exit_code == 1
    (suite,) = ElementTree.parse(tmp_path / "ci/gate.xml").getroot()
    assert (suite.get("name"), suite.get("tests")) == ('<b>"a"|*& ', str(len(suite)))
    assert int(suite.get("failures")) == len(suite.findall("*/failure")) == 4
    summary = (tmp_path / "gate.md").read_text()
    assert summary.startswith("## FAILED")
    assert r'\<b\>"a"\|\*\&' in summary
    assert "<b>" not in summary


def test_the_pytest_helper(run):
    assert assert_no_regression(run(), run()).passed
    with pytest.raises(AssertionError, match=r"privacy regression, membership_auc went from 0\.5"):
        assert_no_regression(run(membership_auc=0.1), run())
