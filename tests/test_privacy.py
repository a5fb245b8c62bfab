"""The neighbour search against brute force, and privacy metrics against planted leaks."""

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, value
from sklearn.metrics import roc_auc_score, roc_curve

import synthgrid
from synthgrid.data import Schema
from synthgrid.data.neighbours import MISSING, Index
from synthgrid.metrics import Comparison, measure

RISKS = ["attribute_inference", "singling_out", "linkability"]


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    width, k = rng.choice([1, 3, 12, 300]), rng.integers(1, 6)
    steps = rng.choice([1, 3, 10**9] if seed % 3 else [1, 2], width)
    points = np.rint(rng.beta(0.3, 1, (1100, width)) * steps) / steps * rng.choice([1, 5], width)
    rows, queries, ignored = points[100:], points[:100], rng.integers(-1, width, 100)
    gaps = np.minimum(np.abs(queries[:, None] - rows), 1) * (
        np.arange(width) != ignored[:, None, None]
    )
    distances, found = gaps.mean(axis=2), Index(rows).nearest(queries, k, ignored)
    assert found.distances == pytest.approx(np.sort(distances)[:, :k], abs=1e-9)
    assert found.distances == pytest.approx(np.take_along_axis(distances, found.rows, 1), abs=1e-9)
    assert (found.ties == (distances < distances.min(axis=1)[:, None] + 1e-13).sum(axis=1)).all()
    counts, _ = Index(rows).inside(queries - 0.01, queries + 0.01, 3)
    inside = (np.abs(queries[:, None] - rows) <= 0.01).all(axis=2).sum(axis=1)
    assert (counts == np.minimum(inside, 3)).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_tree_is_exact_with_many_levels_gaps_and_values_off_the_scale(seed):
    rng, n = np.random.default_rng(seed), 1700
    levels = [rng.integers(count, size=n) for count in (2, 7, 600)]
    points = np.column_stack([*levels, rng.random(n), rng.normal(size=n), rng.random(n).round(1)])
    points[rng.random(points.shape) < 0.15 * (seed % 3)] = MISSING
    points[-300:] = points[0]
    rows, queries = points[200:], points[:200].copy()
    queries[100:, :3] += rng.choice([0, 0.3, -1], (100, 3)) * (queries[100:, :3] != MISSING)
    distances = np.minimum(np.abs(queries[:, None] - rows), 1).mean(axis=2)
    found = Index(rows).nearest(queries, 3)
    assert found.distances == pytest.approx(np.sort(distances)[:, :3], abs=1e-9)
    assert (found.ties == (distances < distances.min(axis=1)[:, None] + 1e-13).sum(axis=1)).all()
    lows, highs = (
        queries + side * rng.choice([0, 0.2, 3, 1e10], queries.shape) for side in (-1, 1)
    )
    inside = ((rows >= lows[:, None]) & (rows <= highs[:, None])).all(axis=2)
    counts, one = Index(rows).inside(lows, highs, 5)
    assert (counts == np.minimum(inside.sum(axis=1), 5)).all()
    assert (inside[np.arange(200), one] == (counts > 0)).all()


def test_the_distance_metrics_follow_their_definitions():
    real, synthetic, holdout = (
        cohort(400),
        pd.concat([cohort(250, 1), cohort(400)[:50]]),
        cohort(300, 2),
    )
    schema = Schema.infer(real)

    def gower(a, b):
        a, b = schema.encode(a)[:, None], schema.encode(b)
        spans = [1 if c.discrete else c.max - c.min for c in schema.columns]
        gaps = np.minimum(np.abs(a - b) / spans, 1)
        return np.where(np.isnan(gaps), np.isnan(a) != np.isnan(b), gaps).mean(axis=2)

    across, spacing = gower(synthetic, real), np.sort(gower(real, real))[:, 1]
    first, second = np.sort(across)[:, :2].T
    labels = np.repeat([1, 0], [400, 300])
    scores = -np.concatenate([across.min(axis=0), gower(holdout, synthetic).min(axis=1)])
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    nearer = np.mean(first < gower(synthetic, holdout).min(axis=1))
    expected = {
        "dcr_real": np.median(spacing),
        "dcr_ratio": np.median(first) / np.median(spacing),
        "nndr": np.mean(first / second),
        "authenticity": np.mean(first > spacing[across.argmin(axis=1)]),
        "nearer_to_training": nearer / 400 / (nearer / 400 + (1 - nearer) / 300),
        "membership_auc": roc_auc_score(labels, scores),
        "membership_tpr": true[false <= 0.01].max(),
    }
    assert {name: value(name, real, synthetic, holdout) for name in expected} == pytest.approx(
        expected
    )


