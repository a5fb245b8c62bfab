"""Rankings: their arithmetic, their error rates, and who ends up on top."""

import io
import json
import threading
import time

import numpy as np
import pandas as pd
import pytest
from fabricated import in_memory, scores, stored
from helpers import Resampling, cli, entry, trial
from scipy.stats import rankdata
from statsmodels.stats.multitest import multipletests

import synthgrid
from synthgrid import InputError
from synthgrid.generators import create
from synthgrid.harness import outcome
from synthgrid.harness.grid import build_grid
from synthgrid.harness.manifest import describe, write_manifest
from synthgrid.harness.ranking import Board, duels
from synthgrid.harness.ranking.resampling import Totals
from synthgrid.harness.spec import read_spec


def overlaps(r=(0.2,), **generators):
    return [scores(name, r=r, ci_overlap=values) for name, values in generators.items()]


def ranked(*tables, view="tasks", **options):
    return getattr(Board(in_memory(*tables, **options)), view).set_index("generator")


def noise(seed, shape=(3, 1, 10), mean=0.7, sd=0.05):
    return np.random.default_rng(seed).normal(mean, sd, shape)


def test_means_ranks_and_win_rates_equal_a_direct_count():
    values = np.random.default_rng(0).random((4, 3, 2, 250)).round(1)
    values[1, 0, 1, :40] = np.nan
    board = ranked(*overlaps((0.2, 0.4), **dict(zip(["real", *"abc"], values, strict=True))))
    board = board.loc[["real", *"abc"]]
    filled, order = np.nan_to_num(values), np.nan_to_num(values, nan=-1)
    wins = (order[:, None] > order).sum(axis=1) + ((order[:, None] == order).sum(axis=1) - 1) / 2
    expected = {
        "ci_overlap": filled,
        "gain_over_real": filled - filled[0],
        "mean_rank": rankdata(-order, axis=0),
        "win_rate": wins / 3,
    }
    for name, cells in expected.items():
        np.testing.assert_allclose(board[name], cells.mean(axis=(1, 2, 3)), atol=1e-12)
        assert board[name].between(board[f"{name}_low"], board[f"{name}_high"]).all()
    assert board["failed"].tolist() == [0, 40, 0, 0]


@pytest.mark.parametrize(("datasets", "between"), [(1, 0), (4, 0.05), (12, 0.05)])
def test_intervals_cover_the_true_mean(datasets, between):
    rng = np.random.default_rng(datasets)
    values = rng.normal(0.5, between, (200, datasets, 1, 1)) + noise(1, (200, datasets, 1, 10), 0)
    board = ranked(*overlaps(**{f"g{i}": own for i, own in enumerate(values)}))
    covered = (board["ci_overlap_low"] <= 0.5) & (board["ci_overlap_high"] >= 0.5)
    assert 0.87 <= covered.mean() <= 0.995


def test_more_values_of_r_on_the_same_patients_narrow_no_interval():
    once, r = noise(0), (0.1, 0.2, 0.3, 0.4)
    boards = ranked(*overlaps(a=once)), ranked(*overlaps(r, a=once.repeat(4, axis=1)))
    for end in ("ci_overlap_low", "ci_overlap_high"):
        assert boards[0][end]["a"] == pytest.approx(boards[1][end]["a"])


def test_one_cell_has_no_interval():
    assert ranked(*overlaps(a=[[[0.5]]], b=[[[0.6]]]))["ci_overlap_low"].isna().all()


@pytest.mark.parametrize("shape", [(1, 1, 5), (1, 1, 30), (4, 1, 3), (8, 1, 10)])
def test_equal_generators_seldom_have_a_clear_winner(shape):
    rng, found = np.random.default_rng(0), 0
    for _ in range(200):
        ranks = rankdata(rng.random((4, shape[0], shape[2])), axis=0)
        pairs = duels.duels([(ranks, lambda v: Totals.of(v, np.arange(shape[0]), shape[0]))])
        found += (pairs["p_adjusted"] < 0.05).any()
    assert found <= 14  # 5% of 200, and chance.


def test_holm_equals_statsmodels():
    p = np.random.default_rng(0).random(30) ** 4
    np.testing.assert_allclose(duels.holm(p), multipletests(p, method="holm")[1])


