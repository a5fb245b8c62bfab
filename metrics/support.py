"""Alpha-precision and beta-recall (Alaa et al. 2022), on scaled and one-hot columns.

Each compares a share of rows inside a ball with the share that should be. The paper takes that
to be the ball's nominal level; we take the level that it really has, which differs under ties.
"""

import numpy as np

from ..data import Floats
from ..data.neighbours import MISSING
from .comparison import Comparison, Table, need_rows
from .declaration import Measured, metric

LEVELS = np.linspace(0, 1, 30)


def _radii(tables: Comparison, rows: Floats, around: Table) -> Floats:
    """The squared Euclidean distances of the points `rows` from the centre of a table."""
    radii = np.zeros(len(rows))
    for column, own, values in zip(tables.reference.columns, around.points.T, rows.T, strict=True):
        if column.discrete:
            size = len(column.levels) + 1
            own, values = (np.minimum(v, size).astype(np.intp) for v in (own, values))
            shares = np.bincount(own, minlength=size + 1) / len(own)
            radii += 1 - 2 * shares[values] + shares @ shares
        else:  # A gap is a flag, and otherwise counts as the mean.
            gaps, missing = own == MISSING, values == MISSING
            mean = own[~gaps].mean() if not gaps.all() else 0.0
            radii += np.where(missing, 0, values - mean) ** 2 + (missing - gaps.mean()) ** 2
    return radii.round(10)


def _agreement(expected: Floats, found: Floats) -> Measured:
    """Over balls at the quantiles of `expected`, how near the share of `found` is to its share."""
    balls = np.quantile(expected, LEVELS)
    due, share = (np.searchsorted(np.sort(v), balls, "right") / len(v) for v in (expected, found))
    return Measured(max(float(1 - np.abs(share - due).sum() / due.sum()), 0.0))


@metric("fidelity", ideal=1, worst=0)
def alpha_precision(tables: Comparison) -> Measured:
    """Whether synthetic rows are as typical, and as often unusual, as real ones."""
    real = tables.real
    return _agreement(*(_radii(tables, t.points, real) for t in (real, tables.synthetic)))


@metric("fidelity", ideal=1, worst=0)
def beta_recall(tables: Comparison) -> Measured:
    """The share of real rows with a synthetic one nearby. Fresh real rows get about 0.5."""
    need_rows(2, tables.real, tables.synthetic)
    n = min(len(tables.real), len(tables.synthetic))  # The larger table would be the nearer.
    real, synthetic = tables.real.sample(n), tables.synthetic.sample(n)
    found = real.nearest(synthetic)
    covered = found.distances[:, 0] <= real.nearest(real).distances[:, 1]
    radii = _radii(tables, synthetic.points[found.rows[:, 0]], synthetic)
    return _agreement(radii, np.where(covered, radii, np.inf))._replace(note=tables.sampled(real))
