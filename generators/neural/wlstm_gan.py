"""WLSTM-GAN (Kabir, Nayem and Tomforde 2025): one LSTM for the numbers and one for the levels.

Each has its own noise and its own critic, so as published no number can relate to any level. With
`joint`, one LSTM makes the whole row and one critic judges it. As published, gaps are filled before
training, and the output has none; `impute: false` models them instead.

The paper leaves much open. Here a step is a column, with fresh noise and a head of its own, and
the generator's weights are averaged. Numbers are normal scores: behind a sigmoid, on a uniform
scale, they would lose their tails.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ...data import Column, Floats, Kind, Schema
from ..contract import Span, generator
from . import _core as core
from .adversarial import Adversarial, Averaging, Network
from .base import neural_traits
from .coders import Coder, Quantiles
from .imputer import impute

# The paper's Table 2.
TRAITS = neural_traits(
    100,
    generator_lr=Span(1e-6, 1e-2, log=True),
    discriminator_lr=Span(1e-6, 1e-2, log=True),
    batch_size=Span(16, 512),
    lstm_layers=Span(0, 3),
    lstm_units=Span(50, 300),
    dense_units=Span(50, 300),
    discriminator_layers=Span(1, 3),
    discriminator_units=Span(16, 200),
)


@generator("wlstm-gan", TRAITS)
@dataclass
class WLSTMGAN(Adversarial):
    """A Wasserstein GAN whose LSTMs make the numbers and the levels apart.

    `lstm_layers` counts as 1 where it is 0, which the paper's search allows.
    """

    usual_budget: ClassVar[dict[str, int]] = {"updates": 1500}

    batch_size: PositiveInt = 256
    generator_lr: PositiveFloat = 1e-3
    discriminator_lr: PositiveFloat = 1e-3
    discriminator_steps: PositiveInt = 5
    averaging: Averaging = 0.99
    embedding_dim: PositiveInt = 32
    lstm_layers: NonNegativeInt = 1
    lstm_units: PositiveInt = 128
    dense_units: PositiveInt = 128
    discriminator_layers: PositiveInt = 2
    discriminator_units: PositiveInt = 128
    joint: bool = False
    impute: bool = True

    def prepare(self, values: Floats, schema: Schema, training: core.Training) -> Floats:
        return impute(values, schema, training, self.updates) if self.impute else values

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        return Quantiles(observed, column.kind is Kind.CONTINUOUS, normal=True)

    def scalars(self, outputs: core.Tensor) -> core.Tensor:
        return outputs

    def _blocks(self) -> list[list[int]]:
        """For each LSTM, the widths of its columns."""
        numbers, levels = [1] * self._layout.scalars, list(self._layout.groups)
        return [numbers + levels] if self.joint else [*filter(None, [numbers, levels])]

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        return Recurrent(weights, self, self._blocks())

    def critics(self, weights: core.Weights, width: int) -> list[tuple[core.Critic, slice]]:
        hidden, start = [self.discriminator_units] * self.discriminator_layers, 0
        critics: list[tuple[core.Critic, slice]] = []
        for seen in map(sum, self._blocks()):
            critics.append((core.DenseCritic(weights, [seen, *hidden]), slice(start, start + seen)))
            start += seen
        return critics


class Recurrent:
    def __init__(self, weights: core.Weights, sizes: WLSTMGAN, blocks: list[list[int]]) -> None:
        self._noise = sizes.embedding_dim
        self._blocks = [
            (
                len(widths),
                core.LSTM(weights, self._noise, sizes.lstm_units, max(sizes.lstm_layers, 1)),
                core.Linear(weights, sizes.lstm_units, sizes.dense_units),
                core.ColumnHeads(weights, sizes.dense_units, widths),
            )
            for widths in blocks
        ]

    def __call__(self, condition: core.Tensor, noise: core.Noise) -> core.Tensor:
        outputs = (
            heads(dense(lstm(noise.normal(steps, len(condition), self._noise))).relu())
            for steps, lstm, dense, heads in self._blocks
        )
        return core.join(*outputs)
