"""The optimiser, and the loop that every method trains in."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.optim.adam import adam

from ....data import InputError, SynthgridError
from ...contract import Context
from .kernels import Tensor
from .layers import Weights
from .noise import Noise

UPDATES_BETWEEN_CHECKS = 50


def untracked() -> Any:
    """A block in which no gradient is recorded."""
    return torch.no_grad()


class Adam:
    """torch's fused Adam. Its class would load torch's compiler, which takes over a second."""

    def __init__(
        self,
        weights: Weights,
        rate: float,
        betas: tuple[float, float] = (0.9, 0.999),
        decay: float = 0.0,
        eps: float = 1e-8,
    ) -> None:
        self.rate, self._tensors = rate, weights.tensors
        self._settings = {"beta1": betas[0], "beta2": betas[1], "weight_decay": decay, "eps": eps}
        self._means, self._squares = ([*map(torch.zeros_like, self._tensors)] for _ in range(2))
        self._steps = [tensor.new_zeros(()) for tensor in self._tensors]

    def step(self, *losses: Tensor) -> None:
        """One update towards a lower sum of `losses`."""
        self.descend(self.gradients(*losses))

    def gradients(self, *losses: Tensor) -> list[Tensor]:
        return [*torch.autograd.grad(losses, self._tensors, materialize_grads=True)]

    def descend(self, found: Sequence[Tensor]) -> None:
        # The fused kernel reads memory in order, whatever the strides say.
        gradients = [gradient.contiguous() for gradient in found]
        with torch.no_grad():
            adam(
                *(self._tensors, gradients, self._means, self._squares, [], self._steps),
                **self._settings,
                lr=self.rate,
                fused=True,
                amsgrad=False,
                maximize=False,
            )


class Training:
    """One fit: its random stream, its networks, and the count of its updates."""

    def __init__(self, seed: int, context: Context) -> None:
        if context.device.startswith("cuda") and not torch.cuda.is_available():
            raise InputError("torch finds no CUDA device here. Use the device `cpu`.")
        self.noise, self._progress = Noise(seed, context.device), context.progress
        self.device = self.noise.device
        self._networks: list[Weights] = []

    def weights(self) -> Weights:
        self._networks.append(Weights(self.noise))
        return self._networks[-1]

    def updates(self, count: int, reported: bool = True) -> Iterator[int]:
        """Counts the updates, and then ends the training of the networks made so far."""
        for done in range(count):
            yield done
            self._progress((done + 1) / count if reported else 0.0)
            # To read a GPU's numbers is to wait for it, so there they are checked at the end only.
            if self.device.type == "cpu" and done % UPDATES_BETWEEN_CHECKS == 0:
                self._check(done + 1)
        self._check(count)
        while self._networks:
            self._networks.pop().finish()

    def _check(self, done: int) -> None:
        sums = [tensor.detach().sum() for weights in self._networks for tensor in weights.tensors]
        if not torch.stack(sums).isfinite().all():
            raise SynthgridError(
                f"training diverged: the weights were not finite after update {done}. "
                "Lower the learning rate"
            )
