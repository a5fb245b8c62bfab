"""`synthgrid synthesize`, `synthgrid audit`, and the budget in a grid's results."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Resampling, cli, cohort, trial

import synthgrid
from synthgrid.generators import Traits
from synthgrid.harness.ray_backend import start
from synthgrid.metrics.distinguishing import best_attack

LEAKY = Path(__file__).with_name("leaky.py")
DOMAIN = {
    "age": {"kind": "integer", "min": 18, "max": 100},
    "weight": {"kind": "continuous", "min": 30, "max": 200, "nullable": True},
    "site": {"kind": "categorical", "levels": ["Cork", "Lyon", "Oslo", "Riga"]},
    "died": {"kind": "boolean", "levels": [0, 1]},
}
CARD = {"id": "patient", "keep": [*DOMAIN], "columns": DOMAIN}


def test_the_output_has_the_inputs_columns_and_types_and_none_of_its_text(tmp_path):
    frame = cohort(400).astype({"age": "int16", "marker": "float32", "site": "string"})
    notes = [f"seen by Dr {i}" if i % 3 == 0 else None for i in range(400)]
    frame = frame.assign(
        stage=pd.Categorical(frame["stage"], ["III", "II", "I", "secret"], ordered=True),
        seen=frame["seen"].dt.tz_localize("Europe/Oslo"),
        mrn=np.arange(400) + 1_000_000_001,
        name=[f"Patient {i % 390}" for i in range(400)],
        notes=notes,
        surname=[f"Smith{i % 40}" for i in range(400)],
        day=frame["seen"].dt.date,
        grade=np.resize(["1", "2"], 400),
        kids=pd.array(np.resize([0, 3, None, 1], 400), "Int16"),
        bp=[f"{100 + i % 61}/{60 + i % 37}" for i in range(400)],
        remark=["son of the mayor", *["none", "fasting", "late"] * 133],
    )
    frame.to_parquet(tmp_path / "in.parquet")
    options = ["--generator", "gaussian-copula", "--rows", 2000, "--out", tmp_path / "out.parquet"]
    done = cli("synthesize", tmp_path / "in.parquet", *options)
    assert done.exit_code == 0
    assert "Free text, left blank: name, notes, surname." in done.stdout
    assert all(word in done.stdout for word in ("Fidelity", "Privacy", "membership_auc"))
    out = pd.read_parquet(tmp_path / "out.parquet")
    assert (list(out), len(out)) == (list(frame), 2000)
    typed = ["age", "marker", "weight", "site", "female", "seen", "died", "mrn", "grade", "kids"]
    assert out[typed].dtypes.equals(frame[typed].dtypes)
    assert out["stage"].dtype == pd.CategoricalDtype(["III", "II", "I"], ordered=True)
    assert (set(out["grade"]), type(out["day"][0])) == ({"1", "2"}, type(frame["day"][0]))
    assert out["bp"].notna().all()
    assert out["mrn"].is_unique
    assert not out["mrn"].isin(frame["mrn"]).any()
    assert out[["name", "notes"]].isna().all(axis=None)
    assert set(out["remark"].dropna()) == {"none", "fasting", "late"}


class Jitter(Resampling):
    def __init__(self):
        super().__init__(lambda rows: rows.assign(marker=rows["marker"] * 1.001))


class Sly:
    """An honest generator, but for one row in fifty."""

    def fit(self, data, schema, seed):
        self.data = data

    def sample(self, n, seed):
        real = self.data.sample(n // 50, random_state=seed)
        return pd.concat([cohort(n - len(real), seed), real], ignore_index=True)


@pytest.mark.parametrize("generator", ["bootstrap", "smote", Jitter, Sly])
def test_a_copier_writes_nothing_however_few_rows_are_asked_for(generator, tmp_path):
    release = synthgrid.synthesize(cohort(1000), generator, 3, out=tmp_path / "out.csv")
    assert release.copies
    assert release.table is None
    assert not [*tmp_path.iterdir()]


def test_fresh_patients_pass_and_twins_hide_no_copier():
    class Fresh(Sly):
        def sample(self, n, seed):
            return cohort(n, seed)

    assert sum(bool(synthgrid.synthesize(cohort(80), Fresh, seed=s).copies) for s in range(8)) == 0
    for times, generator in ((2, "bootstrap"), (4, "bootstrap"), (3, "smote")):
        assert synthgrid.synthesize(pd.concat([cohort(60)] * times), generator).copies


def test_the_command_refuses_unless_told_and_overwrites_nothing(tmp_path):
    trial().to_csv(tmp_path / "in.csv", index=False)
    command = ["synthesize", tmp_path / "in.csv", "--generator", "bootstrap", "--out"]
    done = cli(*command, tmp_path / "out.csv")
    assert (done.exit_code, (tmp_path / "out.csv").exists()) == (1, False)
    assert "repeat a real patient exactly" in done.stderr
    done = cli(*command, tmp_path / "out.csv", "--allow-copies", "--json")
    assert (done.exit_code, json.loads(done.stdout)["scores"]["new_rows"]) == (0, 0)
    out = pd.read_csv(tmp_path / "out.csv")
    assert (list(out), len(out)) == (list(trial()), 200)
    assert not out["patient"].astype(str).str.contains("P").any()
    assert cli(*command, tmp_path / "in.csv", "--allow-copies").exit_code == 2


def test_the_released_model_is_the_one_that_is_checked():
    fits = []

    class Counted(Sly):
        def fit(self, data, schema, seed):
            fits.append(len(data))

        def sample(self, n, seed):
            return cohort(n, seed)

    release = synthgrid.synthesize(cohort(200), Counted, 160)
    assert (fits, release.scorecard.rows) == ([160], {"real": 160, "synthetic": 160, "holdout": 40})


def test_a_patients_visits_stay_together_under_a_fresh_identifier():
    table = synthgrid.synthesize("epilepsy", "gaussian-copula", 70, allow_copies=True).table
    assert table.groupby("subject")["trt"].agg(["size", "nunique"]).eq([4, 1]).all(axis=None)
    assert table["subject"].nunique() == 70


def test_a_private_release_draws_secret_noise_and_is_never_gated(tmp_path, monkeypatch):
    monkeypatch.setattr("synthgrid.metrics.copying.exact_copies", None)
    trial(1000).to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "card.yaml").write_text(json.dumps(CARD))
    options = [
        "--generator",
        "mst",
        "--epsilon",
        3,
        "--rows",
        300,
        "--card",
        tmp_path / "card.yaml",
    ]
    for name in "ab":
        done = cli("synthesize", tmp_path / "in.csv", *options, "--out", tmp_path / f"{name}.csv")
        assert done.exit_code == 0
    assert "CONFIDENTIAL. Privacy" in done.stdout
    assert "Spent: epsilon 3, delta 1e-06" in done.stdout
    first, second = (pd.read_csv(tmp_path / f"{name}.csv") for name in "ab")
    assert list(first) == ["patient", "site", "age", "weight", "died"]
    assert not first.equals(second)
    assert abs(first["age"].mean() - 60) < 6


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_one_patient_cannot_change_the_form_of_a_private_release(suffix, tmp_path):
    levels = {
        "word": ["normal", "≥40 kg/m²"],
        "flag": [False, True],
        "dose": [0.5, 1, 2],
        "count": [0, 1, "3+"],
        "reply": ["yes", "no", "unsure", "N/A"],
    }
    columns = {k: {"kind": "categorical", "levels": v, "nullable": True} for k, v in levels.items()}
    columns["age"] = {"kind": "integer", "min": 0, "max": 5}
    columns["seen"] = {
        "kind": "date",
        "min": "2020-01-01",
        "max": "2020-12-31",
        "format": "%d/%m/%Y",
    }
    usual = ["normal,No,1,0,N/A,2,03/04/2020", "normal,No,2,1,yes,3,03/04/2020"] * 300
    found = []
    for added in ([], ["≥40 kg/m²,Yes,0.5,3+,unsure,9,"]):
        (tmp_path / "in.csv").write_text("\n".join([",".join(columns), *usual, *added]))
        out = tmp_path / f"out{len(added)}.{suffix}"
        generator = {"use": "dp-ctgan", "params": {"updates": 1}}
        release = synthgrid.synthesize(
            tmp_path / "in.csv", generator, 500, out=out, columns=columns
        )
        assert ("1 of age, 1 of seen" in release.notes[-1]) == bool(added)
        table = (
            pd.read_csv(out, dtype=str, na_filter=False)
            if suffix == "csv"
            else pd.read_parquet(out)
        )
        found.append((table.dtypes.to_dict(), {k: set(table[k].dropna()) for k in [*levels]}))
        exact = {"use": "mst", "params": {"epsilon": 1000}}
        table = synthgrid.synthesize(tmp_path / "in.csv", exact, 500, columns=columns).table
        assert (table["reply"] == "N/A").mean() == pytest.approx(0.5, abs=0.15)
        assert table["seen"].dt.month.isin([3, 4]).mean() > 0.95
    assert found[0] == found[1]
    assert "≥40 kg/m²" in found[0][1]["word"]


def test_a_private_release_filters_rows_however_they_are_spelt():
    frame = trial(600).assign(arm=np.resize(["A", " a", "B"], 600))
    found = synthgrid.synthesize(frame, "mst", 9, where={"arm": "A"}, **CARD).scorecard.rows
    assert found["real"] + found["holdout"] == 400


def test_a_private_plug_in_gets_a_seed_that_nobody_knows():
    seeds = []

    class Mine(Resampling):
        traits = Traits(private=True)

        def fit(self, data, schema, seed):
            seeds.append(seed)
            super().fit(data, schema, seed)

        def report(self):
            return {"epsilon": 1, "delta": 0}

    for _ in range(2):
        synthgrid.synthesize(trial(), Mine, 10, **CARD)
    assert seeds[0] != seeds[1]


@pytest.mark.parametrize(
    ("frame", "generator", "options", "words"),
    [
        (trial(), "mst", {"rows": 9}, "lacks that of patient, enrolled, site"),
        (trial(), "mst", CARD, "how many `rows`"),
        (trial(), {"use": "mst", "params": {"delta": 0.01}}, {"rows": 9, **CARD}, "Lower it"),
        (trial(), {"use": "aim", "wrap": "per-class"}, {"rows": 9, **CARD}, "takes none"),
        (trial(20), "arf", {}, "cannot be checked"),
        (cohort().assign(patient_id=np.arange(500) // 2), "arf", {}, "'patient_id' may identify"),
        (cohort().assign(tel=5550000 + 7 * np.arange(500)), "arf", {}, "'tel' may identify"),
        (cohort().assign(RecordID=np.arange(500) * 3), "arf", {}, "'RecordID' may identify"),
        (cohort().rename(columns={"seen": "dob"}), "arf", {}, "'dob' may identify"),
        (trial().assign(pid=np.arange(200) // 3), "arf", {"drop": "pid"}, "'pid' may .* repeats"),
        (
            pd.concat([trial(), trial()[:1]]),
            "mst",
            {
                "rows": 9,
                "keep": ["patient", *DOMAIN],
                "columns": DOMAIN | {"patient": "identifier"},
            },
            "and repeats",
        ),
        (
            trial().assign(age="6,5"),
            "mst",
            {"rows": 9, **CARD},
            "100% of column 'age' does not fit",
        ),
        (trial(), "arf", {"out": "out.xlsx"}, "CSV or Parquet"),
    ],
)
def test_what_is_unsafe_is_refused(frame, generator, options, words):
    with pytest.raises(synthgrid.InputError, match=words):
        synthgrid.synthesize(frame, generator, **options)


def test_the_bound_is_sound_and_near_the_truth_for_randomised_response():
    def world(rng, chance, n):
        return pd.DataFrame({"answer": rng.random(n) < chance, "noise": rng.normal(size=n)})

    rng, truthful = np.random.default_rng(0), np.e / (1 + np.e)
    found = best_attack(world(rng, truthful, 3000), world(rng, 1 - truthful, 3000), 0)
    assert 0.8 < found.epsilon < 1
    assert best_attack(world(rng, 0.5, 300), world(rng, 0.5, 300), 0).epsilon == 0
    perfect = best_attack(world(rng, 1, 100), world(rng, 0, 100), 0)
    limit = 0.025 ** (1 / 60)
    assert perfect.epsilon == perfect.ceiling == pytest.approx(np.log(limit / (1 - limit)))


@pytest.fixture(scope="module")
def _ray():
    with start.embedded():
        yield


@pytest.mark.usefixtures("_ray")
@pytest.mark.parametrize(
    ("generator", "refuted"),
    [
        (["bootstrap"], True),
        ([f"{LEAKY}:ReadsBounds"], True),
        ([f"{LEAKY}:SilentMST"], True),
        ([f"{LEAKY}:SilentGAN"], True),
        (["mst"], False),
    ],
)
def test_the_audit_catches_broken_generators_and_passes_a_sound_one(generator, refuted):
    done = cli("audit", *generator, "--fits", 100, "--json")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["refuted"], found["failed"]) == (refuted, refuted, 0)
    assert found["claimed_epsilon"] == pytest.approx(1, abs=0.01)


@pytest.mark.usefixtures("_ray")
def test_a_fit_that_fails_on_the_outlier_is_a_leak():
    class Fussy:
        def fit(self, data, schema, seed):
            assert data["dose"].notna().all()
            self.data = data

        def sample(self, n, seed):
            return self.data.sample(n, replace=True)

    found = synthgrid.audit(Fussy, fits=80, progress=False)
    assert (found.refuted, found.failed) == (True, 40)


@pytest.mark.usefixtures("_ray")
def test_results_hold_the_budget_and_say_where_it_is_conditional(tmp_path):
    inferred = {"name": "inferred", "data": trial(), **CARD, "columns": DOMAIN | {"age": "integer"}}
    spec = {
        "generators": [{"use": "mst", "sweep": {"epsilon": [1, 3]}}],
        "datasets": [{"name": "declared", "data": trial(), **CARD}, inferred],
        "tasks": [{"use": "quality", "params": {"metrics": ["column_shapes"]}}],
        "seeds": 2,
    }
    scores = synthgrid.run(spec, tmp_path, progress=False).scores.set_index("metric")
    spent = scores.loc["epsilon"]
    targets = spent["generator"].map({"mst (epsilon=1)": 1, "mst (epsilon=3)": 3})
    assert len(spent) == 8
    assert (spent["value"] / targets).between(0.99, 1).all()
    for row in scores.loc["domain_from_data"].itertuples():
        assert row.value == (row.dataset == "inferred") == row.reason.endswith("rows, of: age")
    assert "For mst (epsilon=" in cli("leaderboard", tmp_path).stdout
