"""The standard suite: its shipped results, and a new generator that is ranked against them."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import Resampling, cli, untimed

import synthgrid
from synthgrid.harness.grid import build_grid
from synthgrid.harness.manifest import read_manifest
from synthgrid.harness.ray_backend.start import embedded
from synthgrid.harness.spec import read_spec
from synthgrid.harness.suites import fixed_keys, suite_folder

SUITE = "standard-1"
SHIPPED = suite_folder(SUITE)
CELL = ["task", "dataset", "generator", "r", "seed"]


@pytest.fixture(scope="module", autouse=True)
def _ray():
    with embedded(2):
        yield


def test_the_shipped_results_are_whole_and_those_of_the_spec():
    status, grid = synthgrid.status(SHIPPED), build_grid(*read_spec(SHIPPED / "spec.yaml"))
    assert status.done == status.cells == synthgrid.dry_run(SHIPPED / "spec.yaml").cells
    # If a key has changed, this suite can no longer be run. Add its next version.
    stored = read_manifest(SHIPPED)["series"]
    assert stored == [{**series.labels, "r": [*series.r]} for series in grid.series]


def test_the_shipped_scores_come_out_again(tmp_path):
    spec = fixed_keys(SUITE) | {"generators": "sequential-trees", "datasets": "gbsg", "seeds": [7]}
    again = untimed(synthgrid.run(spec, tmp_path, progress=False).scores)
    shipped = untimed(synthgrid.load(SHIPPED).merge(again[CELL].drop_duplicates()))
    # A booster's splits may turn on the last bit, which depends on the processor.
    pd.testing.assert_frame_equal(again, shipped, atol=0.03)


def test_a_new_generator_is_ranked_against_the_baseline_without_running_it(tmp_path, monkeypatch):
    few = fixed_keys(SUITE) | {"datasets": "gbsg", "seeds": 2}
    monkeypatch.setattr("synthgrid.harness.spec.fixed_keys", lambda name: few)
    run = synthgrid.run({"suite": SUITE, "generators": Resampling}, tmp_path, progress=False)
    assert run.computed == run.status.cells == 3 * 4 * 2
    assert {*run.scores["generator"]} == {"Resampling", "real", "independent"}
    board = synthgrid.leaderboard(tmp_path)
    pd.testing.assert_frame_equal(board, run.leaderboard)
    pd.testing.assert_frame_equal(board, pd.read_parquet(tmp_path / "leaderboard.parquet"))
    assert {*board["generator"]} == {"Resampling", *synthgrid.load(SHIPPED)["generator"]}
    assert board["rank"].notna().all()
    assert {*board.query("generator == 'Resampling'")["flags"]} == {"copies"}
    assert "gaussian-copula" in cli("leaderboard", tmp_path, "--format", "csv").stdout
    assert "gaussian-copula" in Path(synthgrid.report(tmp_path)).read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"suite": "standard"}, "unknown suite 'standard'. Did you mean 'standard-1'"),
        ({"seeds": 3}, "a suite fixes the grid. Leave out `seeds`"),
        ({"generators": {"use": "tvae", "params": {"epochs": 1}}}, "'tvae' is another method"),
    ],
)
def test_what_could_not_be_ranked_is_refused_before_any_work(tmp_path, keys, message):
    with pytest.raises(synthgrid.InputError, match=message):
        synthgrid.run({"suite": SUITE, "generators": "arf", **keys}, tmp_path / "out")
    assert not (tmp_path / "out").exists()
