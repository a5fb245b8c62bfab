"""One score of a generator against validation rows, for tuning. A copier gains nothing by it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..data import Dataset
from ..metrics import Reference, Study
from .holdout import HoldoutTask
from .prediction import Prediction
from .protocol import Score
from .quality import Quality
from .sampling import Sampler
from .split import Split

PREDICTIVE = "utility_ratio"
OBJECTIVES = ("detection_auc", "column_shapes", "pair_trends", "hellinger", PREDICTIVE)


@dataclass(frozen=True)
class Validation(HoldoutTask):
    metric: str

    @property
    def _task(self) -> Prediction | Quality:
        if self.metric == PREDICTIVE:
            return Prediction(learners=("boosting",), augment=False)
        return Quality(metrics=(self.metric,))

    def check(self, dataset: Dataset, r: Iterable[float]) -> None:
        self._task.check(dataset, r)

    def warm_up(self, dataset: Dataset) -> None:
        self._task.warm_up(dataset)

    def score(self, split: Split, sampler: Sampler) -> Iterator[Score]:
        task = self._task
        if isinstance(task, Prediction):
            return task.score(split, sampler)
        # The sample takes the real table's place, since validation rows may lie outside the
        # training schema. Each of these metrics treats its two tables alike.
        study, sample = Study.of(split.dataset, split.schema), sampler.draw(len(split.values))
        tables = Reference(split.schema, sample, None, study, 0).compare(split.withheld_values)
        return task.scores(lambda metric: tables)

    def score_real(self, split: Split) -> Iterator[Score]:
        return self._task.score_real(split)
