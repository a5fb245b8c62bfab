"""Inputs that break other tools, where no test of a single part has them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, trial

import synthgrid
from synthgrid import InputError
from synthgrid.harness.grid import build_grid
from synthgrid.harness.spec import read_spec


def test_the_memory_of_distances_grows_with_the_rows_and_not_their_square():
    def peak(rows):
        rng = np.random.default_rng(0)
        loadings = rng.normal(size=(2, 19))
        tables = [pd.DataFrame(rng.normal(size=(rows, 2)) @ loadings) for _ in range(3)]
        tracemalloc.start()
        try:
            card = synthgrid.score(*tables, metrics=["dcr_ratio", "nndr", "membership_auc"])
            assert card.scores["dcr_ratio"] == pytest.approx(1, abs=0.3)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    warm = pd.DataFrame({"x": np.arange(30) / 7})
    synthgrid.score(warm, warm, warm, metrics="dcr_ratio")
    assert peak(30_000) < min(1e9, 15 * peak(3_000))


def test_fewer_rows_than_columns_give_a_result_or_name_the_minimum():
    rng = np.random.default_rng(0)
    real, synthetic = (pd.DataFrame(rng.normal(size=(15, 40))) for _ in range(2))
    card = synthgrid.score(real, synthetic, metrics=["column_shapes", "pair_trends", "privacy"])
    assert 0 < card.scores["column_shapes"] < 1
    assert all(card.reasons[name] for name, value in card.scores.items() if value is None)
    spec = {"generators": [], "datasets": {"name": "t", "data": real[:5]}, "tasks": "quality"}
    with pytest.raises(InputError, match="the minimum is 10 and 2"):
        build_grid(*read_spec(spec))


SPEC = """\
generators: [bootstrap]
datasets:
  - path: t.csv
    id: patient
    missing: [-99, NA]
tasks: [quality]
"""


def grid_of(folder, text):
    trial().to_csv(folder / "t.csv", index=False)
    (folder / "spec.yaml").write_bytes(text.encode())
    return build_grid(*read_spec(folder / "spec.yaml"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SPEC.replace("\n", " \r\n"),
        SPEC.replace(" ", "\xa0"),
        SPEC.replace("patient", "\uff30atient"),
    ],
    ids=["windows", "no-break spaces", "wide letters"],
)
def test_a_spec_as_people_save_it_is_the_same_grid(tmp_path, text):
    keys = [[series.key for series in grid_of(tmp_path, t).series] for t in (text, SPEC)]
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    id", "\tid", "line 4.*Indent with spaces"),
        ("generators", "```yaml\ngenerators", "line 1.*Remove the code fence"),
        ("t.csv", r'"C:\data\t.csv"', "line 3.*forward slashes"),
        ("id: patient", "id:", r"id\[0\]: it has no value"),
        ("[-99, NA]", "-99, NA", "missing: write several words as a list"),
        ("NA", "\u201cNA\u201d", "missing: write straight quotes"),
    ],
)
def test_a_mistyped_spec_is_refused_with_the_mend(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        grid_of(tmp_path, SPEC.replace(old, new))


def test_no_expression_in_a_spec_or_a_table_is_run(tmp_path):
    code = f"open('{tmp_path / 'ran'}', 'w')"
    for line, message in (
        (f"prepare: !!python/object/apply:open ['{tmp_path / 'ran'}', w]", "not valid YAML"),
        (f'where: {{age: "{code}"}}', "no row has"),
        (f'where: {{"{code}": 1}}', "there is no column"),
        (f'prepare: "{code}"', "file.py"),
    ):
        with pytest.raises(InputError, match=message):
            grid_of(tmp_path, SPEC.replace("id: patient", line))
    frame = trial().rename(columns={"age": code}).replace({"Lyon": f"={code}"})
    analysis = {**ROLES["analysis"], "covariates": [code, "site"]}
    data = synthgrid.data.load_dataset({"name": "t", "data": frame, **ROLES, "analysis": analysis})
    assert synthgrid.tasks.analyse(data)
    assert not (tmp_path / "ran").exists()
