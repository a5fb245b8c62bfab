"""What every neural generator does: encode the table, train on it, and decode what it makes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ...data import Column, Floats, Ints, Schema, SynthgridError
from ..contract import Context, Span, Traits
from ..flat import FlatTable
from . import _core as core
from .coders import Coder, Modes
from .encoding import Encoding

ROWS_A_PASS = 2048
_PAIRS_A_PASS = 2**22
RAREST_CONDITION = 0.001
GPU_SHARE = 0.125
"""A fit's small kernels leave most of a GPU idle, so eight fits share one."""


def neural_traits(
    seconds: float, *, version: int = Traits.version, **space: Span | list[Any]
) -> Traits:
    loaded = ("scipy.special", *(f"{core.__name__}.{m}" for m in ("training", "loops", "product")))
    return Traits(version=version, imports=loaded, seconds=seconds, gpu=GPU_SHARE, space=space)


@dataclass
class Neural(ABC):
    """The budget is either `epochs` or `updates`. With neither, the method's own applies."""

    usual_budget: ClassVar[dict[str, int]]
    redraws: ClassVar[int] = 0
    """How many times the rows asked for may be spent on replacing those that are out of bounds."""

    epochs: PositiveInt | None = None
    updates: PositiveInt | None = None
    batch_size: PositiveInt = 500

    def __post_init__(self) -> None:
        if self.epochs and self.updates:
            raise ValueError("give `epochs` or `updates`, not both")
        if not (self.epochs or self.updates):
            vars(self).update(self.usual_budget)

    def prepare(self, values: Floats, schema: Schema, training: core.Training) -> Floats:
        """The table to learn."""
        return values

    def few(self, rows: int) -> int:
        """A numeric column with no more distinct values than this is modelled as levels."""
        return 2

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        return Modes(observed, rng)

    @abstractmethod
    def train(self, rows: core.Rows, training: core.Training) -> None: ...

    @abstractmethod
    def generate(self, n: int, noise: core.Noise, wanted: Sequence[int]) -> core.Tensor:
        """Rows in which each run's largest entry is its level. `wanted` levels are a mere hint."""

    def budget(self, updates_an_epoch: int) -> int:
        return self.updates or (self.epochs or 1) * max(updates_an_epoch, 1)

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        rng, training = np.random.default_rng(seed), core.Training(seed, context or Context())
        with core.tuned_process():
            values = self.prepare(schema.encode(data), schema, training)
            numbers, labels = self.fit_encoders(values, schema, rng, training)
            if not self._table.empty:
                self.train(self.rows(numbers, labels, rng), training)

    def fit_encoders(
        self, values: Floats, schema: Schema, rng: np.random.Generator, training: core.Training
    ) -> tuple[Floats, Ints]:
        """Gives `values` as numbers and labels."""
        self._roles, self._device = schema.roles, training.device
        self._table = table = FlatTable(values, schema, self.few(len(values)))
        numbers, labels = table.split(values)
        observed = (x[~np.isnan(x)] for x in numbers.T)
        coders = [self.coder(*pair, rng) for pair in zip(table.numeric, observed, strict=True)]
        self._encoding = Encoding(table.sizes, coders)
        self._layout = self._encoding.layout
        self._heads = core.Heads(self._layout, self._device)
        return numbers, labels

    def rows(self, numbers: Floats, labels: Ints, rng: np.random.Generator) -> core.Rows:
        return core.Rows(self._encoding.encode(numbers, labels, rng), self._layout, self._device)

    def sample(self, n: int, seed: int, condition: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Every row has the levels in `condition`, a mapping from columns to values."""
        codes = [*filter(None, (self._table.code(*pair) for pair in (condition or {}).items()))]
        wanted = [int(self._layout.starts[label]) + level for label, level in codes]
        noise, found, drawn = core.Noise(seed, self._device), 0, 0
        parts: list[tuple[Floats, Ints]] = []
        # Attention takes memory for each pair of columns in each row.
        columns = max(self._layout.scalars + len(self._layout.groups), 1)
        most = min(max(_PAIRS_A_PASS // columns**2, self.batch_size, 16), ROWS_A_PASS)
        while found < n or not parts:
            if codes and drawn * RAREST_CONDITION > found + 100:
                raise SynthgridError(
                    f"only {found} of {drawn} rows met the condition. "
                    "Train the generator longer, or ask for commoner levels"
                )
            size = most if codes else int(np.clip(n - found, 16, most))
            numbers, labels = self._encoding.decode(self._output(size, noise, wanted))
            keep = np.ones(size, dtype=bool)
            for label, level in codes:
                keep &= labels[:, label] == level
            if drawn < self.redraws * max(n, ROWS_A_PASS):
                keep &= ~self._table.outside(numbers, labels).any(axis=1)
            parts.append((numbers[keep], labels[keep]))
            found, drawn = found + int(keep.sum()), drawn + size
        return self._table.restore(*(np.concatenate(part)[:n] for part in zip(*parts, strict=True)))

    def _output(self, n: int, noise: core.Noise, wanted: Sequence[int]) -> Floats:
        if self._table.empty:
            return np.empty((n, 0))
        with core.tuned_process(), core.untracked():
            output: Floats = self.generate(n, noise, wanted).cpu().numpy()
        if not np.isfinite(output).all():
            raise SynthgridError(
                "training diverged: the network's output is not finite. Lower the learning rate"
            )
        return output

    def report(self) -> dict[str, float]:
        on_gpu = float(self._device.type == "cuda")
        return {"clipped_share": self._table.clipped_share, "on_gpu": on_gpu}
