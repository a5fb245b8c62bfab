"""Predictive models from the usual libraries, behind one call on encoded rows."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np

from ..data import Column, Floats
from ..data.learners import LEARNERS

MOST_LEVELS = 100
"""A linear model has a term for this many of a column's levels, the commonest."""
SPARSE = 5
"""With this many terms for each that a row can have, its zeros are not worth storing."""


class LinearTerms:
    """Standardised numbers, a flag for each one's gaps, and levels; all as `x` alone shows them."""

    def __init__(self, columns: Sequence[Column], x: Floats) -> None:
        self._numbers: list[tuple[int, float, float]] = []
        self._flags: list[tuple[int, Floats]] = []
        for j, (column, values) in enumerate(zip(columns, x.T, strict=True)):
            present = values[~np.isnan(values)]
            levels = np.array([np.inf] if 0 < len(present) < len(values) else [])
            if column.discrete:
                codes, counts = np.unique(_gaps_last(values), return_counts=True)
                levels = codes[np.argsort(-counts, kind="stable")][1:MOST_LEVELS]
            elif len(present) and present.min() < present.max():
                self._numbers.append((j, present.mean(), present.std()))
            if len(levels):
                self._flags.append((j, levels))
        self._width = len(self._numbers) + sum(len(levels) for _, levels in self._flags)

    def __call__(self, x: Floats, may_be_sparse: bool) -> Any:
        from scipy.sparse import csr_array

        # A row has one entry for each number and each column of flags, which may be a zero.
        first, entries = len(self._numbers), len(self._numbers) + len(self._flags)
        values = np.empty((entries, len(x)))
        terms = np.empty(values.shape, np.int32 if values.size < 2**31 else np.int64)
        for k, (j, mean, sd) in enumerate(self._numbers):
            values[k], terms[k] = np.nan_to_num((x[:, j] - mean) / sd), k
        for k, (j, levels) in enumerate(self._flags, first):
            own, order = _gaps_last(x[:, j]), np.argsort(levels)
            at = order.take(np.searchsorted(levels[order], own), mode="clip")
            values[k], terms[k] = levels[at] == own, first + at
            first += len(levels)
        starts = np.arange(len(x) + 1, dtype=terms.dtype) * entries
        design = csr_array((values.T.ravel(), terms.T.ravel(), starts), (len(x), self._width))
        if not (may_be_sparse and self._width > SPARSE * entries):
            return design.toarray()
        design.eliminate_zeros()
        return design


def _gaps_last(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.inf, values)


def predict(
    name: str,
    measure: str,
    columns: Sequence[Column],
    train: tuple[Floats, Floats, Floats | None],
    test: Floats,
    seed: int,
    **settings: Any,
) -> Floats:
    """Fit on the features, outcomes and times of `train`, and predict for the features `test`.

    For `auc`, outcomes are numbered from 0 with none left out, and each gets a column of
    probabilities. For `concordance` the prediction is a relative hazard.
    """
    x, y, time = train
    learner, weights = LEARNERS[name], None
    if name == "linear":
        terms = LinearTerms(columns, x)
        newton = measure != "r2"  # Given sparse rows, Ridge would solve only roughly.
        design = terms(x, newton)
        x, test = design, design if test is x else terms(test, newton)
    else:  # Trees take codes and gaps as they are.
        varies = (_gaps_last(x) != _gaps_last(x[:1])).any(axis=0)
        x, test = x[:, varies], test[:, varies]
    if not x.shape[1] or (y.min() == y.max() and not (measure == "concordance" and y[0])):
        prior = np.bincount(y.astype(np.intp)) / len(y) if measure == "auc" else y.mean()
        return np.asarray(np.broadcast_to(prior, (test.shape[0], *np.shape(prior))))

    kind = learner.classifier if measure == "auc" else learner.regressor
    settings = {**learner.settings, "random_state": seed, **settings}
    if name == "boosting":  # Its default leaf of 20 rows would leave a small table unsplit.
        settings["min_samples_leaf"] = int(np.clip(len(y) // 20, 2, 20))
    if measure == "concordance":
        assert time is not None
        # Cox's model is a Poisson one whose exposure is the cumulative baseline hazard.
        exposure = _cumulative_hazard(time, y)
        at_risk = exposure > 0
        x, y, weights = x[at_risk], y[at_risk] / exposure[at_risk], exposure[at_risk]
        settings |= learner.poisson
        if name == "linear":
            kind, settings = "PoissonRegressor", {"alpha": 1 / weights.sum()}
    if name == "linear" and kind != "Ridge":
        settings["solver"] = "newton-cholesky"
    model = learner.make(kind, settings)
    with warnings.catch_warnings(action="ignore"), _one_thread(name):
        if measure == "auc":
            return np.asarray(model.fit(x, y.astype(np.intp)).predict_proba(test), float)
        return np.asarray(model.fit(x, y, sample_weight=weights).predict(test), float)


def _one_thread(name: str) -> AbstractContextManager[Any]:
    """It has no setting for that, and on a busy machine its threads mostly wait for each other."""
    return (
        _thread_pools().limit(limits=1, user_api="openmp") if name == "boosting" else nullcontext()
    )


@cache
def _thread_pools() -> Any:
    """Finding them takes milliseconds. The booster's is loaded by the time of the first call."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()


def _cumulative_hazard(time: Floats, event: Floats) -> Floats:
    """Nelson and Aalen's estimate, at each row's own time."""
    _, at, leaving = np.unique(time, return_inverse=True, return_counts=True)
    return np.cumsum(np.bincount(at, event) / np.cumsum(leaving[::-1])[::-1])[at]
