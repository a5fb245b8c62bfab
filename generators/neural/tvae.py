"""TVAE (Xu et al. 2019), with the model, parameter names and defaults of the ctgan package.

A variational autoencoder on CTGAN's encoding. Like the package it gives each column's likeliest
level, which can lose a rare outcome, unless `sample_levels` is set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ..contract import Span, generator
from . import _core as core
from .base import Neural, neural_traits

TRAITS = neural_traits(
    2,
    learning_rate=Span(1e-4, 1e-2, log=True),
    loss_factor=Span(1.0, 8.0, log=True),
    embedding_dim=[16, 32, 64, 128],
    sample_levels=[False, True],
)


@generator("tvae", TRAITS)
@dataclass
class TVAE(Neural):
    """The tabular variational autoencoder, with the ctgan package's defaults."""

    usual_budget: ClassVar[dict[str, int]] = {"epochs": 300}

    embedding_dim: PositiveInt = 128
    compress_dims: tuple[PositiveInt, ...] = (128, 128)
    decompress_dims: tuple[PositiveInt, ...] = (128, 128)
    l2scale: NonNegativeFloat = 1e-5
    loss_factor: PositiveFloat = 2.0
    learning_rate: PositiveFloat = 1e-3
    sample_levels: bool = False

    def train(self, rows: core.Rows, training: core.Training) -> None:
        weights, noise = training.weights(), training.noise
        width, latent = self._layout.width, self.embedding_dim
        encoder = core.Dense(weights, [width, *self.compress_dims, 2 * latent])
        self._decoder = core.Dense(weights, [latent, *self.decompress_dims, width])
        self._deviations = weights.full(0.1, self._layout.scalars)
        optimiser = core.Adam(weights, self.learning_rate, decay=self.l2scale)
        batches = rows.shuffled(self.batch_size, noise)
        for _ in training.updates(self.budget(-(-len(rows) // self.batch_size))):
            chosen = next(batches)
            optimiser.step(self.loss(encoder, rows[chosen], rows.positions[chosen], noise))
            self._deviations.detach().clamp_(0.01, 1)

    def loss(
        self, encoder: core.Dense, real: core.Tensor, positions: core.Tensor, noise: core.Noise
    ) -> core.Tensor:
        """A row's weighted error of reconstruction, plus its code's divergence from the prior."""
        mean, log_variance = encoder(real).chunk(2, dim=1)
        spread = (log_variance / 2).exp_()
        outputs = self._decoder(mean.addcmul(spread, noise.normal(*mean.shape)))
        scalars, logits = self._heads.split(outputs)
        errors = (self._heads.split(real)[0] - scalars.tanh()) / self._deviations
        misfit = errors.square().sum() / (2 * len(real)) + self._deviations.log().sum()
        misfit = misfit + self._heads.cross_entropy(logits, positions)
        divergence = (mean * mean + spread * spread - log_variance).sum() - mean.numel()
        return self.loss_factor * misfit + divergence / (2 * len(real))

    def generate(self, n: int, noise: core.Noise, wanted: Sequence[int]) -> core.Tensor:
        scalars, logits = self._heads.split(self._decoder(noise.normal(n, self.embedding_dim)))
        scalars = scalars.tanh() + self._deviations * noise.normal(*scalars.shape)
        return core.join(
            scalars, logits + noise.gumbel(*logits.shape) if self.sample_levels else logits
        )
