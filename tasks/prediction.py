"""Does a model trained on synthetic rows predict real ones?"""

import importlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ..data import Dataset, InputError
from ..data.errors import Undefined
from ..data.fingerprint import fingerprint
from ..data.learners import LEARNERS, LearnerName
from ..data.settings import Several
from ..metrics import Inapplicable, Reference, Study
from ..metrics.comparison import Table
from ..metrics.prediction import Predictions
from .holdout import HoldoutTask, reference_of, without_value
from .protocol import Score, Slot, task
from .sampling import Sampler
from .split import Split

FAIRNESS = ("demographic_parity_gap", "equalised_odds_gap")
MOST_CLASSES = 100
_MOST_REMEMBERED = 10_000

Outcome = float | Undefined | Inapplicable
_on_real_rows: dict[str, dict[str, Outcome]] = {}
"""Every generator's cell needs the same scores of the real rows, so a worker remembers them."""


@task("prediction")
@dataclass(frozen=True)
class Prediction(HoldoutTask):
    """Train on synthetic rows and test on held-out real ones, beside training on the real rows.

    Each of `learners` is a variant. With `augment`, they also train on both tables together.
    """

    headline = ("utility_ratio", "augmented_ratio", "auc", "r2", "concordance")

    learners: Annotated[Several[LearnerName], Field(min_length=1)] = (
        "boosting",
        "linear",
        "random-forest",
    )
    augment: bool = True

    @property
    def variants(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.learners))

    def check(self, dataset: Dataset, r: Iterable[float]) -> None:
        super().check(dataset, r)
        if dataset.target is None:
            raise InputError("prediction needs something to predict. Give the dataset a `target`.")
        if not dataset.features:
            raise InputError("no column is left to predict from. Check `keep` and `drop`.")
        levels = dataset.schema[dataset.target.column].levels
        if len(levels) > MOST_CLASSES and not dataset.target.value:
            raise InputError(
                f"the target has {len(levels):,} classes; the limit is {MOST_CLASSES}. "
                "Name the ones to predict: `target: {column: ..., value: [...]}`."
            )

    def slots(self, dataset: Dataset) -> list[Slot]:
        measure = _measure(Study.of(dataset, dataset.schema))
        names = [measure, f"{measure}_real", "utility_ratio"]
        names += [f"{measure}_augmented", "augmented_ratio"] if self.augment else []
        names += FAIRNESS if dataset.schema.roles.sensitive else ()
        return [Slot(name, "", learner) for learner in self.variants for name in names]

    def warm_up(self, dataset: Dataset) -> None:
        modules = [LEARNERS[learner].module for learner in self.variants]
        for module in modules + ["lifelines.utils"] * bool(dataset.target and dataset.target.time):
            importlib.import_module(module)

    def score(self, split: Split, sampler: Sampler) -> Iterator[Score]:
        reference = reference_of(split)
        return self.scores(reference, reference.compare(sampler.draw(len(split.values))).synthetic)

    def score_real(self, split: Split) -> Iterator[Score]:
        return self.scores(reference_of(split), None)

    def scores(self, reference: Reference, synthetic: Table | None) -> Iterator[Score]:
        """With no synthetic table, those of the real rows in its place."""
        measure = _measure(reference.study)
        for learner in self.variants:
            real = _remembered(reference, learner)
            found = dict(real if synthetic is None else _tested(reference, learner, synthetic))
            found[f"{measure}_real"] = real[measure]
            found["utility_ratio"] = _ratio(found[measure], real[measure])
            if self.augment:
                both: Outcome = Inapplicable("there are no synthetic rows to add")
                if synthetic is not None:
                    both = _tested(reference, learner, reference.real, synthetic)[measure]
                found[f"{measure}_augmented"] = both
                found["augmented_ratio"] = _ratio(both, real[measure])
            for name, outcome in found.items():
                slot = Slot(name, "", learner)
                if isinstance(outcome, float):
                    yield slot.holding(outcome)
                else:
                    yield without_value(slot, outcome)


def _measure(study: Study) -> str:
    assert study.target is not None
    return study.target.measure


def _tested(reference: Reference, learner: str, *training: Table) -> dict[str, Outcome]:
    names = [_measure(reference.study), *(FAIRNESS if reference.schema.roles.sensitive else ())]
    try:
        said = Predictions(reference, learner, *training)
    except Undefined as fault:
        return dict.fromkeys(names, Undefined(str(fault)))
    steps = (said.score, said.demographic_parity_gap, said.equalised_odds_gap)
    return {name: _attempt(step) for name, step in zip(names, steps, strict=False)}


def _attempt(step: Callable[[], float]) -> Outcome:
    try:
        return step()
    except (Undefined, Inapplicable) as fault:
        return type(fault)(str(fault))  # Without its traceback, which holds the tables.


def _remembered(reference: Reference, learner: str) -> dict[str, Outcome]:
    assert reference.holdout is not None
    columns = [(column.name, column.kind, column.levels) for column in reference.schema.modelled]
    study = (columns, reference.schema.roles, reference.study, reference.seed, learner)
    key = fingerprint(reference.real.values, reference.holdout.values, study)
    if key not in _on_real_rows:
        if len(_on_real_rows) >= _MOST_REMEMBERED:
            _on_real_rows.clear()
        _on_real_rows[key] = _tested(reference, learner, reference.real)
    return _on_real_rows[key]


def _ratio(score: Outcome, real: Outcome) -> Outcome:
    if not isinstance(score, float):
        return score
    if not isinstance(real, float):
        return real
    if real <= 0:
        return Undefined("the real rows predict no better than their mean")
    return max(score, 0) / real
