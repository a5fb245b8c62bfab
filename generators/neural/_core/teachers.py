"""PATE's teachers: small networks side by side, each of which sees its own rows alone."""

import numpy as np
import torch
from torch.nn import functional

from ....data import Ints
from .critics import SLOPE
from .kernels import Tensor
from .layers import Weights
from .noise import Noise
from .rows import Rows
from .training import Adam


class Teachers:
    """A teacher is one slice of each tensor. Adam works entry by entry, so none affects another.

    Each learns from all its rows at every step, and so needs no randomness after its start.
    """

    def __init__(
        self, rows: Rows, owner: Ints, count: int, units: int, rate: float, noise: Noise
    ) -> None:
        self.weights = weights = Weights(noise)
        width, sizes = rows.layout.width, np.bincount(owner, minlength=count)
        self._first, self._bias = (
            weights.uniform(width, count, width, units),
            weights.full(0, count, 1, units),
        )
        self._head, self._offset = (
            weights.uniform(units, count, units, 1),
            weights.full(0, count, 1, 1),
        )
        self._optimiser = Adam(weights, rate, (0.5, 0.999))

        order = np.argsort(owner, kind="stable")
        seat = weights.constant(np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner[order]])
        teacher = weights.constant(owner[order])
        self._real = self._bias.new_zeros(count, max(sizes.max(), 1), width)
        self._real[teacher, seat] = rows[weights.constant(order)]
        shares = (np.arange(self._real.shape[1]) < sizes[:, None]) / np.maximum(sizes, 1)[:, None]
        self._shares = weights.constant(shares[..., None]).float()

    def _logits(self, rows: Tensor) -> Tensor:
        hidden = functional.leaky_relu(torch.baddbmm(self._bias, rows, self._first), SLOPE)
        return torch.baddbmm(self._offset, hidden, self._head)

    def _shared(self, fakes: Tensor) -> Tensor:
        return self._logits(fakes.expand(len(self._first), -1, -1))

    def learn(self, fakes: Tensor) -> None:
        of_real = (functional.softplus(-self._logits(self._real)) * self._shares).sum()
        self._optimiser.step(of_real + functional.softplus(self._shared(fakes)).mean(1).sum())

    def votes(self, fakes: Tensor) -> Tensor:
        """For each fake, how many teachers find it more real than the mean of these."""
        with torch.no_grad():
            logits = self._shared(fakes)
            return (logits > logits.mean(1, keepdim=True)).sum((0, 2))
