"""Time synthgrid beside its peers, in one run and on one core: `make bench [ONLY="cox grid"]`."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

os.environ.update(
    dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
)
if hasattr(os, "sched_setaffinity"):  # Ray's processes inherit it, so they share the one core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import numpy as np
import peers
from lifelines import CoxPHFitter

from synthgrid.data import Card, Schema, trial_names, load_dataset
from synthgrid.generators import create
from synthgrid.tasks.analyses import Analyser

HERE = Path(__file__).parent
SYNTHGRID = Path(sys.executable).with_name("synthgrid")
GRID_SEEDS = 5


def seconds(work, repeats=1):
    """The median wall time. Repeated work gets one call first, to warm up."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times[-repeats:]))


def show(name, ours, peer, target):
    ratio = peer / ours
    verdict = f"target {target}x: {'met' if ratio >= target else 'MISSED'}"
    print(f"{name:<52}{ours * 1e3:>11.2f} ms{peer * 1e3:>12.1f} ms{ratio:>8.1f}x  {verdict}")


def show_limit(name, value, limit):
    verdict = f"limit {limit * 1e3:g} ms: {'met' if value < limit else 'MISSED'}"
    print(f"{name:<52}{value * 1e3:>11.2f} ms{'':>24}  {verdict}")


def process(*arguments):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_grid(**spec):
    """The whole command: imports, Ray's start and stop, both controls and the leaderboard."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spec.yaml")
        path.write_text(json.dumps(spec))
        out = Path(folder, "out")
        return seconds(lambda: process(SYNTHGRID, "run", path, "--out", out, "--workers", 1))


def cox():
    for covariates in (["age", "nodes"], ["age", "nodes", "sex", "extent", "obstruct"]):
        analysis = {"model": "cox", "time": "time", "event": "status", "covariates": covariates}
        arm = {"column": "rx", "treated": ["Lev", "Lev+5FU"], "control": "Obs"}
        card = {"use": "colon", "where": {"etype": 2}, "arm": arm, "analysis": analysis}
        dataset = load_dataset(card)
        frame = dataset.frame[["time", "status", *covariates]]
        frame = frame.assign(treated=dataset.frame["rx"] != "Obs").dropna()
        ours = seconds(lambda d=dataset: Analyser.of(d, d.analyses["primary"]).fit(), 50)
        peer = seconds(lambda f=frame: CoxPHFitter().fit(f, "time", "status"), 9)
        show(f"Cox, {len(frame)} rows, {len(covariates) + 1} terms", ours, peer, 50)


def tables():
    """A trial, and a survey with gaps and labels."""
    survey = load_dataset({"name": "survey", "source": "rdatasets/stevedata/gss_wages"})
    yield load_dataset("actg175").frame.head(1_000)
    yield survey.frame.drop(columns="occ10").sample(30_000, random_state=0, ignore_index=True)


def generator(name, peer_class, targets):
    for frame, target in zip(tables(), targets, strict=True):

        def ours(frame=frame):
            model = create(name)
            model.fit(frame, Schema.infer(frame), 0)
            model.sample(len(frame), 0)

        def peer(frame=frame):
            peer_class(frame).sample(len(frame), np.random.default_rng(0))

        label = f"{name}, fit and sample, {len(frame):,} x {frame.shape[1]}"
        show(label, seconds(ours, 5), seconds(peer, 3), target)


def network():
    generator("bayesian-network", peers.Network, (10, 5))


def trees():
    generator("sequential-trees", peers.Trees, (2, 2))


def grid():
    trials = [name for name in trial_names() if Card.model_validate(name).analysis.model == "cox"]
    generators = ["bootstrap", "sequential-trees", "bayesian-network"]
    ours = run_grid(generators=generators, datasets=trials, seeds=GRID_SEEDS)
    peer = seconds(lambda: process(sys.executable, HERE / "peers.py", GRID_SEEDS, *trials))
    show(f"accrual grid, 3 x {len(trials)} trials x 5 r x {GRID_SEEDS} seeds", ours, peer, 10)


def overhead():
    trivial = HERE / "trivial.py"
    generators, tasks = [f"{trivial}:Idle", "bootstrap"], [f"{trivial}:Nothing"]
    total = run_grid(generators=generators, datasets=["veteran"], tasks=tasks, seeds=2_500)
    show_limit("one of 10,000 trivial cells, start-up included", total / 10_000, 0.002)


def start():
    show_limit("synthgrid --help", seconds(lambda: process(SYNTHGRID, "--help"), 5), 0.4)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    everything = {f.__name__: f for f in (start, cox, network, trees, overhead, grid)}
    print(f"{'':<52}{'synthgrid':>14}{'peer':>15}{'ratio':>9}")
    for chosen in sys.argv[1:] or everything:
        everything[chosen]()
