"""The private generators. `python benchmarks/private.py FOLDER [WORKERS]` scores them on Adult."""

import sys
from pathlib import Path

import numpy as np
import torch
from timing import ADULT, seconds, show, show_limit
from torch import nn

import synthgrid
from synthgrid.data import load_dataset
from synthgrid.data.settings import read_yaml
from synthgrid.generators import create
from synthgrid.generators.neural._core import tuned_process

SPEC = read_yaml(Path(__file__).parents[1] / "examples/private.yaml")
SPEC["datasets"][0] |= ADULT


def game_of(name, dataset):
    """Set up, and not played."""
    generator, games = create(name, updates=10**5), []
    generator.contest = games.append
    generator.fit(dataset.frame, dataset.schema, 0)
    return games[0]


def dense(width):
    layers = [nn.Linear(width, 256), nn.LeakyReLU(0.2), nn.Linear(256, 256), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Linear(256, 1))


def convolutional(width):
    side = 8 * int(np.ceil(width**0.5 / 8))
    layers = [nn.ZeroPad1d((0, side**2 - width)), nn.Unflatten(1, (1, side, side))]
    for before, after in ((1, 16), (16, 32), (32, 64)):
        side //= 2
        layers += [nn.Conv2d(before, after, 4, 2, 1, bias=False), nn.LayerNorm([after, side, side])]
        layers.append(nn.LeakyReLU(0.2))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * side**2, 1, bias=False))


def steps():
    """One critic's step on given rows: clip each one's gradient, add noise, and update by Adam."""
    from opacus import GradSampleModule
    from opacus.optimizers import DPOptimizer

    dataset = load_dataset(SPEC["datasets"][0])
    for name, network in (("dp-ctgan", dense), ("dp-ctab-gan-plus", convolutional)):
        game = game_of(name, dataset)
        size, tensors = game.method.batch_size, game.judging.tensors
        rows = game._with_conditions(np.arange(size))
        peer = GradSampleModule(network(rows.shape[1]))
        assert sum(p.numel() for p in peer.parameters()) == sum(t.numel() for t in tensors)
        settings = {"noise_multiplier": 1.0, "max_grad_norm": 1.0, "expected_batch_size": size}
        optimiser = DPOptimizer(torch.optim.Adam(peer.parameters()), **settings)

        def ours(game=game, rows=rows, size=size):
            game.descend([game.clipped(rows, 1) / size], game.draw()[1])

        def theirs(game=game, rows=rows, peer=peer, optimiser=optimiser):
            optimiser.zero_grad()
            game.method.doubt(peer(rows)).mean().backward()
            optimiser.step()

        with tuned_process():
            show(f"DP-SGD step of {name}, {size} rows", seconds(ours, 30), seconds(theirs, 10), 2)


def marginals():
    dataset = load_dataset(SPEC["datasets"][0])
    for name, limit in (("mst", 20), ("aim", 300)):
        for epsilon in (1, 10):

            def work(name=name, epsilon=epsilon):
                model = create(name, epsilon=epsilon)
                model.fit(dataset.frame, dataset.schema, 0)
                model.sample(dataset.patients, 0)

            show_limit(
                f"{name} on Adult at epsilon {epsilon}, fit and sample", seconds(work), limit
            )


if __name__ == "__main__":
    run = synthgrid.run(SPEC, sys.argv[1], workers=int(sys.argv[2]) if sys.argv[2:] else None)
    assert not run.status.failed, run.status
    wanted = [*SPEC["tasks"][0]["params"]["metrics"], "auc", "epsilon", "fit_seconds"]
    scores = run.scores[run.scores["metric"].isin(wanted)]
    print(scores.pivot_table("value", "generator", "metric")[wanted].round(3).to_string())
