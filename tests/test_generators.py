"""What sets apart each method that is not on the neural core."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import curved, dataset, fitted, split_of, trial
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import BIC
from scipy.stats import ks_2samp

from synthgrid.data import Roles, Schema
from synthgrid.generators import _structure
from synthgrid.generators._structure import CountingBIC, find_parents


def test_ctgan_reference_is_the_package():
    import ctgan

    rng = np.random.default_rng(0)
    # The package seeds its mixtures from the column names, which ours passes as v0, v1, ...
    frame = pd.DataFrame({"v0": rng.integers(0, 2, 80), "v1": rng.normal(size=80)})
    package = ctgan.CTGAN(epochs=2, batch_size=40, enable_gpu=False)
    package.set_random_state(0)
    package.fit(frame, ["v0"])
    package.set_random_state(5)
    expected = package.sample(300)
    ours = fitted("ctgan-reference", frame)
    outside = ~expected["v1"].between(frame["v1"].min(), frame["v1"].max())
    expected["v1"] = expected["v1"].clip(frame["v1"].min(), frame["v1"].max())
    pd.testing.assert_frame_equal(ours.sample(300, 5), expected)
    assert ours.report() == {"clipped_share": outside.mean()}


def test_bootstrap_gives_only_training_rows():
    frame = trial().drop(columns="patient")
    assert len(fitted("bootstrap", frame).sample(500, 0).merge(frame)) == 500


def test_independent_keeps_margins_and_loses_associations():
    frame = curved()
    sample = fitted("independent", frame).sample(len(frame), 0)
    assert sorted(sample["y"]) == sorted(frame["y"])
    assert abs(np.corrcoef(sample["x"] ** 2, sample["y"])[0, 1]) < 0.1


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_trees_make_new_rows_of_old_values_and_keep_a_curve(unit):
    frame = curved() * unit
    sample = fitted("sequential-trees", frame).sample(2000, 0)
    assert set(sample["y"]) <= set(frame["y"])
    assert len(sample.merge(frame)) < 600
    assert np.corrcoef(sample["x"] ** 2, sample["y"])[0, 1] > 0.9


@pytest.mark.parametrize("name", ["sequential-trees", "bayesian-network"])
def test_gaps_stay_with_their_cause(name):
    frame = trial(1000)[["site", "weight"]]
    frame["weight"] = frame["weight"].fillna(70).where(frame["site"] != "Oslo")
    sample = fitted(name, frame).sample(3000, 0)
    assert (sample["weight"].isna() == (sample["site"] == "Oslo")).mean() > 0.98


@pytest.mark.parametrize("name", ["sequential-trees", "bayesian-network"])
def test_a_column_of_a_thousand_levels_keeps_them(name):
    rng = np.random.default_rng(0)
    frame = curved(3000).assign(code=[f"c{i}" for i in rng.integers(1000, size=3000)])
    assert fitted(name, frame).sample(6000, 0)["code"].nunique() > 800


def test_on_a_wide_table_trees_find_a_far_curve_and_gap_and_the_target_reads_every_column():
    rng = np.random.default_rng(1)
    noise = pd.DataFrame(rng.normal(size=(2000, 8))).add_prefix("noise")
    frame = pd.concat([curved()[["x"]], noise, curved()[["y"]]], axis=1)
    frame["lab"] = np.where(frame["noise3"] > 1, np.nan, rng.normal(size=2000))
    causes = ["noise0", "noise1", "noise2"]
    frame["sick"] = (frame[causes] > -0.8).all(axis=1)
    for target in ("sick", None):
        schema = Schema.infer(frame, roles=Roles(target=target))
        sample = fitted("sequential-trees", frame, schema, max_predictors=1).sample(3000, 0)
        assert np.corrcoef(sample["x"] ** 2, sample["y"])[0, 1] > 0.9
        assert (sample["lab"].isna() == (sample["noise3"] > 1)).mean() > 0.98
        kept = (sample["sick"] == (sample[causes] > -0.8).all(axis=1)).mean()
        assert kept > 0.98 if target else kept < 0.8


def chain(n=4000):
    rng = np.random.default_rng(0)
    columns = [rng.integers(3, size=n)]
    for _ in range(2):
        columns.append(np.where(rng.random(n) < 0.7, columns[-1], rng.integers(3, size=n)))
    return pd.DataFrame(dict(enumerate(columns)))


def test_the_network_recovers_a_chain():
    frame = chain().rename(columns=str)
    network = fitted("bayesian-network", frame)
    skeleton = nx.Graph({j: list(parents) for j, parents in network.parents.items()})
    assert {frozenset(edge) for edge in skeleton.edges} == {frozenset({0, 1}), frozenset({1, 2})}
    sample = network.sample(20_000, 0)
    assert sample["0"].corr(sample["2"]) == pytest.approx(0.49, abs=0.04)
    assert all(abs(part["0"].corr(part["2"])) < 0.05 for _, part in sample.groupby("1"))


@pytest.mark.parametrize("parents", [(), (0,), (2, 0), (0, 3)])
def test_the_network_score_is_pgmpys(parents):
    frame = chain(300)
    frame[3] = pd.factorize(np.random.default_rng(0).integers(5000, size=300))[0]
    ours = CountingBIC([frame[j].to_numpy() for j in frame]).local_score(1, parents)
    assert ours == pytest.approx(
        BIC(frame.rename(columns=str)).local_score("1", (*map(str, parents),))
    )


def web(columns, seed, rows=400):
    """Each column follows up to three earlier ones, and the last is a copy, which makes ties."""
    rng, states = np.random.default_rng(seed), []
    for j in range(columns - 1):
        causes = sum(states[k] for k in rng.permutation(j)[:3]) + rng.normal(0, 0.7, rows)
        states.append((causes > np.median(causes)).astype(np.intp))
    return [*states, states[0]]


@pytest.mark.parametrize("seed", range(12))
def test_the_network_search_finds_pgmpys_graph(seed, monkeypatch):
    problem = web(5 + 2 * seed, seed), 1 + seed % 4, [(3, 1), (2, 1)] * (seed % 3 == 0)
    ours = find_parents(*problem)
    monkeypatch.setattr(_structure, "Search", HillClimbSearch)
    assert [*ours.items()] == [*find_parents(*problem).items()]


def test_the_network_search_scores_a_pair_a_few_times_and_not_at_each_step(monkeypatch):
    calls, score = [], CountingBIC.local_score
    monkeypatch.setattr(CountingBIC, "local_score", lambda *a: calls.append(1) or score(*a))
    assert sum(map(len, find_parents(web(60, 0), 3).values())) > 60
    assert len(calls) < 6 * 60**2


def test_the_network_draws_from_the_bdeu_posterior():
    frame = pd.DataFrame({"a": [0] * 30 + [1] * 10, "b": [0] * 30 + [1] * 10})
    network = fitted("bayesian-network", frame)
    parent, child = ("a", "b") if network.parents[1] else ("b", "a")
    sample = network.sample(200_000, 0)
    assert sample[parent].mean() == pytest.approx((10 + 5 / 2) / (40 + 5), abs=0.005)
    rare = sample.loc[sample[parent] == 1, child]
    assert rare.mean() == pytest.approx((10 + 5 / 4) / (10 + 5 / 2), abs=0.005)


def test_link_arm_requires_the_edges_that_bic_would_drop():
    split = split_of(dataset(trial(effect=0)))
    arm, died = (split.schema.position[name] for name in ("treatment", "died"))
    for link in (False, True):
        network = fitted("bayesian-network", split.frame, split.schema, link_arm=link)
        assert (arm in network.parents[died]) == link


def test_the_copula_keeps_margins_and_a_monotone_pair_and_loses_a_curve():
    frame = curved().assign(z=lambda f: np.exp(f["x"] + np.random.default_rng(1).normal(size=2000)))
    sample = fitted("gaussian-copula", frame).sample(20_000, 0)
    assert all(ks_2samp(sample[name], frame[name]).statistic < 0.015 for name in frame)
    ours, real = (table["x"].corr(table["z"], "spearman") for table in (sample, frame))
    assert ours == pytest.approx(real, abs=0.02)
    assert abs(np.corrcoef(sample["x"] ** 2, sample["y"])[0, 1]) < 0.1


def test_the_adversarial_forest_keeps_a_parity_and_makes_new_numbers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(2000, 2)), columns=["a", "b"])
    frame["c"] = frame["a"] ^ frame["b"]
    sample = fitted("arf", frame).sample(2000, 0)
    assert (sample["a"] ^ sample["b"] == sample["c"]).mean() > 0.98
    sample = fitted("arf", curved()).sample(4000, 0)
    assert sample["x"].isin(curved()["x"]).mean() < 0.01
    assert ks_2samp(sample["x"], curved()["x"]).statistic < 0.04
    assert np.corrcoef(sample["x"] ** 2, sample["y"])[0, 1] > 0.9


def test_smote_stays_between_two_near_rows_of_one_class():
    frame = curved(60).assign(sick=np.arange(60) % 3 == 0)
    schema = Schema.infer(frame, roles=Roles(target="sick"))
    sample = fitted("smote", frame, schema).sample(600, 0)
    assert sample["sick"].mean() == pytest.approx(1 / 3, abs=0.05)
    assert not sample["x"].isin(frame["x"]).any()
    for sick, rows in sample.groupby("sick"):
        real = frame.loc[frame["sick"] == sick, ["x", "y"]].to_numpy()
        apart = (np.abs(real[:, None] - real) / np.ptp(frame[["x", "y"]], axis=0).to_numpy()).sum(2)
        ends = real[apart.argsort(axis=1)[:, 1:6]]
        for point in rows[["x", "y"]].to_numpy():
            along = (point - real[:, None]) / (ends - real[:, None])
            assert (np.isclose(*along.T).T & (along[..., 0] >= 0) & (along[..., 0] <= 1)).any()
