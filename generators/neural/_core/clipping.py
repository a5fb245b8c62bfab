"""Each row's gradient, clipped without ever being formed (Goodfellow 2015; Li et al. 2022).

A layer's gradient for one row is a product of its input and its output's gradient, so its length
follows from those two. A second pass, with each row's loss scaled, then gives the clipped sum.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

from .kernels import Tensor


class Taps:
    """Layers of networks in which no row affects another. Each method returns the output."""

    def __init__(self) -> None:
        self._outputs: list[Tensor] = []
        self._squares: list[Callable[[Tensor], Tensor]] = []

    def _tap(self, output: Tensor, squares: Callable[[Tensor], Tensor]) -> Tensor:
        self._outputs.append(output)
        self._squares.append(squares)
        return output

    def dense(self, x: Tensor, output: Tensor, bias: bool = True) -> Tensor:
        return self._tap(output, lambda slope: (_squares(x) + bias) * _squares(slope))

    def convolution(self, x: Tensor, output: Tensor, side: int, stride: int, pad: int) -> Tensor:
        return self._tap(output, partial(_of_convolution, x, (side, 1, pad, stride)))

    def layer_norm(self, x: Tensor, output: Tensor) -> Tensor:
        def squares(slope: Tensor) -> Tensor:
            return _squares(slope * functional.layer_norm(x, x.shape[1:])) + _squares(slope)

        return self._tap(output, squares)

    def clipped(self, losses: Tensor, bound: float) -> Tensor:
        """A loss whose gradient is the sum of the rows', each cut to the length `bound`."""
        slopes = torch.autograd.grad(losses.sum(), self._outputs, retain_graph=True)
        with torch.no_grad():
            squares = sum(own(slope) for own, slope in zip(self._squares, slopes, strict=True))
            # The margin covers rounding in the lengths.
            factors = (bound * (1 - 1e-4) * torch.rsqrt(squares)).clamp(max=1)
        return losses @ factors


def _squares(x: Tensor) -> Tensor:
    return x.flatten(1).square().sum(1)


def _of_convolution(x: Tensor, geometry: tuple[int, int, int, int], slope: Tensor) -> Tensor:
    """From the places' inner products. Only where the kernel is smaller than those is it formed."""
    patches, slope = functional.unfold(x, *geometry), slope.flatten(2)
    if slope.shape[2] ** 2 > patches.shape[1] * slope.shape[1]:
        return _squares(slope @ patches.mT)
    return ((patches.mT @ patches) * (slope.mT @ slope)).sum((1, 2)).clamp(min=0)
