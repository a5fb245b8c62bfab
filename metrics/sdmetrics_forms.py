"""SDMetrics 0.32's own forms of the metrics that we define otherwise, faults and all."""

import numpy as np

from ..data import Floats, Kind
from ..data.errors import Undefined
from ..data.neighbours import Gower, Index
from .closeness import dcr_synthetic, relative_tolerance, share_unmatched
from .comparison import Comparison, need_rows
from .declaration import Measured, metric
from .pairs import Pairs
from .shapes import mean_of_columns, similarities

CORRELATION_THRESHOLD, ASSOCIATION_THRESHOLD = 0.5, 0.3


@metric("sdmetrics", ideal=1, worst=0)
def sdmetrics_column_shapes(tables: Comparison) -> Measured:
    """Column Shapes. It skips a column that the synthetic table leaves empty."""
    reason = "no column has values in both tables"
    return mean_of_columns(tables.schema, tables.once(similarities), reason)


def _own_bins(tables: Comparison) -> Floats:
    """Contingency where each table cuts a number into ten equal bins over its own range."""
    pairs = tables.once(Pairs)
    both = [np.empty(values.shape[::-1], np.int32) for values in pairs.values]
    for values, codes in zip(pairs.values, both, strict=True):
        for j, (column, x) in enumerate(zip(tables.schema.modelled, values.T, strict=True)):
            if column.discrete:
                codes[j] = np.fmin(x, len(column.levels) + 1)
                continue
            low, high = (np.nan_to_num(end.reduce(x)) for end in (np.fmin, np.fmax))
            edges = np.linspace(low, high, 11) if low < high else low + np.linspace(-0.5, 0.5, 11)
            codes[j] = len(edges) - (x < edges[:, None]).sum(axis=0, dtype=np.uint8)
    return pairs.contingency(both)


def _pair_trends(tables: Comparison, correlation: float, association: float) -> Measured:
    pairs = tables.once(Pairs)
    (real, other), (similarity, strength, _) = pairs.pearson, tables.once(_own_bins).T
    scores = pairs.joined(
        np.where(np.abs(real) > correlation, 1 - np.abs(real - other) / 2, np.nan),
        np.where(strength > association, similarity, np.nan) if association else similarity,
    )
    if np.isnan(scores).all():
        raise Undefined("no pair is associated strongly enough to be counted")
    return pairs.measured(float(np.nanmean(scores)), scores)


@metric("sdmetrics", ideal=1, worst=0)
def sdmetrics_pair_trends(tables: Comparison) -> Measured:
    """Column Pair Trends. It counts only pairs that are strongly associated in the real table."""
    return _pair_trends(tables, CORRELATION_THRESHOLD, ASSOCIATION_THRESHOLD)


@metric("sdmetrics", ideal=1, worst=0)
def sdmetrics_pair_trends_all(tables: Comparison) -> Measured:
    """Column Pair Trends with its thresholds at 0. Each table has bins of its own."""
    return _pair_trends(tables, 0, 0)


@metric("sdmetrics", ideal=1, worst=0)
def sdmetrics_quality(tables: Comparison) -> Measured:
    """The quality report's overall score: the mean of its shapes and its trends."""
    shapes = sdmetrics_column_shapes(tables).value
    try:
        return Measured((shapes + sdmetrics_pair_trends(tables).value) / 2)
    except Undefined as fault:
        return Measured(shapes, note=f"column shapes alone: {fault}")


@metric("sdmetrics", ideal=1, worst=0)
def sdmetrics_new_rows(tables: Comparison) -> Measured:
    """NewRowSynthesis. It takes dates half a year apart to be equal."""
    return share_unmatched(tables, relative_tolerance(tables))


@metric("sdmetrics", ideal=1, worst=0)
def sdmetrics_dcr_baseline(tables: Comparison) -> Measured:
    """DCRBaselineProtection: the median distance over that of noise. Good tables score low."""
    rng, n = tables.reference.rng(3), len(tables.synthetic.queries)
    noise = np.full((n, len(tables.reference.columns)), np.nan)
    for j, (column, values) in enumerate(tables.real.named.values()):
        missing = np.isnan(values)
        if missing.all():
            continue
        low, high = values[~missing].min(), values[~missing].max()
        if column.discrete:
            drawn = rng.choice(np.unique(values[~missing]), n)
        elif column.kind is Kind.INTEGER and not missing.any():
            drawn = np.floor(rng.uniform(low, high + 1, n))
        else:
            drawn = rng.uniform(low, high, n)
        noise[:, j] = np.where(rng.random(n) < missing.mean(), np.nan, drawn)
    baseline = float(np.median(tables.real.index.nearest(tables.reference.gower(noise)).distances))
    if not baseline:
        raise Undefined("most random rows equal a training row")
    median = dcr_synthetic(tables)
    return median._replace(value=min(median.value / baseline, 1.0))


@metric("sdmetrics", ideal=1, worst=0, holdout=True)
def sdmetrics_dcr_overfitting(tables: Comparison) -> Measured:
    """DCROverfittingProtection. With a holdout of a fifth, a perfect generator gets about 0.4."""
    need_rows(1, tables.holdout)
    # It depends on the two tables' sizes, so the control, with half a holdout, halves both.
    whole = len(tables.reference.holdout or ())
    real = tables.real.sample(len(tables.real) * len(tables.holdout) // whole)
    to_real = tables.synthetic.nearest(real).distances[:, 0]
    gower = Gower(tables.reference.columns, tables.holdout.rows)
    queries = gower(tables.synthetic.rows[: len(to_real)])
    to_holdout = Index(gower(tables.holdout.rows)).nearest(queries).distances[:, 0]
    score = min(2 * float(np.mean(to_real >= to_holdout)), 1.0)
    return Measured(score, note=tables.sampled(tables.synthetic))
