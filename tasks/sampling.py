"""Drawing from a fitted generator, and checking what it gives against the schema."""

import random
import sys
import time

import numpy as np
import pandas as pd

from ..data import Floats, Schema, SynthgridError
from ..data.schema import EncodingError
from ..generators import Generator
from .split import stream


class SampleError(SynthgridError):
    """A generator did not give the rows that a task needs."""


def seed_globals(seed: int) -> None:
    """Make a generator repeatable even if it draws from a library's global random state."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)


class Sampler:
    """One cell's draws from a generator. Each has its own seed, and comes encoded."""

    def __init__(self, generator: Generator, schema: Schema, seed: int) -> None:
        self._generator, self._schema, self._seed = generator, schema, seed
        self._draws = 0
        self.rows = 0
        self.seconds = 0.0
        self.invalid = np.zeros(len(schema.modelled), dtype=np.intp)
        """For each column, how many of the values drawn were outside its domain."""

    def draw(self, n: int) -> Floats:
        """`n` rows in random order, even from a generator that sorts its output."""
        seed = stream(self._seed, self._draws)
        self._draws += 1
        seed_globals(seed)
        started = time.perf_counter()
        sample = self._generator.sample(n, seed)
        self.seconds += time.perf_counter() - started
        values = self._encoded(sample, n)
        self.rows += n
        for j, column in enumerate(self._schema.modelled):
            self.invalid[j] += n - np.count_nonzero(column.valid(values[:, j]))
        order = np.random.default_rng(stream(seed, "shuffle")).permutation(n)
        return values.T.take(order, axis=1).T

    def _encoded(self, sample: object, n: int) -> Floats:
        if not isinstance(sample, pd.DataFrame):
            raise SampleError(f"sample() returned a {type(sample).__name__}, not a DataFrame")
        if len(sample) != n:
            raise SampleError(f"sample() returned {len(sample)} rows when {n} were asked for")
        if not sample.columns.is_unique:
            raise SampleError("sample() returned two columns with one name")
        try:
            return self._schema.encode(sample)
        except EncodingError as error:
            raise SampleError(f"the sample does not fit the schema: {error}") from None
