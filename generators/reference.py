"""CTGAN and TVAE (Xu et al. 2019) from the ctgan package, with its defaults and its faults.

The package's CTGAN draws its conditions from log frequencies when it generates too, which
inflates rare levels, and its TVAE takes the likeliest level, which can lose them. We add only
what the package lacks: gaps, dates, constants, rounding and bounds.
"""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ..data import Schema
from .contract import Context, Traits, generator
from .flat import FlatTable

# torch loads its compiler, which takes over a second, when it builds its first optimiser.
_IMPORTS = ("ctgan", "torch._dynamo")


@dataclass
class _Reference:
    model: ClassVar[str]

    epochs: PositiveInt = 300
    batch_size: PositiveInt = 500
    embedding_dim: PositiveInt = 128

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        import ctgan
        import joblib

        values = schema.encode(data)
        self._table = FlatTable(values, schema)
        self._model: Any = None
        if self._table.empty:
            return
        numbers, labels = self._table.split(values)
        numbers = np.where(np.isnan(numbers), np.nanmean(numbers, axis=0), numbers)
        frame = pd.DataFrame({f"v{j}": x for j, x in enumerate([*labels.T, *numbers.T])})
        # A cell that was given no GPU must not take one.
        gpu = context is not None and context.device.startswith("cuda")
        self._model = getattr(ctgan, self.model)(**asdict(self), enable_gpu=gpu)
        self._model.set_random_state(int(seed))
        # From 500 rows its encoder would start a process on every core, each unseeded.
        with joblib.parallel_config(backend="sequential"):
            self._model.fit(frame, list(frame.columns[: labels.shape[1]]))

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rows = np.empty((n, 0))
        if self._model is not None:
            self._model.set_random_state(int(seed))
            rows = self._model.sample(max(n, 1)).to_numpy(float)[:n]
        labels, numbers = np.hsplit(rows, [len(self._table.sizes)])
        return self._table.restore(numbers, labels.astype(np.intp))

    def report(self) -> dict[str, float]:
        return {"clipped_share": self._table.clipped_share}


@generator("ctgan-reference", Traits(imports=_IMPORTS, seconds=15))
@dataclass
class CTGANReference(_Reference):
    """The conditional tabular GAN of the ctgan package."""

    model = "CTGAN"

    generator_dim: tuple[PositiveInt, ...] = (256, 256)
    discriminator_dim: tuple[PositiveInt, ...] = (256, 256)
    generator_lr: PositiveFloat = 2e-4
    generator_decay: NonNegativeFloat = 1e-6
    discriminator_lr: PositiveFloat = 2e-4
    discriminator_decay: NonNegativeFloat = 1e-6
    discriminator_steps: PositiveInt = 1
    log_frequency: bool = True
    pac: PositiveInt = 10

    def __post_init__(self) -> None:
        if self.batch_size % 2 or self.batch_size % self.pac:
            raise ValueError(f"batch_size must be even and a multiple of pac ({self.pac})")


@generator("tvae-reference", Traits(imports=_IMPORTS, seconds=5))
@dataclass
class TVAEReference(_Reference):
    """The tabular variational autoencoder of the ctgan package."""

    model = "TVAE"

    compress_dims: tuple[PositiveInt, ...] = (128, 128)
    decompress_dims: tuple[PositiveInt, ...] = (128, 128)
    l2scale: NonNegativeFloat = 1e-5
    loss_factor: PositiveFloat = 2.0
