"""The generator contract, as checks that are each named for one property.

A check raises if the property is lacking. It may return a note.
"""

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import Column, Floats, InputError, SynthgridError
from ...generators import Context
from ...generators.contract import report_of
from ...tasks.sampling import Sampler, seed_globals, timed_fit
from ..recipes import Recipe
from . import tables

DRAWN = 500


class Breach(SynthgridError):
    """The generator breaks the contract."""


class Caution(SynthgridError):
    """The generator will run, though its scores may suffer."""


class Fit:
    """The generator, fitted to a table and drawn from as by a worker."""

    def __init__(self, recipe: Recipe, frame: pd.DataFrame) -> None:
        self.schema, self.given = tables.schema_of(frame), frame.copy()
        self.generator, _ = timed_fit(recipe.make, Context(), self.given, self.schema, 0)

    def rows(self, n: int) -> object:
        seed_globals(0)
        return self.generator.sample(n, 0)

    def draw(self, seed: int) -> Floats:
        """Encoded and sorted, since the order of rows counts for nothing."""
        values = Sampler(self.generator, self.schema, seed).draw(DRAWN)
        return values[np.lexsort(values.T)]

    @cached_property
    def sample(self) -> Floats:
        return self.draw(0)

    def columns(self, where: Callable[[Column, Floats], Any]) -> str:
        pairs = zip(self.schema.modelled, self.sample.T, strict=True)
        return ", ".join(column.name for column, x in pairs if np.any(where(column, x)))

    def conform(self) -> None:
        if names := self.columns(lambda c, x: c.discrete and x >= len(c.levels)):
            raise Breach(f"it made up levels of {names}. Keep to each column's `levels`.")
        if names := self.columns(lambda c, x: np.isinf(x) | (np.isnan(x) & (not c.nullable))):
            raise Breach(f"it gave missing or infinite values in {names}, where the data has none.")


class Subject:
    """A generator under test, and the fits that several checks share."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.narrow: list[Fit] = []
        self.table = ""
        """What it was last fitted to, where one check uses several tables."""

    def fit(self, frame: pd.DataFrame) -> Fit:
        return Fit(self.recipe, frame)

    @cached_property
    def plain(self) -> Fit:
        return self.fit(tables.trial())


class Check(NamedTuple):
    run: Callable[[Subject], str | None]
    needs: str | None


CHECKS: dict[str, Check] = {}


def check(needs: str | None) -> Callable[[Any], None]:
    return lambda run: CHECKS.update({run.__name__: Check(run, needs)})


@check(needs=None)
def runs(subject: Subject) -> None:
    """It can be made, fitted to a plain trial, and sampled."""
    subject.plain.rows(tables.ROWS)


@check(needs="runs")
def row_count(subject: Subject) -> None:
    """It gives the rows asked for, from one to many times the training size."""
    for n in (1, 20 * tables.ROWS + 1):
        _count(subject.plain, n)


def _count(fit: Fit, n: int) -> None:
    rows = fit.rows(n)
    if not isinstance(rows, pd.DataFrame):
        raise Breach(f"sample() returned a {type(rows).__name__}. Return a DataFrame.")
    if len(rows) != n:
        raise Breach(f"sample() returned {len(rows)} rows when asked for {n}.")


@check(needs="row_count")
def schema(subject: Subject) -> None:
    """It gives every column, of its kind, with no new levels and no new gaps."""
    subject.plain.conform()


@check(needs="schema")
def bounds(subject: Subject) -> None:
    """Its numbers stay within the training range, and its integers are whole."""
    if names := subject.plain.columns(lambda column, x: ~column.valid(x)):
        raise Caution(f"values of {names} will be scored as invalid. Clip and round them.")


@check(needs="runs")
def input_untouched(subject: Subject) -> None:
    """The training table is as it was."""
    if not subject.plain.given.equals(tables.trial()):
        raise Breach("it changed `data`. Work on a copy.")


@check(needs="schema")
def same_seed(subject: Subject) -> None:
    """The same seeds give the same rows, whatever was drawn before."""
    if not np.array_equal(subject.plain.sample, subject.fit(tables.trial()).sample):
        raise Breach("two fits differ. Draw from np.random.default_rng(seed), anew in each call.")


@check(needs="same_seed")
def other_seed(subject: Subject) -> None:
    """Another seed gives other rows."""
    if np.array_equal(subject.plain.sample, subject.plain.draw(1)):
        raise Breach("sample() ignores its seed. Pass it on, also to any library that it wraps.")


@check(needs="schema")
def missing_values(subject: Subject) -> None:
    """It takes gaps in numbers, levels and booleans, and gives some back."""
    _keeps_gaps(subject.fit(tables.with_gaps()))


def _keeps_gaps(fit: Fit) -> None:
    fit.conform()
    if names := fit.columns(lambda column, x: column.nullable and not np.isnan(x).any()):
        raise Caution(f"its sample has no gaps in {names}, where the data has many.")


@check(needs="schema")
def dates(subject: Subject) -> None:
    """It takes dates, with gaps and with a time zone."""
    _keeps_gaps(subject.fit(tables.with_dates()))


@check(needs="schema")
def constants(subject: Subject) -> None:
    """It takes columns with one value, or with none."""
    subject.fit(tables.with_constants()).conform()


@check(needs="schema")
def narrow_tables(subject: Subject) -> None:
    """It takes one column, numbers alone, levels alone and constants alone, with no roles."""
    for frame in tables.narrow():
        subject.table = f"with only {' and '.join(frame.columns)}"
        fit = subject.fit(frame)
        fit.conform()
        _count(fit, 1)
        subject.narrow.append(fit)


@check(needs="schema")
def tiny_table(subject: Subject) -> str | None:
    """It takes five rows, which is fewer than the columns, or refuses with an InputError."""
    try:
        subject.fit(tables.trial(tables.TINY)).conform()
    except InputError as refusal:
        return f"refused: {refusal}"
    return None


@check(needs="schema")
def no_rows(subject: Subject) -> None:
    """Asked for no rows, it gives an empty table."""
    try:
        for fit in (subject.plain, *subject.narrow):
            _count(fit, 0)
    except Exception:
        raise Caution("sample(0, seed) gives no empty DataFrame.") from None


@check(needs="runs")
def report(subject: Subject) -> None:
    """Any `report()` gives numbers by name: for a private generator, `epsilon` and `delta`."""
    figures = report_of(subject.plain.generator)
    for name, value in figures.items():
        if not isinstance(value, Real | np.bool_):
            raise Breach(f"report() gives a {type(value).__name__} for '{name}'. Give a number.")
    if subject.recipe.traits.private and {"epsilon", "delta"} - figures.keys():
        raise Breach("it claims privacy, so report() must give `epsilon` and `delta`.")
