"""How alike the arms are, before and after matching."""

import numpy as np

from ...data import Floats, Mask
from .cohort import Cohort

BINS = 20


def standardised_differences(real: Cohort, rows: Cohort, weights: Floats) -> Floats:
    """For each confounder, treated less control among `rows`; of its levels, the furthest apart.

    The unit is the pooled standard deviation of the `real` arms, so that matching cannot move it.
    """
    signed = weights * np.where(rows.treated, 1 / (weights @ rows.treated), 0)
    signed -= weights * np.where(rows.treated, 0, 1 / (weights @ ~rows.treated))
    arms, differences = (real.treated, ~real.treated), []
    for column in real.confounders:
        x, own = real[column.name], rows[column.name]
        if column.discrete:
            size = len(column.levels)
            shares = [
                np.bincount(x[arm].astype(np.intp), minlength=size) / arm.sum() for arm in arms
            ]
            variance = np.mean([share * (1 - share) for share in shares], axis=0)
            gaps = np.bincount(own.astype(np.intp), signed, size)
            gaps[0] *= size != 2  # Of two levels, the second gives the sign.
        else:
            variance = np.mean([[x[arm].var(ddof=1)] for arm in arms], axis=0) * (np.ptp(x) > 0)
            gaps = np.array([signed @ own])
        scaled = np.divide(gaps, np.sqrt(variance), out=0 * gaps, where=variance > 0)
        differences.append(scaled[np.abs(scaled).argmax()])
    return np.array(differences)


def score_histograms(scores: Floats, treated: Mask, weights: Floats, real: Floats) -> Floats:
    """The treated's and the controls' shares in equal bins over the range of the `real` scores."""
    edges = np.linspace(real.min(), real.max(), BINS + 1)[1:-1]
    counts = np.bincount(np.searchsorted(edges, scores) + BINS * ~treated, weights, 2 * BINS)
    return np.asarray(counts.reshape(2, BINS) / counts.reshape(2, BINS).sum(axis=1, keepdims=True))
