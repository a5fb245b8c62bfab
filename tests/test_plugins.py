"""The user's own code: its key, which files it runs from, and its entry points."""

import importlib
import json
import pickle
import re
import sys

import pytest
from helpers import cli, trial, write_spec
from outsiders import install

from synthgrid import InputError, dry_run
from synthgrid.data import load_dataset, sources
from synthgrid.data.plugins import find_plugin
from synthgrid.generators import GENERATORS, create
from synthgrid.generators.contract import takes_context
from synthgrid.harness.entries import dataset_entry
from synthgrid.harness.grid import build_grid
from synthgrid.harness.spec import Spec, read_spec
from synthgrid.metrics import METRICS


@pytest.mark.parametrize("reference", ["own_method.py:Mine", "own_method:Mine"])
def test_a_plug_ins_key_covers_the_local_files_that_it_imports(tmp_path, monkeypatch, reference):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_method.py").write_text("class Mine:\n    def fit(self):\n        import aid\n")
    keys = []
    for file, text in (("aid.py", "x = 1"), ("unrelated.py", "x = 1"), ("aid.py", "x = 2")):
        (tmp_path / file).write_text(text)
        keys.append(find_plugin(reference, tmp_path).fingerprint)
    assert keys[0] == keys[1] != keys[2]


def test_a_notebook_function_has_the_files_that_it_imports_in_its_key(tmp_path, monkeypatch):
    def function():
        import notebook_aid

        return notebook_aid.x

    monkeypatch.syspath_prepend(tmp_path)
    keys = set()
    for x in (1, 2):
        (tmp_path / "notebook_aid.py").write_text(f"x = {x}")
        keys.add(find_plugin(function, tmp_path).fingerprint)
    assert len(keys) == 2


HINTED = """
class Mine:
    def __init__(self, size: Unknown = 1): ...
    def fit(self, data: Unknown, schema, seed, context): ...
    def sample(self, n, seed) -> Unknown: ...

def gap(real: Unknown, synthetic: Unknown): ...
"""


def test_annotations_may_name_what_only_a_type_checker_imports(tmp_path):
    (tmp_path / "hinted.py").write_text(HINTED)
    quality = {"metrics": [{"use": "hinted.py:gap", "ideal": 0, "worst": 1}]}
    spec = write_spec(
        tmp_path,
        generators=[{"use": "hinted.py:Mine", "params": {"size": 2}}],
        datasets=["veteran"],
        tasks=[{"use": "quality", "params": quality}],
    )
    assert dry_run(spec).cells == 30
    assert takes_context(find_plugin("hinted.py:Mine", tmp_path).load())
    notebook = {"__name__": "__main__"}
    exec(HINTED, notebook)
    with pytest.raises(InputError, match=r"'Unknown'.*Put it in a file"):
        find_plugin(notebook["Mine"], tmp_path)


def test_reading_a_notebook_class_s_annotations_keeps_its_key(tmp_path):
    class Mine:
        size: int = 1

    before = find_plugin(Mine, tmp_path).fingerprint
    assert Mine.__annotations__ == {"size": int}
    assert find_plugin(Mine, tmp_path).fingerprint == before


def test_each_plug_in_runs_its_own_helpers_as_they_were_hashed(tmp_path):
    shipped = []
    for x, folder in enumerate([tmp_path / "a", tmp_path / "b", tmp_path / "a"]):
        (folder / "parts").mkdir(parents=True, exist_ok=True)
        (folder / "helper.py").write_text("import parts.deep\nx = parts.deep.x")
        (folder / "parts/deep.py").write_text("from .deeper import x")
        (folder / "parts/deeper.py").write_text(f"x = {x}")
        (folder / "numpy.py").write_text(
            "import numpy\ndef f():\n    from helper import x\n    return numpy.abs(x)"
        )
        shipped.append(pickle.dumps(find_plugin("numpy.py:f", folder)))
    for file in tmp_path.rglob("*.py"):
        file.unlink()
    assert [pickle.loads(plugin).load()() for plugin in shipped] == [0, 1, 2]


