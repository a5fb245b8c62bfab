"""Layers that start as torch's do, but from the fit's own random stream."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from .kernels import Tensor, linear
from .noise import Noise


class Weights:
    """The trainable tensors of one network. A layer asks for its own when it is made."""

    def __init__(self, noise: Noise) -> None:
        self._noise, self.device = noise, noise.device
        self.tensors: list[Tensor] = []
        self.training = True

    def add(self, tensor: Tensor) -> Tensor:
        self.tensors.append(tensor.requires_grad_())
        return tensor

    def uniform(self, fan_in: int, *shape: int) -> Tensor:
        return self.add((2 * self._noise.uniform(*shape) - 1) * fan_in**-0.5)

    def normal(self, deviation: float, *shape: int) -> Tensor:
        return self.add(self._noise.normal(*shape) * deviation)

    def full(self, value: float, *shape: int) -> Tensor:
        return self.add(torch.full(shape, value, dtype=torch.float32, device=self.device))

    def constant(self, values: ArrayLike) -> Tensor:
        """On the device, and not trained."""
        return torch.as_tensor(values, device=self.device)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Gradients pass through the network, and none is computed for it."""
        for tensor in self.tensors:
            tensor.requires_grad_(False)
        yield
        for tensor in self.tensors:
            tensor.requires_grad_()

    def finish(self) -> None:
        """End the training. The network can then be copied and pickled."""
        self.training = False
        del self._noise
        for tensor in self.tensors:
            tensor.requires_grad_(False)


class Linear:
    def __init__(self, weights: Weights, inputs: int, outputs: int) -> None:
        self.weight = weights.uniform(inputs, inputs, outputs)
        self.bias = weights.uniform(inputs, outputs)

    def __call__(self, *parts: Tensor) -> Tensor:
        """Of one tensor, or of several matrices side by side."""
        x = parts[0]
        if x.ndim > 2:
            return self(x.flatten(0, -2)).unflatten(0, x.shape[:-1])
        return linear(parts, self.weight, self.bias)


class Dense:
    """Linear layers of these widths, input first, with an activation of torch's between them."""

    def __init__(self, weights: Weights, widths: Sequence[int], activation: str = "relu") -> None:
        self.layers = [Linear(weights, *pair) for pair in pairwise(widths)]
        self._activation = activation

    def __call__(self, x: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            x = getattr(functional, self._activation)(layer(x))
        return self.layers[-1](x)


class BatchNorm:
    """The first batch after training fixes the statistics, so no sampled row depends on another."""

    def __init__(self, weights: Weights, width: int) -> None:
        self._weights = weights
        self._scale, self._shift = weights.full(1, width), weights.full(0, width)
        self._variance = self._mean = None

    def __call__(self, x: Tensor) -> Tensor:
        training = self._weights.training
        if not training and self._mean is None:
            self._variance, self._mean = torch.var_mean(x, dim=0)
        return functional.batch_norm(
            x, self._mean, self._variance, self._scale, self._shift, training
        )


class LayerNorm:
    def __init__(self, weights: Weights, *shape: int) -> None:
        self._scale, self._shift = weights.full(1, *shape), weights.full(0, *shape)

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self._scale.shape, self._scale, self._shift)


class LSTM:
    """From steps x rows x inputs to steps x rows x units."""

    def __init__(self, weights: Weights, inputs: int, units: int, layers: int = 1) -> None:
        self._module = torch.nn.LSTM(inputs, units, layers, device="meta", dtype=torch.float32)
        self._module.to_empty(device=weights.device)
        with torch.no_grad():
            for parameter in self._module.parameters():
                parameter.copy_(weights.uniform(units, *parameter.shape))
                weights.tensors[-1] = parameter

    def __call__(self, x: Tensor) -> Tensor:
        return self._module(x)[0]
