"""Generators that claim privacy and lack it, in the ways that public ones have."""

import numpy as np

from synthgrid.data import Schema
from synthgrid.generators.private.mst import MST
from synthgrid.generators.private.sgd_gans import DPCTGAN


class ReadsBounds(MST):
    def fit(self, data, schema, seed, context=None):
        numbers = data[["marker", "age"]]
        own = {column.name: column for column in Schema.infer(numbers).columns}
        super().fit(data, Schema(tuple(own.get(c.name, c) for c in schema.columns)), seed, context)


class Silent:
    def ledger(self, seed, context):
        ledger = super().ledger(seed, context)
        ledger.chance.normal = lambda *shape: np.zeros(shape)
        return ledger


class SilentMST(Silent, MST):
    pass


class SilentGAN(Silent, DPCTGAN):
    pass
