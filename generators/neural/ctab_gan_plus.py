"""CTAB-GAN+ (Zhao et al. 2022): convolutional networks, and columns that mix spikes with a spread.

Conditions cover the modes as well as the levels. The generator also matches the mean and spread of
the critic's features, and makes rows whose target an auxiliary network can predict.

The published size, `{channels: 64, batch_size: 500, discriminator_steps: 5}`, is many times
slower on a CPU, so our default is smaller. Spikes and long tails are found, not declared. Unlike
the authors' code, the critic's output is linear, its penalty is on the whole row, all rows are
used, and rows out of bounds are redrawn only so often.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from ...data import Column, Floats, Ints, Schema
from ...data.errors import located
from ..contract import Span, generator
from ..scaling import Scaling
from . import _core as core
from .adversarial import RATES, Adversarial, Game, Network
from .base import neural_traits
from .coders import Coder, MinMax, Modes, Spiked

SPIKE_SHARE = 0.1
LONG_TAIL_SKEW = 2.0
TRAITS = neural_traits(40, **RATES, channels=[8, 16, 32], discriminator_steps=Span(1, 5))


@dataclass
class Convolutional(Adversarial):
    """CTAB-GAN+'s networks and optimisers."""

    usual_budget: ClassVar[dict[str, int]] = {"updates": 1500}
    eps: ClassVar[float] = 1e-3
    redraws: ClassVar[int] = 10

    batch_size: PositiveInt = 128
    generator_decay: NonNegativeFloat = 1e-5
    discriminator_decay: NonNegativeFloat = 1e-5
    embedding_dim: PositiveInt = 100
    channels: PositiveInt = 16

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        widths = (self.embedding_dim, condition_width, self._layout.width)
        return core.Deconvolutions(weights, *widths, self.channels)

    def critics(self, weights: core.Weights, width: int) -> list[tuple[core.Critic, slice]]:
        return [(core.ConvCritic(weights, width, self.channels), slice(None))]


@generator("ctab-gan-plus", TRAITS)
@dataclass
class CTABGANPlus(Convolutional):
    """A convolutional conditional GAN that keeps spikes, long tails and the target's link.

    The numeric columns named in `general` are only scaled.
    """

    general: tuple[str, ...] = ()

    def prepare(self, values: Floats, schema: Schema, training: core.Training) -> Floats:
        with located("general"):
            for name in self.general:
                schema.locate(name)
        return values

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        return MinMax(observed) if column.name in self.general else mixed(observed, rng)

    def conditions(self, rows: core.Rows, sampling: bool) -> core.Conditions:
        return core.Conditions(rows, len(rows.layout.groups), logarithmic=not sampling)

    def between(self, real: core.Tensor, fake: core.Tensor, noise: core.Noise) -> core.Tensor:
        """On the arc from one row to the other."""
        lengths = real.norm(dim=1, keepdim=True) * fake.norm(dim=1, keepdim=True)
        cosines = (real * fake).sum(1, keepdim=True) / lengths.clamp(min=1e-12)
        angle, along = cosines.clamp(-0.9999, 0.9999).acos(), noise.uniform(len(real), 1)
        return (((1 - along) * angle).sin() * real + (along * angle).sin() * fake) / angle.sin()

    def generator_loss(self, critic: core.Critic, fake: core.Tensor, game: Game) -> core.Tensor:
        assert isinstance(critic, core.ConvCritic)
        of_real, of_fake = critic.features(game.last_real), critic.features(fake)
        information = (_moments(of_real) - _moments(of_fake)).abs().sum()
        return information - critic.score(of_fake).mean()

    def play(self, game: Game, count: int) -> None:
        target = self._target_columns()
        if not 0 < len(target) < self._layout.width:
            super().play(game, count)
            return
        weights = game.training.weights()
        auxiliary = Auxiliary(weights, target, self._layout.width, target[0] < self._layout.scalars)
        optimiser = core.Adam(weights, self.discriminator_lr, self.betas, self.discriminator_decay)
        for _ in game.training.updates(count):
            game.update()
            optimiser.step(auxiliary.loss(game.last_real, game.noise))
            with weights.held():
                game.generator_optimiser.step(auxiliary.loss(game.fake().rows, game.noise))

    def _target_columns(self) -> list[int]:
        """Of a numeric target, its scalar and then its modes."""
        name, layout = self._roles.target, self._layout
        if label := self._table.label(name):
            return list(layout.run(label[0]))
        for j, column in enumerate(self._table.numeric):
            if column.name == name:
                return self._encoding.columns()[j]
        return []


def _moments(features: core.Tensor) -> core.Tensor:
    means = features.mean(0)
    return core.join(means, ((features - means).square().mean(0) + 1e-8).sqrt())


class Auxiliary:
    """Predicts the target's part of a row from the rest."""

    def __init__(self, weights: core.Weights, target: list[int], width: int, numeric: bool) -> None:
        self._numeric = numeric
        self._target = weights.constant(target)
        self._rest = weights.constant(np.setdiff1d(np.arange(width), target))
        widths = [width - len(target), *[256] * 4]
        self._network = core.DenseCritic(weights, widths, dropout=0.5, outputs=len(target))

    def loss(self, rows: core.Tensor, noise: core.Noise) -> core.Tensor:
        said, own = self._network(rows[:, self._rest], noise), rows[:, self._target].detach()
        split = int(self._numeric)
        loss = -(said[:, split:].log_softmax(1) * own[:, split:]).sum(1).mean()
        if self._numeric:
            error = (said[:, 0] - own[:, 0]).abs()
            loss = loss + (error - 0.5).where(error > 1, error.square() / 2).mean()
        return loss


def mixed(x: Floats, rng: np.random.Generator) -> Spiked:
    """Each value that a tenth of the rows have is a mode. A mixture covers the rest."""
    values, counts = np.unique(x, return_counts=True)
    common = (counts >= SPIKE_SHARE * len(x)) & (counts > 1)
    spikes = values[common] if np.sum(~common) > 1 else values  # No mixture fits one value.
    rest = x[~np.isin(x, spikes)]
    return Spiked(spikes, Shortened(rest, rng) if len(rest) else None)


class Shortened:
    """Modes, on a logarithmic scale if the tail is long."""

    def __init__(self, x: Floats, rng: np.random.Generator) -> None:
        self._origin, scaling = None, Scaling.of(x)
        if np.mean(scaling.standardised(x) ** 3) > LONG_TAIL_SKEW:
            # Any long tail, at any scale and sign, then starts a little above 0.
            self._origin = x.min() - scaling.deviation / 10
        self._modes = Modes(self._shortened(x), rng)
        self.modes = self._modes.modes

    def _shortened(self, x: Floats) -> Floats:
        return x if self._origin is None else np.log(x - self._origin)

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._modes.encode(self._shortened(x), rng)

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats:
        x = self._modes.decode(scalars, modes)
        return x if self._origin is None else np.exp(x) + self._origin
