"""What MST and AIM share: bin the table, measure marginals with noise, and sample their model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from ...data import Floats, Ints, Schema
from ..contract import Context
from .domain import Bins, confined
from .graphical import Clique, Measurement, Model, tabulate
from .ledger import Ledger, Private


@dataclass(frozen=True)
class Counts:
    """The real rows, as codes."""

    codes: Ints
    sizes: list[int]
    ledger: Ledger

    def exact(self, clique: Clique) -> Floats:
        """Only for scores that the ledger then ranks."""
        return tabulate(self.codes, self.sizes, clique)

    def measure(self, clique: Clique, rho: float) -> Measurement:
        exact = self.exact(clique)
        return Measurement(exact + self.ledger.noise(rho, *exact.shape), 2 * rho)


@dataclass
class Marginal(Private, ABC):
    bins: Annotated[int, Field(ge=2, le=1000)] = 16
    iterations: PositiveInt = 1000

    @abstractmethod
    def learn(self, counts: Counts, progress: Callable[[float], None]) -> Model: ...

    def restored(self, codes: Ints, rng: np.random.Generator) -> Ints:
        """The model's codes as those of the bins."""
        return codes

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        ledger, values = self.ledger(seed, context), confined(schema.encode(data), schema)
        self._schema, self._bins = schema, [Bins(column, self.bins) for column in schema.modelled]
        codes = np.array([bins.encode(x) for bins, x in zip(self._bins, values.T, strict=True)]).T
        counts = Counts(codes, [bins.size for bins in self._bins], ledger)
        self._model = self.learn(counts, (context or Context()).progress)
        self._account = ledger.account() | {"noisy_rows": self._model.rows}

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        codes = self.restored(self._model.sample(n, rng), rng)
        values = [bins.decode(own, rng) for bins, own in zip(self._bins, codes.T, strict=True)]
        return self._schema.decode(self._schema.snapped(np.array(values).T))

    def report(self) -> dict[str, float]:
        return self._account
