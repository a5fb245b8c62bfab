"""The commands' output, and the refusal of bad specs."""

import importlib.metadata
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import cli, write_spec

import synthgrid
from synthgrid.harness import runner

ODD_NAME = "=1+1 [red]|<b>"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    shutil.copy(Path(__file__).with_name("faulty.py"), folder)
    broken = {"name": "gen", "use": "faulty.py:Faulty", "params": {"fault": "raises", "rows": 68}}
    generators = [{"name": ODD_NAME, "use": "bootstrap"}, broken, {**broken, "name": "gen_v2"}]
    spec = write_spec(folder, generators=generators, datasets=["veteran", "udca"], r=[0.5], seeds=2)
    done = cli("run", spec, "--out", folder / "out")
    assert done.exit_code == 1
    assert "boom" in done.stderr
    assert done.stdout == cli("leaderboard", folder / "out").stdout
    return folder / "out"


def test_status_names_the_failures(results):
    done = cli("status", results)
    assert done.exit_code == 1
    assert "20 of 20 cells done, 4 failed (complete)" in done.stdout
    assert done.stdout.count("RuntimeError: boom") == 2


def test_the_table_shows_both_rules_and_ratios(results):
    text = cli("leaderboard", results).stdout
    assert text.index("accrual, calibrated") < text.index("accrual, published")
    assert ODD_NAME in text
    assert "0.357 (0.217, 0.59)" in text  # exp(-1.0287), the hazard ratio of udca
    assert "at random" in text


def test_names_stay_text_in_every_format(results):
    board = synthgrid.leaderboard(results)
    records = json.loads(cli("leaderboard", results, "--format", "json").stdout)
    assert [record["generator"] for record in records] == board["generator"].tolist()
    table = pd.read_csv(io.StringIO(cli("leaderboard", results, "--format", "csv").stdout))
    assert table["ci_overlap"].tolist() == pytest.approx(board["ci_overlap"].tolist())
    assert f"'{ODD_NAME}" in set(table["generator"])
    assert r"=1+1 \[red\]\|\<b\>" in cli("leaderboard", results, "--format", "markdown").stdout


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("generators", "tvae-reference"),
        ("datasets", "colon"),
        ("metrics", "ci_overlap"),
        ("tasks", "accrual"),
    ],
)
def test_list(kind, name):
    records = json.loads(cli("list", kind, "--json").stdout)
    assert name in [record["name"] for record in records]
    assert all(record["summary"] and record.get("credit", True) for record in records)
    assert name in cli("list", kind).stdout


def test_a_dataset_function_is_found_beside_its_spec(tmp_path):
    (tmp_path / "ward.py").write_text(
        "import pandas as pd\ndef ward():\n    return pd.DataFrame({'age': [*range(40, 70)] * 2})\n"
    )
    spec = write_spec(
        tmp_path, generators=[], datasets=["ward.py:ward"], tasks="quality", seeds="3"
    )
    assert synthgrid.dry_run(spec).cells == 6


@pytest.mark.parametrize("command", ["status", "leaderboard", "report"])
def test_a_folder_without_results_is_bad_input(command, tmp_path):
    done = cli(command, tmp_path)
    assert done.exit_code == 2
    assert "holds no results" in done.stderr


GOOD = "generators: [bootstrap]\ndatasets: [colon]\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "seed: 3", "unknown key 'seed'. Did you mean 'seeds'?"),
        (GOOD + "limits: {time_out: 3}", "limits: unknown key 'time_out'. Did you mean 'timeout'?"),
        (GOOD + "r: [0.1, 20]", "r[1]: Input should be less than 1"),
        (GOOD + "r: []", "r: Value should have at least 1 item"),
        (GOOD + "seeds: 0", "seeds: give a count"),
        (GOOD + "seeds: 1000000\nr: " + str([i / 50 for i in range(1, 20)]), "the limit is"),
        (GOOD + "tasks: [acrual]", "tasks[0]: unknown task 'acrual'. Did you mean 'accrual'?"),
        (GOOD + "tasks: [{use: accrual, params: {m: 1}}]", "tasks[0]: m: Input should be"),
        (GOOD + "datasets: [gbsg]", "line 3: found duplicate key"),
        (GOOD + "\tr: 1", "not valid YAML on line 3"),
        (GOOD + "r: 2020-13-45", "a date or number is not valid"),
        (GOOD.replace("bootstrap", "mine.py:__name__"), "is no class or function"),
        (GOOD.replace("colon", "{path: ~nobody-here/t.csv}"), "there is no file"),
        (GOOD + "tasks: [{use: quality, params: {metrics: [dcr_ration]}}]", "mean 'dcr_ratio'?"),
        (GOOD + "tasks: [{use: prediction, params: {learners: xgb}}]", "Did you mean 'xgboost'?"),
        (GOOD + "tasks: [quality]\nr: 0.99", "the minimum is 10 and 2"),
        (GOOD.replace("colon", "wilms"), "Give the dataset an `analysis`"),
        (GOOD + LAUGHS, "aliases expand"),
        ("[" * 5000, "nested too deeply"),
        ("", "a spec is a YAML mapping"),
        ("generators: [bootstrap]", "datasets: this key is required"),
        (GOOD.replace("bootstrap", "botstrap"), "generators[0]: unknown generator 'botstrap'. Did"),
        (GOOD.replace("bootstrap", "bootstrap, bootstrap"), "2 entries are called 'bootstrap'"),
        (GOOD.replace("bootstrap", "{name: real, use: bootstrap}"), "name of a control"),
        (GOOD.replace("bootstrap", "{use: tvae-reference, params: {epoch: 1}}"), "mean 'epochs'"),
        (GOOD.replace("bootstrap", "minee.py:Mine"), "Did you mean 'mine.py'?"),
        (GOOD.replace("bootstrap", "mine.py:Mien"), "Did you mean 'Mine'?"),
        (GOOD.replace("bootstrap", "mine.py"), "Write it as file.py:Name"),
        (GOOD.replace("bootstrap", "mine.py:Mine"), "has no method `sample`"),
        (GOOD.replace("bootstrap", "absent.module:Mine"), "cannot import 'absent.module'"),
        (GOOD.replace("colon", "colom"), "datasets[0]: unknown dataset 'colom'. Did you mean 'col"),
        (GOOD.replace("colon", "{path: absent.csv}"), "there is no file"),
        (
            GOOD.replace("colon", "{use: colon, analysis: {model: cox, tiem: time}}"),
            "datasets[0].analysis: unknown key 'tiem'. Did you mean 'time'?",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_spec_is_refused_before_ray_starts(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(runner, "connected", None)
    (tmp_path / "mine.py").write_text("class Mine:\n    def fit(self, data, schema, seed): ...\n")
    (tmp_path / "spec.yaml").write_text(text)
    done = cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "out")
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_version_is_the_installed_one():
    assert cli("--version").stdout == f"synthgrid {importlib.metadata.version('synthgrid')}\n"
