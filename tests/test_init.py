"""`synthgrid init`: a spec that runs, and that holds no patient."""

import re
import socket

import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, cli, dataset, trial
from sas_files import write_catalog, write_sas7bdat

from synthgrid import InputError
from synthgrid.data import load_dataset
from synthgrid.generators import create
from synthgrid.harness.grid import build_grid
from synthgrid.harness.spec import read_spec
from synthgrid.harness.starter import init
from synthgrid.tasks import Sampler, Split
from synthgrid.tasks.quality import Quality


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def started(frame):
    frame.to_csv("t.csv", index=False)
    path = init("t.csv")
    return path.read_text(), loaded(path)


def loaded(path):
    (data,) = build_grid(*read_spec(path)).datasets
    return data


def test_a_bare_csv_file_is_scored_offline_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    trial().to_csv("t.csv", index=False)
    done = cli("init", "t.csv")
    assert (done.exit_code, done.stdout) == (0, (tmp_path / "t.yaml").read_text())
    (tmp_path / "bare.yaml").write_text("{generators: [], datasets: {path: t.csv}, tasks: quality}")
    monkeypatch.chdir("/")
    data, task = loaded(tmp_path / "t.yaml"), Quality(["column_shapes"])
    assert data.fingerprint() == loaded(tmp_path / "bare.yaml").fingerprint()
    split, generator = Split(data, task.withholding(data)(data, 0.2, 0)), create("bootstrap")
    generator.fit(split.frame, split.schema, 0)
    (score,) = task.score(split, Sampler(generator, split.schema, 0))
    assert score.value > 0.9


def test_the_guessed_roles_are_the_trials_once_they_are_filled_in(tmp_path):
    text, data = started(trial())
    assert (data.id, data.arm, data.analyses) == ("patient", None, {})
    text = text.replace("treated: ..., control: ...", "treated: drug, control: placebo")
    (tmp_path / "t.yaml").write_text(re.sub(r"(?m)^( +)# (?!target)", r"\1", text))
    analysis = {**ROLES["analysis"], "covariates": []}
    assert loaded("t.yaml").fingerprint() == dataset(analysis=analysis).fingerprint()


def test_identifiers_text_and_questions_are_shown_and_no_patient_is():
    rows = np.arange(200)
    frame = trial().assign(
        nhs_number=rows * 7 + 4_000_000,
        notes=[f"secret remark {row // 2}" for row in rows],
        seen=["03/04/2020", "05/06/2020"] * 100,
        stage=rows % 3 + 1,
        died=trial()["died"] + 1,
    )
    frame.loc[0, "treatment"] = "secret"
    text, data = started(frame)
    for line in (
        "nhs_number: identifier",
        "- notes  # Likely free text",
        "- seen  # Left out until this is settled: is the day or the month first",
        "stage: integer  # Few values",
        "control: ...}  # Levels: drug, placebo.",
        "event: {column: died, value: ...}}  # Levels: 1, 2.",
    ):
        assert line in text
    assert not re.search(r"secret|P0|Lyon|\b4000|03/04|" + str(frame["months"][1]), text)
    assert set(frame) - set(data.frame) == {"patient", "nhs_number", "notes", "seen"}


def test_names_of_columns_stay_text():
    names = ["null", "True", "1e3", "a: b", "x #y", 'say "a\\b"', "two\nseeds: 9", "*a", "é\xa0b"]
    names += ["arm, }\n- ctgan", "2020-01-01", "<<", "!!python/name:os.system", "\U000e0001"]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, 4, (40, len(names))), columns=names)
    frame["day\n?"] = "03/04/2020"
    assert list(started(frame)[1].frame) == names


def test_several_rows_a_patient():
    frame = trial(40).merge(pd.DataFrame({"week": [0, 4]}), how="cross")
    data = started(frame)[1]
    assert (data.id, data.visit, data.patients) == ("patient", "week", 40)


def test_a_catalog_beside_a_sas_file_is_named(tmp_path):
    write_sas7bdat(pd.DataFrame({"sex": [1, 2] * 20}), tmp_path / "t.sas7bdat", {"sex": "SEX"})
    write_catalog(tmp_path / "formats.sas7bcat", {"SEX": {1: "female", 2: "male"}})
    (tmp_path / "specs").mkdir()
    assert loaded(init("t.sas7bdat", "specs/t.yaml")).schema["sex"].levels == ("female", "male")


def test_a_sheet_and_a_url_are_carried_over(tmp_path):
    with pd.ExcelWriter("t.xlsx") as book:
        trial(20).to_excel(book, sheet_name="1", index=False)
        trial(30).to_excel(book, sheet_name="2", index=False)
    assert "Say `sheet: ...`" in cli("init", "t.xlsx").stderr
    assert cli("init", f"file://{tmp_path}/t.xlsx", "--sheet", "2").exit_code == 0
    assert loaded("t.yaml").patients == 30


def test_nothing_is_overwritten_and_no_spec_is_written_that_would_not_run(tmp_path):
    trial(5).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="the minimum is"):
        init("t.csv")
    assert not (tmp_path / "t.yaml").exists()
    done = cli("init", "t.csv", "--out", "t.csv")
    assert (done.exit_code, "exists" in done.stderr) == (2, True)
    assert load_dataset({"path": "t.csv"}).patients == 5
