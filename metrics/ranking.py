"""How well a score tells two groups apart."""

import numpy as np

from ..data import Floats


def placements(scores: Floats, others: Floats) -> Floats:
    """For each score, the share of `others` below it, with ties as halves."""
    ordered = np.sort(others)
    below, up_to = (np.searchsorted(ordered, scores, side) for side in ("left", "right"))
    return np.asarray((below + up_to) / (2 * len(others)))


def auc(positives: Floats, negatives: Floats) -> float:
    return float(placements(np.sort(positives), negatives).mean())


def auc_interval(positives: Floats, negatives: Floats) -> tuple[float, float]:
    """DeLong's 95% limits."""
    first, second = placements(positives, negatives), placements(negatives, positives)
    margin = 1.96 * np.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    return max(float(first.mean() - margin), 0.0), min(float(first.mean() + margin), 1.0)


def true_positive_rate(positives: Floats, negatives: Floats, false_rate: float) -> float:
    """At exactly `false_rate`: of the scores at the threshold, a random part is called positive."""
    threshold = np.sort(negatives)[::-1][int(false_rate * len(negatives))]
    part = (false_rate - np.mean(negatives > threshold)) / np.mean(negatives == threshold)
    return float(np.mean(positives > threshold) + part * np.mean(positives == threshold))
