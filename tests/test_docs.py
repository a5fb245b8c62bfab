"""The manual: its examples run from their own text, its links resolve, and its tables are fresh.

Each page with examples has a test that follows it in an empty folder, so a new block on such a page
is run. A block that is on no such page, or that cannot run here, must be named in `EXCUSED`.
"""

import os
import re
import runpy
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from helpers import cell, cli, dataset, shuffled_columns, trial, write_spec
from typer.main import get_command

import synthgrid
from synthgrid.data.settings import parse_yaml, read_yaml
from synthgrid.harness.catalogue import catalogue
from synthgrid.harness.cli import app
from synthgrid.harness.ray_backend.start import embedded

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
COMMANDS = get_command(app).commands
TABLES = runpy.run_path(str(ROOT / "docs/tables.py"))

EXCUSED = {
    ("README", "pip install"): "test_project.py builds the wheel",
    ("architecture", "harness -> tasks"): "a diagram",
    ("clusters", ""): "they need a cloud, Kubernetes or Slurm",
    ("neural", "pytest tests/test_gpu.py"): "it needs a GPU",
    ("plugins", ""): "test_authoring.py runs them",
    ("tutorial", ""): "test_authoring.py runs them",
}
"""By page, and by how the block starts. Their calls of synthgrid are still parsed."""
SMALLER = {"audit": ["--fits", 40], "tune": ["--trials", 1]}
"""Options that are added to a command, to save time."""
SMALL_SPEC = {"generators": ["bootstrap"], "datasets": ["veteran"], "r": [0.3], "seeds": 5}


class Block(NamedTuple):
    page: str
    language: str
    text: str
    file: str | None
    """The name that the paragraph before it says to save it as."""

    @property
    def excuses(self):
        return {key for key in EXCUSED if key[0] == self.page and self.text.startswith(key[1])}

    @property
    def commands(self):
        lines = self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def blocks_of(page):
    for found in FENCED.finditer(TEXTS[page]):
        paragraph = TEXTS[page][: found.start()].rstrip().rpartition("\n\n")[2]
        named = re.search(r"[Ss]ave\sthis\sas\s`(.+?)`", paragraph)
        yield Block(page, found[1], found[2], named and named[1])


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def redirected(words):
    """The arguments, and the file after any `>`."""
    return (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)


@dataclass
class Followed:
    printed: list = field(default_factory=list)
    """By each command."""
    specs: list = field(default_factory=list)
    """The dry run of each."""
    names: dict = field(default_factory=dict)
    """What the Python blocks define."""


@pytest.fixture(scope="module")
def ray():
    with embedded(1):
        yield


