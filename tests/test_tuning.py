"""Searching a generator's space, on a real Ray."""

import os

import numpy as np
import pandas as pd
import pytest
from helpers import Resampling, cohort, write_spec
from ruamel.yaml import YAML
from typer.testing import CliRunner

import synthgrid
from synthgrid import InputError
from synthgrid.data import load_dataset
from synthgrid.generators import Span, Traits
from synthgrid.harness.cli import app
from synthgrid.harness.ray_backend.start import embedded
from synthgrid.tasks.quality import Quality


@pytest.fixture(scope="module", autouse=True)
def _ray():
    with embedded(2):
        yield


def spec(*generators, frame=None, **rest):
    data = {"name": "cohort", "data": cohort(600) if frame is None else frame, "target": "died"}
    return {"generators": generators, "datasets": [data], "tasks": ["quality"], "seeds": 2, **rest}


def test_it_finds_the_known_best_and_never_sees_a_tested_patient(tmp_path):
    class Shifted:
        traits = Traits(space={"shift": Span(0.0, 30.0), "fault": [False, True]})

        def __init__(self, shift=30.0, fault=False):
            self.shift, self.fault = shift, fault

        def fit(self, data, schema, seed):
            data["marker"].to_csv(tmp_path / f"{self.shift}.csv", index=False)
            assert not self.fault, "boom"
            self.data = data

        def sample(self, n, seed):
            rows = self.data.sample(n, replace=True, random_state=seed)
            return rows.assign(weight=rows["weight"] + self.shift)

    frame = cohort(600).assign(marker=np.arange(600) + 0.5)
    tuned = synthgrid.tune(spec(Shifted, frame=frame), metric="column_shapes", trials=10)
    trials = tuned.trials.join(pd.DataFrame(tuned.trials["params"].tolist()))
    assert (len(trials), trials["params"][0]) == (10, {"shift": 30.0, "fault": False})
    assert trials["fault"].any()
    assert trials["reason"].str.contains("boom").equals(trials["fault"].rename("reason"))
    (best,) = tuned.entries
    assert best["params"] == {"shift": trials["shift"][~trials["fault"]].min(), "fault": False}
    data = load_dataset(spec(frame=frame)["datasets"][0])
    tested = np.any([Quality().withholding(data)(data, 0.2, seed) for seed in (0, 1)], axis=0)
    seen = {x for path in tmp_path.glob("*.csv") for x in pd.read_csv(path)["marker"]}
    assert seen <= set(frame["marker"][~tested])
    assert len(seen) == pytest.approx(0.75 * np.sum(~tested), abs=2)
    assert "Shifted" in tuned.as_yaml()


def test_the_command_prints_entries_that_run_and_gives_all_one_budget(tmp_path):
    cohort(400).to_csv(tmp_path / "cohort.csv", index=False)
    rest = {"datasets": [{"path": "cohort.csv", "target": "died"}], "seeds": 1}
    rest["tasks"] = [{"use": "quality", "params": {"metrics": ["detection_auc"]}}]
    wrapped = {"use": "tvae", "params": {"embedding_dim": 8}, "wrap": ["per-class"]}
    wrapped["resources"] = {"gpu": 0}
    path = write_spec(tmp_path, generators=["gan", wrapped, "bootstrap"], **rest)
    done = CliRunner().invoke(app, ["tune", str(path), "--trials", "2", "--updates", "5"])
    assert done.exit_code == 0, done.output
    assert "2 trials each, of 5 updates" in done.stdout
    entries = YAML(typ="safe").load(done.stdout)["generators"]
    assert [(e["use"], e["params"]["updates"]) for e in entries] == [("gan", 5), ("tvae", 5)]
    assert (entries[1]["params"]["embedding_dim"], entries[1]["wrap"][0]["use"]) == (8, "per-class")
    assert [e.get("resources") for e in entries] == [None, {"gpu": 0}]
    path = write_spec(tmp_path, generators=entries, **rest)
    status = synthgrid.run(path, tmp_path / "out", progress=False).status
    assert (status.done, status.failed) == (4, 0)


def test_any_choices_can_be_searched_and_a_dead_trial_or_a_small_table_costs_only_itself(capfd):
    class Sized:
        traits = Traits(space={"dims": [(1, 2), (3, 4)], "rate": list(np.logspace(-3, -1, 3))})

        def __init__(self, dims=(5, 6), rate=0.5):
            self.dims = dims

        def fit(self, data, schema, seed):
            if self.dims == (5, 6):
                os._exit(1)
            self.data = data

        def sample(self, n, seed):
            return self.data.sample(n, replace=True, random_state=seed)

    given = spec(Sized)
    given["datasets"].append({"name": "tiny", "data": cohort(50), "target": "died"})
    tuned = synthgrid.tune(given, metric="hellinger", trials=3, progress=False)
    assert tuned.trials["reason"].str.contains("crashed").tolist() == [True, False, False]
    (entry,) = YAML(typ="safe").load(tuned.as_yaml())["generators"]
    assert entry["params"]["dims"] in ([1, 2], [3, 4])
    assert "such patients: tiny" in tuned.as_yaml()
    assert "Traceback" not in capfd.readouterr().err


class Unbounded(Resampling):
    traits = Traits(space={"change": Span(0.0, 1.0, log=True)})


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (spec("bootstrap"), {}, "no generator has anything to tune"),
        (spec("ctgan"), {"metric": "detection"}, "Did you mean 'detection_auc'"),
        (spec("ctgan"), {"trials": 0}, "1 to 10,000 trials"),
        (spec(Unbounded), {}, "above 0 if it is logarithmic"),
        (spec({"use": "arf", "resources": {"cpus": 3}}), {}, "no node has room for a fit of arf"),
        (spec("ctgan", seeds=30), {}, "Use fewer seeds"),
        (spec({"use": "ctgan", "sweep": {"pac": [1, 2]}}), {}, "has a `sweep`"),
    ],
)
def test_a_search_that_cannot_work_is_refused(given, options, message):
    with pytest.raises(InputError, match=message):
        synthgrid.tune(given, **options)
