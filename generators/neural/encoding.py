"""A flat table as a network sees it: scalars, then a one-hot run for each label and each mode."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data import Floats, InputError, Ints
from .coders import Coder

MAX_WIDTH = 10_000


@dataclass(frozen=True)
class Layout:
    scalars: int
    groups: tuple[int, ...]
    """The length of each run. Those of the labels come first."""
    labels: int

    @cached_property
    def starts(self) -> Ints:
        """The position of each run's first level, counted from the first run."""
        return np.cumsum([0, *self.groups])[:-1]

    @cached_property
    def owner(self) -> Ints:
        """The run of each level."""
        return np.repeat(np.arange(len(self.groups)), np.array(self.groups, dtype=np.intp))

    def run(self, group: int) -> range:
        """Where a run stands in a row."""
        start = self.scalars + int(self.starts[group])
        return range(start, start + self.groups[group])

    @property
    def levels(self) -> int:
        return sum(self.groups)

    @property
    def width(self) -> int:
        return self.scalars + self.levels


class Coded(NamedTuple):
    scalars: Floats
    positions: Ints
    """Rows x runs: where in all the runs the row's level stands."""


class Encoding:
    """`sizes` counts each label's levels, and there is a coder for each numeric column."""

    def __init__(self, sizes: Sequence[int], coders: Sequence[Coder]) -> None:
        self._coders = coders
        modes = [coder.modes for coder in coders if coder.modes]
        self.layout = Layout(len(coders), (*sizes, *modes), len(sizes))
        if self.layout.width > MAX_WIDTH:
            raise InputError(
                f"the table has {self.layout.width:,} levels and numeric columns in all; a neural "
                f"generator takes {MAX_WIDTH:,}. Drop or group the columns with the most levels"
            )

    def columns(self) -> list[list[int]]:
        """The places in a row of each numeric column's scalar and modes, then of each label."""
        layout = self.layout
        runs = map(layout.run, range(layout.labels, len(layout.groups)))
        numeric = [[j, *(next(runs) if c.modes else ())] for j, c in enumerate(self._coders)]
        return numeric + [list(layout.run(label)) for label in range(layout.labels)]

    def encode(self, numbers: Floats, labels: Ints, rng: np.random.Generator) -> Coded:
        """A gap takes a random observed value, since a fixed one would be learnt as a spike."""
        scalars, codes = np.empty(numbers.shape), [labels]
        for j, (coder, x) in enumerate(zip(self._coders, numbers.T, strict=True)):
            missing, filled = np.isnan(x), x.copy()
            filled[missing] = rng.choice(x[~missing], missing.sum())
            scalars[:, j], modes = coder.encode(filled, rng)
            codes += [] if modes is None else [modes]
        return Coded(scalars, np.ascontiguousarray(np.column_stack(codes) + self.layout.starts))

    def decode(self, output: Floats) -> tuple[Floats, Ints]:
        """The numbers and labels of a network's rows. In each run the largest entry wins."""
        layout = self.layout
        codes = np.empty((len(layout.groups), len(output)), np.intp)
        for g, start in enumerate(layout.scalars + layout.starts):
            codes[g] = output[:, start : start + layout.groups[g]].argmax(axis=1)
        numbers, modes = np.empty((len(output), layout.scalars)), iter(codes[layout.labels :])
        for j, coder in enumerate(self._coders):
            scalars = output[:, j].astype(float)
            numbers[:, j] = coder.decode(scalars, next(modes) if coder.modes else None)
        return numbers, codes[: layout.labels].T
