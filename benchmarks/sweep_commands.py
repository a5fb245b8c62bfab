"""The sweep of the commands: `python benchmarks/sweep_commands.py [COMMAND ...]`.

Each is timed as a process, imports included, and as its function. Those that start no Ray have been
called once before. Tables are CSV files. The generator is cheap, as others have their own sweep.
"""

import json
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

from shapes import ROLES, SHAPES, table
from sweep import cpu_seconds, show_header, show_row
from timing import seconds

import synthgrid
from synthgrid.harness.catalogue import catalogue

GENERATOR = "gaussian-copula"
REAL, SYNTHETIC, HOLDOUT, CARD = "real.csv", "synthetic.csv", "holdout.csv", "card.yaml"
SPEC, RESULTS = "spec.yaml", "results"
STUDY = {"generator": GENERATOR, "card": CARD}
ON_RAY = ("run", "audit", "tune")
"""Nobody waits for Ray's workers, so their CPU time is not counted. These get wall time."""


class Call(NamedTuple):
    arguments: list[str]
    function: Callable[[], object] | None


def call(function, *arguments, **options):
    """The function, and the command line that spells the same."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return Call([*arguments, *flags], partial(function, *arguments, **options))


def new(suffix=""):
    return uuid.uuid4().hex + suffix


WITH_A_TABLE = {
    "init": lambda rows: call(synthgrid.init, REAL, out=new(".yaml")),
    "score": lambda rows: call(synthgrid.score, REAL, SYNTHETIC, holdout=HOLDOUT),
    "synthesize": lambda rows: call(
        synthgrid.synthesize, REAL, generator=GENERATOR, out=new(".csv")
    ),
    "augment": lambda rows: call(
        synthgrid.augment, REAL, target_size=rows * 5 // 4, out=new(), **STUDY
    ),
    "match": lambda rows: call(
        synthgrid.match, REAL, resamples=5, pool=10 * rows, out=new(), **STUDY
    ),
    "run": lambda rows: call(synthgrid.run, SPEC, out=new(), workers=1),
}
WITH_NONE = {
    "--help": lambda: Call([], None),
    "list": lambda: Call(["generators"], partial(catalogue, "generators")),
    "status": lambda: call(synthgrid.status, RESULTS),
    "leaderboard": lambda: call(synthgrid.leaderboard, RESULTS),
    "report": lambda: call(synthgrid.report, RESULTS),
    "check": lambda: call(synthgrid.check, RESULTS, baseline=RESULTS),
    "check-generator": lambda: call(synthgrid.check_generator, GENERATOR),
    "audit": lambda: call(synthgrid.audit, "mst", fits=100, workers=1),
    "tune": lambda: call(synthgrid.tune, SPEC, trials=4, workers=1),
}
READING = ("status", "leaderboard", "report", "check")
GRID = {
    "generators": ["bootstrap", GENERATOR],
    "datasets": ["gbsg", "veteran"],
    "tasks": ["accrual", "quality"],
    "seeds": 5,
}
"""The 240 cells that the commands of READING read."""


def write_tables(shape):
    """Fresh rows of the same registry stand in for synthetic ones."""
    rows = shape.rows
    frame = table(shape._replace(rows=2 * rows + rows // 4))
    for name, start in ((REAL, 0), (SYNTHETIC, rows), (HOLDOUT, 2 * rows)):
        frame[start : start + rows].to_csv(name, index=False)
    Path(CARD).write_text(json.dumps(ROLES))
    datasets = [{"path": REAL, **ROLES}]
    write_spec(generators=[GENERATOR], datasets=datasets, tasks=["accrual"], r=[0.2], seeds=1)


def write_spec(**spec):
    Path(SPEC).write_text(json.dumps(spec))


def as_process(name, arguments):
    line = [sys.executable, "-m", "synthgrid", name, *arguments]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def timed(name, make, warm):
    """As a process and as a function. Each call is made anew, for a new place to write to."""
    clock = seconds if name in ON_RAY else cpu_seconds
    if not (warm or name in ON_RAY or make().function is None):
        make().function()  # This also leaves numba's kernels in their cache.
    process, function = partial(as_process, name, make().arguments), make().function
    return clock(process), clock(function) if function else "-"


def label(name):
    return f"`{name}`" + " (wall time)" * (name in ON_RAY)


def with_a_table(names):
    found = {name: [] for name in names}
    for shape in SHAPES.values():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_tables(shape)
            for name, cells in found.items():
                cells.append(timed(name, partial(WITH_A_TABLE[name], shape.rows), bool(cells)))
    show_header("Command")
    for name, cells in found.items():
        for way, own in zip(("command line", "Python"), zip(*cells, strict=True), strict=True):
            show_row(f"{label(name)}, {way}", own)


def with_none(names):
    print("\n| Command | command line | Python |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_spec(generators=["sequential-trees"], datasets=["gbsg"], tasks=["quality"], seeds=1)
        if {*READING} & {*names}:
            synthgrid.run(GRID, RESULTS, workers=1, progress=False)
        for name in names:
            show_row(label(name), timed(name, WITH_NONE[name], warm=False))


def commands(names=()):
    if unknown := {*names} - {*WITH_A_TABLE, *WITH_NONE}:
        sys.exit(f"There is no sweep of {', '.join(sorted(unknown))}.")
    for sweep, known in ((with_a_table, WITH_A_TABLE), (with_none, WITH_NONE)):
        if chosen := [name for name in known if name in names or not names]:
            sweep(chosen)


if __name__ == "__main__":
    commands(sys.argv[1:])
