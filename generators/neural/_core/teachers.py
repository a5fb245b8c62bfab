"""PATE's teachers: small networks side by side, each of which sees its own rows alone."""

from functools import lru_cache

import numpy as np
import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.nn import functional

from ....data import Ints
from .critics import SLOPE
from .kernels import Tensor, join
from .layers import Weights
from .noise import Noise
from .rows import Rows
from .training import Adam

VALUES_A_BLOCK, BLOCKS_KEPT = 2**22, 8
"""One-hot rows take memory for every level, so beyond these few they are made as they are read."""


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

        seated = np.arange(sizes.max(initial=1)) < sizes[:, None]
        seats = np.full(seated.shape, -1)
        seats[seated] = np.argsort(owner, kind="stable")
        self._shares = weights.constant((seated / np.maximum(sizes, 1)[:, None])[..., None]).float()
        self._together = together = max(VALUES_A_BLOCK // (len(seats[0]) * width), 1)

        @lru_cache(BLOCKS_KEPT)
        def real(block: int) -> Tensor:
            """Teachers x seats x width. An empty seat has zeros."""
            at = seats[block * together :][:together]
            own, taken = rows.scalars.new_zeros(*at.shape, width), np.nonzero(at >= 0)
            own[tuple(map(weights.constant, taken))] = rows[weights.constant(at[taken])]
            return own

        self._real = real

    def _logits(self, hidden: Tensor) -> Tensor:
        return torch.baddbmm(self._offset, functional.leaky_relu(hidden, SLOPE), self._head)

    def _own(self) -> Tensor:
        parts = []
        layers = zip(*(t.split(self._together) for t in (self._bias, self._first)), strict=True)
        for block, (bias, first) in enumerate(layers):
            # The rows are all that the gradient needs, and their block's number stands for them.
            with saved_tensors_hooks(lambda rows, block=block: block, self._real):
                parts.append(torch.baddbmm(bias, self._real(block), first))
        return self._logits(join(*parts, dim=0))

    def _shared(self, fakes: Tensor) -> Tensor:
        copies = fakes.expand(len(self._first), -1, -1)
        return self._logits(torch.baddbmm(self._bias, copies, self._first))

    def learn(self, fakes: Tensor) -> None:
        of_real = (functional.softplus(-self._own()) * self._shares).sum()
        self._optimiser.step(of_real + functional.softplus(self._shared(fakes)).mean(1).sum())

    def votes(self, fakes: Tensor) -> Tensor:
        """For each fake, how many teachers find it more real than the mean of these."""
        with torch.no_grad():
            logits = self._shared(fakes)
            return (logits > logits.mean(1, keepdim=True)).sum((0, 2))
