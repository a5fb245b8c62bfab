"""How alike the arms are, before and after matching."""

import numpy as np

from ...data import Floats, Mask
from .cohort import Cohort

BINS = 20


def standardised_differences(real: Cohort, rows: Cohort, weights: Floats) -> Floats:
    """For each confounder, treated less control among `rows`; of its levels, the furthest apart.

    The unit is the pooled standard deviation of the `real` arms, so that matching cannot move it.
    """
    contrast, differences = signed(rows.treated, weights), []
    for column in real.confounders:
        x, own, size = real[column.name], rows[column.name], len(column.levels)
        if not column.discrete:
            differences.append(mean_difference(x, real.treated, own, contrast))
            continue
        arms = (x[arm].astype(np.intp) for arm in (real.treated, ~real.treated))
        shares = np.array([np.bincount(codes, minlength=size) / len(codes) for codes in arms])
        variance = np.mean(shares * (1 - shares), axis=0)
        gaps = np.bincount(own.astype(np.intp), contrast, size)
        gaps[0] *= size != 2  # Of two levels, the second gives the sign.
        scaled = np.divide(gaps, np.sqrt(variance), out=0 * gaps, where=variance > 0)
        differences.append(scaled[np.abs(scaled).argmax()])
    return np.array(differences)


def signed(treated: Mask, weights: Floats) -> Floats:
    """The weights that give the treated's mean less the controls'."""
    return weights / np.where(treated, weights @ treated, -(weights @ ~treated))


def mean_difference(real: Floats, treated: Mask, x: Floats, contrast: Floats) -> float:
    variance = (real[treated].var(ddof=1) + real[~treated].var(ddof=1)) / 2
    return float(contrast @ x / variance**0.5) if variance and np.ptp(real) else 0.0


def score_histograms(scores: Floats, treated: Mask, weights: Floats, real: Floats) -> Floats:
    """The treated's and the controls' shares in equal bins over the range of the `real` scores."""
    edges = np.linspace(real.min(), real.max(), BINS + 1)[1:-1]
    counts = np.bincount(np.searchsorted(edges, scores) + BINS * ~treated, weights, 2 * BINS)
    return np.asarray(counts.reshape(2, BINS) / counts.reshape(2, BINS).sum(axis=1, keepdims=True))
