"""Critics, and the Wasserstein loss with its gradient penalty (Gulrajani et al. 2017)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import torch
from torch.nn import functional

from .clipping import Taps
from .kernels import Tensor, join, linear
from .layers import Linear, Weights
from .noise import Noise

SLOPE = 0.2
PENALTY = 10.0


class Critic(Protocol):
    pac: int
    """How many adjacent rows it judges as one."""

    def __call__(self, rows: Tensor, noise: Noise, taps: Taps | None = None) -> Tensor:
        """The scores, as packs x outputs. `taps` is told of every layer that has weights."""

    def input_gradient(self, rows: Tensor, noise: Noise) -> Tensor:
        """The gradient of each pack's score by that pack, which the weights can be trained on."""


class DenseCritic:
    """Leaky layers with dropout, then a linear head. With no `outputs`, the mean of the last."""

    def __init__(
        self,
        weights: Weights,
        widths: Sequence[int],
        pac: int = 1,
        dropout: float = 0.0,
        outputs: int = 1,
    ) -> None:
        self.pac, self._dropout = pac, dropout
        widths = [widths[0] * pac, *widths[1:]]
        self._layers = [Linear(weights, *pair) for pair in pairwise(widths)]
        if outputs:
            head = Linear(weights, widths[-1], outputs)
            self._head, self._bias = head.weight, head.bias
        else:
            self._head = self._layers[-1].bias.new_full((widths[-1], 1), 1 / widths[-1])
            self._bias = None

    def __call__(self, rows: Tensor, noise: Noise, taps: Taps | None = None) -> Tensor:
        x, taps = rows.reshape(len(rows) // self.pac, -1), taps or Taps()
        for layer in self._layers:
            x = self._dropped(functional.leaky_relu(taps.dense(x, layer(x)), SLOPE), noise)
        scores = linear([x], self._head, self._bias)
        return scores if self._bias is None else taps.dense(x, scores)

    def input_gradient(self, rows: Tensor, noise: Noise) -> Tensor:
        """The network is linear between its kinks, so the gradient is a product of its weights
        and its units' slopes. That spares autograd a pass back through its own backward pass."""
        x, slopes = rows.reshape(len(rows) // self.pac, -1), []
        with torch.no_grad():
            for layer in self._layers:
                x = layer(x)
                slopes.append(self._dropped(x.sign().clamp_(min=SLOPE), noise))
                x.mul_(slopes[-1])
        gradient = self._head.T.expand(len(x), -1)
        for layer, slope in zip(self._layers[::-1], slopes[::-1], strict=True):
            gradient = linear([gradient * slope], layer.weight.T)
        return gradient

    def _dropped(self, x: Tensor, noise: Noise) -> Tensor:
        return x * noise.dropout(self._dropout, *x.shape) if self._dropout else x


def wasserstein_loss(
    critic: Critic, real: Tensor, fake: Tensor, between: Tensor, noise: Noise
) -> Tensor:
    """What the critic minimises. Its slope is held near 1 at the rows `between`."""
    of_real, of_fake = critic(join(real, fake, dim=0), noise).view(2, -1).mean(1)
    return of_fake - of_real + penalty(critic, between, noise)


def penalty(critic: Critic, rows: Tensor, noise: Noise, one_sided: bool = False) -> Tensor:
    excess = torch.linalg.vector_norm(critic.input_gradient(rows, noise), dim=1) - 1
    return PENALTY * (excess.relu() if one_sided else excess).square().mean()


def surprise(logits: Tensor) -> Tensor:
    """The binary cross-entropy of calling rows real when they are."""
    return surprises(logits).mean()


def surprises(logits: Tensor) -> Tensor:
    return functional.softplus(-logits)
