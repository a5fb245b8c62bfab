"""A training step as a CUDA graph. Launched singly, its small kernels leave a GPU idle."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from .kernels import Tensor
from .noise import Noise

WARM_UPS = 2
"""Libraries set themselves up in the first calls, and that cannot be recorded."""


class Replayed:
    """`step`, recorded once for each shape of its inputs. Its Python code then runs no more, so
    all that it changes must be in tensors, changed in place. Each call overwrites the last result.
    """

    def __init__(self, step: Callable[..., Any], noise: Noise) -> None:
        self._step, self._noise = step, noise
        self._stream = torch.cuda.Stream(noise.device)
        self._calls: Counter[object] = Counter()
        self._recorded: dict[object, tuple[Any, list[Tensor], Any]] = {}

    def __call__(self, *inputs: Tensor) -> Any:
        shapes = tuple(x.shape for x in inputs)
        self._calls[shapes] += 1
        if self._calls[shapes] <= WARM_UPS:
            return self._warm_up(inputs)
        if shapes not in self._recorded:
            self._recorded[shapes] = self._record([x.clone() for x in inputs])
        graph, places, result = self._recorded[shapes]
        for place, x in zip(places, inputs, strict=True):
            place.copy_(x)
        graph.replay()
        return result

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> Any:
        usual = torch.cuda.current_stream(self._noise.device)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            result = self._step(*inputs)
        usual.wait_stream(self._stream)
        return result

    def _record(self, places: list[Tensor]) -> tuple[Any, list[Tensor], Any]:
        graph = torch.cuda.CUDAGraph()
        # Other threads of the caller's may go on using the GPU.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            return graph, places, self._step(*places)
