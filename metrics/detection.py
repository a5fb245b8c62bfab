"""Fidelity of whole rows: can a model tell synthetic ones from real ones?"""

import numpy as np

from .comparison import Comparison, need_rows
from .declaration import Measured, metric
from .learners import predict
from .ranking import auc

FOLDS = 5
_BOOSTING = {"max_iter": 50, "learning_rate": 0.2, "max_leaf_nodes": 16}


@metric("fidelity", ideal=0.5, worst=1, holdout=True)
def detection_auc(tables: Comparison) -> Measured:
    """How well gradient boosting tells synthetic rows from real ones; 0.5 is a coin toss."""
    # Against the training rows, a copied row stands under both labels and pulls the AUC down.
    real = tables.holdout if tables.has_holdout else tables.real
    need_rows(2 * FOLDS, real, tables.synthetic)
    n = min(len(real), len(tables.synthetic))
    x = np.concatenate([real.rows[:n], tables.synthetic.rows[:n]])
    y, fold = np.repeat([0.0, 1.0], n), np.tile(np.arange(n) % FOLDS, 2)
    columns, seed = tables.reference.columns, tables.reference.seed
    areas = []
    for k in range(FOLDS):
        train = (x[fold != k], y[fold != k], None)
        scores = predict("boosting", "auc", columns, train, x[fold == k], seed, **_BOOSTING)[:, 1]
        areas.append(auc(*np.split(scores, 2)[::-1]))
    note = "" if tables.has_holdout else "against the training rows, so copies pull it below 0.5"
    return Measured(float(np.mean(areas)), note=note)


@metric("fidelity", ideal=0, worst=0.25, range=(0, 0.25))
def pmse(tables: Comparison) -> Measured:
    """How far a logistic model's chances that a row is synthetic stray from the base rate."""
    x = np.concatenate([tables.real.rows, tables.synthetic.rows])
    y = np.repeat([0.0, 1.0], [len(tables.real), len(tables.synthetic)])
    # The faint penalty only keeps a level that one table lacks from running off to infinity.
    chances = predict(
        "linear", "auc", tables.reference.columns, (x, y, None), x, 0, C=1e6, tol=1e-8
    )
    return Measured(float(np.mean((chances[:, 1] - y.mean()) ** 2)))
