"""A built-in generator with other random streams, and with the faults that the gate must catch."""

import numpy as np

from synthgrid.generators import create
from synthgrid.tasks import stream


class Changed:
    """It shuffles the column `shuffles`, and makes the share `copies` of its rows real ones."""

    def __init__(self, base, salt, shuffles=None, copies=0.0):
        self.model, self.shuffles, self.copies = create(base), shuffles, copies
        self.salt = f"{salt} {shuffles} {copies}"

    def fit(self, data, schema, seed):
        self.real, self.schema = schema.encode(data), schema
        self.model.fit(data, schema, stream(seed, self.salt))

    def sample(self, n, seed):
        seed = stream(seed, self.salt)
        rng, values = np.random.default_rng(seed), self.schema.encode(self.model.sample(n, seed))
        copied = int(n * self.copies)
        values[:copied] = np.resize(rng.permutation(self.real), values[:copied].shape)
        for j, column in enumerate(self.schema.modelled):
            if column.name == self.shuffles:
                values[:, j] = rng.permutation(values[:, j])
        return self.schema.decode(values)
