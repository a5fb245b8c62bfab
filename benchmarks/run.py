"""Time synthgrid beside its peers, in one run and on one core: `make bench [ONLY="cox grid"]`.

The parts in scale.py take two cores.
"""

import os
import sys
import warnings
from pathlib import Path

os.environ.update(
    dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
)

import boards
import matching
import neural
import numpy as np
import peers
import private
import scale
import scoring
import sweep_commands
import sweep_generators
import sweep_scores
from lifelines import CoxPHFitter
from timing import (
    SYNTHGRID,
    WHOLE_COLON,
    on_cores,
    process,
    run_grid,
    seconds,
    show,
    show_limit,
    tables,
    trivial_grid,
)

from synthgrid.data import Card, Schema, load_dataset, trial_names
from synthgrid.generators import create
from synthgrid.tasks.analyses import Analyser

HERE = Path(__file__).parent
GRID_SEEDS = 5


def cox():
    for covariates in (["age", "nodes"], ["age", "nodes", "sex", "extent", "obstruct"]):
        analysis = {"model": "cox", "time": "time", "event": "status", "covariates": covariates}
        dataset = load_dataset({**WHOLE_COLON, "analysis": analysis})
        frame = dataset.frame[["time", "status", *covariates]]
        frame = frame.assign(treated=dataset.frame["rx"] != "Obs").dropna()
        ours = seconds(lambda d=dataset: Analyser.of(d, d.analyses["primary"]).fit(), 50)
        peer = seconds(lambda f=frame: CoxPHFitter().fit(f, "time", "status"), 9)
        show(f"Cox, {len(frame)} rows, {len(covariates) + 1} terms", ours, peer, 50)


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
    total = run_grid(**trivial_grid(10_000))
    show_limit("one of 10,000 trivial cells, start-up included", total / 10_000, 0.002)


def start():
    show_limit("synthgrid --help", seconds(lambda: process(SYNTHGRID, "--help"), 5), 0.4)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    parts = (start, cox, network, trees, overhead, grid, scoring.metrics, scoring.quality)
    parts += (neural.package, neural.fits, matching.pairs, private.steps, private.marginals)
    parts += (scale.million, scale.cores, scale.ceiling, scale.feed, boards.boards)
    parts += (sweep_generators.generators, sweep_scores.each_metric, sweep_scores.each_task)
    parts += (sweep_commands.commands,)
    everything = {part.__name__: part for part in parts}
    print(f"{'':<52}{'synthgrid':>14}{'peer':>15}{'ratio':>9}")
    for chosen in sys.argv[1:] or everything:
        with on_cores(1):
            everything[chosen]()
