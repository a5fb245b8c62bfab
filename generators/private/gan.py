"""What the private GANs share: encoders from the domain, and counts with noise."""

import dataclasses
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from ...data import Column, Floats, Schema
from ..contract import Context, Traits
from ..neural import _core as core
from ..neural.adversarial import Adversarial, Game
from ..neural.base import neural_traits
from ..neural.coders import Coder, MinMax, Spiked
from .domain import confined, examples, public
from .ledger import IMPORTS, Ledger, Private, estimated_rows

HISTOGRAM_SHARE, COUNT_SHARE = 0.1, 0.01
"""Of the budget: for the conditions' frequencies or, with no conditions, the number of rows."""


def private_traits(seconds: float) -> Traits:
    """With no space to search, since tuning would use the rows without paying."""
    traits = neural_traits(seconds)
    return dataclasses.replace(traits, imports=(*traits.imports, *IMPORTS), private=True)


@dataclass
class PrivateGAN(Private, Adversarial):
    """Its game is set up on noisy counts that stand in for the rows, so the generator's step has no
    real row to read. Conditions follow raw frequencies, as real rows are never drawn to meet one.
    """

    conditional: ClassVar[bool] = True

    @abstractmethod
    def game(
        self, known: core.Rows, real: core.Rows, ledger: Ledger, training: core.Training
    ) -> Game: ...

    def declared_spikes(self, column: Column) -> tuple[float, ...]:
        return ()

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        """A lower bound of 0 is a mode of its own, since no network gives a bound exactly."""
        spikes = np.unique([*self.declared_spikes(column), *([0.0] if column.min == 0 else [])])
        return Spiked(spikes, MinMax(observed)) if len(spikes) else MinMax(observed)

    def conditions(self, rows: core.Rows, sampling: bool) -> core.Conditions:
        return core.Conditions(rows, len(rows.layout.groups) * self.conditional, False)

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        rng, training = np.random.default_rng(seed), core.Training(seed, context or Context())
        ledger, schema = self.ledger(seed, context), public(schema)
        with core.tuned_process():
            self.fit_encoders(
                self.prepare(examples(schema), schema, training), schema, rng, training
            )
            if not self._table.empty:
                numbers, labels = self._table.split(confined(schema.encode(data), schema))
                lowest = np.array([column.min for column in self._table.numeric])
                real = self.rows(np.where(np.isnan(numbers), lowest, numbers), labels, rng)
                self.contest(self.game(self._released(real, ledger), real, ledger, training))
        self._account = ledger.account()

    def _released(self, real: core.Rows, ledger: Ledger) -> core.Rows:
        layout = real.layout
        if self.conditional and layout.groups:
            rho = HISTOGRAM_SHARE * ledger.total / len(layout.groups)
            exact = np.split(real.counts, layout.starts[1:])
            noisy = [counts + ledger.noise(rho, len(counts)) for counts in exact]
        else:
            noisy = [len(real) + ledger.noise(COUNT_SHARE * ledger.total, 1)]
        # Two digits are plenty, and let fits share the accountant's work.
        rows = ledger.figures["noisy_rows"] = round(float(f"{estimated_rows(noisy):.2g}"))
        return core.Counted(layout, self._device, np.maximum(np.concatenate(noisy), 1e-6), rows)

    def report(self) -> dict[str, float]:
        return super().report() | self._account
