"""Variational flow matching (Eijkelboom et al. 2024; TabbyFlow, Nasution et al. 2025).

A row x1 of normal scores and one-hot levels is blended with noise x0 as t x1 + (1 - 0.999 t) x0. A
network predicts x1 from the blend, and sampling follows its predictions from noise to a row.

Our network starts from the exact answer for independent columns and learns only the correction.
A small table is soon memorised, so some rows are set aside, and the weights that are kept are the
running average that does best on them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ...data import Column, Floats, Kind
from ..contract import Span, generator
from . import _core as core
from .base import Neural, neural_traits
from .coders import Coder, Quantiles

SHRINK = 0.999
FREQUENCIES = 16
AVERAGING = 0.995
HE_GAIN = math.sqrt(6)
ROWS_A_LEVEL = 200
CHECKS = 25
VALIDATION_DRAWS = 4096
TRAITS = neural_traits(
    3,
    learning_rate=Span(2e-4, 5e-3, log=True),
    units=[128, 256, 512],
    layers=Span(2, 5),
    batch_size=[128, 256, 512],
)


@generator("flow", TRAITS)
@dataclass
class Flow(Neural):
    """Flow matching: one network that carries noise to a row in `steps` steps."""

    usual_budget: ClassVar[dict[str, int]] = {"epochs": 300}

    batch_size: PositiveInt = 512
    units: PositiveInt = 256
    layers: PositiveInt = 3
    learning_rate: PositiveFloat = 2e-3
    steps: PositiveInt = 50
    validation_share: Annotated[float, Field(ge=0, le=0.5)] = 0.1

    def few(self, rows: int) -> int:
        # A value that many rows share, such as a standard dose, can mean more than its rank.
        return min(max(rows // ROWS_A_LEVEL, 20), 150)

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        return Quantiles(observed, column.kind is Kind.CONTINUOUS, normal=True)

    def train(self, rows: core.Rows, training: core.Training) -> None:
        weights, noise, width = training.weights(), training.noise, self._layout.width
        widths = [width + 2 * FREQUENCIES, *[self.units] * self.layers, width]
        self._network = core.Dense(weights, widths, "silu")
        # From torch's small start the network is nearly linear, and never finds a curved link.
        first, *_, last = self._network.layers
        for layer in self._network.layers:
            layer.weight.detach().mul_(HE_GAIN)
        first.weight.detach()[:width] *= math.sqrt(widths[0] / width)
        for tensor in (last.weight, last.bias):
            tensor.detach().zero_()
        self._prior = weights.constant(np.log(rows.counts / len(rows))).float()
        self._frequencies = weights.constant(np.geomspace(1, 60, FREQUENCIES)).float()

        aside = min(math.ceil(self.validation_share * len(rows)), VALIDATION_DRAWS)
        held, learnt = noise.permutation(len(rows)).split([aside, len(rows) - aside])
        held = (held if aside else learnt).repeat(-(-VALIDATION_DRAWS // (aside or len(rows))))
        trial = self._blend(rows, held[:VALIDATION_DRAWS], noise)
        optimiser = core.Adam(weights, self.learning_rate)
        average = core.Average(weights, AVERAGING)
        count = self.budget(-(-len(rows) // self.batch_size))
        for done in training.updates(count):
            optimiser.rate = self.learning_rate * (1 + math.cos(math.pi * done / count)) / 2
            batch = learnt[noise.indices(len(learnt), self.batch_size)]
            optimiser.step(self._loss(*self._blend(rows, batch, noise)))
            average.update()
            if (count - 1 - done) % -(-count // CHECKS) == 0:
                average.judge(lambda: self._loss(*trial))
        average.adopt_best()

    def _blend(self, rows: core.Rows, at: core.Tensor, noise: core.Noise) -> list[core.Tensor]:
        t = noise.uniform(len(at), 1)
        x = noise.normal(len(at), self._layout.width).mul_(1 - SHRINK * t).addcmul_(rows[at], t)
        return [x, t, rows.scalars[at], rows.positions[at]]

    def _predict(self, x: core.Tensor, t: core.Tensor) -> list[core.Tensor]:
        """The scalars, the logits, and the error of the scalars if the columns were independent."""
        scalars, levels = self._heads.split(x)
        left = 1 - SHRINK * t
        spread = (t * t + left * left).sqrt()
        logits = self._prior.addcmul(levels, t / (left * left))
        angles = t * self._frequencies
        inputs = core.join(
            scalars / spread, self._heads.softmax(logits), angles.sin(), angles.cos()
        )
        own_scalars, own_logits = self._heads.split(self._network(inputs))
        error = left / spread
        return [scalars * (t / spread**2) + error * own_scalars, logits + own_logits, error]

    def _loss(
        self, x: core.Tensor, t: core.Tensor, scalars: core.Tensor, positions: core.Tensor
    ) -> core.Tensor:
        said, logits, error = self._predict(x, t)
        squares = ((said - scalars) / error).square().sum() / (2 * len(x))
        return squares + self._heads.cross_entropy(logits, positions)

    def generate(self, n: int, noise: core.Noise, wanted: Sequence[int]) -> core.Tensor:
        return self.carry(noise.normal(n, self._layout.width))

    def carry(self, x: core.Tensor) -> core.Tensor:
        """Euler's steps from noise to rows."""
        for step in range(self.steps):
            t = step / self.steps
            scalars, logits, _ = self._predict(x, x.new_full((len(x), 1), t))
            end = core.join(scalars, self._heads.softmax(logits))
            x = x + (end - SHRINK * x) / ((1 - SHRINK * t) * self.steps)
        return x
