"""A million cells, two busy cores, and what a cell costs the driver. As a script, it is the
`synthgrid` command, and writes what its own process used to the file that comes first."""

import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil
from timing import ALL_CORES, TRIVIAL, on_cores, process, show_figure, trivial_grid

from synthgrid.data import load_dataset
from synthgrid.generators import create

LARGE_CLUSTER = 2_000
NEURAL = {"use": "ctgan", "params": {"updates": 100}}
MIXED = {
    "generators": [
        *("bootstrap", "gaussian-copula", "sequential-trees", "bayesian-network", "arf"),
        NEURAL,
    ],
    "datasets": ["colon", "actg175", "pbc", "veteran"],
    "tasks": ["accrual", "quality"],
    "r": [0.2, 0.4],
    "seeds": 10,
}


class Used(NamedTuple):
    seconds: float
    driver_seconds: float
    """Of processor time, in all its threads."""
    driver_bytes: float


def run(spec, folder, workers=2, pretend=False):
    """The whole command, on two cores."""
    path, usage = Path(folder, "spec.yaml"), Path(folder, "usage.json")
    path.write_text(json.dumps(spec))
    arguments = ["run", path, "--out", Path(folder, "out"), "--workers", workers]
    started = time.perf_counter()
    with on_cores(2):
        process(sys.executable, __file__, usage, int(pretend), *arguments)
    return Used(time.perf_counter() - started, *json.loads(usage.read_text()))


def run_afresh(spec, **options):
    with tempfile.TemporaryDirectory() as folder:
        return run(spec, folder, **options)


def million():
    tenth = run_afresh(trivial_grid(100_000))
    with tempfile.TemporaryDirectory() as folder:
        whole, resumed = (run(trivial_grid(1_000_000), folder) for _ in range(2))
        files = sum(path.is_file() for path in Path(folder, "out").rglob("*"))
    show_figure("one of 100,000 trivial cells", tenth.seconds * 1e3 / 1e5, "ms")
    show_figure("one of a million", whole.seconds * 1e3 / 1e6, "ms")
    show_figure("  the ratio", whole.seconds / 10 / tenth.seconds, "x", most=1.5)
    show_figure("  the driver's processor time", whole.driver_seconds * 1e3 / 1e6, "ms")
    show_figure("the driver's peak memory", whole.driver_bytes / 1e6, "MB", most=1000)
    show_figure("a resume with nothing to do", resumed.seconds, "s", most=20)
    show_figure("files", files, "", most=999)


def cores():
    run_afresh(MIXED | {"seeds": 1, "datasets": ["veteran"]})  # numba compiles.
    one = run_afresh(MIXED, workers=1)
    before = psutil.cpu_times(percpu=True)
    two = run_afresh(MIXED)
    after = psutil.cpu_times(percpu=True)
    show_figure("a mixed grid, one worker", one.seconds, "s")
    show_figure("two workers", two.seconds, "s")
    show_figure("  the speed-up", one.seconds / two.seconds, "x", least=1.8)
    for core in ALL_CORES[-2:]:
        idle = after[core].idle - before[core].idle
        idle += getattr(after[core], "iowait", 0) - getattr(before[core], "iowait", 0)
        show_figure(f"  core {core} is busy", 100 * (1 - idle / two.seconds), "%", least=90)


def ceiling():
    """What two cores give the mixed grid's slowest fit in plain processes, with no harness."""
    with on_cores(2), ProcessPoolExecutor(2, get_context("spawn")) as pool:
        [*pool.map(_fitting, [2, 2])]
        rounds = [[max(pool.map(_fitting, [4] * n)) for n in (1, 2)] for _ in range(3)]
    one, two = map(sum, zip(*rounds, strict=True))
    show_figure("two plain processes against one", 2 * one / two, "x")


def _fitting(fits):
    dataset, started = load_dataset("colon"), time.perf_counter()
    for seed in range(fits):
        create(NEURAL["use"], **NEURAL["params"]).fit(dataset.frame, dataset.schema, seed)
    return time.perf_counter() - started


def feed():
    """The driver plans for one-second cells on a large cluster. Each in fact returns at once."""
    cells = 300_000
    spec = trivial_grid(cells) | {"tasks": [f"{TRIVIAL}:AsManyAsAccrual"]}
    used = run_afresh(spec, workers=LARGE_CLUSTER, pretend=True)
    show_figure("the driver's processor time for a cell", used.driver_seconds * 1e3 / cells, "ms")
    show_figure("  cores it feeds with 1 s cells", cells / used.driver_seconds, "", least=2_000)


def pretending():
    from synthgrid.harness import backlog, runner
    from synthgrid.harness.placement import Room

    connected = runner.connected

    def on_two_cores(address, workers, wants_gpu):
        with ExitStack() as stack:
            stack.enter_context(connected(address, 2, wants_gpu))
            room = "synthgrid.harness.ray_backend.nodes._room"
            stack.enter_context(mock.patch(room, return_value=Room(workers)))
            return stack.pop_all()

    runner.connected, backlog.Lane.seconds = on_two_cores, 1.0


if __name__ == "__main__":
    from synthgrid.harness.cli import app

    if int(sys.argv[2]):
        pretending()
    try:
        app(sys.argv[3:])
    finally:
        own = resource.getrusage(resource.RUSAGE_SELF)
        peak = own.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        Path(sys.argv[1]).write_text(json.dumps([own.ru_utime + own.ru_stime, peak]))
