"""Fitting a generator, drawing from it, and checking what it gives against the schema."""

import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..data import Floats, Schema, SynthgridError
from ..data.schema import EncodingError
from ..generators import Context, Generator
from ..generators.contract import fit_in
from .split import stream


class SampleError(SynthgridError):
    """A generator did not give the rows that a task needs."""


def seed_globals(seed: int | None) -> None:
    """Make a generator repeatable, or with None secret, though it draws from a global state."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(
            random.getrandbits(63) if seed is None else seed
        )


def timed_fit(
    make: Callable[[], Generator], context: Context, frame: pd.DataFrame, schema: Schema, seed: int
) -> tuple[Generator, float]:
    """A generator fitted to `frame`, which it may change, and the seconds that took."""
    seed = stream(seed, "fit")
    seed_globals(seed)
    generator = make()
    started = time.perf_counter()
    fit_in(context, generator, frame, schema, seed)
    return generator, time.perf_counter() - started


@dataclass
class Tally:
    """What a cell's draws came to."""

    seconds: float = 0.0
    values: int = 0
    invalid: dict[str, int] = field(default_factory=dict)
    """For each column that had any, how many of the values were outside its domain."""


class Sampler:
    """One cell's draws from a generator. Each has its own seed, and comes encoded."""

    def __init__(
        self, generator: Generator | None, schema: Schema, seed: int, tally: Tally | None = None
    ) -> None:
        self._generator, self._schema, self._seed = generator, schema, seed
        self._draws = 0
        self.tally = tally or Tally()

    def draw(self, n: int) -> Floats:
        """`n` rows in random order, even from a generator that sorts its output."""
        seed = stream(self._seed, self._draws)
        self._draws += 1
        values = self._sampled(n, seed)
        seed_globals(seed)  # A metric must meet the same state when the rows are kept ones.
        self.tally.values += values.size
        for j, column in enumerate(self._schema.modelled):
            if outside := n - int(np.count_nonzero(column.valid(values[:, j]))):
                self.tally.invalid[column.name] = self.tally.invalid.get(column.name, 0) + outside
        order = np.random.default_rng(stream(seed, "shuffle")).permutation(n)
        return values.T.take(order, axis=1).T

    def _sampled(self, n: int, seed: int) -> Floats:
        assert self._generator is not None
        seed_globals(seed)
        started = time.perf_counter()
        sample = self._generator.sample(n, seed)
        self.tally.seconds += time.perf_counter() - started
        return self._encoded(sample, n)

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


class Trainer:
    """Fits new generators of one kind, for a task that needs several. It keeps only the first."""

    def __init__(self, make: Callable[[], Generator], context: Context | None = None) -> None:
        self._make, self._context = make, context or Context()
        self._due = 0
        self.first: Generator | None = None
        self.seconds: list[float] = []
        """Of each fit."""
        self.tally = Tally()

    def expect(self, fits: int) -> None:
        """Say how many more fits are to come, so that progress covers them all."""
        self._due = len(self.seconds) + fits

    def fit(self, frame: pd.DataFrame, schema: Schema, seed: int) -> Sampler:
        def progress(share: float) -> None:
            self._context.progress((done + share) / max(self._due, done + 1))

        done, context = len(self.seconds), replace(self._context, progress=progress)
        generator, seconds = timed_fit(self._make, context, frame, schema, seed)
        self.seconds.append(seconds)
        self.first = generator if self.first is None else self.first
        progress(1)
        return Sampler(generator, schema, stream(seed, "sample"), self.tally)
