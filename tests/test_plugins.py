"""The user's own code: its key, and which files it runs from."""

import pickle

import pytest

from synthgrid.data.plugins import find_plugin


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
