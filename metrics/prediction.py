"""Predictive use: a learner is fitted on one table and tested on the held-out real rows."""

import math
from collections.abc import Iterator

import numpy as np

from ..data import Floats, Mask
from ..data.errors import Undefined
from .comparison import Reference, Table
from .declaration import POSITIVE, UNIT, Inapplicable, declare
from .learners import predict
from .ranking import auc

FEWEST_IN_A_GROUP = 10

for _name, _what, _range in (
    ("auc", "The area under the ROC curve", UNIT),
    ("r2", "The share of variance explained", (-math.inf, 1.0)),
    ("concordance", "The share of pairs of patients put in the right order", UNIT),
):
    for _end, _rows in (
        ("", "synthetic rows"),
        ("_real", "the real rows"),
        ("_augmented", "real and synthetic rows"),
    ):
        declare(_name + _end, f"{_what}, trained on {_rows}.", 1, 0, _range, "prediction")
for _name, _rows in (("utility_ratio", "synthetic"), ("augmented_ratio", "real and synthetic")):
    _summary = f"The score when trained on {_rows} rows, over that on the real rows."
    declare(_name, _summary, 1, 0, POSITIVE, "prediction")
for _name, _what in (
    ("demographic_parity_gap", "how often the model says yes"),
    ("equalised_odds_gap", "the rate of true or of false positives"),
):
    declare(_name, f"The widest gap between sensitive groups in {_what}.", 0, 1, UNIT, "prediction")


class Predictions:
    """What `learner`, fitted on the `training` tables, says of the holdout's usable rows."""

    def __init__(self, reference: Reference, learner: str, *training: Table) -> None:
        target, holdout = reference.study.target, reference.holdout
        assert target is not None
        assert holdout is not None
        self._reference, self._measure = reference, target.measure
        wanted = set(reference.study.features)
        features = np.array([column.name in wanted for column in reference.columns])
        columns = [column for column in reference.columns if column.name in wanted]

        y, time = target.read(holdout.named)
        tested = ~np.isnan(y)
        self._y, self._time, self._rows = y[tested], time[tested], holdout.rows[tested]
        y, time = map(np.concatenate, zip(*(target.read(t.named) for t in training), strict=True))
        usable = ~np.isnan(y)
        x = np.concatenate([table.rows[:, features] for table in training])[usable]
        y, time = y[usable], time[usable]
        self._classes: Floats = np.empty(0)
        if target.measure == "auc":
            self._classes, codes = np.unique(y, return_inverse=True)
            y = codes.astype(float)
        if not (len(y) and tested.any()):
            table = "holdout" if len(y) else "training"
            raise Undefined(f"no {table} row has a usable target")
        test = self._rows[:, features]
        self._said = predict(learner, target.measure, columns, (x, y, time), test, reference.seed)
        if not np.isfinite(self._said).all():
            raise Undefined("the learner's predictions are not finite")

    def _chances(self, label: float) -> Floats:
        """The predicted probability of a class; 0 if the learner never saw it."""
        return np.asarray(self._said[:, self._classes == label].sum(axis=1))

    def score(self) -> float:
        y = self._y
        if self._measure == "concordance":
            from lifelines.utils import concordance_index

            try:
                return float(concordance_index(self._time, -self._said, y))
            except ZeroDivisionError:
                raise Undefined("no two holdout patients can be put in order") from None
        if y.min() == y.max():
            raise Undefined("the target is constant in the holdout")
        if self._measure == "r2":
            return float(1 - np.mean((self._said - y) ** 2) / y.var())
        chances = ((self._chances(label), y == label) for label in np.unique(y))
        return float(np.mean([auc(said[is_it], said[~is_it]) for said, is_it in chances]))

    def demographic_parity_gap(self) -> float:
        return self._widest_gap(np.ones(len(self._y), dtype=bool))

    def equalised_odds_gap(self) -> float:
        return self._widest_gap(*(self._y == label for label in np.unique(self._y)))

    def _widest_gap(self, *parts: Mask) -> float:
        """In the rate of yes between the groups of any sensitive column, within any of `parts`."""
        labels = np.union1d(self._classes, self._y)
        if self._measure != "auc" or len(labels) > 2:
            raise Inapplicable("the target is not binary")
        yes = self._chances(labels[-1]) > 0.5
        if yes.all() or not yes.any():
            raise Undefined("the model gives every patient one answer")
        gaps = []
        for groups in self._groups():
            for part in parts:
                _, codes, sizes = np.unique(groups[part], return_inverse=True, return_counts=True)
                rates = (np.bincount(codes, yes[part]) / sizes)[sizes >= FEWEST_IN_A_GROUP]
                gaps += [float(np.ptp(rates))] if len(rates) > 1 else []
        if not gaps:
            raise Undefined(f"no two sensitive groups have {FEWEST_IN_A_GROUP} holdout patients")
        return max(gaps)

    def _groups(self) -> Iterator[Floats]:
        """Levels are groups, and so are a few numbers. More are cut at the training median."""
        reference = self._reference
        for j, (column, real) in enumerate(reference.real.named.values()):
            if column.name in reference.schema.roles.sensitive:
                values = self._rows[:, j]
                if not column.discrete and len(np.unique(real)) > FEWEST_IN_A_GROUP:
                    values = np.where(np.isnan(values), np.nan, values > np.nanmedian(real))
                yield values
