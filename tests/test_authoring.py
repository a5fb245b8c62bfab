"""The docs for authors, run from their own text, and plug-ins and commands on one Ray."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import cli, trial
from outsiders import ended, eventually, install

import synthgrid
from synthgrid.data.settings import parse_yaml, read_yaml
from synthgrid.harness.ray_backend.start import embedded

ROOT = Path(__file__).parents[1]
DRAW = """
import sys
import pyarrow.parquet as parquet

train, out, rows, seed = sys.argv[1:]
table = parquet.ParquetFile(train).read()
parquet.write_table(table.slice(0, int(rows)), out)
"""


@pytest.fixture(scope="module", autouse=True)
def ray():
    """Started first, so that its workers know nothing of the tests' folders."""
    with embedded(1):
        yield


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_installed_plug_ins_of_each_kind_and_a_command_run_on_workers(tmp_path, monkeypatch):
    groups = tomllib.loads(*blocks("plugins.md", "toml"))["project"]["entry-points"]
    points = {
        group.removeprefix("synthgrid."): {k: v.removeprefix("acme_kit:") for k, v in names.items()}
        for group, names in groups.items()
    }
    code = [blocks("generators.md", "python")[0], "Acme = Jitter", *blocks("plugins.md", "python")]
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.chdir(tmp_path)
    install(tmp_path / "site", "acme_kit", "\n".join(code), points)
    table = trial()[["age", "weight", "died"]].assign(year=[2020, 2021] * 100)
    table.assign(sex=["f"] * 100 + ["m"] * 100).to_csv("admissions.csv", index=False)
    Path("draw.py").write_text(DRAW)
    spec = parse_yaml(*blocks("plugins.md", "yml"))
    command = [sys.executable, "draw.py", "{train}", "{out}", "{rows}", "{seed}"]
    spec["generators"].append({"use": "command", "params": {"sample_command": command}})
    try:
        done = synthgrid.run(spec | {"seeds": 1}, "results", progress=False)
    finally:
        del sys.modules["acme_kit"]
        synthgrid.metrics.METRICS._items.pop("mean_error")
    assert set(done.scores["status"]) == {"ok"}
    assert set(done.scores["dataset"]) == {"ward"}
    values = done.scores.set_index(["generator", "task", "metric"])["value"].to_dict()
    assert values["command", "quality", "age-gap"] == 0 < values["acme", "quality", "age-gap"]
    errors = [values[name, "means", "mean_error"] for name in ("command", "real", "acme")]
    assert errors[0] == pytest.approx(errors[1]) != errors[2]


def test_a_timeout_ends_the_program_and_removes_the_patients_folder(tmp_path):
    hang = 'ls "$0" > "$3"; echo $$ >> "$3"; trap "" TERM; exec sleep 600'
    command = ["sh", "-c", hang, "{train}", "{out}", "{rows}", tmp_path / "seen"]
    spec = {
        "generators": {"use": "command", "params": {"sample_command": command}},
        "datasets": {"name": "trial", "data": trial()[["age", "died"]]},
        "tasks": {"use": "quality", "params": {"metrics": ["validity"]}},
        "seeds": 1,
        "limits": {"timeout": 1},
    }
    scores = synthgrid.run(spec, tmp_path / "results", progress=False).scores
    assert set(scores.loc[scores["generator"] == "command", "status"]) == {"timeout"}
    train, pid = (tmp_path / "seen").read_text().split()
    assert train.endswith("train.parquet")
    assert eventually(lambda: ended(int(pid)) and not Path(train).parent.exists())


def test_the_tutorial_and_its_workflow_gate_a_new_generator(tmp_path, monkeypatch):
    [code], [spec], shell = (blocks("tutorial.md", kind) for kind in ("python", "yaml", "sh"))
    assert len("".join([code, spec, *shell]).splitlines()) < 30
    monkeypatch.chdir(tmp_path)
    Path("swap.py").write_text(code)
    Path("spec.yaml").write_text(spec)

    def run(lines):
        commands = map(shlex.split, lines)
        return [cli(*arguments) for program, *arguments in commands if program == "synthgrid"]

    checked, ranked, *_ = done = run("".join(shell).splitlines())
    assert [result.exit_code for result in done] == [0, 0, 0, 0]
    assert "warning" not in checked.stdout
    assert "Swap" in ranked.stdout
    Path("swap.py").write_text(code.replace("share=0.5", "share=0.1"))
    steps = read_yaml(ROOT / "examples/gate.yml")["jobs"]["gate"]["steps"]
    done = run(step["run"] for step in steps if "run" in step)
    assert [result.exit_code for result in done] == [0, 0, 1]
    assert "new_rows" in done[-1].stdout
    assert "<failure" in Path("gate.xml").read_text()
    assert Path("gate.md").read_text()
