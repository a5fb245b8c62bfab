"""A discrete Bayesian network, as El Kababji et al. 2025 describe it.

Numbers are cut into quantile bins, with states of their own for missing values and spikes. pgmpy
climbs the BIC from the empty graph, and the tables are the posterior means under a BDeu prior. A
bin is decoded as a random training value from it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from ..data import Ints, Schema
from .contract import Traits, generator
from .donors import Donors
from .states import discretise


@generator("bayesian-network", Traits(imports=(f"{__package__}._structure",), seconds=0.05))
@dataclass
class BayesianNetwork:
    """A Bayesian network on binned columns, found by pgmpy's hill climbing.

    BIC drops weak edges, which on a small trial sets the synthetic treatment effect to zero.
    `link_arm` requires an edge from the arm to each outcome.
    """

    max_parents: PositiveInt = 3
    max_bins: PositiveInt = 10
    equivalent_sample_size: PositiveFloat = 5.0
    link_arm: bool = False

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        from ._structure import find_parents

        self._schema, self._values = schema, schema.encode(data)
        bins = min(self.max_bins, math.ceil(len(data) ** (1 / 3)))
        self._states = [
            discretise(column, self._values[:, j], bins) for j, column in enumerate(schema.modelled)
        ]
        self._sizes = [int(states.max()) + 1 for states in self._states]
        roles, at = schema.roles, schema.position
        arms = roles.arms if self.link_arm else ()
        required = [(at[arm], at[outcome]) for arm in arms for outcome in roles.outcomes]
        self.parents = find_parents(self._states, self.max_parents, required)
        self._by_state = [Donors(states) for states in self._states]
        self._by_parents = {
            j: Donors(self._setting(j, self._states, len(data)), self._settings(j))
            for j in self.parents
        }

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        values = np.empty((n, len(self._states)), order="F")
        states: dict[int, Ints] = {}
        for j, donors in self._by_parents.items():
            # The posterior mean is a mixture: the state of a real row with these parents, or
            # with the prior's weight any state at all. So no table is ever built.
            setting = self._setting(j, states, n)
            states[j] = self._states[j][donors.draw(setting, rng)]
            prior = self.equivalent_sample_size / self._settings(j)
            flat = np.flatnonzero(rng.random(n) < (prior / (donors.counts + prior))[setting])
            states[j][flat] = rng.integers(self._sizes[j], size=len(flat))
            values[:, j] = self._values[:, j][self._by_state[j].draw(states[j], rng)]
        return self._schema.decode(values)

    def _settings(self, j: int) -> int:
        return math.prod(self._sizes[parent] for parent in self.parents[j])

    def _setting(self, j: int, states: Any, n: int) -> Ints:
        setting = np.zeros(n, dtype=np.intp)
        for parent in self.parents[j]:
            setting = setting * self._sizes[parent] + states[parent]
        return setting
