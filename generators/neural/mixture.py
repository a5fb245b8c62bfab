"""A variational Gaussian mixture with a Dirichlet-process prior, for one column.

It is scikit-learn's `BayesianGaussianMixture` with the ctgan package's settings, but fitted to
weighted points, so that its cost does not grow with the rows.
"""

from typing import NamedTuple

import numpy as np

from ...data import Floats, Ints

MOST_MODES = 10
MOST_POINTS = 1024
CONCENTRATION = 0.001
LIGHTEST_MODE = 0.005
_ROUNDS, _TOLERANCE, _RIDGE = 100, 1e-3, 1e-6


class Mixture(NamedTuple):
    weights: Floats
    means: Floats
    deviations: Floats
    offsets: Floats
    """Each mode's log posterior chance at its own mean, less a constant."""

    def posterior(self, x: Floats) -> Floats:
        """Modes x values."""
        logits = (x - self.means[:, None]) / self.deviations[:, None]
        logits *= -0.5 * logits
        logits += self.offsets[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(np.maximum(logits, -700, out=logits), out=logits)
        odds /= odds.sum(axis=0)
        return np.asarray(odds)


def fit_mixture(x: Floats, rng: np.random.Generator) -> Mixture:
    """The modes of standardised values, without those that are too light."""
    points, counts = np.unique(x, return_counts=True)
    if len(points) > MOST_POINTS:
        # Half the cuts are even in rank and half in value, so neither a peak nor a tail is blurred.
        half = MOST_POINTS // 2
        by_value = np.searchsorted(points, np.linspace(points[0], points[-1], half, endpoint=False))
        starts = np.union1d(by_value, np.arange(half) * len(points) // half)
        sums, counts = np.add.reduceat(points * counts, starts), np.add.reduceat(counts, starts)
        points = sums / counts
    mixture = fit_from(points, counts.astype(float), _clusters(points, counts, rng))
    return Mixture(*(part[mixture.weights > LIGHTEST_MODE] for part in mixture))


def fit_from(points: Floats, counts: Floats, clusters: Ints) -> Mixture:
    """Coordinate ascent from an assignment of the points (Blei and Jordan 2006)."""
    from scipy.special import digamma

    n = counts.sum()
    centre = counts @ points / n
    spread = counts @ (points - centre) ** 2 / max(n - 1, 1)
    powers = (counts * (points - centre) ** np.arange(3)[:, None]).T
    shares = (clusters == np.arange(MOST_MODES)[:, None]).astype(float)
    before = np.inf
    for _ in range(_ROUNDS + 1):
        sizes, sums, squares = (shares @ powers).T
        # The prior counts as one more point, at the centre and with the whole column's spread.
        means, counted = sums / (1 + sizes), 1 + sizes
        variances = (spread + squares - sums * means + _RIDGE * sizes) / counted
        rest = CONCENTRATION + np.maximum(sizes.sum() - np.cumsum(sizes), 0)
        whole = digamma(counted + rest)
        passed = digamma(rest) - whole
        offsets = digamma(counted) - whole + np.cumsum(passed) - passed
        offsets += (digamma(counted / 2) - np.log(variances * counted) - 1 / counted) / 2
        left = np.cumprod(rest / (counted + rest))
        weights = counted / rest * left
        mixture = Mixture(weights / weights.sum(), centre + means, np.sqrt(variances), offsets)
        if np.abs(sizes - before).max() < _TOLERANCE:
            break
        before, shares = sizes, mixture.posterior(points)
    return mixture


def _clusters(points: Floats, counts: Ints, rng: np.random.Generator) -> Ints:
    """k-means on sorted points, numbered in the order in which k-means++ chose their starts."""
    centres: list[float] = []
    apart = np.ones(len(points))
    for _ in range(min(MOST_MODES, len(points))):
        chances = np.cumsum(counts * apart)
        tried = points[np.searchsorted(chances, rng.random(4 if centres else 1) * chances[-1])]
        after = (points - tried[:, None]) ** 2
        after = np.minimum(after, apart) if centres else after
        best = np.argmin(after @ counts)
        centres, apart = [*centres, tried[best]], after[best]
    order = np.argsort(centres)
    means = np.array(centres)[order]
    for _ in range(_ROUNDS):
        clusters = np.searchsorted((means[1:] + means[:-1]) / 2, points)
        sizes, sums = (np.bincount(clusters, w, len(means)) for w in (counts, counts * points))
        before, means = means, np.divide(sums, sizes, out=means.copy(), where=sizes > 0)
        if np.sum((means - before) ** 2) < 1e-4:
            break
    return order[clusters]
