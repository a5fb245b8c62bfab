"""TabFairGAN (Rajabi and Garibay 2021): a small WGAN-GP on quantiles, then a phase for fairness.

With `fairness` above 0, the last updates also shrink the gap in the target's rate between the two
groups of the first sensitive column. The authors' code takes the signed gap, which can overshoot
parity, and divides it by the batch size; we take the absolute gap as it is. We also train on all
rows, and keep the networks, which are as wide as a row, from 64 to 512 units.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from ...data import Column, Floats, InputError, Kind
from ..contract import Span, generator
from . import _core as core
from .adversarial import RATES, Adversarial, Batch, FromNoise, Game, Network
from .base import neural_traits
from .coders import Coder, Quantiles

NARROWEST, WIDEST = 64, 512
TRAITS = neural_traits(
    20, version=2, **RATES, batch_size=[64, 128, 256, 512], discriminator_steps=Span(1, 5)
)


def _units(width: int) -> int:
    return min(max(width, NARROWEST), WIDEST)


@generator("tabfair-gan", TRAITS)
@dataclass
class TabFairGAN(Adversarial):
    """A Wasserstein GAN on quantiles, which can be made to remove a group's disadvantage."""

    usual_budget: ClassVar[dict[str, int]] = {"updates": 3000}
    betas: ClassVar[tuple[float, float]] = (0.5, 0.999)

    batch_size: PositiveInt = 256
    discriminator_steps: PositiveInt = 4
    fairness: NonNegativeFloat = 0.0
    fair_share: Annotated[float, Field(gt=0, le=1)] = 0.25

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        return Quantiles(observed, column.kind is Kind.CONTINUOUS)

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        units = _units(self._layout.width)
        return FromNoise(weights, [units, units, self._layout.width])

    def critics(self, weights: core.Weights, width: int) -> list[tuple[core.Critic, slice]]:
        units = _units(width)
        return [(core.DenseCritic(weights, [width, units, units], outputs=0), slice(None))]

    def scalars(self, outputs: core.Tensor) -> core.Tensor:
        # The shift starts each unit alive. One that is 0 for every row gets no gradient.
        return (outputs + 0.5).relu()

    def between(self, real: core.Tensor, fake: core.Tensor, noise: core.Noise) -> core.Tensor:
        return real.lerp(fake, noise.uniform(*real.shape))

    def play(self, game: Game, count: int) -> None:
        if not self.fairness:
            super().play(game, count)
            return
        groups = self._pair("sensitive", next(iter(self._roles.sensitive), None))
        outcomes = self._pair("target", self._roles.target)

        def gap(fake: Batch) -> core.Tensor:
            joint = fake.rows[:, groups].T @ fake.rows[:, outcomes]
            rates = joint[:, 0] / (joint.sum(1) + 1e-6)
            return self.fairness * (rates[0] - rates[1]).abs()

        for done in game.training.updates(count):
            fair = done >= count * (1 - self.fair_share)
            game.generator_optimiser.rate = self.generator_lr / (2 if fair else 1)
            game.update(gap if fair else None)

    def _pair(self, role: str, name: str | None) -> slice:
        """Where the two levels of a binary column stand in a row."""
        found = self._table.label(name)
        if found is None or np.sum(~np.isnan(found[1])) != 2:
            raise InputError(
                f"the fairness phase needs a `{role}` column with two values in the rows "
                "that it trains on. Give the dataset one, do not split by it with `per-class`, "
                "or set `fairness` to 0."
            )
        start = self._layout.run(found[0]).start
        return slice(start, start + 2)