PACKAGE = '''
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synthgrid.generators import Traits, generator
from synthgrid.metrics import declare
from synthgrid.tasks import Score, Task

print("a banner")
declare("share_drawn", "Rows drawn of those asked for.", ideal=1, worst=0)


@generator("acme", Traits())
class Acme:
    """Resamples."""

    def __init__(self, shift=0, rule=np.mean):
        self.shift = shift

    def fit(self, data, schema, seed):
        self.data = data

    def sample(self, n, seed):
        rows = self.data.sample(n, replace=True, random_state=seed)
        return rows.assign(age=self.data["age"].mean().round() + self.shift)


@dataclass
class Count(Task):
    """Counts."""

    headline = ("share_drawn",)
    rows: int = 7

    def score(self, split, sampler):
        yield Score("share_drawn", len(sampler.draw(self.rows)) / self.rows)

    def score_real(self, split):
        yield Score("share_drawn", 1)


def gap(real, synthetic):
    """The gap in mean age."""
    return abs(real["age"].mean() - synthetic["age"].mean())


gap.ideal, gap.worst = 0, 50


def ward(patients=60):
    """One ward."""
    rng = np.random.default_rng(0)
    ages = {"age": rng.integers(20, 90, patients), "died": rng.integers(2, size=patients)}
    return {"data": pd.DataFrame(ages), "target": "died"}


def unreadable():
    return float("Ada " + "Lovelace")
'''
POINTS = {
    "generators": {"acme": "Acme", "bootstrap": "Acme", "no-generator": "Count"},
    "tasks": {"count": "Count"},
    "metrics": {"age-gap": "gap"},
    "datasets": {"acme-ward": "ward"},
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A package with a plug-in of each kind, and another that fails on import."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    install(folder, "acme_kit", PACKAGE, POINTS)
    broken = {kind: {"absent": "Thing"} for kind in POINTS}
    install(folder, "broken_kit", "import no_such_library", broken)
    yield folder
    for name in [name for name in sys.modules if name.endswith("acme_kit")]:
        del sys.modules[name]
    for registry, name in ((GENERATORS, "acme"), (METRICS, "share_drawn")):
        registry._items.pop(name, None)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("generators", {"name": "acme", "summary": "Resamples."}),
        ("tasks", {"name": "count", "params": {"rows": 7}}),
        ("metrics", {"name": "age-gap", "direction": "lower", "summary": "The gap in mean age."}),
        ("datasets", {"name": "acme-ward", "summary": "One ward."}),
    ],
)
def test_installed_plug_ins_are_listed_and_a_broken_one_is_a_warning(site, kind, expected):
    with pytest.warns(UserWarning, match="is left out") as warned:
        records = json.loads(cli("list", kind, "--json").stdout)
    assert expected.items() <= records[-1].items()
    assert list(records[-1]) == list(records[0])
    assert len({record["name"] for record in records}) == len(records)
    messages = [str(warning.message) for warning in warned]
    assert re.search("'absent'.*broken_kit.*no_such_library", messages[0])
    if kind == "generators":
        assert "a built-in one has that name" in messages[1]
        assert "no method `fit`" in messages[2]


def keys_of(**spec):
    spec = {"generators": [], "datasets": ["acme-ward"], "tasks": ["quality"], **spec}
    return {(s.task.name, s.generator.name): s.key for s in build_grid(*read_spec(spec)).series}


@pytest.mark.parametrize("editable", [True, False])
def test_an_installed_plug_ins_source_is_in_its_keys_and_in_no_others(site, monkeypatch, editable):
    if not editable:
        monkeypatch.setattr(sources, "_LIBRARY_FOLDERS", [*sources._LIBRARY_FOLDERS, str(site)])
    own = {"name": "own", "use": "quality", "params": {"metrics": ["age-gap"]}}
    spec = {"generators": ["acme", "bootstrap"], "tasks": ["quality", "count", own]}
    before = keys_of(**spec)
    assert keys_of(**spec) == before
    install(site, "acme_kit", f"{PACKAGE}\nedited = True", POINTS)
    kept = {cell for cell, key in keys_of(**spec).items() if before[cell] == key}
    assert kept == {("quality", name) for name in ("bootstrap", "real", "independent")}


def test_a_name_that_cannot_be_used_is_refused_with_the_cause(site):
    assert create("acme", shift=2).shift == 2
    with pytest.raises(InputError, match="Did you mean 'acme'"):
        create("acmee")
    with pytest.raises(InputError, match=r"'absent' of broken_kit.*no_such_library"):
        keys_of(generators=["absent"])
    install(site, "rival_kit", "", {"generators": {"acme": "Other"}})
    with pytest.raises(InputError, match="acme_kit and rival_kit each install"):
        create("acme")
    with pytest.raises(ValueError, match="declared twice"):
        METRICS.add("validity", METRICS["validity"])


def test_a_dataset_comes_from_a_file_a_module_an_entry_point_or_a_function(site):
    function = importlib.import_module("acme_kit").ward
    for use in ("site/acme_kit.py:ward", "acme_kit:ward", "acme-ward", function):
        entry = {"use": use, "params": {"patients": 45}, "sensitive": ["age"]}
        spec = Spec.model_validate({"generators": [], "datasets": [entry]}, context=site.parent)
        loaded = load_dataset(spec.datasets[0])
        assert (loaded.patients, loaded.schema.roles.target) == (45, "died")
        assert loaded.schema.roles.sensitive == ("age",)
        assert loaded.name == ("acme-ward" if use == "acme-ward" else "ward")
    assert load_dataset(lambda: trial(50)).patients == 50
    assert dataset_entry("acme-ward", None, {})[0] == {"use": "acme-ward"}
    with pytest.raises(InputError, match=r"raised ValueError \(acme_kit.py, line") as refused:
        load_dataset("acme_kit:unreadable")
    assert "Lovelace" not in str(refused.value)
    with pytest.raises(InputError, match="must return a DataFrame"):
        load_dataset(lambda: [1])
