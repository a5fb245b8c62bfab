"""Grids on one real Ray: results, resuming, changed specs and faulty generators."""

import errno
import json
import os
import random
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from buckets import local_bucket
from faulty import faulty
from helpers import COX, ROLES, Resampling, cli, cohort, entry, trial, untimed

import synthgrid
from synthgrid.data import Dataset
from synthgrid.generators import Traits
from synthgrid.harness import parts
from synthgrid.harness.ray_backend.start import embedded
from synthgrid.tasks import Score, Task

FAULTY = Path(__file__).with_name("faulty.py")
CELL = ["task", "dataset", "generator", "r", "seed"]


@pytest.fixture(scope="module", autouse=True)
def _ray():
    with embedded(2, gpus=1):  # Ray takes the count on trust.
        yield


@pytest.fixture
def run(tmp_path):
    def run(out="out", retry_failed=False, keep_tables=False, **spec):
        spec = {"generators": ["bootstrap"], "datasets": [entry()], "r": [0.3], "seeds": 2, **spec}
        options = {"retry_failed": retry_failed, "keep_tables": keep_tables}
        done = synthgrid.run(spec, tmp_path / out, progress=False, **options)
        assert not done.scores.duplicated([*CELL, "analysis", "variant", "metric"]).any()
        assert len(pd.read_parquet(tmp_path / out / "scores")) == len(done.scores)
        return done

    return run


@pytest.fixture
def bucket():
    with local_bucket() as found:
        yield found


def test_a_run_stores_scores_a_leaderboard_and_provenance(run, tmp_path):
    done = run(r=[0.2, 0.4])
    assert done.computed == done.status.done == 12
    assert set(done.scores["generator"]) == {"bootstrap", "real", "independent"}
    pd.testing.assert_frame_equal(synthgrid.load(tmp_path / "out"), done.scores)
    board = pd.read_parquet(tmp_path / "out/leaderboard.parquet")
    pd.testing.assert_frame_equal(board, synthgrid.leaderboard(tmp_path / "out"))
    assert board["variant"].tolist() == ["calibrated"] * 3 + ["published"] * 3
    overlap = done.scores.query("variant == 'calibrated' and metric == 'ci_overlap'")
    means = overlap.groupby("generator")["value"].mean().sort_values(ascending=False)
    assert board["generator"][:3].tolist() == means.index.tolist()
    assert board["ci_overlap"][:3].tolist() == pytest.approx(means.tolist())
    assert synthgrid.trials(tmp_path / "out")["order_interaction"].notna().all()
    text = (tmp_path / "out/provenance.json").read_text()
    assert json.loads(text)["runs"][0]["versions"]["ray"].startswith("2.61")
    assert "P0001" not in text
    assert "Lyon" not in text
    assert set(done.scores["metric"]) <= set(synthgrid.metrics.METRICS.all())


def test_only_new_cells_are_computed_and_they_equal_a_fresh_run(run):
    first = run()
    assert run().computed == 0
    assert run(seeds=3).computed == 3
    grown = run(seeds=3, generators=["sequential-trees", "bootstrap"])
    assert grown.computed == 3
    assert len(grown.scores.merge(first.scores)) == len(first.scores)
    fresh = run("fresh", seeds=3, generators=["sequential-trees", "bootstrap"])
    pd.testing.assert_frame_equal(untimed(grown.scores), untimed(fresh.scores))
    estimates = fresh.scores.query("generator == 'bootstrap' and metric == 'estimate'")
    assert estimates["value"].nunique() == 3


def test_superseded_cells_are_archived_and_come_back(run, tmp_path):
    other = {**entry(trial(seed=1)), "name": "other"}
    first = run(datasets=[entry(), other])
    frame = trial()
    frame.loc[frame["died"].idxmin(), "died"] = np.nan
    changed = run(datasets=[entry(frame), other])
    assert (changed.computed, changed.archived) == (6, 6)
    archived = pd.read_parquet(tmp_path / "out/archive")
    assert len(archived) == (first.scores["dataset"] == "trial").sum()
    again = run(datasets=[entry(), other])
    assert again.computed == 0
    pd.testing.assert_frame_equal(again.scores, first.scores)


