"""The matching task, against MatchIt, other libraries and known effects."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import Resampling, cohort
from lifelines import CoxPHFitter
from scipy import stats

from synthgrid.data import InputError, load_dataset
from synthgrid.generators import create
from synthgrid.tasks import Trainer, combining
from synthgrid.tasks.analyses import Analyser, Estimate
from synthgrid.tasks.matching import Matching
from synthgrid.tasks.matching._greedy import Candidates
from synthgrid.tasks.matching.cohort import complete_cohorts

LOGISTIC = {"model": "logistic", "outcome": "event"}
QUICK = {"pool": 5_000, "resamples": 5}


def scores(data, generator=None, seed=0, **params):
    make = partial(create, generator) if isinstance(generator, str) else generator
    found = Matching(**params).score(data.drawn(seed), make and Trainer(make), seed)
    return {(score.variant, score.metric): score for score in found}


def values(*arguments, **params):
    return {key: score.value for key, score in scores(*arguments, **params).items()}


def simulated(name="h0b", **params):
    return load_dataset({"use": f"sim-{name}", "params": params})


def own(frame, **keys):
    roles = {"arm": "treated", "confounders": [c for c in frame if c.startswith("x")]}
    return load_dataset({"name": "own", "data": frame, "analysis": LOGISTIC, **roles, **keys})


def procedure(data, seed=0, **params):
    return Matching(**params).procedure(data, "primary", seed)


# MatchIt 4.7.2: matchit(method = "nearest", distance = "glm", caliper = 0.25), then glm.
# Estimate, standard error, pairs, caliper, sum of the controls' scores, and the first pair.
DEATH = {"use": "rotterdam-hormones", "analysis": {"model": "logistic", "outcome": "death"}}
MATCHIT = [
    ("lalonde", (0.411624959, 0.304295740, 116, 0.072578343, 56.74396568), [177, 302]),
    ("nhefs", (0.126006903, 0.167444491, 418, 0.026652355, 124.7281592), [599, 763]),
    (DEATH, (-0.661714926, 0.156581480, 339, 0.028185344, 74.54381345), [398, 2935]),
]


@pytest.mark.parametrize(("card", "expected", "first"), MATCHIT)
def test_ordinary_matching_equals_matchit(card, expected, first):
    data = load_dataset(card)
    for seed in range(3):
        found = values(data, seed=seed)
        assert [found["full-published", m] for m in ("estimate", "se", "pairs")] == pytest.approx(
            expected[:3], abs=1e-6
        )
    (matcher,) = procedure(data).matchers
    pairs = matcher.ordinary()
    assert (matcher.width, pairs.scores[1::2].sum()) == pytest.approx(expected[3:], abs=1e-6)
    assert first in pairs.real.reshape(-1, 2).tolist()


def test_greedy_matching_equals_a_plain_search():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        seekers, candidates = (rng.integers(-8, 8, rng.integers(30)) / 8 for _ in range(2))
        candidates += rng.integers(3, size=len(candidates)) * 2.0**-52 * (seed % 2)
        caliper = rng.choice([0, 0.125, 0.5, np.inf])
        free, expected = set(range(len(candidates))), [-1] * len(seekers)
        for i in sorted(range(len(seekers)), key=lambda i: -seekers[i]):
            gap, j = min(((abs(candidates[j] - seekers[i]), j) for j in free), default=(np.nan, 0))
            if gap <= caliper:
                expected[i] = j
                free.remove(j)
        ranked = Candidates(candidates)
        for _ in range(2):
            assert ranked.partners(seekers, caliper).tolist() == expected


def test_hybrid_pairs_are_as_the_paper_defines_them():
    found = procedure(simulated(treated=0.2))
    (matcher,), real = found.matchers, found.ordinary().pairs[0]
    hybrids = found.hybrid(Trainer(partial(create, "sequential-trees")), 50_000)
    for method, matched in hybrids.items():
        (pairs,) = matched.pairs
        synthetic = (pairs.real < 0).reshape(-1, 2).sum(axis=1)
        assert (pairs.cohort.treated[::2] != pairs.cohort.treated[1::2]).all()
        assert np.abs(pairs.scores[::2] - pairs.scores[1::2]).max() <= matcher.width
        assert np.bincount(pairs.real[pairs.real >= 0]).max() == 1
        assert np.sum(synthetic == 0) == (len(real) if method == "partial" else 0)
        assert synthetic.max() == 1
        assert pairs.weights().sum() == np.sum(pairs.real >= 0) > 1980
    assert (hybrids["partial"].pairs[0].real[: 2 * len(real)] == real.real).all()


def test_the_published_variants_are_weighted_regressions():
    data = simulated()
    for weight in (0.5, 0.25):
        task = Matching(weight=weight, calibrated=False)
        for variant, (result, matched) in task.hybrids(
            procedure(data), Trainer(Resampling)
        ).items():
            (pairs,) = matched.pairs
            hybrid = (pairs.real < 0).reshape(-1, 2).any(axis=1).repeat(2)
            x, family = sm.add_constant(pairs.cohort["treated"]), sm.families.Binomial()
            weights = np.where(hybrid, weight, 1)
            fit = sm.GLM(pairs.cohort["event"], x, family, freq_weights=weights).fit()
            assert result[:2] == pytest.approx((fit.params[1], fit.bse[1]), abs=1e-6), variant


@pytest.mark.parametrize(
    "analysis",
    [
        {"model": "linear", "outcome": "marker", "covariates": ["age"]},
        {"model": "logistic", "outcome": "died", "covariates": ["stage"]},
        {"model": "poisson", "outcome": "age"},
        {"model": "survival-difference", "time": "marker", "event": "died", "at": 1},
    ],
)
def test_a_weight_of_two_counts_a_row_twice(analysis):
    def analyser(frame):
        data = load_dataset({"name": "c", "data": frame, "arm": "female", "analysis": analysis})
        return Analyser.of(data, data.analyses["primary"])

    frame, weights = cohort(200), np.arange(200) % 2 + 1
    repeated = analyser(frame.loc[frame.index.repeat(weights)]).fit()
    assert analyser(frame).weighted(weights * 1.0)[:3] == pytest.approx(repeated[:3])


@pytest.mark.filterwarnings("ignore:It appears your weights")
def test_the_weighted_cox_model_equals_lifelines():
    frame = cohort(300)[["age", "marker", "died", "female"]].round(1)
    analysis = {"model": "cox", "time": "marker", "event": "died", "covariates": ["age"]}
    data = load_dataset({"name": "c", "data": frame, "arm": "female", "analysis": analysis})
    weights = np.resize([1, 0.5, 0.25], 300)
    peer = CoxPHFitter().fit(frame.assign(w=weights), "marker", "died", weights_col="w")
    ours = Analyser.of(data, data.analyses["primary"]).weighted(weights)
    expected = peer.params_["female"], peer.standard_errors_["female"]
    assert ours[:2] == pytest.approx(expected, abs=1e-4)


def test_balance_equals_its_definition():
    data = load_dataset("nhefs")
    found, frame = procedure(data), data.frame
    rows = frame.iloc[found.ordinary().pairs[0].real]
    for matched, table in ((found.unmatched, frame), (found.ordinary(), rows)):
        ours = dict(zip(data.schema.roles.confounders, matched.differences, strict=True))
        means, before = table.groupby("qsmk"), frame.groupby("qsmk")
        gap = means["age"].mean().diff()[1]
        assert ours["age"] == pytest.approx(gap / before["age"].var().mean() ** 0.5)
        gap, shares = means["race"].mean().diff()[1], before["race"].mean()
        assert ours["race"] == pytest.approx(gap / (shares * (1 - shares)).mean() ** 0.5)
    assert found.unmatched.overlap < 0.85 < 0.95 < found.ordinary().overlap


def test_calibration_refits_the_generator_on_each_resample():
    seen = []

    class Spy(Resampling):
        def fit(self, data, schema, seed):
            seen.append(data)
            super().fit(data, schema, seed)

    data = simulated(covariates="normal", patients=300)
    found = values(data, Spy, pool=2_000, resamples=7)
    assert [table["x1"].is_unique for table in seen] == [True] + [False] * 7
    assert {(len(table), table["treated"].sum()) for table in seen} == {
        (300, data.frame["treated"].sum())
    }
    estimate, se, high = (found["full-calibrated", m] for m in ("estimate", "se", "ci_high"))
    assert high - estimate == pytest.approx(stats.t.ppf(0.975, 6) * se)
    assert estimate == found["full-published", "estimate"]
    seen.clear()
    variants = {variant for variant, _ in scores(data, Spy, pool=2_000, calibrated=False)}
    assert (len(seen), variants) == (1, {"", "partial-published", "full-published"})


def test_calibrated_errors_hold_the_real_spread_where_published_ones_do_not():
    data = simulated(treated=0.2, patients=600)
    runs = pd.DataFrame(values(data, "bootstrap", s, pool=15_000, resamples=6) for s in range(120))
    for method in ("partial", "full"):
        spread = runs[f"{method}-calibrated", "estimate"].std()
        assert 0.85 < np.hypot.reduce(runs[f"{method}-calibrated", "se"]) / 120**0.5 / spread < 1.3
        assert runs[f"{method}-published", "se"].mean() < 0.75 * spread


def test_each_variant_is_scored_against_its_own_population():
    data = simulated("h1b", treated=0.2, effect=2)
    plain, hybrid = values(data), values(data, "bootstrap", calibrated=False)
    everyone = data.simulation.truth(data.frame)
    matched = data.simulation.truth(data.frame.iloc[procedure(data).ordinary().pairs[0].real])
    assert abs(everyone - matched) > 0.002
    assert plain["full-published", "truth"] == pytest.approx(matched)
    for method in ("partial", "full"):
        assert hybrid[f"{method}-published", "truth"] == pytest.approx(everyone, abs=3e-4)


def test_swapped_arms_lose_the_conclusion():
    data = simulated("h1b", effect=1)
    swapped = partial(Resampling, lambda rows: rows.assign(treated=1 - rows["treated"]))
    assert values(data, swapped, calibrated=False)["full-published", "ci_overlap"] == 0
    assert values(data, Resampling, calibrated=False)["full-published", "ci_overlap"] > 0.6


def test_the_pool_grows_where_one_arm_is_rare():
    data = simulated(treated=0.03, covariates="normal")
    usual, fixed = (values(data, "bootstrap", calibrated=False, pool=n) for n in (None, 50_000))
    lost = "full-published", "patients_lost"
    assert usual[lost] < 0.03 < 0.2 < fixed[lost]


def test_a_file_sorted_by_outcome_invents_no_effect():
    frame = simulated(treated=0.2, patients=4000).frame
    for ascending in (True, False):
        found = values(own(frame.sort_values("event", ascending=ascending, kind="stable")))
        assert found["", "ties_shuffled"] == 1
        assert abs(found["full-published", "estimate"]) < 3 * found["full-published", "se"]
    assert values(own(frame))["", "ties_shuffled"] == 0


def test_unusable_synthetic_patients_are_no_partners():
    data = simulated(patients=400)
    blank = partial(Resampling, lambda rows: rows.assign(x1=np.nan))
    found = scores(data, blank, **QUICK)
    assert found["full-calibrated", "estimate"].status == "undefined"
    assert "no patient has a partner" in found["full-published", "pairs"].reason
    assert found["partial-published", "estimate"].status == "undefined"
    strange = partial(Resampling, lambda rows: rows.assign(x2=rows["x2"].where(rows["x3"] == 0, 7)))
    pairs = procedure(data).hybrid(Trainer(strange), 5_000)["full"].pairs[0]
    assert not pairs.cohort["x3"][pairs.real < 0].any()


def test_a_cohort_without_overlap_has_no_estimate():
    frame = simulated(patients=200).frame
    data = own(frame.assign(x7=frame["treated"] + np.linspace(0, 0.5, 200)))
    found = scores(data, "bootstrap", **QUICK)["full-calibrated", "estimate"]
    assert (found.status, found.reason[:25]) == ("undefined", "the confounders determine")


def gappy(seed=0, n=3000):
    """One strong confounder, missing more often in the treated, and a site that tells of it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    site = np.array(["c", "a", "d", "b"])[np.digitize(x + rng.normal(0, 0.5, n), [-1, 0, 1])]
    treated = rng.logistic(0.7 * x - 1.5) > 0
    frame = pd.DataFrame({"x": x, "x site": site, "x ~ 2": x + rng.normal(0, 1, n)})
    frame = frame.assign(treated=treated, event=rng.logistic(1.5 * x) > 0)
    holes = frame.assign(x=np.where(rng.random(n) < 0.2 + 0.3 * treated, np.nan, x))
    return frame, holes.assign(**{"x site": np.where(rng.random(n) < 0.3, None, site)})


