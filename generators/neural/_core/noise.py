"""Random numbers from one seeded stream on one device. The global streams are never touched."""

import math

import torch

from .kernels import Tensor

_TINY = 1e-20


class Noise:
    def __init__(self, seed: int, device: str | torch.device) -> None:
        self.device = torch.device(device)
        self._stream = torch.Generator(self.device).manual_seed(int(seed) % 2**64)
        self._source = {"generator": self._stream, "device": self.device}

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, dtype=torch.float32, **self._source)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, dtype=torch.float32, **self._source)

    def fine(self, n: int) -> Tensor:
        """Uniform in double precision, which can choose fairly among millions of rows."""
        return torch.rand(n, dtype=torch.float64, **self._source)

    def gumbel(self, *shape: int) -> Tensor:
        return self.uniform(*shape).clamp_(min=_TINY).log_().neg_().log_().neg_()

    def indices(self, below: int, n: int) -> Tensor:
        return torch.randint(below, (n,), **self._source)

    def permutation(self, n: int) -> Tensor:
        return torch.randperm(n, **self._source)

    def dropout(self, rate: float, *shape: int) -> Tensor:
        """Factors with mean 1, of which a share `rate` is 0. Each spends one random byte."""
        size, dropped = math.prod(shape), round(rate * 256)
        words = torch.empty(-(-size // 8), dtype=torch.int64, device=self.device)
        words.random_(-(2**63), None, generator=self._stream)
        kept = words.view(torch.uint8)[:size].view(shape).float()
        return kept.sub_(dropped - 1).clamp_(0, 1).mul_(256 / (256 - dropped))