def test_names_and_default_values_do_not_change_a_key(run):
    run(generators=["sequential-trees"])
    renamed = {"name": "cart", "use": "sequential-trees", "params": {"min_leaf": 5}}
    done = run(generators=[renamed], datasets=[{**entry(), "name": "new"}], limits={"timeout": 99})
    assert done.computed == 0
    assert set(done.scores["dataset"]) == {"new"}
    swept = run(generators=[{"use": "sequential-trees", "sweep": {"min_leaf": [5, 9]}}])
    assert swept.computed == 2
    assert "sequential-trees (min_leaf=9)" in set(swept.scores["generator"])


def test_editing_a_plug_in_recomputes_its_cells_only(run, tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(FAULTY.read_text())
    first = run(generators=["bootstrap", f"{plugin}:Careless"])
    plugin.write_text(FAULTY.read_text().replace("replace=True)", "replace=True).head(5)"))
    done = run(generators=["bootstrap", f"{plugin}:Careless"])
    assert (first.status.failed, done.computed, done.status.failed) == (0, 2, 2)


def test_tasks_that_share_a_split_share_one_fit_on_one_thread(run, tmp_path):
    log = tmp_path / "fits"
    tasks = ["accrual", {"name": "few", "use": "accrual", "params": {"m": 3}, "r": [0.3, 0.5]}]
    done = run(generators=[{"use": f"{FAULTY}:Counting", "params": {"log": str(log)}}], tasks=tasks)
    assert done.computed == 18
    assert len(log.read_text().split()) == 4
    assert done.scores.query("metric == 'threads'")["value"].tolist() == [1] * 6


@pytest.mark.parametrize("copyable", [True, False])
def test_a_tasks_scores_do_not_depend_on_the_tasks_that_share_its_fit(run, copyable):
    class Stateful:
        def fit(self, data, schema, seed):
            self.data, self.rng = data, np.random.default_rng(seed)
            self.lock = None if copyable else threading.Lock()

        def sample(self, n, seed):
            return self.data.sample(n, replace=True, random_state=self.rng)

    few = {"name": "few", "use": "accrual", "params": {"m": 3}}
    both = untimed(run(generators=[Stateful], tasks=[few, "accrual"]).scores)
    alone = untimed(run("alone", generators=[Stateful]).scores)
    pd.testing.assert_frame_equal(both.query("task == 'accrual'").reset_index(drop=True), alone)


def test_classes_and_functions_from_a_notebook_run(run):
    class Swapped(Resampling):
        def sample(self, n, seed):
            sample = super().sample(n, seed)
            return sample.assign(treatment=sample["treatment"].cat.rename_categories(swap))

    swap = {"drug": "placebo", "placebo": "drug"}
    analyses = {"cox": COX, "own": {"model": lambda data: (data["age"].mean(), 1.0)}}
    spec = {"generators": ["bootstrap", Swapped], "limits": {"timeout": 60}}
    spec["datasets"] = [entry(trial(600), analysis=None, analyses=analyses)]
    done = run(**spec)
    assert done.status.failed == 0
    assert set(done.scores["analysis"]) == {"cox", "own", ""}
    assert done.leaderboard.query("generator == 'Swapped'")["rank"].tolist() == [4, 4]
    assert run(**spec).computed == 0
    swap["drug"] = "other"
    assert run(**spec).computed == 2


def test_quality_and_prediction_share_one_fit_and_rank_shuffled_columns_last(run, tmp_path):
    log = tmp_path / "fits"
    counting = {"use": f"{FAULTY}:Counting", "params": {"log": str(log)}}
    data = {"name": "cohort", "data": cohort(1500), "target": "died", "sensitive": "female"}
    tasks = ["quality", {"use": "prediction", "params": {"learners": "linear"}}]
    done = run(generators=[counting], datasets=[data], tasks=tasks, r=None)
    assert (done.status.failed, len(log.read_text().split())) == (0, 2)
    assert set(done.scores["r"]) == {0.2}
    assert set(done.scores["metric"]) - {"threads"} <= set(synthgrid.metrics.METRICS.all())
    board = done.leaderboard.set_index(["task", "generator"])
    assert board.xs("independent", level=1)["rank"].tolist() == [3, 3]
    assert board.loc[("prediction", "real"), "utility_ratio"] == 1
    assert board.loc[("quality", "Counting"), "new_rows"] == 0
    assert board.loc[("quality", "real"), "membership_auc"] == pytest.approx(0.5, abs=0.06)


def test_a_spec_chooses_metrics_and_adds_its_own(run, tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text("def ratio(real, synthetic):\n    return len(synthetic) / len(real)\n")

    def broken(real, synthetic, holdout):
        return 1 / (len(synthetic) - 140)

    metrics = ["column_shapes", f"{mine}:ratio", {"use": broken, "name": "odd"}]
    tasks = [{"use": "quality", "params": {"metrics": metrics, "details": True}}]
    done = run(tasks=tasks)
    board = done.leaderboard.set_index("generator")
    assert board["ratio"].to_dict() == {"bootstrap": 1, "independent": 1, "real": 60 / 140}
    assert board["odd"].isna().to_dict() == {"bootstrap": True, "independent": True, "real": False}
    assert "ZeroDivisionError" in done.status.problems["reason"][0]
    assert "age" in set(done.scores.query("metric == 'column_shapes_detail'")["analysis"])
    assert run(tasks=tasks).computed == 0
    mine.write_text(mine.read_text().replace("return", "return 2 *"))
    assert run(tasks=tasks).computed == 6


def test_wrappers_go_round_any_generator_and_are_part_of_its_key(run):
    def grid(converter):
        wrap = ["per-class", {"use": "discretise", "params": {"converter": converter}}]
        return run(generators=["bootstrap", {"use": Resampling, "wrap": wrap}], seeds=1)

    done = grid("random-forest")
    assert (done.computed, done.status.failed) == (4, 0)
    assert "Resampling + per-class + discretise" in set(done.scores["generator"])
    assert [grid(converter).computed for converter in ("random-forest", "boosting")] == [0, 1]


def test_a_neural_cell_is_the_same_on_any_worker_and_one_that_diverges_fails(run):
    short = {"use": "ctgan", "params": {"updates": 5, "batch_size": 50}}
    wild = {"name": "wild", "use": "tvae", "params": {"updates": 5, "learning_rate": 1e30}}
    scores = run(generators=[short, wild]).scores
    (reason,) = scores.loc[scores["generator"] == "wild", "reason"].unique()
    assert "training diverged" in reason
    assert "failed" not in set(scores.loc[scores["generator"] == "ctgan", "status"])
    alone = untimed(run("alone", generators=[short], seeds=[1]).scores)
    assert len(alone.merge(scores)) == len(alone)


def test_fits_share_a_gpu_and_show_their_progress(tmp_path, capfd):
    class Paired(Resampling):
        """Each of two fits waits for the other, so they must hold the one GPU at once."""

        traits = Traits(gpu=0.5)

        def fit(self, data, schema, seed, context):
            super().fit(data, schema, seed)
            (tmp_path / f"{seed}.started").touch()
            since = time.monotonic()
            while len([*tmp_path.glob("*.started")]) < 2 or time.monotonic() < since + 4.5:
                context.progress(0.42)
                time.sleep(0.05)

        def report(self):
            return {"gpus": ray.get_runtime_context().get_assigned_resources().get("GPU", 0)}

    class Plain(Resampling):
        report = Paired.report

    import ray

    spec = {"generators": [Paired, Plain], "datasets": [entry()], "r": [0.3], "seeds": 2}
    scores = synthgrid.run({**spec, "limits": {"timeout": 60}}, tmp_path / "out").scores
    shares = scores[scores["metric"] == "gpus"].groupby("generator")["value"].agg(list)
    assert shares.to_dict() == {"Paired": [0.5, 0.5], "Plain": [0, 0]}
    assert "Paired on trial 42%" in capfd.readouterr().err


def test_a_task_of_the_user_runs(run):
    class Size(Task):
        headline = ("hellinger",)

        def score(self, split, sampler):
            return [Score("hellinger", 1 / len(sampler.draw(4)))]

        def score_real(self, split):
            return [Score("hellinger", np.nan)]

    board = run(tasks=[Size]).leaderboard.set_index("generator")
    assert board["hellinger"].to_dict() == {"bootstrap": 0.25, "independent": 0.25, "real": 1}
    assert board["rank"].tolist() == [1, 1, 3]


FAULTS = {
    "raises": ("failed", "RuntimeError: boom 42 (faulty.py, line"),
    "quotes": ("failed", "ValueError: bad row {'site': '*', 'treatment': '*', 'age': #"),
    "exits": ("failed", "SystemExit"),
    "hangs": ("timeout", "over 2 s"),
    "segfaults": ("failed", "crashed"),
    "hoards": ("out-of-memory", "over 0.5 GB"),
}


def test_a_faulty_generator_costs_only_its_own_cell(run, capfd):
    spec = {"r": np.arange(5, 41).tolist(), "seeds": 1, "limits": {"timeout": 2, "memory_gb": 0.5}}
    spec["r"] = [percent / 100 for percent in spec["r"]]
    done = run(
        generators=[
            *(faulty(fault, 140) for fault in FAULTS),
            faulty("raises", 0) | {"name": "sound"},
        ],
        **spec,
    )
    assert (done.status.done, done.status.failed) == (9 * 36, len(FAULTS))
    scores = untimed(done.scores).set_index("generator").drop(columns="key")
    sound = scores.loc["sound"].query("r != 0.3").reset_index(drop=True)
    for fault, (status, reason) in FAULTS.items():
        lost = scores.loc[fault].query("r == 0.3")
        assert set(lost["status"]) == {status}, fault
        assert reason in lost["reason"].iloc[0]
        assert lost["value"].isna().all()
        assert "ci_overlap" in set(lost["metric"])
        kept = scores.loc[fault].query("r != 0.3").reset_index(drop=True)
        pd.testing.assert_frame_equal(kept, sound)
    board = done.leaderboard.query("variant == 'calibrated'").set_index("generator")
    overlap = sound.query("variant == 'calibrated' and metric == 'ci_overlap'")["value"]
    assert board.loc["hangs", "ci_overlap"] == pytest.approx(overlap.sum() / 36)
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "Lyon" not in printed.err + "".join(done.scores["reason"].unique())


def test_when_every_cell_times_out_the_leaderboard_shows_it_and_a_new_limit_reruns_them(run):
    done = run(limits={"timeout": 1e-6})
    assert set(done.scores["status"]) == {"timeout"}
    assert done.leaderboard["failed"].tolist() == [2] * 6
    assert done.leaderboard["ci_overlap"].tolist() == [0] * 6
    assert run(limits={"timeout": 1e-6}).computed == 0
    assert run().status.failed == 0


def test_failed_cells_are_rerun_on_request(run):
    run(generators=[faulty("raises", 140)])
    assert run(generators=[faulty("raises", 140)]).computed == 0
    assert run(generators=[faulty("raises", 140)], retry_failed=True).computed == 2


@pytest.mark.parametrize("damage", ["cut short", "one bit"])
def test_a_damaged_part_is_named_and_only_its_cells_are_lost(run, tmp_path, capfd, damage):
    run(seeds=1)
    before = set((tmp_path / "out/scores").iterdir())
    whole = run()
    (part,) = set((tmp_path / "out/scores").iterdir()) - before
    content = bytearray(part.read_bytes())
    values = pq.read_metadata(part).row_group(0).column(parts.SCHEMA.names.index("value"))
    content[values.dictionary_page_offset + 100] ^= 1
    part.write_bytes(content[:100] if damage == "cut short" else content)
    with pytest.raises(synthgrid.InputError, match=f"{part.name} is damaged. Run the spec again"):
        synthgrid.load(tmp_path / "out")
    again = run()
    assert again.computed == 3
    assert f"{part.name} is damaged" in capfd.readouterr().err
    assert (tmp_path / "out/damaged" / part.name).exists()
    pd.testing.assert_frame_equal(untimed(again.scores), untimed(whole.scores))


def test_a_full_disk_stops_the_run_and_loses_nothing_stored(run, tmp_path, monkeypatch):
    def full(table, file, **options):
        file.write(b"PAR1")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run(seeds=1)
    with monkeypatch.context() as patch:
        patch.setattr(pq, "write_table", full)
        with pytest.raises(synthgrid.InputError, match=r"No space left.*the same command"):
            run()
    assert len([*(tmp_path / "out/scores").iterdir()]) == 1
    assert run().computed == 3


def test_a_run_reads_and_resumes_at_urls(bucket, run, tmp_path):
    s3, url = bucket
    s3.pipe_file(f"{url}/trial.csv", trial().to_csv(index=False).encode())
    trial().to_csv(tmp_path / "trial.csv", index=False)
    spec = {"generators": ["bootstrap"], "datasets": [{"path": f"{url}/trial.csv", **ROLES}]}

    def remote(**changes):
        whole = {**spec, "r": [0.3], "seeds": 2, **changes}
        return synthgrid.run(whole, f"{url}/out", progress=False, keep_tables=True)

    assert [remote(seeds=seeds).computed for seeds in (1, 2, 2)] == [3, 3, 0]
    assert (remote(seeds=1).archived, remote().computed) == (3, 0)
    here = run(datasets=[{"path": tmp_path / "trial.csv", **ROLES}])
    pd.testing.assert_frame_equal(untimed(synthgrid.load(f"{url}/out")), untimed(here.scores))
    assert len(pd.read_parquet(f"{url[5:]}/out/scores", filesystem=s3)) == len(here.scores)
    assert "6 of 6" in cli("status", f"{url}/out").stdout
    assert "bootstrap" in cli("leaderboard", f"{url}/out").stdout
    assert cli("check", f"{url}/out", "--baseline", tmp_path / "out").exit_code == 0
    assert s3.exists(synthgrid.report(f"{url}/out"))
    first = synthgrid.load(f"{url}/out").query("metric == 'fit_seconds'")["value"].tolist()
    again = remote(tasks=[{"use": "accrual", "params": {"patience": 60}}]).scores
    assert again.query("metric == 'fit_seconds'")["value"].tolist() == first


def test_kept_tables_give_new_metrics_the_scores_of_a_refit(run, tmp_path):
    class Drifting(Resampling):
        """Each draw depends on those before it, and on the global generator."""

        def fit(self, data, schema, seed):
            super().fit(data, schema, seed)
            self.drawn = 0
            with open(log, "a") as file:
                file.write("fit ")

        def sample(self, n, seed):
            self.drawn += n
            return super().sample(n, self.drawn).assign(age=[random.randint(30, 90)] * n)

        def report(self):
            return {"drawn": self.drawn}

    def chance(real, synthetic):
        return random.random()

    def grid(out="out", metrics=("validity",), m=3, **options):
        log_file.write_text("")
        tasks = [{"use": "quality", "params": {"metrics": metrics}}]
        tasks.append({"use": "accrual", "params": {"m": m, "patience": 50 + len(metrics)}})
        limits = {"memory_gb": 0.5}
        done = run(out, generators=[Drifting], tasks=tasks, limits=limits, **options)
        assert done.status.failed == 0
        return done.scores, len(log_file.read_text().split())

    log = str(log_file := tmp_path / "fits")
    first, fits = grid(keep_tables=True)
    assert fits == 4
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.glob("out/**/*"))
    more = ("validity", "column_shapes", "new_rows", chance)
    rescored, fits = grid(metrics=more)
    assert fits == 0
    refitted, fits = grid("fresh", metrics=more)
    assert (fits, (tmp_path / "fresh/tables").exists()) == (4, False)
    pd.testing.assert_frame_equal(untimed(rescored), untimed(refitted), check_exact=True)
    times = [s[s["metric"].str.endswith("_seconds")]["value"].tolist() for s in (first, rescored)]
    assert times[0] == times[1]

    other_draws, fits = grid(metrics=more, m=4)
    assert fits == 2
    pd.testing.assert_frame_equal(untimed(other_draws), untimed(grid("fresh", more, m=4)[0]))
    for path in tmp_path.glob("out/tables/*/*seed0*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert grid(metrics=more[:2])[1] == 2


def test_results_of_format_1_resume(run, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("results_format_1"), tmp_path / "out")
    stored = json.loads((tmp_path / "out/provenance.json").read_text())["datasets"]["trial"]
    monkeypatch.setattr(Dataset, "fingerprint", lambda self: stored["hash"])  # Its table is gone.
    before = synthgrid.load(tmp_path / "out").query("generator != 'broken'")
    done = run(seeds=3)
    assert (done.computed, done.archived) == (3, 2)
    assert len(done.scores.merge(before)) == len(before)


def test_a_folder_of_other_files_or_a_later_format_is_left_alone(run, tmp_path):
    (tmp_path / "out/scores").mkdir(parents=True)
    with pytest.raises(synthgrid.InputError, match="from elsewhere"):
        run()
    (tmp_path / "out/provenance.json").write_text('{"format_version": 99}')
    with pytest.raises(synthgrid.InputError, match="Upgrade synthgrid"):
        run()


def test_a_generator_can_run_on_part_of_the_grid(run):
    datasets = [entry(), "veteran"]
    whole = run("whole", datasets=datasets, seeds=3)
    part = {"use": "bootstrap", "only": {"datasets": "veteran", "seeds": [0, 2]}}
    done = run(generators=[part], datasets=datasets, seeds=3)
    assert done.computed == done.status.cells == done.status.done == 12 + 2
    wanted = "generator != 'bootstrap' or (dataset == 'veteran' and seed != 1)"
    pd.testing.assert_frame_equal(untimed(done.scores), untimed(whole.scores.query(wanted)))
    assert set(done.leaderboard["compared"]) == {2}
    assert run(generators=[part], datasets=datasets, seeds=3).computed == 0
    assert run(datasets=datasets, seeds=3).computed == 4
    narrowed = run(generators=[part], datasets=datasets, seeds=3)
    assert (narrowed.computed, narrowed.archived, narrowed.status.done) == (0, 4, 14)


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        ({"use": "bootstrap", "only": {"datasets": ["vetran"]}}, "no dataset 'vetran'.*veteran"),
        ({"use": "bootstrap", "only": {"seeds": 3}}, "no seed 2"),
        ({"use": "independent", "only": {"seeds": 1}}, "a control runs on the whole grid"),
    ],
)
def test_a_part_must_lie_within_the_grid(run, generator, message):
    with pytest.raises(synthgrid.InputError, match=message):
        run(generators=[generator], datasets=["veteran"])


