"""A lower bound on epsilon, from how well two worlds can be told apart (Jagielski et al. 2020).

Under differential privacy, no event is over exp(epsilon) times as likely in one world as in the
other, but for delta. An attack is chosen on some fits and measured on the rest, so that choosing
costs no confidence.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data import Floats, Ints
from .declaration import declare

declare("outlier_distance", "In the audit, how near a sample comes to the added patient.", 1, 0)

CHOOSING_SHARE, ERROR = 0.4, 0.05
FOREST = "all the summaries, by a random forest"


@dataclass(frozen=True)
class Bound:
    epsilon: float
    ceiling: float
    """What a perfect attack would show with as many fits."""
    attack: str
    true_rate: float
    false_rate: float


def lower_bound(hits: Ints, false_alarms: Ints, n: int, delta: float) -> Floats:
    """From the Clopper-Pearson limits of two counts, each out of n."""
    from scipy.stats import beta

    least = np.nan_to_num(beta.ppf(ERROR / 2, hits, n - hits + 1))
    most = np.nan_to_num(beta.ppf(1 - ERROR / 2, false_alarms + 1, n - false_alarms), nan=1)
    return np.asarray(np.log(np.maximum(least - delta, 1e-300) / most))


def best_attack(first: pd.DataFrame, second: pd.DataFrame, delta: float) -> Bound:
    """Each world has a row for each fit, as many in both, and a column for each summary."""
    from sklearn.ensemble import RandomForestClassifier

    x = np.clip(np.nan_to_num(np.stack([first, second]).astype(float), nan=-1e30), -1e30, 1e30)
    k, columns = round(CHOOSING_SHARE * len(first)), x.shape[2]
    forest = RandomForestClassifier(200, min_samples_leaf=3, oob_score=True, random_state=0)
    forest.fit(x[:, :k].reshape(-1, columns), np.repeat([0, 1], k))
    later = forest.predict_proba(x[:, k:].reshape(-1, columns))[:, 1].reshape(2, -1)
    votes = np.hstack([forest.oob_decision_function_[:, 1].reshape(2, -1), later])

    attacks = []
    for name, scores in zip([*first.columns, FOREST], [*x.transpose(2, 0, 1), votes], strict=True):
        for signed in (scores, -scores, scores[::-1], -scores[::-1]):
            # Midway between the values seen, which holds up best on new fits.
            seen = np.unique(signed[:, :k])
            cuts = np.append(seen[0], seen[:-1] / 2 + seen[1:] / 2)
            counts = [k - np.searchsorted(np.sort(own), cuts, "right") for own in signed[:, :k]]
            bounds = lower_bound(counts[0], counts[1], k, delta)
            attacks.append((bounds.max(), str(name), signed[:, k:] > cuts[bounds.argmax()]))
    _, name, picked = max(attacks, key=lambda attack: attack[0])
    n, (hits, false_alarms) = picked.shape[1], picked.sum(axis=1)
    found, ceiling = lower_bound(np.array([hits, n]), np.array([false_alarms, 0]), n, delta)
    return Bound(
        max(float(found), 0.0), float(ceiling), name, float(hits / n), float(false_alarms / n)
    )
