"""Networks that treat a row, padded with zeros, as a square picture."""

import math
from itertools import pairwise

import torch
from torch.nn import functional

from .clipping import Taps
from .critics import SLOPE
from .kernels import Tensor, linear
from .layers import LayerNorm, Weights
from .noise import Noise

DEVIATION = 0.02


def _pyramid(width: int, channels: int) -> list[tuple[int, int]]:
    """The channels and side of the picture, and then after each of up to three halvings."""
    side = 4 if width <= 16 else 8 * math.ceil(math.sqrt(width) / 8)
    halvings = min(side.bit_length() - 2, 3)
    return [(1, side), *((channels << i, side >> (i + 1)) for i in range(halvings))]


class ConvCritic:
    pac = 1

    def __init__(self, weights: Weights, width: int, channels: int) -> None:
        stages = _pyramid(width, channels)
        self._side = stages[0][1]
        self._layers = [
            (weights.normal(DEVIATION, after, before, 4, 4), LayerNorm(weights, after, side, side))
            for (before, _), (after, side) in pairwise(stages)
        ]
        self._head = weights.normal(DEVIATION, stages[-1][0] * stages[-1][1] ** 2, 1)

    def features(self, rows: Tensor, taps: Taps | None = None) -> Tensor:
        taps = taps or Taps()
        x = functional.pad(rows, (0, self._side**2 - rows.shape[1]))
        x = x.view(-1, 1, self._side, self._side)
        for kernel, norm in self._layers:
            x = taps.convolution(x, functional.conv2d(x, kernel, None, 2, 1), 4, 2, 1)
            x = functional.leaky_relu(taps.layer_norm(x, norm(x)), SLOPE)
        return x.flatten(1)

    def score(self, features: Tensor) -> Tensor:
        return features @ self._head

    def __call__(self, rows: Tensor, noise: Noise, taps: Taps | None = None) -> Tensor:
        features = self.features(rows, taps)
        return (taps or Taps()).dense(features, self.score(features), bias=False)

    def input_gradient(self, rows: Tensor, noise: Noise) -> Tensor:
        rows = rows.detach().requires_grad_()
        return torch.autograd.grad(self(rows, noise).sum(), rows, create_graph=True)[0]


class Deconvolutions:
    """The critic's mirror image: from noise and a condition to a row of `width`."""

    def __init__(
        self, weights: Weights, noise: int, condition: int, width: int, channels: int
    ) -> None:
        self._noise = noise
        stages = _pyramid(width, channels)[::-1]
        self._width, self._seed_shape = width, (stages[0][0], stages[0][1], stages[0][1])
        self._first = weights.normal(DEVIATION, noise + condition, math.prod(self._seed_shape))
        self._layers = [
            (
                LayerNorm(weights, before, side, side),
                weights.normal(DEVIATION, before, after, 4, 4),
                weights.full(0, after),
            )
            for (before, side), (after, _) in pairwise(stages)
        ]

    def __call__(self, condition: Tensor, noise: Noise) -> Tensor:
        parts = noise.normal(len(condition), self._noise), condition
        x = linear(parts, self._first).view(-1, *self._seed_shape)
        for norm, kernel, bias in self._layers:
            x = functional.conv_transpose2d(norm(x).relu(), kernel, bias, 2, 1)
        return x.flatten(1)[:, : self._width]