def test_imputation_gives_observed_values_that_keep_the_associations():
    whole, holes = gappy()
    data = own(holes)
    cohorts = complete_cohorts(data, data.analyses["primary"], 3, 0)
    tables = [one.schema.decode(one.values) for one in cohorts]
    for table in tables:
        pd.testing.assert_series_equal(table["x"].where(holes["x"].notna()), holes["x"])
        assert table["x"].isin(holes["x"].dropna()).all()
        for by in ("x site", "treated", "event"):
            means = [t.groupby(by, observed=True)["x"].mean().to_numpy() for t in (table, whole)]
            assert means[0] == pytest.approx(means[1], abs=0.13)
    assert not tables[0].equals(tables[1])


def test_unordered_levels_are_imputed_from_both_the_arm_and_the_outcome():
    rng = np.random.default_rng(0)
    level = rng.integers(4, size=3000)
    frame = pd.DataFrame({"x": np.array([*"abcd"])[level], "y": rng.normal(level // 2 * 2)})
    frame["treated"] = rng.logistic(level % 2 * 2 - 1) > 0
    holes = frame.assign(x=frame["x"].mask(rng.random(3000) < 0.3))
    data = own(holes, analysis={"model": "linear", "outcome": "y"})
    for one in complete_cohorts(data, data.analyses["primary"], 2, 0):
        tables = (one.schema.decode(one.values), frame)
        means = [t.groupby("x", observed=True)[["treated", "y"]].mean().to_numpy() for t in tables]
        assert means[0] == pytest.approx(means[1], abs=0.09)


def test_imputed_tables_are_pooled_and_remove_the_confounding():
    whole, holes = gappy()
    trainer = Trainer(partial(create, "bootstrap"))
    found = {(s.variant, s.metric): s.value for s in Matching().score(own(holes), trainer, 0)}
    complete = values(own(whole), "bootstrap", calibrated=False)
    assert len(trainer.seconds) == 10 + 50
    assert abs(found["full-calibrated", "estimate"]) < 2.5 * found["full-calibrated", "se"] < 0.5
    assert found["full-published", "se"] > 1.05 * complete["full-published", "se"]


def test_rubins_rules_by_hand():
    fits = [Estimate(value, 0.5, np.inf, ()) for value in (1.0, 2.0, 3.0)]
    total = 0.25 + 4 / 3
    df = 2 * (1 + 0.25 / (4 / 3)) ** 2
    high = 2 + stats.t.ppf(0.975, df) * total**0.5
    assert combining.rubin(fits, 0.05) == pytest.approx((2, total**0.5, 4 - high, high))


def test_thresholds_binarise_after_imputation_and_before_the_generator():
    generator, (whole, holes) = Resampling(), gappy(n=500)
    scores(own(holes, thresholds={"x": 0.5}), lambda: generator, calibrated=False, **QUICK)
    known = holes["x"].notna()
    assert set(generator.data["x"]) == {0, 1}
    assert (generator.data["x"][known] == (whole["x"][known] >= 0.5)).all()
    assert own(holes, thresholds={"x": 0.5}).fingerprint() != own(holes).fingerprint()


def test_patients_without_an_outcome_or_in_another_arm_are_left_out():
    frame = simulated(patients=300).frame
    extra = pd.concat([frame, frame[:20].assign(event=np.nan), frame[:30].assign(treated=2)])
    found = values(own(extra, arm={"column": "treated", "treated": 1, "control": 0}))
    assert found == values(own(frame)) | {("", "patients_excluded"): 50}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"confounders": []}, "needs the dataset's `arm`, `confounders`"),
        ({"confounders": ["x1", "event"]}, "'event' is the arm or an outcome"),
        ({"thresholds": {"x9": 1}}, "not among the `confounders`"),
        ({"thresholds": {"x1": 1}}, "holds no quantity"),
        ({"analysis": {"model": "mean", "outcome": "event"}}, "this model cannot take"),
        ({"where": {"x1": 1, "x2": 0, "x3": 1}}, "the minimum is 5"),
    ],
)
def test_bad_cohorts_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        Matching().check(own(simulated(patients=100).frame, **keys), ())


def test_telling_who_can_be_a_partner_takes_no_memory_for_the_models_terms():
    import tracemalloc

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(2, size=900) for name in ("treated", "event", "x")})
    frame["site"] = [f"S{i % 200}" for i in range(900)]
    analysis = {"model": "logistic", "outcome": "event", "covariates": ["site"]}
    roles = {"arm": "treated", "confounders": ["x"], "analysis": analysis}
    data = load_dataset({"name": "sites", "data": frame, **roles})
    cohort = Matching().procedure(data, "primary", 0).matchers[0].cohort
    pool = np.tile(cohort.values, (20, 1))
    tracemalloc.start()
    usable, peak = cohort.of(pool).matchable(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert usable.all()
    assert peak < 2 * pool.nbytes