def test_updates_budget_the_generators_whose_entries_set_none(tmp_path):
    tvae = {"use": "tvae", "resources": {"gpu": 0}}
    own = {**tvae, "name": "own", "params": {"epochs": 1}}
    swept = {**tvae, "sweep": {"updates": [1]}}
    spec = {"datasets": [entry()], "tasks": [{"use": "quality", "params": {"metrics": "validity"}}]}
    spec |= {"generators": ["bootstrap", tvae, own, swept], "seeds": 1}
    assert synthgrid.run(spec, tmp_path, updates=3, progress=False).computed == 6
    spec["generators"][1] = {**tvae, "params": {"updates": 3}}
    assert synthgrid.run(spec, tmp_path, progress=False).computed == 0


@pytest.mark.parametrize("gpu", [0, 0.5])
def test_converters_share_one_fit_and_score_as_they_would_alone(run, tmp_path, gpu):
    log = tmp_path / "fits"

    class Counted(Resampling):
        traits = Traits(gpu=gpu)

        def __init__(self):
            self.change, self.draws = Resampling().change, 0

        def fit(self, data, schema, seed):
            with log.open("a") as file:
                file.write(".")
            super().fit(data, schema, seed)

        def sample(self, n, seed):
            self.draws += 1
            return super().sample(n, seed + self.draws)

    def wrapped(name, **params):
        return {"name": name, "use": Counted, "wrap": {"use": "discretise", "params": params}}

    generators = [wrapped("a"), wrapped("b", converter="boosting"), wrapped("c", bins=3)]
    tasks = [{"use": "quality", "params": {"metrics": ["column_shapes", "pair_trends"]}}]
    shared = run(generators=generators, tasks=tasks, seeds=1)
    assert (log.read_text(), shared.status.failed) == ("..", 0)
    generators = [{**generator, "resources": {"gpu": 0}} for generator in generators]
    alone = run("alone", keep_tables=True, generators=generators, tasks=tasks, seeds=1)
    assert log.read_text() == "....."
    pd.testing.assert_frame_equal(untimed(shared.scores), untimed(alone.scores))
    assert shared.scores.query("metric == 'column_shapes'")["value"].nunique() == 5


def test_a_secret_parameter_is_not_stored(run, tmp_path):
    class Hosted(Resampling):
        def __init__(self, api_token, headers, region):
            super().__init__()

    params = {"api_token": "tk-123", "headers": {"Authorization": "tk-456"}, "region": "north"}
    assert not run(generators=[{"use": Hosted, "params": params}], seeds=1).status.failed
    stored = (tmp_path / "out/provenance.json").read_text()
    assert "north" in stored
    assert "tk-" not in stored
