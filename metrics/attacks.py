"""Privacy by attack. Each is run on the training patients and on the holdout, as its control.

The last three follow Anonymeter (Giomi et al. 2023): the risk is the share of the control's
failures that succeed on a training patient.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..data import Floats, Mask
from ..data.errors import Undefined
from ..data.neighbours import FAR, MISSING, Index
from .comparison import Comparison, need_rows
from .declaration import Measured, metric
from .ranking import auc, auc_interval, true_positive_rate

FEWEST_TARGETS = 5
FALSE_POSITIVE_RATE = 0.01
FEWEST_FOR_THAT_RATE = 200
NEAR = 0.1
"""A number is as good as known within this many of its standard deviations."""
FIRST_CONDITIONS = 3


def _membership_scores(tables: Comparison, fewest: int) -> list[Floats]:
    need_rows(fewest, tables.real, tables.holdout)
    return [-t.nearest(tables.synthetic).distances[:, 0] for t in (tables.real, tables.holdout)]


def _note(tables: Comparison) -> str:
    return tables.sampled(tables.real, tables.holdout)


@metric("privacy", ideal=0.5, worst=1, holdout=True, interval=True)
def membership_auc(tables: Comparison) -> Measured:
    """How well nearness to a synthetic row tells who was trained on; 0.5 is a coin toss."""
    scores = _membership_scores(tables, FEWEST_TARGETS)
    return Measured(auc(*scores), auc_interval(*scores), _note(tables))


@metric("privacy", ideal=FALSE_POSITIVE_RATE, worst=1, holdout=True)
def membership_tpr(tables: Comparison) -> Measured:
    """The share of training patients that this attack finds, at 1% false alarms."""
    members, others = _membership_scores(tables, FEWEST_FOR_THAT_RATE)
    return Measured(true_positive_rate(members, others, FALSE_POSITIVE_RATE), note=_note(tables))


def _risk(members: Mask, others: Mask, note: str) -> Measured:
    """From each target's successes, in one column for each attack on it."""
    failures = [
        1 - successes.reshape(len(successes), -1).mean(axis=1) for successes in (members, others)
    ]
    if not failures[1].any():
        raise Undefined("the attack always succeeds on the holdout too")
    # Katz's limits for a ratio of proportions, with each patient as one trial.
    counts = [(failed.sum() + 0.5, len(failed) + 0.5) for failed in failures]
    ratio = (counts[0][0] / counts[0][1]) / (counts[1][0] / counts[1][1])
    factor = math.exp(1.96 * math.sqrt(sum(1 / k - 1 / (n + 0.5) for k, n in counts)))
    return _as_risk(failures[0].mean() / failures[1].mean(), ratio / factor, ratio * factor, note)


def _as_risk(ratio: float, low: float, high: float, note: str) -> Measured:
    """From the ratio of failures, and its limits."""
    risk, least, most = (max(1 - float(r), 0.0) for r in (ratio, max(high, ratio), min(low, ratio)))
    return Measured(risk, (least, most), note)


def _tolerances(tables: Comparison) -> Floats:
    """For each column, in Gower coordinates, how far a value may be off and count as known."""
    tolerances = np.zeros(len(tables.reference.columns))
    for j, (column, values) in enumerate(
        zip(tables.reference.columns, tables.real.points.T, strict=True)
    ):
        if not column.discrete and (values != MISSING).any():
            tolerances[j] = NEAR * values[values != MISSING].std()
    return tolerances


def _need_columns(tables: Comparison) -> int:
    need_rows(FEWEST_TARGETS, tables.real, tables.holdout)
    if len(tables.reference.columns) < 2:
        raise Undefined("it needs at least 2 columns")
    return len(tables.reference.columns)