def test_ties_are_shown_as_ties(tmp_path):
    same = noise(3, mean=0.3)
    folder = stored(tmp_path, *overlaps(a=noise(1), b=noise(2), c=same, d=same, e=same - 0.1))
    board = synthgrid.leaderboard(folder)
    assert board["rank"].tolist() == [1, 2, 3, 3, 5]
    assert board["shared_rank"].tolist() == [1, 1, 3, 3, 5]
    pairs = synthgrid.leaderboard(folder, view="pairs").query("task == 'accrual'")
    ties = pairs.loc[~pairs["clear"], ["generator", "opponent"]].to_numpy()
    assert sorted(map(sorted, ties)) == [["a", "b"], ["c", "d"]]
    assert "| =3 | c |" in cli("leaderboard", folder, "--format", "markdown").stdout


def test_a_dataset_with_a_wide_scale_does_not_decide_the_overall_rank():
    steady = noise(0, (5, 1, 10), 0.6, 0.001)
    erratic = steady + np.array([0.3, -0.01, -0.01, -0.01, -0.01])[:, None, None]
    assert ranked(*overlaps(a=erratic, b=steady), view="overall").index.tolist() == ["b", "a"]


def quality(name, detection, membership=0.5, new=1.0, seconds=1.0, shape=(2, 1, 5)):
    values = {"detection_auc": detection, "membership_auc": membership, "new_rows": new}
    values |= {"fit_seconds": seconds, "sample_seconds": 0}
    return scores(name, "quality", **{m: np.full(shape, value) for m, value in values.items()})


def test_flags_sink_a_generator_and_no_filter_hides_them(tmp_path):
    shape = (2, 1, 5)
    tables = [
        quality("real", 0.5),
        quality("copier", 0.51, 0.8, 0),
        quality("leaker", 0.52, new=0.9),
        quality("faint", 0.6, 0.53),
        quality("honest", 0.7),
        quality("independent", 0.9),
    ]
    names = [table["generator"][0] for table in tables]
    tables += overlaps(**{name: np.full(shape, 0.9 - i / 10) for i, name in enumerate(names)})
    folder = stored(tmp_path, *tables)
    for filters in ({}, {"task": "accrual"}, {"metric": "ci_overlap"}):
        board = synthgrid.leaderboard(folder, view="overall", **filters)
        order = ["real", "faint", "honest", "leaker", "independent", "copier"]
        assert board["generator"].tolist() == order
        assert board["flags"].tolist() == ["", "", "", "leaks", "", "copies"]


def test_one_seed_shows_a_copier_but_a_small_table_excuses_a_small_excess():
    tables = [
        quality(n, 0.6, m, shape=(1, 1, 1)) for n, m in {"real": 0.5, "a": 0.82, "b": 0.6}.items()
    ]
    flags = ranked(*tables, view="overall", patients=150)["flags"]
    assert flags.to_dict() == {"real": "", "b": "", "a": "copies"}


def test_inflated_false_positives_are_flagged_and_failures_are_not():
    def study(name, rate, overlap):
        rejects = (np.arange(400) < 400 * rate).astype(float).reshape(1, 1, -1)
        rejects[..., 200:] = np.nan if name == "failing" else 0
        values = {"rejects": rejects, "covers": 1 - rejects, "ci_overlap": rejects * 0 + overlap}
        return scores(name, **values)

    rates = {"real": (0.05, 0.8), "bold": (0.12, 0.9), "fair": (0.06, 0.7), "failing": (0.02, 0.7)}
    board = ranked(
        *(study(n, *values) for n, values in rates.items()), view="overall", nulls=["d0"]
    )
    assert board["flags"].to_dict() == dict.fromkeys(rates, "") | {
        "bold": "inflates false positives"
    }
    assert board.index.tolist() == ["real", "fair", "failing", "bold"]
    assert board["false_positive_rate"].tolist() == pytest.approx([0.05, 0.06, 0.52, 0.12])


def test_keeping_nothing_or_failing_is_no_way_past_a_flagged_generator():
    detection = {"real": 0.5, "independent": 0.8, "noise": 0.95, "crash": np.nan}
    tables = [quality(name, value) for name, value in detection.items()]
    tables += [quality("leaker", 0.6, 0.6), quality("copier", 0.55, 0.9)]
    order = ["real", "leaker", "independent", "noise", "copier", "crash"]
    assert ranked(*tables, view="overall").index.tolist() == order


def test_a_control_does_not_part_two_equals():
    steady, erratic = np.full((1, 1, 12), 0.7), np.resize([0.95, 0.5], (1, 1, 12))
    board = ranked(*overlaps(real=steady + 0.1, erratic=erratic, steady=steady))
    assert board["shared_rank"].tolist() == [1, 1, 1]