def privacy(synthetic, **options):
    return synthgrid.score(cohort(4000), synthetic, cohort(1000, 1), metrics="privacy", **options)


def test_a_copy_gets_the_worst_of_every_score_with_finite_intervals():
    card = privacy(cohort(4000))
    for metric in card.metrics:
        if metric.worst is not None:
            assert card.scores[metric.name] == pytest.approx(metric.worst, abs=0.001), metric.name
        assert all(0.9 < card.scores[limit] <= 1 for limit in metric.limits), metric.name


def test_a_tenth_copied_is_caught():
    scores = privacy(pd.concat([cohort(4000)[:400], cohort(3600, 2)])).scores
    assert scores["new_rows"] == pytest.approx(0.9, abs=0.002)
    assert scores["membership_tpr"] > 0.09
    for name in ("attribute_inference", "linkability"):
        assert scores[f"{name}_ci_low"] > 0, name
    assert scores["membership_auc_ci_low"] > 0.5


def test_copies_with_small_noise_are_caught_though_their_rows_are_new():
    real, rng = cohort(4000), np.random.default_rng(0)
    noisy = real.assign(
        **{
            c: real[c] + rng.normal(0, 0.03 * real[c].std(), 4000)
            for c in ("marker", "dose", "weight")
        }
    )
    scores = privacy(noisy, sensitive="stage").scores
    assert scores["new_rows"] > 0.9
    assert max(scores[name] for name in ("dcr_ratio", "nndr", "authenticity")) < 0.15
    assert (
        min(scores[name] for name in ("membership_auc", "membership_tpr", "nearer_to_training"))
        > 0.95
    )
    assert min(scores[name] for name in RISKS) > 0.5


def test_a_fresh_sample_passes_and_so_does_the_control():
    card = privacy(cohort(4000, 2))
    for scores in (card.scores, card.holdout):
        assert scores["new_rows"] > 0.999
        assert scores["dcr_ratio"] == pytest.approx(1, abs=0.05)
        for name in ("membership_auc", "nearer_to_training"):
            assert scores[name] == pytest.approx(0.5, abs=0.05)
        assert scores["membership_tpr"] < 0.025
        assert [scores[f"{name}_ci_low"] for name in RISKS] == [0, 0, 0]


@pytest.mark.parametrize("columns", [slice(None), ["age", "stage", "site", "female", "died"]])
def test_without_a_leak_alarms_are_as_rare_as_the_intervals_say(columns):
    """Each limit is passed with chance 0.025, so 9 of 100 has a chance of 0.001."""
    alarms, nearer = dict.fromkeys(["membership_auc", *RISKS], 0), []
    for seed in range(100):
        frame = cohort(900, seed)[columns]
        tables = Comparison.of(frame[:400], frame[400:800], frame[800:], seed=seed)
        nearer.append(measure("nearer_to_training", tables).value)
        for name in alarms:
            alarms[name] += measure(name, tables).interval[0] > (0.5 if "auc" in name else 0)
    assert max(alarms.values()) < 9, alarms
    assert np.mean(nearer) == pytest.approx(0.5, abs=0.015)


def test_above_the_limit_queries_are_a_recorded_sample_against_all_rows():
    first, second = (privacy(cohort(4000), max_queries=500) for _ in range(2))
    assert first.scores == second.scores
    assert (first.scores["dcr_synthetic"], first.scores["membership_auc"]) == (0, 1)
    assert "sample of 500 query rows" in first.reasons["dcr_ratio"]
    assert not privacy(cohort(4000)).reasons