@metric("privacy", ideal=0, worst=1, holdout=True, interval=True)
def attribute_inference(tables: Comparison) -> Measured:
    """The added risk that a patient's secret is read off the closest synthetic row."""
    width = _need_columns(tables)
    secret = np.array([c.name in tables.schema.roles.sensitive for c in tables.reference.columns])
    synthetic, tolerances = tables.synthetic.points, tables.once(_tolerances)
    known = Index(synthetic[:, ~secret]) if 0 < secret.sum() < width else None
    successes = []
    for targets in (tables.real.queries, tables.holdout.queries):
        rows = np.arange(len(targets))[:, None]
        if known:
            columns, found = np.flatnonzero(secret)[None], known.nearest(targets[:, ~secret])
        else:  # With no secret named, each patient is attacked on one column, in turn.
            columns = rows % width
            found = tables.synthetic.index.nearest(targets, ignored=columns[:, 0].copy())
        errors = np.abs(synthetic[found.rows, columns] - targets[rows, columns])
        successes.append(errors <= tolerances[columns])
    return _risk(successes[0], successes[1], _note(tables))


@metric("privacy", ideal=0, worst=1, holdout=True, interval=True)
def linkability(tables: Comparison) -> Measured:
    """The added risk that two halves of a patient's record lead to one synthetic row."""
    width = _need_columns(tables)
    halves = np.array_split(tables.reference.rng(1).permutation(width), 2)
    indexes = [Index(tables.synthetic.points[:, half]) for half in halves]
    successes = []
    for table in (tables.real, tables.holdout):
        apart = sum(
            len(half) * index.nearest(table.queries[:, half]).distances[:, 0]
            for half, index in zip(halves, indexes, strict=True)
        )
        # One row is nearest under both halves just when their least distances add up to the
        # least of the whole, which holds however many rows tie.
        successes.append(width * table.nearest(tables.synthetic).distances[:, 0] <= apart + 1e-9)
    return _risk(successes[0], successes[1], _note(tables))


@metric("privacy", ideal=0, worst=1, holdout=True, interval=True)
def singling_out(tables: Comparison) -> Measured:
    """The added risk that a description unique in the synthetic table isolates a patient."""
    from scipy.special import betaincinv

    need_rows(FEWEST_TARGETS, tables.real, tables.holdout)
    pooled = Index(np.concatenate([tables.real.points, tables.holdout.points]))
    searches = (pooled.inside(*boxes, enough=2) for boxes in _unique_descriptions(tables))
    isolated = np.unique(np.concatenate([found[counts == 1] for counts, found in searches]))
    if not len(isolated):
        raise Undefined("no description isolates one real patient")
    # Without a leak, the one whom a description isolates is any patient with equal chance. So
    # tables of different sizes need no correction.
    due = len(tables.holdout) / (len(tables.real) + len(tables.holdout))
    n, held = len(isolated), np.count_nonzero(isolated >= len(tables.real))
    low, high = betaincinv(held + 0.5, n - held + 0.5, [0.025, 0.975])  # Jeffreys's limits.
    return _as_risk(held / n / due, low / due, high / due, tables.sampled(tables.synthetic))


def _unique_descriptions(tables: Comparison) -> Iterator[tuple[Floats, Floats]]:
    """Boxes that hold one distinct synthetic row: of 3 random columns, or else 6, 12 and so on.

    A level must be equal. A number must be at least as far from the median, give or take `NEAR`.
    """
    points = tables.synthetic.distinct_points
    index, rows = Index(points), points[: tables.reference.max_queries]
    tolerances = tables.once(_tolerances)
    exact = np.array([column.discrete for column in tables.reference.columns]) | (rows == MISSING)
    middle = [np.median(v[v != MISSING]) if (v != MISSING).any() else 0 for v in points.T]
    lows = np.where(exact, rows, np.where(rows > middle, rows - tolerances, -FAR))
    highs = np.where(exact, rows, np.where(rows > middle, FAR, rows + tolerances))
    turn = tables.reference.rng(2).random(rows.shape).argsort(axis=1).astype(np.int32)
    size = FIRST_CONDITIONS
    while size == FIRST_CONDITIONS or size < 2 * rows.shape[1]:
        low, high = np.where(turn < size, lows, -FAR), np.where(turn < size, highs, MISSING)
        unique = index.inside(low, high, enough=2)[0] == 1
        low, high = low[unique], high[unique]
        yield low, high
        lows, highs, turn, size = lows[~unique], highs[~unique], turn[~unique], 2 * size