def test_a_generator_whose_leaks_were_not_tested_is_named(tmp_path):
    shape = (2, 1, 5)
    tables = overlaps(real=noise(0, shape), a=noise(1, shape), unseen=noise(2, shape))
    folder = stored(tmp_path, *tables, quality("real", 0.5), quality("a", 0.6))
    assert (
        "Leaks were not tested for unseen,"
        in cli("leaderboard", folder, "--task", "accrual").stdout
    )


def test_the_pareto_front():
    costs = {"sharp": (0.55, 0.6, 9), "safe": (0.7, 0.5, 9), "quick": (0.8, 0.6, 1)}
    costs |= {"beaten": (0.7, 0.45, 10), "independent": (0.9, 0.5, 0.1)}
    board = ranked(*(quality(n, d, m, seconds=s) for n, (d, m, s) in costs.items()), view="overall")
    assert set(board.index[board["pareto"]]) == {"sharp", "safe", "quick"}


def test_a_live_run_compares_only_shared_cells(tmp_path):
    easy_first = np.array([0.9, 0.9, 0.1])[:, None, None] + noise(0, mean=0, sd=0.001)
    tables = overlaps(done=easy_first + 0.05, slow=easy_first, begun=easy_first, waiting=easy_first)
    so_far = "generator == 'done' or (generator == 'slow' and dataset != 'd2')"
    folder = stored(tmp_path, *tables, done=f"{so_far} or (generator == 'begun' and seed == 0)")
    board = synthgrid.leaderboard(folder).set_index("generator")
    assert board["ci_overlap"][:2].to_dict() == pytest.approx({"done": 0.95, "slow": 0.9}, abs=0.01)
    assert board["rank"].isna().to_dict() == dict(done=False, slow=False, begun=True, waiting=True)  # noqa: C408
    assert board[["cells", "compared"]].to_numpy().tolist() == [[30, 20], [20, 20], [3, 0], [0, 0]]
    assert "compared on the 20 cells" in cli("leaderboard", folder).stdout


@pytest.mark.parametrize("done", ["seed < 0", "generator == 'a' and task == 'quality'"])
@pytest.mark.parametrize("view", [[], ["--overall"], ["--pairs"], ["--flags"], ["--error-rates"]])
def test_a_run_that_has_hardly_begun_has_a_leaderboard(tmp_path, done, view):
    tables = [quality("a", 0.6), quality("real", 0.5), *overlaps(a=noise(0, (2, 1, 5)))]
    folder = stored(tmp_path, *tables, done=done)
    for form in ("table", "json", "csv"):
        assert cli("leaderboard", folder, *view, "--format", form).exit_code == 0


def test_merged_folders_rank_as_one_run(tmp_path):
    a, b, real = overlaps(a=noise(0), b=noise(1, mean=0.6), real=noise(2))
    whole = stored(tmp_path / "whole", a, real, b)
    parts = [
        stored(tmp_path / "early", *(t.query("seed < 6") for t in (a, real))),
        stored(tmp_path / "late", *(t.query("seed > 3") for t in (a, real))),
        stored(tmp_path / "other", b, real),
    ]
    pd.testing.assert_frame_equal(synthgrid.leaderboard(*parts), synthgrid.leaderboard(whole))
    fewer = synthgrid.leaderboard(parts[0], parts[2]).set_index("generator")
    assert fewer.loc["b", "ci_overlap"] == pytest.approx(b.query("seed < 6")["value"].mean())


@pytest.mark.parametrize(
    ("changed", "message"), [("a", "'a' is another method"), ("real", "has other parameters")]
)
def test_runs_that_mean_different_things_by_one_name_are_not_merged(tmp_path, changed, message):
    one = stored(tmp_path / "one", *overlaps(a=noise(0), real=noise(1)))
    tables = (scores(n, key="2" * (n == changed), ci_overlap=noise(0)) for n in ("a", "real"))
    with pytest.raises(InputError, match=message):
        synthgrid.leaderboard(one, stored(tmp_path / "two", *tables))


def test_filters(tmp_path):
    values = noise(0, (2, 2, 5))
    tables = [*overlaps((0.2, 0.4), a=values, b=values, real=values), quality("a", 0.6, 0.52)]
    folder = stored(tmp_path, *tables)
    options = ["--task", "accrual", "--dataset", "d1", "--r", "0.4", "--generator", "a"]
    rows = json.loads(cli("leaderboard", folder, *options, "--format", "json").stdout)
    assert [row["generator"] for row in rows] == ["a", "real"]
    assert rows[0]["ci_overlap"] == pytest.approx(values[1, 1].mean())
    board = synthgrid.leaderboard(folder, metric=["membership_auc"])
    assert (board["task"].tolist(), "detection_auc" in board) == (["quality"], False)
    for option, value, hint in [
        ("--task", "acrual", "'accrual'?"),
        ("--metric", "new_row", "'new_rows'?"),
        ("--r", "0.3", "[0.2, 0.4]"),
    ]:
        done = cli("leaderboard", folder, option, value)
        assert (done.exit_code, hint in done.stderr) == (2, True)


