"""Faulty generators and killed drivers on a Ray of several nodes. `make chaos` runs the long form,
which also kills workers and nodes at random, and a run's own Ray with its driver."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from faulty import STRAY, faulty
from helpers import ROLES, trial, untimed, write_spec
from machines import (
    LONG,
    WITNESS,
    cluster,
    command,
    files_with_patients,
    long_only,
    started_under,
    wait_for,
)

import synthgrid

SEED = int(os.environ.get("CHAOS_SEED") or random.SystemRandom().randrange(10**6))
KILLS = 20 if LONG else 2
FATAL = {"hangs": "timeout", "segfaults": "failed", "hoards": "out-of-memory"}
"""These strike at r = 0.3 only, in the midst of a batch of sound cells."""
GRID = {"r": [n / 200 for n in (range(20, 150) if LONG else range(50, 70))], "seeds": 1 + LONG}
HASTY = """
import itertools, os, threading
from synthgrid.harness import cli, files, parts, store

store.ROWS_A_PART, store.FLUSH_SECONDS, parts.MOST_LOOSE = 1, 0.1, 2
remove, count = files.remove, itertools.count()

def dying(path):
    if threading.current_thread() is not threading.main_thread() and next(count) == {removals}:
        os.kill(os.getpid(), 9)
    remove(path)

files.remove = dying
cli.app()
"""
"""The command, merging parts all the time. It may die before it has removed all that it merged."""


def spec_in(folder, generators, **more):
    folder.mkdir(exist_ok=True)
    trial().to_csv(folder / "trial.csv", index=False)
    datasets = [{"path": "trial.csv", **ROLES}]
    return write_spec(folder, generators=generators, datasets=datasets, **GRID | more)


def mixed(folder):
    generators = [faulty(fault, 140) for fault in (*FATAL, "spawns", "floods")]
    generators += [faulty("dawdles"), faulty("leaks", None if LONG else 140)]
    if LONG:
        neural = {"use": "ctgan", "params": {"updates": 20, "batch_size": 50}}
        generators += [neural, "sequential-trees"]
    limits = {"timeout": 15, "memory_gb": 0.5} if LONG else {"timeout": 4, "memory_gb": 0.15}
    return spec_in(folder, generators, limits=limits)


def stored(out):
    with suppress(synthgrid.InputError):
        return synthgrid.status(out).done
    return 0


def killed(arguments, out, turn, chance, meanwhile=lambda: None, **options):
    """Start the command, and kill -9 it at a random moment or, on some turns, amid a merge."""
    before, merging = stored(out), turn % 4 == 1
    script = HASTY.format(removals=chance.randrange(2) if merging else -1)
    start = [sys.executable, "-c", script, *map(str, arguments)]
    driver = psutil.Popen(start, stderr=subprocess.DEVNULL, **options)
    try:
        if merging:
            assert driver.wait(300) == -signal.SIGKILL
            assert len(pd.read_parquet(out / "scores")) > len(synthgrid.load(out))
            return
        if turn % 4 == 2:  # Also while it starts, and while it mends what the last one left.
            time.sleep(chance.uniform(0, 5))
        else:
            wait_for(lambda: stored(out) > before or driver.poll() is not None, 300)
            meanwhile()
            time.sleep(chance.uniform(0, 2 if LONG else 0.3))
        assert driver.poll() is None, "the grid is too small to be killed so often"
    finally:
        with suppress(psutil.NoSuchProcess):
            driver.kill()
        driver.wait()
        assert stored(out) >= before


def assert_each_cell_once(out, expected):
    """And that the generators of `expected` have its scores."""
    scores = synthgrid.load(out)
    own = scores[scores["generator"].isin(expected["generator"])]
    pd.testing.assert_frame_equal(untimed(own), untimed(expected))
    assert len(pd.read_parquet(out / "scores")) == len(scores)


def test_faulty_generators_and_killed_drivers_change_no_other_score(tmp_path):
    print(f"CHAOS_SEED={SEED}")
    chance, spec, out = random.Random(SEED), mixed(tmp_path), tmp_path / "out"
    with cluster() as machines:
        arguments = ["run", spec, "--out", out, "--address", machines.address]
        if LONG:
            machines.add(gpus=1)
            assert command(*arguments[:3], tmp_path / "calm", *arguments[4:]).returncode == 1

        def kill_a_worker_or_a_node():
            node = chance.choice(sorted(machines.nodes))
            if chance.random() < 0.5:
                machines.kill(node)
                machines.add(gpus=machines.gpus[node])
            else:
                for worker in machines.workers(node):
                    with suppress(psutil.Error):
                        worker.kill()
            time.sleep(3)

        for turn in range(KILLS):
            killed(arguments, out, turn, chance, *[kill_a_worker_or_a_node] * LONG)
        done = command(*arguments)
        assert done.returncode == 1, done.stderr
        assert WITNESS.decode() not in done.stdout + done.stderr
        wait_for(lambda: not started_under(machines.folder, STRAY))
        assert files_with_patients(machines.folder) == files_with_patients(out) == []
        sound = spec_in(tmp_path / "sound", [faulty("raises", 0)])
        twin = synthgrid.run(sound, tmp_path / "twin", progress=False).scores
    assert not machines.folder.exists()

    scores = synthgrid.load(out)
    controls = twin[twin["generator"] != "raises"]
    assert_each_cell_once(out, synthgrid.load(tmp_path / "calm") if LONG else controls)

    def rows(table, generator, struck):
        own = untimed(table[(table["generator"] == generator) & ((table["r"] == 0.3) == struck)])
        return own.drop(columns=["generator", "key"])

    for fault in (*FATAL, "spawns", "floods", "dawdles", "leaks"):
        pd.testing.assert_frame_equal(rows(scores, fault, False), rows(twin, "raises", False))
        if fault in FATAL:
            assert set(rows(scores, fault, True)["status"]) == {FATAL[fault]}
        else:
            pd.testing.assert_frame_equal(rows(scores, fault, True), rows(twin, "raises", True))


@long_only
def test_a_run_that_is_killed_with_its_own_ray_leaves_nothing_and_resumes(tmp_path):
    print(f"CHAOS_SEED={SEED}")
    chance, out = random.Random(SEED), tmp_path / "out"
    spec = spec_in(
        tmp_path, [faulty("dawdles"), faulty("floods", 140), faulty("spawns", 140)], seeds=20
    )
    assert command("run", spec, "--out", tmp_path / "calm").returncode == 0
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as temp:  # Ray needs a short path.
        options = {"env": os.environ | {"TMPDIR": temp}}
        for turn in range(KILLS):
            killed(["run", spec, "--out", out], out, turn, chance, **options)
            wait_for(lambda: not started_under(temp))
        assert command("run", spec, "--out", out, **options).returncode == 0
        assert [*Path(temp).glob("synthgrid-*")] == files_with_patients(Path(temp)) == []
    assert_each_cell_once(out, synthgrid.load(tmp_path / "calm"))
