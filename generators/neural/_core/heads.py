"""A network's output as a row: scalars first, then one run of logits for each choice of level."""

from collections.abc import Sequence

import torch

from ..encoding import Layout
from .kernels import Groups, Tensor, join
from .layers import Linear, Weights
from .noise import Noise

TEMPERATURE = 0.2
_LOWEST_EXPONENT = -40.0
"""Smaller chances would turn into subnormal numbers, which are very slow to multiply."""


class Heads:
    """Softmaxes over all the runs at once."""

    def __init__(self, layout: Layout, device: torch.device) -> None:
        self._widths = [layout.scalars, layout.levels]
        self._groups = Groups(layout, device)

    def split(self, row: Tensor) -> tuple[Tensor, Tensor]:
        """The scalars, and the levels."""
        scalars, levels = row.split(self._widths, dim=1)
        return scalars, levels

    def softmax(self, logits: Tensor) -> Tensor:
        odds = _exp(logits - self._groups.maxima(logits))
        return odds / self._groups.totals(odds)

    def gumbel_softmax(self, logits: Tensor, noise: Noise) -> Tensor:
        return self.softmax(noise.gumbel(*logits.shape).add_(logits).div_(TEMPERATURE))

    def cross_entropy(self, logits: Tensor, positions: Tensor) -> Tensor:
        """The mean over rows of the sum over the levels at `positions`, which is rows x any."""
        shifted = logits - self._groups.maxima(logits)
        totals = self._groups.totals(_exp(shifted)).gather(1, positions)
        return (totals.log() - shifted.gather(1, positions)).sum() / len(logits)


def _exp(shifted: Tensor) -> Tensor:
    return torch.nn.functional.threshold(shifted, _LOWEST_EXPONENT, _LOWEST_EXPONENT).exp_()


class ColumnHeads:
    """From a vector for each column, as columns x rows x units, to the columns' outputs."""

    def __init__(self, weights: Weights, units: int, widths: Sequence[int]) -> None:
        self._layers = [Linear(weights, units, width) for width in widths]

    def __call__(self, vectors: Tensor) -> Tensor:
        return join(*(layer(x) for layer, x in zip(self._layers, vectors.unbind(), strict=True)))
