"""Two generators with no model: the floor and the ceiling for the others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data import Schema
from .contract import Traits, generator


class _Resampler:
    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        self._schema = schema
        self._values = schema.encode(data)


@generator("bootstrap", Traits(seconds=0.001))
@dataclass
class Bootstrap(_Resampler):
    """Whole training rows, drawn with replacement. Every row is a real patient."""

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rows = np.random.default_rng(seed).integers(len(self._values), size=n)
        return self._schema.decode(self._values.T.take(rows, axis=1).T)


@generator("independent", Traits(seconds=0.001))
@dataclass
class Independent(_Resampler):
    """Each column shuffled on its own: exact margins, and no association at all."""

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        rows, columns = self._values.shape
        # A sample longer than the table is several shuffles of it, one after another.
        copies = np.repeat(self._values.T[:, None, :], -(-n // rows), axis=1)
        shuffled = rng.permuted(copies, axis=2).reshape(columns, -1)
        return self._schema.decode(shuffled[:, :n].T)