@pytest.fixture
def follow(request, tmp_path, monkeypatch):
    """Does all that the page of `test_page_NAME` shows, beside the tables that pages speak of."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = trial(150).assign(sex=rng.choice(["f", "m"], 150), stage=rng.choice(["I", "II"], 150))
    small = frame[["age", "sex", "died"]]
    tables = {
        "trial": frame,
        "registry": frame[["patient", "age", "stage", "died"]],
        "real": small[:100],
        "synthetic": shuffled_columns(small[:100]),
        "holdout": small[100:],
        "cohort": small.assign(
            prone=(frame["treatment"] == "drug").astype(int),
            lactate=rng.gamma(2, 1, 150).round(1),
            status=np.where(frame["died"], "dead", "alive"),
        ),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    frame.to_excel("trial.xlsx", index=False)
    page = request.node.name.removeprefix("test_page_")

    def run(**names):
        done = Followed(names=names)
        for block in BLOCKS:
            if block.page == page and not block.excuses:
                do(block, done)
        return done

    return run


def do(block, done):
    if block.file:
        Path(block.file).write_text(block.text)
    if block.language == "python":
        exec(block.text, done.names)
    elif block.language == "sh":
        for words in block.commands:
            (program, *arguments), out = redirected(words)
            assert program == "synthgrid", f"excuse the block with {words}"
            result = cli(*arguments, *SMALLER.get(arguments[0], []))
            assert result.exit_code == 0, (words, result.output)
            done.printed.append(result.stdout)
            if out:
                Path(out).write_text(result.stdout)
    elif block.language == "yaml" and "generators" in parse_yaml(block.text):
        Path("shown.yaml").write_text(block.text)
        done.specs.append(synthgrid.dry_run("shown.yaml"))
    else:
        assert block.file, f"nothing uses this block, so excuse it:\n{block.text}"


def test_every_block_is_run_or_excused():
    tested = {name.removeprefix("test_page_") for name in globals()}
    assert [b for b in BLOCKS if b.page not in tested and not b.excuses] == []
    assert {key for block in BLOCKS for key in block.excuses} == set(EXCUSED)
    assert sum(text.count("```") for text in TEXTS.values()) == 2 * len(BLOCKS)


def test_every_call_of_synthgrid_parses():
    calls = []
    for words in (words for block in BLOCKS for words in block.commands):
        words = words[words.index("--") + 1 :] if "--" in words else words
        if words[0] == "synthgrid":
            calls.append(redirected(words[1:])[0])
    assert any("--address" in call for call in calls)
    for name, *arguments in calls:
        COMMANDS[name].make_context(name, arguments)


def prose(page):
    return FENCED.sub("", TEXTS[page])


def test_the_prose_names_every_command_and_option_and_no_others():
    options = {name: {o for p in c.params for o in p.opts} for name, c in COMMANDS.items()}
    for span in re.findall(r"`synthgrid ([a-z][^`]*)`", "".join(map(prose, PAGES))):
        assert set(re.findall(r"--[\w-]+", span)) <= options[span.split()[0]], span
    assert [name for name in COMMANDS if f"`synthgrid {name}" not in TEXTS["running"]] == []
    named = set(re.findall(r"--[a-z][\w-]*", "".join(TEXTS.values())))
    real = {option for each in options.values() for option in each if option.startswith("--")}
    real |= {"--help", *(option for p in get_command(app).params for option in p.opts)}
    assert real <= named
    alone = set(re.findall(r"`(--[\w-]+)", "".join(map(prose, PAGES))))
    assert alone - real <= {"--working-dir"}


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_resolves_and_the_readme_reaches_every_page():
    broken, reached = [], {"README"}
    for page, path in PAGES.items():
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            file, _, anchor = link.partition("#")
            target = path.parent / file if file else path
            if not target.exists() or (anchor and anchor not in anchors(target.stem)):
                broken.append((page, link))
            if page == "README":
                reached.add(target.stem)
    assert broken == []
    assert set(PAGES) <= reached


def test_the_tables_are_fresh():
    stale = [page for page, text in TEXTS.items() if TABLES["refreshed"](text) != text]
    assert not stale, "run `make docs`"
    edited = TEXTS["generators"].replace("min_leaf=5", "min_leaf=6")
    assert TABLES["refreshed"](edited) == TEXTS["generators"] != edited


@pytest.mark.parametrize(
    "kind", ["generators", "wrappers", "adapters", "metrics", "tasks", "datasets"]
)
def test_all_that_is_declared_has_a_row(kind):
    text = "".join(TEXTS.values())
    if kind != "datasets":
        text = "".join(found[3] for found in TABLES["MARKED"].finditer(text))
    rows = re.findall(r"^\| `([\w-]+)`( ±)?", text, re.MULTILINE)
    names = {name for name, _ in rows}
    names |= {name + end for name, limited in rows if limited for end in TABLES["LIMITS"]}
    assert {record["name"] for record in catalogue(kind, installed=False)} <= names


@pytest.mark.parametrize("study", ["el-kababji", "kabir", "kang", "bouvarel"])
def test_each_study_has_the_cells_that_its_page_says(study):
    spec = read_yaml(ROOT / f"examples/{study}.yaml")
    if study == "kabir":  # Its tables are downloads.
        spec["datasets"] = ["colon", "gbsg", "pbc"][: len(spec["datasets"])]
    stated = re.search(rf"examples/{study}\.yaml.*?` \| ([\d,]+) \|", TEXTS["papers"])
    assert f"{synthgrid.dry_run(spec).cells:,}" == stated[1]


def test_page_README(ray, follow):
    ranked, reported, started = follow().printed
    assert all(name in ranked for name in ("bootstrap", "gaussian-copula", "real (control)"))
    assert synthgrid.status("results").done == 5 * 2 * 2 * 5
    assert "gaussian-copula" in Path(reported.strip()).read_text()
    assert started == Path("trial.yaml").read_text()


def test_page_data(ray, follow):
    follow()
    scores = synthgrid.load("trial-results").query("metric == 'column_shapes'")
    assert scores["generator"].nunique() == 4
    assert scores["value"].between(0.7, 1).all()


def test_page_spec(ray, follow):
    [jitter] = (block.text for block in BLOCKS if block.file == "jitter.py")
    source, notebook = jitter.replace("Jitter", "MyGenerator"), {"__name__": "__main__"}
    Path("my_generator.py").write_text(source)
    exec(source, notebook)
    cohort = pd.read_csv("cohort.csv")
    frame = pd.DataFrame({"treated": cohort["prone"], "cured": cohort["sex"] == "f"})
    done = follow(frame=frame, MyGenerator=notebook["MyGenerator"])
    assert done.specs[0].cells == 7 * 3 * (5 + 1) * 10
    assert "MyGenerator" in set(done.names["run"].leaderboard["generator"])
    assert done.names["run"].status.failed == 0


def test_page_matching(follow):
    assert [spec.cells for spec in follow().specs] == [4 * 2 * 10]


def test_page_suite(follow):
    assert [spec.cells for spec in follow().specs] == [3 * 200]


def test_page_simulations(follow):
    assert [spec.cells for spec in follow().specs] == [4 * 2 * 1000]


def test_page_placement(follow):
    wants = follow().specs[0].generators.set_index("generator")
    assert wants.loc[["ctgan", "large", "on-cpu"], "gpu"].tolist() == [0.125, 1, 0]


def test_page_metrics(follow):
    done = follow()
    assert all(name in done.printed[0] for name in ("detection_auc", "equalised_odds_gap"))
    assert 0 < done.names["card"].scores["new_rows"] < 1
    assert "column_shapes" not in done.names["card"].scores


def test_page_generators(follow):
    write_spec(Path(), **SMALL_SPEC)
    done = follow()
    assert done.specs[0].cells == 3 * 10
    assert re.search(r"bounds +warning", done.printed[0])
    assert cell(dataset(), done.names["Jitter"]())["calibrated", "ci_overlap"].value > 0.5
    assert done.names["synthetic"].shape == (1000, done.names["frame"].shape[1])


def test_page_adapters(follow, monkeypatch):
    for script in ROOT.glob("examples/run_*"):
        shutil.copy(script, ".")
    Path("city/bin").mkdir(parents=True)
    for interpreter in ("python", "Rscript"):
        Path("city/bin", interpreter).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(Path("city/bin").resolve()), prepend=os.pathsep)
    assert [spec.cells for spec in follow().specs] == [4 * 5 * 10] * 2


def test_page_neural(ray, follow):
    write_spec(Path(), **SMALL_SPEC | {"generators": ["smote"], "datasets": ["gbsg"]})
    follow()
    [tuned] = read_yaml(Path("tuned.yaml"))["generators"]
    assert tuned["use"] == "smote"
    assert synthgrid.dry_run(SMALL_SPEC | {"generators": [tuned]}).cells == 3 * 5


def test_page_private(ray, follow):
    done = follow()
    assert done.specs[0].cells == 5 * 2 * 10
    assert "is not refuted" in done.printed[0]


def test_page_synthesize(follow):
    assert "Spent: epsilon 1" in follow().printed[-1]
    assert pd.read_csv("released.csv").shape == pd.read_csv("trial.csv").shape
    private = pd.read_parquet("private.parquet")
    assert len(private) == 5000
    assert private["age"].between(18, 100).all()


def test_page_studies(follow):
    names = follow().names
    assert len(pd.read_csv("augmented/augmented-10.csv")) == 400
    assert pd.read_csv("matched/matched-full.csv")["synthetic"].any()
    for found in (names["filled"], names["paired"]):
        assert len(found.estimates) == 2
        assert np.isfinite(found.estimates["estimate"]).all()


def test_page_leaderboards(ray, follow):
    synthgrid.run(SMALL_SPEC, "results", progress=False)
    synthgrid.run(SMALL_SPEC | {"generators": ["gaussian-copula"]}, "others", progress=False)
    alone, merged, _ = follow().printed
    assert "bootstrap" in alone
    assert all(word in merged for word in (r"\toprule", "bootstrap", "gaussian-copula"))
    assert "bootstrap" in Path("results/report.html").read_text()


def test_page_regression(ray, follow, tmp_path):
    write_spec(Path(), **SMALL_SPEC)
    done = follow()
    assert "PASSED" in done.printed[2]
    assert "PASSED" in Path("summary.md").read_text()
    assert "<testsuite" in Path("gate.xml").read_text()
    write_spec(Path(), **SMALL_SPEC | {"seeds": 4})
    with pytest.raises(AssertionError, match="missing cells"):
        done.names["test_my_generator"](tmp_path / "fewer")
