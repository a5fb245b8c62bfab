"""The few operations that have a form tuned for the CPU. All other code is device-blind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ..encoding import Layout

type Tensor = Any

_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_MOST_THREADS = 2
"""With more, torch's own product is the faster."""
_DEEPEST = 2048
"""A longer sum is taken in pieces that fit in the cache. Its order is the same."""
_FEW_TOKENS = 128


def linear(parts: Sequence[Tensor], weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The matrices `parts`, side by side, @ weight + bias. It can be differentiated once."""
    assert sum(part.shape[1] for part in parts) == len(weight)
    tuned = _AVX512 and weight.is_cpu and torch.get_num_threads() <= _MOST_THREADS
    if tuned and len(parts[0]) and weight.shape[1] > 1:
        return _Linear.apply(weight, bias, *(part for part in parts if part.shape[1]))
    return functional.linear(join(*parts), weight.T, bias)


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    """The parts are never joined, and one that needs no gradient costs none."""

    @staticmethod
    def forward(context: Any, weight: Tensor, bias: Tensor | None, *parts: Tensor) -> Tensor:
        context.save_for_backward(weight, *parts)
        out = weight.new_empty(len(parts[0]), weight.shape[1])
        start = None if bias is None else _array(bias)[None]
        for x, rows in _pieces(parts):
            start = _multiply(x, _array(weight)[rows], out.numpy(), start)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (weight, *parts), slope = context.saved_tensors, _array(gradient)
        of_weight, of_bias, *of_parts = context.needs_input_grad
        by_weight: Tensor = weight.new_empty(weight.shape) if of_weight else None
        if of_weight and len(parts) == 1 and not weight.is_contiguous():
            # Laid out as the weight is, or adding it to the weight's other gradients would be slow.
            by_weight, of_weight = by_weight.view(weight.T.shape).T, False
            _multiply(slope.T, _array(parts[0]), by_weight.numpy().T)
        by_parts: list[Tensor] = []
        for (x, rows), needed in zip(_pieces(parts), of_parts, strict=True):
            if of_weight:
                _multiply(x.T, slope, by_weight.numpy()[rows])
            by_parts.append(weight.new_empty(x.shape) if needed else None)
            if needed:
                _multiply(slope, _array(weight)[rows].T, by_parts[-1].numpy())
        return by_weight, gradient.sum(0) if of_bias else None, *by_parts


def _array(x: Tensor) -> Any:
    return x.detach().numpy()


def _pieces(parts: Sequence[Tensor]) -> Iterator[tuple[Any, slice]]:
    """Each part, with the rows of the weight that it meets."""
    end = 0
    for part in parts:
        start, end = end, end + part.shape[1]
        yield _array(part), slice(start, end)


def _multiply(a: Any, b: Any, out: Any, start: Any = None) -> Any:
    from .product import multiply

    start = np.zeros((1, b.shape[1]), np.float32) if start is None else start
    for top in range(0, len(b), _DEEPEST):
        multiply(a[:, top : top + _DEEPEST], b[top : top + _DEEPEST], start, out)
        start = out
    return out


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """torch's fused form takes no memory for each pair of tokens. On a GPU it is not repeatable."""
    if queries.is_cpu and queries.shape[-2] > _FEW_TOKENS:
        return functional.scaled_dot_product_attention(queries, keys, values)
    return (keys @ (queries * queries.shape[-1] ** -0.5).mT).softmax(-2).mT @ values


@contextmanager
def tuned_process() -> Iterator[None]:
    """Settings that make training fast on a CPU and repeatable on a GPU."""
    # glibc hands freed blocks back to the kernel unless it has seen a larger one freed (see
    # mallopt(3)), and then every update faults its memory in again.
    np.empty(30 * 2**20, np.uint8)
    # Weight decay drives an idle unit's weights down to subnormal numbers.
    flushing = bool(np.float32(1e-30) * np.float32(1e-10) == 0)
    torch.set_flush_denormal(True)
    try:
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_flush_denormal(flushing)


def join(*parts: Tensor, dim: int = -1) -> Tensor:
    """Side by side, unless `dim` says otherwise."""
    return torch.cat(parts, dim) if len(parts) > 1 else parts[0]


class Groups:
    """Runs of adjacent columns. Each reduction gives every column the result for its run."""

    def __init__(self, layout: Layout, device: torch.device) -> None:
        self._bounds = np.append(layout.starts, layout.levels).astype(np.uint64)
        self._owner = torch.as_tensor(layout.owner, device=device)
        self._runs = torch.arange(len(layout.groups), device=device)

    @cached_property
    def _member(self) -> Tensor:
        """Runs x columns. Only the portable form needs it, and it can be large."""
        return (self._owner == self._runs[:, None]).float()

    def maxima(self, x: Tensor) -> Tensor:
        """As constants."""
        x = x.detach()
        if x.is_cpu:
            from .loops import group_maxima

            return torch.from_numpy(group_maxima(x.contiguous().numpy(), self._bounds))
        return self.portable_maxima(x)

    def portable_maxima(self, x: Tensor) -> Tensor:
        largest = x.new_full((len(x), len(self._runs)), -torch.inf)
        largest.scatter_reduce_(1, self._owner.expand_as(x), x, "amax")
        return largest.index_select(1, self._owner)

    def totals(self, x: Tensor) -> Tensor:
        if x.is_cpu:
            return _Totals.apply(x, self._bounds)
        return self.portable_totals(x)

    def portable_totals(self, x: Tensor) -> Tensor:
        # Products, since a GPU adds scattered values in an order that differs from run to run.
        return x @ self._member.T @ self._member


class _Totals(torch.autograd.Function):  # type: ignore[misc]
    """A product with a symmetric matrix, so the gradient is the same operation."""

    @staticmethod
    def forward(context: Any, x: Tensor, bounds: Any) -> Tensor:
        from .loops import group_totals

        context.bounds = bounds
        return torch.from_numpy(group_totals(x.detach().contiguous().numpy(), bounds))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Totals.apply(gradient, context.bounds), None
