"""The rules of the code base: layers, light imports, the wheel, and old results."""

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd

import synthgrid

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "data": {"data"},
    "generators": {"data", "generators"},
    "metrics": {"data", "metrics"},
    "tasks": {"data", "generators", "metrics", "tasks"},
    "harness": {"data", "generators", "metrics", "tasks", "harness"},
}
SOURCES = [path.relative_to(ROOT) for layer in MAY_IMPORT for path in (ROOT / layer).rglob("*.py")]


def imports(path):
    """The absolute names that a source file imports, wherever it does so."""
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ["synthgrid", *path.parts[: -node.level]] if node.level else []
            assert node.level or not node.module.startswith("synthgrid"), path
            module = [*base, *filter(None, [node.module])]
            yield from (".".join([*module, alias.name]) for alias in node.names)


def test_imports_run_one_way_and_ray_stays_in_its_corner():
    for path in SOURCES:
        for name in imports(path):
            top, layer, *_ = f"{name}.".split(".")
            assert top != "synthgrid" or layer in MAY_IMPORT[path.parts[0]], (path, name)
            assert top != "ray" or path.parent == Path("harness/ray_backend"), (path, name)


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True, cwd="/").split())


def test_heavy_libraries_load_only_when_a_cell_needs_them():
    assert not loaded_by("import synthgrid.harness.cli") & {"pandas", "numpy", "pydantic"}
    checked = loaded_by(
        "from synthgrid.harness import grid, runner, spec\n"
        f"grid.build_grid(*spec.read_spec({str(ROOT / 'examples/demo.yaml')!r}))"
    )
    heavy = {"ray", "torch", "ctgan", "pgmpy", "sklearn", "statsmodels", "lifelines", "numba"}
    assert not checked & heavy


def test_the_neural_generators_need_neither_ray_nor_ctgan():
    loaded = loaded_by(
        f"sys.path.append({str(ROOT / 'tests')!r})\n"
        "from helpers import NEURAL, fitted, trial\n"
        "for name in NEURAL: fitted(name, trial(40)).sample(1, 0)"
    )
    assert "torch" in loaded
    assert not loaded & {"ray", "ctgan", "rdt", "sklearn"}


def test_the_wheel_holds_every_source_file_and_card_and_nothing_else(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "build", "results", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, tmp_path / "checkout", ignore=unwanted)
    (tmp_path / "checkout/data/patients.csv").write_text("must not be shipped")
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*build, "--no-index", "./checkout"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    cards = (path.relative_to(ROOT) for path in ROOT.glob("data/cards/*.yaml"))
    expected = [*SOURCES, *cards, "__init__.py", "__init__.pyi", "__main__.py", "py.typed"]
    expected.append("testing.py")
    expected.append("generators/neural/_core/__init__.pyi")
    expected += [path.relative_to(ROOT) for path in ROOT.glob("harness/html/*.[hj]*")]
    expected += [p.relative_to(ROOT) for p in ROOT.glob("harness/suites/[!_]*/**/*.*")]
    assert held == {f"synthgrid/{path}" for path in expected}


def test_results_of_format_1_open_whole(tmp_path):
    folder = shutil.copytree(ROOT / "tests/results_format_1", tmp_path / "results")
    scores, stored = synthgrid.load(folder), pd.read_parquet(folder / "scores")
    assert len(scores.merge(stored)) == len(stored) == len(scores)
    board = pd.read_parquet(folder / "leaderboard.parquet")
    columns = ["variant", "generator", "ci_overlap", "failed"]
    pd.testing.assert_frame_equal(synthgrid.leaderboard(folder)[columns], board[columns])
    assert (synthgrid.status(folder).done, synthgrid.status(folder).failed) == (8, 2)