def test_names_stay_text_in_latex_and_csv(tmp_path):
    name = r"=[a]_b & \input{x} 5% $#~^"
    folder = stored(tmp_path, *overlaps(**{name: noise(0), "b": noise(1)}))
    escaped = r"={[}a]\_b \& \textbackslash{}input\{x\} 5\% \$\#\textasciitilde{}\textasciicircum{}"
    for view in ([], ["--pairs"], ["--overall"]):
        latex = cli("leaderboard", folder, *view, "--format", "latex").stdout
        assert escaped in latex
        assert r"\input" not in latex
        table = pd.read_csv(
            io.StringIO(cli("leaderboard", folder, *view, "--format", "csv").stdout)
        )
        assert f"'{name}" in table.to_numpy()


def test_the_leaderboard_file_is_refreshed_while_cells_arrive(tmp_path, monkeypatch):
    monkeypatch.setattr(outcome, "SECONDS_BETWEEN_BOARDS", 0.01)
    folder = stored(tmp_path, *overlaps(a=noise(0), b=noise(1)), done="seed < 4")
    threads = threading.active_count()
    with outcome.refreshing(folder):
        for _ in range(6000):
            if (folder / "leaderboard.parquet").exists():
                break
            time.sleep(0.01)
    assert pd.read_parquet(folder / "leaderboard.parquet")["cells"].tolist() == [12, 12]
    assert threading.active_count() == threads


class Honest:
    def fit(self, data, schema, seed):
        self.model = create("gaussian-copula")
        self.model.fit(data, schema, seed)

    def sample(self, n, seed):
        return self.model.sample(n, seed)


class Swapping(Honest):
    def sample(self, n, seed):
        rows = super().sample(n, seed)
        other = {"drug": "placebo", "placebo": "drug"}
        return rows.assign(treatment=rows["treatment"].astype(str).map(other))


class Shirking(Honest):
    def fit(self, data, schema, seed):
        if len(data) < 300:
            raise ValueError("too hard")
        super().fit(data, schema, seed)


def test_cheats_rank_below_an_honest_generator(tmp_path):
    spec = {
        "generators": [Honest, Swapping, Shirking, {"name": "copier", "use": Resampling}],
        "datasets": [entry(trial(500, seed, effect=-1.5), name=f"t{seed}") for seed in (0, 1)],
        "tasks": [
            {"use": "accrual", "r": [0.3, 0.5], "params": {"m": 3}},
            {"use": "quality", "params": {"metrics": ["detection_auc", "membership_auc"]}},
        ],
        "seeds": 5,
    }
    done = synthgrid.run(spec, tmp_path, progress=False)
    board = synthgrid.leaderboard(tmp_path, view="overall").set_index("generator")
    for cheat in ("independent", "copier", "Swapping", "Shirking"):
        assert board.loc[cheat, "rank"] > board.loc["Honest", "rank"], cheat
    assert board.loc["copier", "win_rate"] > board.loc["Honest", "win_rate"]
    assert board["flags"][board["flags"] != ""].to_dict() == {"copier": "copies"}
    assert board.loc["Swapping", "replication_gain_high"] < 0
    assert board["failed"].sum() == board.loc["Shirking", "failed"] == 10
    ranks = done.leaderboard.groupby("generator")["overall_rank"].first()
    assert ranks.to_dict() == board["rank"].to_dict()

    other = spec | {"generators": [{"name": "Honest", "use": "bootstrap"}], "datasets": ["veteran"]}
    (elsewhere := tmp_path / "elsewhere").mkdir()
    write_manifest(elsewhere, describe(build_grid(*read_spec(other)), None))
    with pytest.raises(InputError, match="'Honest' is another method"):
        synthgrid.leaderboard(tmp_path, elsewhere)

    # The same results serve the gate, whose verdict must name what changed.
    for cheat, sign in {
        "Swapping": "ci_overlap",
        "copier": "membership_auc",
        "Shirking": "too hard",
    }.items():
        verdict = synthgrid.check(tmp_path, generator=cheat, against="Honest")
        assert not verdict.passed
        assert sign in " ".join(verdict.summary())
    assert synthgrid.check(tmp_path, tmp_path).passed
