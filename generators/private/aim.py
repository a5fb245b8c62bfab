"""AIM (McKenna et al. 2022): measure, round after round, the table that the model has most wrong.

When a measurement no longer moves the model, later rounds get four times the budget. The model's
size is held far below the paper's 80 MB by default, since refits take all the time. Its tables
for the candidates are estimated from a sample of it.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from ...data import InputError
from ..contract import Traits, generator
from .graphical import Clique, Model, cells, junction_tree, tabulate
from .ledger import IMPORTS, deviation, estimated_rows
from .marginal import Counts, Marginal

ROUNDS_A_COLUMN, MEASURING_SHARE = 16, 0.9
LARGEST_TABLE, MOST_TABLES, MOST_SAMPLED = 10_000, 2_000, 100_000
MEAN_ERROR = math.sqrt(2 / math.pi)
"""Of a count, in standard deviations of its noise."""


@generator("aim", Traits(imports=IMPORTS, seconds=10, private=True))
@dataclass
class AIM(Marginal):
    """Private: noisy tables chosen one by one where the model needs them most.

    The workload is every table of `degree` columns. `max_cells` bounds the junction tree.
    """

    degree: Literal[2, 3] = 2
    max_cells: PositiveInt = 200_000

    def learn(self, counts: Counts, progress: Callable[[float], None]) -> Model:
        ledger, sizes, d = counts.ledger, counts.sizes, len(counts.sizes)
        candidates, weights = self._candidates(sizes)
        exact = [counts.exact(clique) for clique in candidates]
        rho = ledger.total / (ROUNDS_A_COLUMN * d)
        singles = [counts.measure((j,), MEASURING_SHARE * rho) for j in range(d)]
        model = Model(sizes, estimated_rows([single.counts for single in singles]))
        for j, single in enumerate(singles):
            model.add((j,), single)
        model.fit(self.iterations)

        rng, last = np.random.default_rng(0), False
        sampled = int(np.clip(10 * model.rows, 2_000, MOST_SAMPLED))
        while not last:
            last = ledger.left < 2 * rho
            rho = ledger.left if last else rho
            codes = model.sample(sampled, rng)
            fitted = [tabulate(codes, sizes, c) * (model.rows / sampled) for c in candidates]
            noise = MEAN_ERROR * deviation(MEASURING_SHARE * rho)
            gains = [
                np.abs(a - b).sum() - noise * a.size for a, b in zip(exact, fitted, strict=True)
            ]
            ranking = ledger.ranking((1 - MEASURING_SHARE) * rho, weights * gains, weights.max())
            spent = 1 - (ledger.left - MEASURING_SHARE * rho) / ledger.total
            room = max(self.max_cells * spent, _size(model))
            chosen = next(
                i
                for i in ranking
                if candidates[i] in model.measured or _size(model, candidates[i]) <= room
            )
            clique = candidates[chosen]
            before = model.counts(clique) if clique in model.measured else fitted[chosen]
            model.add(clique, counts.measure(clique, MEASURING_SHARE * rho))
            model.fit(self.iterations if last else -(-self.iterations // 8))
            if np.abs(model.counts(clique) - before).sum() <= noise * before.size:
                rho *= 4
            progress(min(spent, 1))
        return model

    def _candidates(self, sizes: list[int]) -> tuple[list[Clique], np.ndarray]:
        """The workload's tables and their margins, each with its overlap with the workload."""
        degree, columns = min(self.degree, len(sizes)), range(len(sizes))
        if math.comb(len(sizes), degree) > MOST_TABLES:
            raise InputError(
                f"{len(sizes)} columns make over {MOST_TABLES:,} tables for aim to choose from. "
                "Use fewer columns, or mst."
            )
        tables = (t for k in range(2, degree + 1) for t in itertools.combinations(columns, k))
        small = [table for table in tables if cells(sizes, [table]) <= LARGEST_TABLE]
        overlap = Counter(j for table in small if len(table) == degree for j in table)
        candidates = [*((j,) for j in columns), *small]
        return candidates, np.array([max(sum(overlap[j] for j in c), 1) for c in candidates], float)


def _size(model: Model, *more: Clique) -> int:
    return cells(model.sizes, junction_tree(model.sizes, [*model.measured, *more]))
