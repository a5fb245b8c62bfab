"""check-generator names the property that a faulty generator lacks, and no other."""

import json
import sys

import numpy as np
import pytest
from helpers import Resampling, cli, write_spec

from synthgrid import InputError
from synthgrid.generators import Traits
from synthgrid.harness.authoring.checking import check_generator, recipes_in
from synthgrid.harness.authoring.checks import CHECKS


def changing(change):
    return lambda: Resampling(change)


def failing(when, error=ValueError):
    class Fussy(Resampling):
        def fit(self, data, schema, seed):
            if when(data):
                raise error("not this table")
            super().fit(data, schema, seed)

    return Fussy


class Sorting(Resampling):
    def fit(self, data, schema, seed):
        data.sort_values([*data.columns], inplace=True)
        super().fit(data, schema, seed)


class Unseeded(Resampling):
    def sample(self, n, seed):
        return super().sample(n, np.random.default_rng())


class Streaming(Resampling):
    def sample(self, n, seed):
        return super().sample(n, vars(self).setdefault("rng", np.random.default_rng(0)))


class FixedSeed(Resampling):
    def sample(self, n, seed):
        return super().sample(n, 42).sample(frac=1, random_state=seed)


class Global(Resampling):
    def sample(self, n, seed):
        return super().sample(n, None)


class Filling(Resampling):
    def fit(self, data, schema, seed):
        super().fit(data.ffill().bfill() if "visits" in data else data, schema, seed)


class Wordy(Resampling):
    def report(self):
        return {"loss": "low"}


class Boastful(Resampling):
    traits = Traits(private=True)


def older(rows):
    return rows.assign(age=rows["age"] + 0.5) if "age" in rows else rows


@pytest.mark.parametrize(
    ("generator", "name", "status", "reason"),
    [
        (changing(lambda rows: sys.exit(3)), "runs", "failed", "SystemExit: 3"),
        (changing(lambda rows: rows.head(60)), "row_count", "failed", "60 rows when asked"),
        (changing(lambda rows: rows.to_numpy()), "row_count", "failed", "ndarray"),
        (changing(lambda rows: rows.drop(columns="age")), "schema", "failed", "column 'age'"),
        (changing(lambda rows: rows.assign(site="Bonn")), "schema", "failed", "levels of site"),
        (changing(lambda rows: rows.assign(age=np.nan)), "schema", "failed", "values in age"),
        (changing(older), "bounds", "warning", "values of age"),
        (Sorting, "input_untouched", "failed", "changed `data`"),
        (Unseeded, "same_seed", "failed", "two fits differ"),
        (Streaming, "same_seed", "failed", "anew in each call"),
        (FixedSeed, "other_seed", "failed", "ignores its seed"),
        (failing(lambda data: "visits" in data), "missing_values", "failed", "not this table"),
        (Filling, "missing_values", "warning", "no gaps in weight"),
        (failing(lambda data: "seen" in data), "dates", "failed", "ValueError"),
        (failing(lambda data: "unrecorded" in data), "constants", "failed", "ValueError"),
        (failing(lambda data: data.shape[1] == 1), "narrow_tables", "failed", "with only age"),
        (failing(lambda data: len(data) < 9), "tiny_table", "failed", "ValueError"),
        (failing(lambda data: len(data) < 9, InputError), "tiny_table", "passed", "refused"),
        (changing(lambda rows: rows if len(rows) else None), "no_rows", "warning", "no empty"),
        (Wordy, "report", "failed", "a str for 'loss'"),
        (Boastful, "report", "failed", "`epsilon` and `delta`"),
    ],
)
def test_one_fault_is_one_finding(generator, name, status, reason):
    verdict = check_generator(generator)
    found = {key: o for key, o in verdict.checks.items() if o.reason and o.status != "skipped"}
    assert [*found] == [name]
    assert found[name].status == status
    assert reason in found[name].reason
    assert bool(verdict) == (status != "failed")


def test_global_random_states_are_seeded_as_on_a_worker():
    assert {outcome.status for outcome in check_generator(Global).checks.values()} == {"passed"}


def test_a_built_in_network_gets_a_short_fit_unless_it_is_given_a_budget(tmp_path):
    entries = ["ctgan", "tvae-reference", {"use": "tvae", "params": {"epochs": 7}}]
    recipes = recipes_in(write_spec(tmp_path, generators=entries, datasets=["colon"]))
    budgets = [(recipe.make().epochs, recipe.params.get("updates")) for recipe in recipes]
    assert budgets == [(None, 20), (2, None), (7, None)]


def test_the_command_gives_a_named_result_for_each_check_and_an_exit_status(tmp_path):
    (tmp_path / "short.py").write_text(
        "class Short:\n"
        "    def fit(self, data, schema, seed): self.data = data; print('noise')\n"
        "    def sample(self, n, seed): return self.data\n"
    )
    spec = write_spec(
        tmp_path, generators=["real", "bootstrap", "short.py:Short"], datasets="colon"
    )
    done = cli("check-generator", spec, "--json")
    results = {(r["generator"], r["name"]): r["status"] for r in json.loads(done.stdout)}
    assert done.exit_code == 1
    assert [*results] == [(who, name) for who in ("bootstrap", "Short") for name in CHECKS]
    assert [cell for cell, status in results.items() if status == "failed"] == [
        ("Short", "row_count")
    ]
    assert results["Short", "other_seed"] == "skipped"
    done = cli("check-generator", "gaussian-copula")
    assert (done.exit_code, done.stdout.count("passed")) == (0, len(CHECKS))
    for arguments in (["boostrap"], ["real"], ["arf", "--param", "x=1"], [spec, "--param", "x=1"]):
        assert cli("check-generator", *arguments).exit_code == 2
