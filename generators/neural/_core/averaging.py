"""A running average of a network's weights, and the best that it has been. The host never waits."""

from collections.abc import Callable

import torch

from .kernels import Tensor
from .layers import Weights


class Average:
    def __init__(self, weights: Weights, decay: float) -> None:
        self._live = [tensor.detach() for tensor in weights.tensors]
        self._average, self._best = ([t.clone() for t in self._live] for _ in range(2))
        self._least = self._live[0].new_full((), torch.inf)
        self._decay, self._updates = decay, 0

    def update(self) -> None:
        self._updates += 1
        # Early on it forgets faster, or a short fit would keep its random start.
        share = max(1 - self._decay, 9 / (self._updates + 8))
        for average, live in zip(self._average, self._live, strict=True):
            average.lerp_(live, share)

    def judge(self, loss: Callable[[], Tensor]) -> None:
        """Keep the average if, with it in the network, `loss` is the least so far."""
        own = [tensor.clone() for tensor in self._live]
        self.adopt()
        with torch.no_grad():
            value = loss()
        self._load(own)
        for best, average in zip(self._best, self._average, strict=True):
            best.copy_(average.where(value < self._least, best))
        self._least = self._least.fmin(value)

    def adopt(self) -> None:
        self._load(self._average)

    def adopt_best(self) -> None:
        self._load(self._best)

    def _load(self, tensors: list[Tensor]) -> None:
        for live, tensor in zip(self._live, tensors, strict=True):
            live.copy_(tensor)
