"""MST (McKenna, Miklau and Sheldon 2021): every column's counts, and those of a tree of pairs.

A third of the budget measures the columns, a third chooses the pairs, and a third measures them.
Levels lost in the noise are merged. Unlike the authors, we part them again by their noisy counts.
Two columns whose table would still be huge are never paired.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...data import Floats, Ints
from ..contract import Traits, generator
from .graphical import Measurement, Model, cells
from .ledger import IMPORTS, deviation, estimated_rows
from .marginal import Counts, Marginal

LEAST_DEVIATIONS = 3
LARGEST_TABLE = 1_000_000


@generator("mst", Traits(version=2, imports=IMPORTS, private=True))
@dataclass
class MST(Marginal):
    """Private: a maximum spanning tree of noisy tables of pairs."""

    def learn(self, counts: Counts, progress: Callable[[float], None]) -> Model:
        ledger, d = counts.ledger, len(counts.sizes)
        rho = ledger.total / (3 * d if d > 1 else 1)
        singles = [counts.measure((j,), rho).counts for j in range(d)]
        self._merged = [_Merged(own, LEAST_DEVIATIONS * deviation(rho)) for own in singles]
        codes = [merged.code[own] for merged, own in zip(self._merged, counts.codes.T, strict=True)]
        counts = Counts(np.array(codes).T, [merged.size for merged in self._merged], ledger)
        model = Model(counts.sizes, estimated_rows(singles))
        for j, (merged, own) in enumerate(zip(self._merged, singles, strict=True)):
            members = np.bincount(merged.code)
            model.add(
                (j,), Measurement(np.bincount(merged.code, own).astype(float), 2 * rho / members)
            )
        model.fit(self.iterations)

        pairs = [*itertools.combinations(range(d), 2)]
        pairs = [pair for pair in pairs if cells(counts.sizes, [pair]) <= LARGEST_TABLE]
        margins = [model.counts((j,)) for j in range(d)]
        gaps = np.array(
            [
                np.abs(counts.exact((j, k)) - np.outer(margins[j], margins[k]) / model.rows).sum()
                for j, k in pairs
            ]
        )
        component, ends = np.arange(d), np.array(pairs, np.intp).reshape(-1, 2).T
        rho = ledger.left / (2 * max(d - 1, 1))
        for edge in range(1, d):
            joining = np.flatnonzero(component[ends[0]] != component[ends[1]])
            if not len(joining):
                break
            j, k = pairs[joining[ledger.ranking(rho, gaps[joining], sensitivity=1)[0]]]
            component[component == component[j]] = component[k]
            model.add((j, k), counts.measure((j, k), rho))
            progress(edge / d)
        model.fit(self.iterations)
        progress(1)
        return model

    def restored(self, codes: Ints, rng: np.random.Generator) -> Ints:
        return np.array(
            [m.parted(own, rng) for m, own in zip(self._merged, codes.T, strict=True)]
        ).T


class _Merged:
    """A column whose rare levels share the last code."""

    def __init__(self, noisy: Floats, least: float) -> None:
        rare = noisy < least
        self._common, self._rare = np.flatnonzero(~rare), np.flatnonzero(rare)
        self._chances = np.maximum(noisy[rare], 1e-9 * least)
        self.code = np.where(rare, len(self._common), np.cumsum(~rare) - 1)
        self.size = int(self.code.max()) + 1

    def parted(self, codes: Ints, rng: np.random.Generator) -> Ints:
        levels, merged = np.append(self._common, 0)[codes], codes == len(self._common)
        if merged.any():
            levels[merged] = rng.choice(
                self._rare, merged.sum(), p=self._chances / sum(self._chances)
            )
        return levels
