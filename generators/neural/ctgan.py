"""CTGAN (Xu et al. 2019), with the model, parameter names and defaults of the ctgan package.

A residual generator is asked for one level of one column, and must give it. The critic judges
packs of rows. Like the package, it draws conditions from log frequencies when it generates too,
which inflates rare levels, unless `raw_frequencies` is set. Unlike the package, it fixes batch
normalisation after training, which would otherwise cancel a condition that all rows share.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from ..contract import generator
from . import _core as core
from .adversarial import RATES, Adversarial, Network
from .base import neural_traits

Dropout = Annotated[float, Field(ge=0, le=0.9)]

SPACE: dict[str, Any] = {
    **RATES,
    "batch_size": [100, 200, 500],
    "pac": [1, 2, 5, 10],
    "raw_frequencies": [False, True],
}


@dataclass
class Conditional(Adversarial):
    """CTGAN, less its generator."""

    usual_budget: ClassVar[dict[str, int]] = {"epochs": 300}

    generator_decay: NonNegativeFloat = 1e-6
    discriminator_decay: NonNegativeFloat = 1e-6
    embedding_dim: PositiveInt = 128
    discriminator_dim: tuple[PositiveInt, ...] = (256, 256)
    discriminator_dropout: Dropout = 0.5
    pac: PositiveInt = 10
    log_frequency: bool = True
    raw_frequencies: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size % self.pac or self.batch_size < 2:
            raise ValueError(f"batch_size must be at least 2 and a multiple of pac ({self.pac})")

    def conditions(self, rows: core.Rows, sampling: bool) -> core.Conditions:
        logarithmic = self.log_frequency and not (sampling and self.raw_frequencies)
        return core.Conditions(rows, rows.layout.labels, logarithmic)

    def critics(self, weights: core.Weights, width: int) -> list[tuple[core.Critic, slice]]:
        widths = [width, *self.discriminator_dim]
        return [
            (core.DenseCritic(weights, widths, self.pac, self.discriminator_dropout), slice(None))
        ]


@generator("ctgan", neural_traits(4, **SPACE))
@dataclass
class CTGAN(Conditional):
    """The conditional tabular GAN, with the ctgan package's defaults."""

    normalises_batches: ClassVar[bool] = True

    generator_dim: tuple[PositiveInt, ...] = (256, 256)

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        widths = (self.embedding_dim, condition_width, self._layout.width)
        return Residual(weights, *widths, self.generator_dim)


class Residual:
    """Each block's output joins its input, and a linear layer reads them all."""

    def __init__(
        self, weights: core.Weights, noise: int, condition: int, width: int, blocks: tuple[int, ...]
    ) -> None:
        self._noise, self._blocks, inputs = noise, [], noise + condition
        for units in blocks:
            layer = core.Linear(weights, inputs, units)
            self._blocks.append((layer, core.BatchNorm(weights, units)))
            inputs += units
        self._last = core.Linear(weights, inputs, width)

    def __call__(self, condition: core.Tensor, noise: core.Noise) -> core.Tensor:
        inputs = [noise.normal(len(condition), self._noise), condition]
        for layer, norm in self._blocks:
            inputs.append(norm(layer(*inputs)).relu_())
        return self._last(*inputs)
