"""Fidelity, two columns at a time."""

from functools import cached_property

import numpy as np

from ..data import Floats, Mask
from ..data.errors import Undefined
from .comparison import Comparison
from .declaration import Measured, metric
from .hellinger import Codes, Histograms


class Pairs:
    """The distinct pairs of a schema's columns, and their statistics in both tables."""

    def __init__(self, tables: Comparison) -> None:
        self._schema = tables.schema
        self.discrete = np.array([column.discrete for column in tables.schema.modelled])
        if len(self.discrete) < 2:
            raise Undefined("it needs at least 2 columns")
        self.first, self.second = np.triu_indices(len(self.discrete), 1)
        self.numeric = ~self.discrete[self.first] & ~self.discrete[self.second]
        self.values = [tables.real.values, tables.synthetic.values]

    def correlations(self, ranked: bool = False) -> Floats:
        """For each table and numeric pair, on its complete rows; NaN if either is constant."""
        at = np.cumsum(~self.discrete) - 1
        first, second = at[self.first[self.numeric]], at[self.second[self.numeric]]
        numbers = (values[:, ~self.discrete] for values in self.values)
        return np.array([_pearson(_ranks(x) if ranked else x)[first, second] for x in numbers])

    @cached_property
    def pearson(self) -> Floats:
        return self.correlations()

    @cached_property
    def codes(self) -> list[Codes]:
        return [*map(Histograms(self._schema, self.values[0]).codes, self.values)]

    def contingency(self, codes: list[Codes]) -> Floats:
        """For each pair that is not numeric: 1 - TVD of its tables, and Cramér's V in each."""
        from ._contingency import compare

        pairs = np.column_stack([self.first, self.second])[~self.numeric]
        sizes = np.maximum(*(table.max(axis=1) for table in codes)).astype(np.intp) + 1
        return np.asarray(compare(*codes, sizes, pairs))

    @cached_property
    def binned(self) -> Floats:
        return self.contingency(self.codes)

    @cached_property
    def strengths(self) -> Floats:
        """For each table and pair that is not numeric: Cramér's V, or eta if one is a number."""
        first, second = self.first[~self.numeric], self.second[~self.numeric]
        mixed = self.discrete[first] != self.discrete[second]
        label = np.where(self.discrete[first], first, second)[mixed]
        number = (first + second)[mixed] - label
        among = np.where(self.discrete, np.cumsum(self.discrete), np.cumsum(~self.discrete)) - 1
        strengths = np.nan_to_num(self.binned[:, 1:].T)
        for t, (values, codes) in enumerate(zip(self.values, self.codes, strict=True)):
            numbers = values[:, ~self.discrete]
            etas = _etas(codes[self.discrete], _centred(numbers), ~np.isnan(numbers))
            strengths[t, mixed] = etas[among[label], among[number]]
        return np.asarray(strengths)

    def joined(self, numeric: Floats, others: Floats) -> Floats:
        scores = np.empty(len(self.first))
        scores[self.numeric], scores[~self.numeric] = numeric, others
        return scores

    def associations(self, correlations: Floats) -> list[Floats]:
        """For each table, the strength of every pair, with these for the numeric ones."""
        return [*map(self.joined, np.nan_to_num(correlations), self.strengths, strict=True)]

    def measured(self, value: float, scores: Floats) -> Measured:
        def parts() -> dict[tuple[str, ...], float]:
            names = list(self._schema.position)
            pairs = zip(self.first, self.second, scores.tolist(), strict=True)
            return {(names[a], names[b]): score for a, b, score in pairs}

        return Measured(float(value), parts=parts)


def _ranks(x: Floats) -> Floats:
    from scipy.stats import rankdata

    return np.asarray(rankdata(x, axis=0, nan_policy="omit")) if x.size else x


def _centred(x: Floats) -> Floats:
    """Less the mean of the values present, with exact zeros for gaps and constant columns."""
    centred = np.zeros(x.shape, order="F")
    for values, out in zip(x.T, centred.T, strict=True):
        present = ~np.isnan(values)
        if present.any():
            np.fmax(values - np.fmin.reduce(values), 0, out=out)
            out -= present * (out.sum() / np.count_nonzero(present))
    return centred


def _pearson(x: Floats) -> Floats:
    gaps, x = np.isnan(x), _centred(x)
    # Each sum is over the rows that have both columns. Most columns leave none out.
    n, sums, squares = (np.empty((x.shape[1],) * 2) for _ in range(3))
    totals = len(x) - gaps.sum(axis=0), x.sum(axis=0), np.einsum("ij,ij->j", x, x)
    n[:], sums[:], squares[:] = (total[:, None] for total in totals)
    gappy = gaps.any(axis=0)
    if gappy.any():
        present = (~gaps[:, gappy]).astype(float)
        n[:, gappy], sums[:, gappy], squares[:, gappy] = (v.T @ present for v in (~gaps, x, x * x))
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = squares - sums**2 / n
        spread[spread <= 1e-12 * squares] = np.nan
        r = (x.T @ x - sums * sums.T / n) / np.sqrt(spread * spread.T)
    return np.asarray(np.clip(r, -1, 1))


def _etas(labels: Codes, centred: Floats, present: Mask) -> Floats:
    """The correlation ratio of each coded column with each number, on the rows that have it."""
    from scipy.sparse import csc_array

    n, totals = len(centred), np.einsum("ij,ij->j", centred, centred)
    both, between = (
        np.ascontiguousarray(np.hstack([centred, present])),
        np.empty((len(labels), len(totals))),
    )
    for j, codes in enumerate(labels):
        by_level = csc_array((np.ones(n), codes, np.arange(n + 1)), (codes.max() + 1, n))
        sums, counts = np.hsplit(by_level @ both, 2)
        between[j] = (sums**2 / np.maximum(counts, 1)).sum(axis=0)
    return np.sqrt(np.minimum(between / np.where(totals, totals, 1), 1))


@metric("fidelity", ideal=1, worst=0)
def pair_trends(tables: Comparison) -> Measured:
    """How alike each pair of columns is: its correlation, or its two-way table."""
    pairs = tables.once(Pairs)
    real, other = np.nan_to_num(pairs.pearson)
    scores = pairs.joined(1 - np.abs(real - other) / 2, pairs.binned[:, 0])
    return pairs.measured(scores.mean(), scores)


def _association_difference(tables: Comparison, correlations: Floats) -> Measured:
    pairs = tables.once(Pairs)
    real, other = pairs.associations(correlations)
    gaps = np.abs(real - other)
    return pairs.measured(np.sqrt((gaps**2).mean()), gaps)


@metric("fidelity", ideal=0, worst=2, range=(0, 2))
def association_difference(tables: Comparison) -> Measured:
    """The typical error in a pair's strength of association: Pearson, Cramér's V or eta."""
    return _association_difference(tables, tables.once(Pairs).pearson)


@metric("fidelity", ideal=0, worst=2, range=(0, 2))
def association_difference_spearman(tables: Comparison) -> Measured:
    """The same, with Spearman's correlation for two numbers."""
    return _association_difference(tables, tables.once(Pairs).correlations(ranked=True))
