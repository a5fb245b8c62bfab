"""The command adapter: what a program is given, what its key covers, and what is left behind."""

import copy
import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import awkward, cli, fitted, trial, write_spec
from outsiders import ended, eventually

from synthgrid import InputError
from synthgrid.data import Schema, SynthgridError
from synthgrid.data.settings import parse_yaml
from synthgrid.generators import create
from synthgrid.harness.recipes import generator_recipes
from synthgrid.harness.spec import GeneratorEntry

COPY = ["sh", "-c", 'cp "$0" "$1"', "{train}", "{out}", "{rows}"]


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


def recipe(folder, **params):
    return next(generator_recipes(GeneratorEntry(use="command", params=params), folder))


def test_a_table_of_every_kind_survives_the_exchange(temporary):
    frame = awkward().assign(mixed=[1, "one"] * 20, case=["AA", "Aa"] * 20)
    schema = Schema.infer(frame, {"mixed": "categorical"})
    generator = fitted("command", frame, schema, sample_command=COPY)
    sample = generator.sample(40, 0)
    assert "patient" not in sample
    pd.testing.assert_frame_equal(*(pd.DataFrame(schema.encode(t)) for t in (sample, frame)))
    assert generator.sample(0, 0).shape == (0, frame.shape[1])


def test_levels_that_come_back_as_text_are_recognised_and_unknown_ones_kept(temporary):
    pd.DataFrame({"died": ["1", "0", "7"], "flag": ["TRUE", None, "FALSE"]}).to_parquet("r.parquet")
    command = [*COPY[:3], "r.parquet", *COPY[4:], "{train}"]
    sample = fitted("command", awkward()[["died", "flag"]], sample_command=command).sample(3, 0)
    assert sample.to_dict("list") == {"died": [1, 0, "7"], "flag": [True, None, False]}


def test_it_fits_once_in_private_and_each_sample_gets_the_model(temporary, tmp_path):
    log, text = tmp_path / "log", "$(touch owned); {braces} *"
    fit = 'mkdir "$2/deep"; cp "$0" "$2/deep/rows"; cp "$1" "$3.json"; ls -ld .. >> "$3"'
    draw = 'cp "$0/deep/rows" "$1"; rm -r "$0"; ls ..  | grep train; echo "$2 $3" "$TMPDIR" >> "$4"'
    generator = fitted(
        "command",
        trial(50),
        fit_command=["sh", "-c", fit, "{train}", "{schema}", "{model}", log],
        sample_command=["sh", "-c", draw, "{model}", "{out}", "n={rows},{seed}", text, log],
    )
    for each, seed in ((generator, 3), (copy.deepcopy(generator), 2**40 + 4), (generator, 5)):
        assert list(temporary.iterdir()) == []
        assert each.sample(50, seed)["age"].equals(trial(50)["age"])
    mode, *draws = log.read_text().splitlines()
    assert mode.startswith("drwx------")
    for line, seed in zip(draws, (3, 4, 5), strict=True):
        assert line.startswith(f"n=50,{seed} {text} {temporary}/synthgrid-command-")
    columns = {c["name"]: c for c in json.loads(Path(f"{log}.json").read_text())["columns"]}
    assert columns["site"]["levels"] == ["Cork", "Lyon", "Oslo"]
    assert (columns["age"]["kind"], columns["age"]["min"]) == ("integer", trial(50)["age"].min())


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("exit 3", "sh exited with status 3"),
        ("kill -9 $$", "sh died of signal 9"),
        ("true", "wrote no readable Parquet file"),
        ('echo Lyon Oslo Cork > "$1"', "wrote no readable Parquet file"),
    ],
)
def test_a_failure_quotes_no_rows_and_leaves_none(temporary, capfd, ending, message):
    command = ["sh", "-c", f'cat "$0"; echo Lyon >&2; {ending}', *COPY[3:]]
    with pytest.raises(SynthgridError, match=message) as failed:
        fitted("command", trial(), sample_command=command).sample(5, 0)
    assert "Lyon" not in repr(failed.value) + "".join(capfd.readouterr())
    assert list(temporary.iterdir()) == []


def test_check_generator_shows_the_output_since_its_rows_are_made_up(temporary, tmp_path):
    params = {"sample_command": ["sh", "-c", "echo no such package >&2; false", *COPY[3:]]}
    spec = write_spec(tmp_path, generators={"use": "command", "params": params}, datasets="colon")
    done = cli("check-generator", spec)
    assert done.exit_code == 1
    assert "Its output in runs:\nno such package" in done.stdout


def test_what_a_program_leaves_running_is_ended(temporary, tmp_path):
    command = ["sh", "-c", 'cp "$0" "$1"; sleep 600 & echo $! > "$3"', *COPY[3:], tmp_path / "pid"]
    fitted("command", trial(), sample_command=command).sample(5, 0)
    assert eventually(lambda: ended(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize("start", [["sh", "code/draw.sh"], ["./code/draw.sh"]])
def test_its_files_are_in_its_key_and_travel_with_it(temporary, tmp_path, start):
    here, there = tmp_path / "here", tmp_path / "there"
    (here / "code").mkdir(parents=True)
    (here / "code/draw.sh").write_text("#!/bin/sh\n. code/aid.sh")
    (here / "code/draw.sh").chmod(0o700)
    (here / "code/aid.sh").write_text('cp "$1" "$2"')
    params = {"sample_command": [*start, *COPY[3:]], "files": "code/aid.sh"}
    shutil.copytree(here, there)
    keys = [recipe(here, **params).key, recipe(there, **params).key]
    for name in ("other.sh", "draw.sh", "aid.sh"):
        with (there / "code" / name).open("a") as file:
            file.write("\n# edited")
        keys.append(recipe(there, **params).key)
    assert [keys.index(key) for key in keys] == [0, 0, 0, 3, 4]
    sent = pickle.dumps(recipe(here, **params))
    shutil.rmtree(here)
    generator = pickle.loads(sent).make()
    generator.fit(trial(), Schema.infer(trial()), 0)
    assert generator.sample(200, 0)["age"].equals(trial()["age"])


def test_an_environments_interpreter_runs_where_it_is(temporary, tmp_path):
    (tmp_path / "env/bin").mkdir(parents=True)
    (tmp_path / "env/bin/python").symlink_to(sys.executable)
    made = create("command", sample_command=["env/bin/python", *COPY[3:]]).sample_command
    assert (made.arguments[0], made.files) == (str(tmp_path / "env/bin/python"), {})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("{}", "'sample_command'. Give it under `params`"),
        ("{sample_command: cp a b}", "write a list"),
        ("{sample_command: [no-such-program]}", "there is no program 'no-such-program'"),
        ("{sample_command: [cp, {train}, {rows}]}", "needs '{out}'"),
        ("{sample_command: [cp, {trian}]}", "Did you mean 'train'"),
        ("{sample_command: [cp, [a]]}", "each argument is text"),
        ("{sample_command: [cp, {out}, {rows}]}", "no command reads the training rows"),
        ("{sample_command: [cp, {out}, {rows}], fit_command: [cp, {train}]}", "only '{model}'"),
        ("{sample_command: [cp, {out}, {rows}], fit_command: [cp, {out}]}", "has no value"),
        ("{sample_command: [cp, {train}, {out}, {rows}], files: [gone.R]}", "cannot read .*gone.R"),
    ],
)
def test_bad_settings_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        create("command", **parse_yaml(params))
