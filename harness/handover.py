"""Taking a fitted generator off its GPU, so that another worker can score it without one."""

import io
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import pandas as pd

from ..generators import Context, Generator
from ..generators.contract import report_of
from ..tasks import Score
from .replay import NotKept
from .worker import Fitted, Worker


class RelayWorker(Worker):
    """A worker that can do half a cell: fit and leave `model`, or score the `model` it is given.

    Given an empty one, it scores kept tables, and fails where they do not serve.
    """

    sends = False
    model: bytes | None = None
    stranded = False
    """Whether the model that it was given could not be opened, or raised as it sampled."""

    def _fitted(self, *arguments: Any) -> Fitted | None:
        if self.model is not None and not self.sends:
            self.stranded = True
            if not self.model:
                raise NotKept
            moved = unpacked(self.model, lambda: setattr(self, "stranded", True))
            self.stranded = False
            return moved
        if self.sends:
            self._context = traceable(self._context)
        fitted = super()._fitted(*arguments)
        if fitted and self.sends:
            self.model = packed(fitted, self._context)
        return fitted

    def _scores(self, *arguments: Any) -> list[Score]:
        return [] if self.sends and self.model else super()._scores(*arguments)


def traceable(context: Context) -> Context:
    """With a name for the device that is the same object as no constant, and no patient's value."""
    return replace(context, device="".join([*context.device]))


def packed(fitted: Fitted, context: Context) -> bytes | None:
    """None if it cannot travel, as when it holds a lock or a process."""
    file = io.BytesIO()
    try:
        _ToCpu(file, context).dump((*fitted, _figures(fitted[0])))
    except Exception:  # Its own `__reduce__` may raise anything.
        return None
    return file.getvalue()


def unpacked(model: bytes, raised: Callable[[], None] = lambda: None) -> Fitted:
    generator, seconds, before = _OnCpu(io.BytesIO(model)).load()
    after = _figures(generator)
    of_the_fit = {name: value for name, value in before.items() if after.get(name) != value}
    return _Moved(generator, of_the_fit, raised), seconds


@dataclass
class _Moved:
    """What the move alone changes in a report, such as `on_gpu`, describes the fit, and is kept."""

    generator: Generator
    of_the_fit: dict[str, float]
    raised: Callable[[], None]

    def fit(self, *arguments: Any, **named: Any) -> None:
        self.generator.fit(*arguments, **named)

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        try:
            return self.generator.sample(n, seed)
        except Exception:
            self.raised()
            raise

    def report(self) -> dict[str, float]:
        return report_of(self.generator) | self.of_the_fit


def _figures(generator: Generator) -> dict[str, float]:
    try:
        return {name: value for name, value in report_of(generator).items() if value == value}
    except Exception:  # It may have nothing to report until it has sampled.
        return {}


class _ToCpu(cloudpickle.Pickler):  # type: ignore[misc]
    """Wherever a generator keeps a CUDA tensor, device or random stream, it gets the CPU's."""

    def __init__(self, file: io.BytesIO, context: Context) -> None:
        super().__init__(file)
        self._context = context

    def persistent_id(self, value: object) -> str | None:
        if value is self._context.progress:
            return "progress"
        return "device" if value is self._context.device else None

    def reducer_override(self, value: Any) -> Any:
        if torch := sys.modules.get("torch"):
            if isinstance(value, torch.device) and value.type == "cuda":
                return torch.device, ("cpu",)
            if type(value) is torch.Tensor and value.is_cuda:  # A parameter holds a plain one.
                return value.detach().cpu().__reduce_ex__(pickle.HIGHEST_PROTOCOL)
            if isinstance(value, torch.Generator) and value.device.type == "cuda":
                return torch.Generator().manual_seed(value.initial_seed()).__reduce__()
        return super().reducer_override(value)


class _OnCpu(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return getattr(Context(), name)
