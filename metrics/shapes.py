"""Fidelity, one column at a time."""

import numpy as np

from ..data import Floats, Schema
from ..data.errors import Undefined
from .comparison import Comparison
from .declaration import Measured, metric


def mean_of_columns(schema: Schema, scores: Floats, reason: str = "") -> Measured:
    """The mean of the columns that have a score."""
    if np.isnan(scores).all():
        raise Undefined(reason)
    names = ((name,) for name in schema.position)
    parts: dict[tuple[str, ...], float] = dict(zip(names, scores.tolist(), strict=True))
    return Measured(float(np.nanmean(scores)), parts=lambda: parts)


def similarities(tables: Comparison) -> Floats:
    """For each column, 1 - KS or 1 - TVD of the values present; NaN if either table has none."""
    scores = np.full(len(tables.schema.modelled), np.nan)
    for j, column in enumerate(tables.schema.modelled):
        real, other = (_present(t.values[:, j]) for t in (tables.real, tables.synthetic))
        if not (len(real) and len(other)):
            continue
        if column.discrete:
            size = len(column.levels) + 1
            p, q = (np.bincount(v.astype(np.intp), minlength=size) / len(v) for v in (real, other))
            scores[j] = 1 - np.abs(p - q).sum() / 2
            continue
        # Without rounding, 0.1 + 0.2 would lie beyond a spike at 0.3.
        real, other = np.sort(real.round(14)), np.sort(other.round(14))
        steps = np.concatenate([v[np.append(v[1:] > v[:-1], True)] for v in (real, other)])
        p, q = (np.searchsorted(v, steps, side="right") / len(v) for v in (real, other))
        scores[j] = 1 - np.abs(p - q).max()
    return scores


def _present(values: Floats) -> Floats:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def _missing_rates(tables: Comparison) -> list[Floats]:
    return [np.isnan(table.values).mean(axis=0) for table in (tables.real, tables.synthetic)]


@metric("fidelity", ideal=1, worst=0)
def column_shapes(tables: Comparison) -> Measured:
    """How alike each column's distribution is, on its own."""
    scores = tables.once(similarities)
    if np.isnan(scores).any():  # To skip a column that one table lacks would reward losing it.
        real, other = tables.once(_missing_rates)
        scores = np.where((real == 1) != (other == 1), 0, scores)
    return mean_of_columns(tables.schema, scores, "every column is empty in both tables")


@metric("fidelity", ideal=1, worst=0)
def validity(tables: Comparison) -> Measured:
    """The share of values within the real bounds and levels."""
    scores = np.full(len(tables.schema.modelled), np.nan)
    for j, column in enumerate(tables.schema.modelled):
        values = tables.synthetic.values[:, j]
        if column.discrete:
            valid = column.valid(values)
        else:
            values = _present(values) if column.nullable else values
            valid = (values >= column.min) & (values <= column.max)
        if len(valid):
            scores[j] = np.count_nonzero(valid) / len(valid)
    return mean_of_columns(tables.schema, scores, "the synthetic table has no values")


@metric("fidelity", ideal=0, worst=1)
def missing_rate_gap(tables: Comparison) -> Measured:
    """How far each column's share of missing values is from the real one."""
    real, other = tables.once(_missing_rates)
    return mean_of_columns(tables.schema, np.abs(real - other))
