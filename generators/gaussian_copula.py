"""A Gaussian copula with empirical margins.

Each column becomes a normal score through its ranks, with ties broken at random. Only the scores'
correlations are kept, so a curve such as y = x² is lost, and associations with a column of levels
weaken and depend on the levels' order. sdv fits beta margins instead.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data import Kind, Schema
from .contract import Traits, generator
from .margin import Margin

SMALLEST_EIGENVALUE = 1e-6


@generator("gaussian-copula", Traits(imports=("scipy.special",), seconds=0.005))
@dataclass
class GaussianCopula:
    """Each column's own distribution, joined by the correlations of their normal scores."""

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        from scipy.special import ndtri

        rng, values = np.random.default_rng(seed), schema.encode(data)
        missing = np.isnan(values)
        self._schema = schema
        # Whether a value is missing is a column of its own.
        self._gappy = np.flatnonzero(missing.any(axis=0))
        columns = np.concatenate([values.T, missing.T[self._gappy]])
        kinds = [column.kind for column in schema.modelled] + [Kind.BOOLEAN] * len(self._gappy)
        scores, self._margins = np.zeros(columns.shape), []
        for column, score, kind in zip(columns, scores, kinds, strict=True):
            seen = ~np.isnan(column)
            self._margins.append(Margin(column[seen], kind is Kind.CONTINUOUS))
            score[seen] = ndtri(self._margins[-1].shares(column[seen], rng))
        present = (~np.isnan(columns)).astype(float)
        squares = scores**2 @ present.T
        correlations = scores @ scores.T / np.sqrt(np.maximum(squares * squares.T, 1e-12))
        np.fill_diagonal(correlations, 1)
        # Taken pair by pair, the correlations need not be those of any distribution.
        eigenvalues, vectors = np.linalg.eigh(correlations)
        root = vectors * np.sqrt(np.maximum(eigenvalues, SMALLEST_EIGENVALUE)) @ vectors.T
        self._root = root / np.linalg.norm(root, axis=1, keepdims=True)

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        from scipy.special import ndtr

        noise = np.random.default_rng(seed).standard_normal((len(self._root), n))
        columns = ndtr(self._root @ noise)
        for shares, margin in zip(columns, self._margins, strict=True):
            shares[:] = margin.values(shares)
        values, gaps = np.split(columns, [len(self._schema.modelled)])
        values[self._gappy] = np.where(gaps == 1, np.nan, values[self._gappy])
        return self._schema.decode(values.T)
