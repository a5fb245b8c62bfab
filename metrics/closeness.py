"""Privacy by distance: how near synthetic rows come to the training rows."""

import numpy as np

from ..data import Floats, Kind
from ..data.errors import Undefined
from ..data.neighbours import Index
from .comparison import LARGEST, Comparison, need_rows
from .declaration import POSITIVE, Measured, metric

TOLERANCE = 0.01


def share_unmatched(tables: Comparison, tolerance: Floats) -> Measured:
    """The share of synthetic rows with no training row within `tolerance` in every cell."""
    other, tolerance = _gapless(tables.synthetic.values), np.nan_to_num(tolerance, copy=False)
    # The tree divides best with numbers of about unit range, and powers of two scale exactly.
    spans = [0 if column.discrete else column.max - column.min for column in tables.schema.modelled]
    scale = np.ldexp(1.0, -np.clip(np.frexp(spans)[1], -64, 64))

    def bound(end: Floats) -> Floats:
        """Rounding must not widen the box."""
        np.nextafter(end, other, out=end, where=np.abs(end - other) > tolerance)
        return np.asarray(np.multiply(end, scale, order="C"))

    index = Index(_gapless(tables.real.values) * scale)
    counts, _ = index.inside(bound(other - tolerance), bound(other + tolerance), enough=1)
    return Measured(float(np.mean(counts == 0)))


def _gapless(values: Floats) -> Floats:
    return np.where(np.isnan(values), 2 * LARGEST, values)


def relative_tolerance(tables: Comparison) -> Floats:
    numeric = [not column.discrete for column in tables.schema.modelled]
    return np.asarray(np.abs(TOLERANCE * tables.synthetic.values) * numeric)


@metric("privacy", ideal=1, worst=0)
def new_rows(tables: Comparison) -> Measured:
    """The share of synthetic rows that repeat no training row, to within 1%."""
    tolerance = relative_tolerance(tables)
    for j, column in enumerate(tables.schema.modelled):
        if column.kind is Kind.DATE:  # 1% of the time since 1970 is half a year.
            tolerance[:, j] = TOLERANCE * (column.max - column.min)
    return share_unmatched(tables, tolerance)


@metric("privacy", ideal=None, worst=None)
def dcr_synthetic(tables: Comparison) -> Measured:
    """The median distance from a synthetic row to the closest training row."""
    distances = tables.synthetic.nearest(tables.real).distances[:, 0]
    return Measured(float(np.median(distances)), note=tables.sampled(tables.synthetic))


@metric("privacy", ideal=None, worst=None)
def dcr_real(tables: Comparison) -> Measured:
    """The median distance from a training row to the closest other one."""
    need_rows(2, tables.real)
    distances = tables.real.nearest(tables.real).distances[:, 1]
    return Measured(float(np.median(distances)), note=tables.sampled(tables.real))


@metric("privacy", ideal=1, worst=0, range=POSITIVE)
def dcr_ratio(tables: Comparison) -> Measured:
    """Synthetic rows' distance to real ones, over real rows' own. 0 is copying; 1 is fresh."""
    real = dcr_real(tables).value
    if not real:
        raise Undefined("most training rows have a twin, so their median distance is 0")
    note = tables.sampled(tables.real, tables.synthetic)
    return Measured(dcr_synthetic(tables).value / real, note=note)


@metric("privacy", ideal=1, worst=0)
def nndr(tables: Comparison) -> Measured:
    """A synthetic row's distance to the closest training row, over that to the second."""
    need_rows(2, tables.real)
    first, second = tables.synthetic.nearest(tables.real).distances.T
    ratios = np.divide(first, second, out=np.zeros(len(first)), where=second > 0)
    return Measured(float(ratios.mean()), note=tables.sampled(tables.synthetic))


@metric("privacy", ideal=0.5, worst=1, holdout=True)
def nearer_to_training(tables: Comparison) -> Measured:
    """The share of synthetic rows nearer to training than to holdout, had both one size."""
    need_rows(1, tables.holdout)
    real, holdout = (tables.synthetic.nearest(table) for table in (tables.real, tables.holdout))
    gap = holdout.distances[:, 0] - real.distances[:, 0]
    # Without a leak, the nearest real row is any patient's with equal chance, ties included.
    share = np.where(gap == 0, real.ties / (real.ties + holdout.ties), gap > 0).mean()
    trained, held = share / len(tables.real), (1 - share) / len(tables.holdout)
    return Measured(float(trained / (trained + held)), note=tables.sampled(tables.synthetic))


@metric("privacy", ideal=1, worst=0)
def authenticity(tables: Comparison) -> Measured:
    """The share of synthetic rows farther from their closest patient than any other patient is."""
    real = tables.real
    need_rows(2, real)
    found = tables.synthetic.nearest(real)
    closest = found.rows[:, 0]
    if tables.sampled(real):
        spacing = real.index.nearest(real.points[closest], 2).distances[:, 1]
    else:
        spacing = real.nearest(real).distances[closest, 1]
    share = float(np.mean(found.distances[:, 0] > spacing))
    return Measured(share, note=tables.sampled(tables.synthetic))
