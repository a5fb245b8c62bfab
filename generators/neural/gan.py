"""The plain GAN (Goodfellow et al. 2014): no condition, no packs, no penalty.

It is a baseline, and tends to collapse onto a few rows.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from ...data import Column, Floats
from ..contract import generator
from . import _core as core
from .adversarial import RATES, Adversarial, FromNoise, Game, Network
from .base import neural_traits
from .coders import Coder, MinMax


@generator("gan", neural_traits(8, **RATES, batch_size=[64, 128, 256, 512]))
@dataclass
class GAN(Adversarial):
    """The original GAN, on scaled numbers and one-hot levels."""

    usual_budget: ClassVar[dict[str, int]] = {"updates": 2000}
    betas: ClassVar[tuple[float, float]] = (0.5, 0.999)

    batch_size: PositiveInt = 256
    embedding_dim: PositiveInt = 128
    generator_dim: tuple[PositiveInt, ...] = (256, 256)
    discriminator_dim: tuple[PositiveInt, ...] = (256, 256)

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        return MinMax(observed)

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        return FromNoise(weights, [self.embedding_dim, *self.generator_dim, self._layout.width])

    def critics(self, weights: core.Weights, width: int) -> list[tuple[core.Critic, slice]]:
        return [(core.DenseCritic(weights, [width, *self.discriminator_dim]), slice(None))]

    def levels(self, logits: core.Tensor, noise: core.Noise) -> core.Tensor:
        return self._heads.softmax(logits)

    def draw_levels(self, logits: core.Tensor, noise: core.Noise) -> core.Tensor:
        return logits

    def critic_loss(
        self, critic: core.Critic, real: core.Tensor, fake: core.Tensor, noise: core.Noise
    ) -> core.Tensor:
        of_real, of_fake = critic(core.join(real, fake, dim=0), noise).chunk(2)
        return core.surprise(of_real) + core.surprise(-of_fake)

    def generator_loss(self, critic: core.Critic, fake: core.Tensor, game: Game) -> core.Tensor:
        return core.surprise(critic(fake, game.noise))
