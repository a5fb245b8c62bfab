"""How faithful is a synthetic table, and how much does it give away?"""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveInt, ValidationInfo

from ..data import Dataset
from ..data.errors import Undefined
from ..data.settings import Several
from ..metrics import METRICS, Comparison, Inapplicable, Metric
from ..metrics.comparison import MAX_QUERIES
from .choice import OWN, Chosen, choose, metrics_of
from .holdout import HoldoutTask, reference_of, without_value
from .protocol import Score, Slot, task
from .sampling import Sampler
from .split import Split

DETAIL = "_detail"


def _chosen(entries: tuple[Any, ...], info: ValidationInfo) -> Chosen:
    return choose(entries, info.context or Path.cwd())


@task("quality")
@dataclass(frozen=True)
class Quality(HoldoutTask):
    """Score a sample of the training size for fidelity and privacy, against a random holdout.

    `metrics` lists names, groups and `file.py:function`. With `details`, each column's and pair's
    part is stored too. Above `max_queries` rows, neighbours are sought for a seeded sample.
    """

    headline = (
        *("detection_auc", "column_shapes", "pair_trends", "validity"),
        *("new_rows", "nearer_to_training", "membership_auc"),
    )

    metrics: Annotated[Several[Any], AfterValidator(_chosen), Field(validate_default=True)] = (
        "fidelity",
        "privacy",
    )
    details: bool = False
    max_queries: PositiveInt | None = MAX_QUERIES

    def shown(self) -> list[Metric]:
        chosen = self._metrics()
        usual = [METRICS[name] for name in self.headline if METRICS[name] in chosen]
        own = [metric for metric in chosen if metric.group == OWN]
        return usual + own if len(chosen) > 2 * len(self.headline) and usual else chosen

    def slots(self, dataset: Dataset) -> list[Slot]:
        return [Slot(name) for metric in self._metrics() for name in (metric.name, *metric.limits)]

    def warm_up(self, dataset: Dataset) -> None:
        for module in ("sklearn.ensemble", "sklearn.linear_model", "scipy.stats"):
            importlib.import_module(module)
        for kernels in ("..data._kdtree", "..metrics._contingency"):
            importlib.import_module(kernels, __package__).warm_up()

    def score(self, split: Split, sampler: Sampler) -> Iterator[Score]:
        tables = reference_of(split, self.max_queries).compare(sampler.draw(len(split.values)))
        return self.scores(lambda metric: tables)

    def score_real(self, split: Split) -> Iterator[Score]:
        reference = reference_of(split, self.max_queries)
        return self.scores(lambda metric: reference.control(metric.holdout))

    def scores(self, tables_for: Callable[[Metric], Comparison]) -> Iterator[Score]:
        for metric in self._metrics():
            slots = [Slot(name) for name in (metric.name, *metric.limits)]
            assert metric.compute is not None
            try:
                found = metric.compute(tables_for(metric))
            except (Undefined, Inapplicable) as fault:
                yield from (without_value(slot, fault) for slot in slots)
                continue
            for slot, value in zip(slots, (found.value, *(found.interval or ())), strict=True):
                yield slot.holding(float(value), found.note)
            for names, value in found.parts().items() if self.details else ():
                if value == value:
                    yield Slot(metric.name + DETAIL, " x ".join(names)).holding(value)

    def _metrics(self) -> list[Metric]:
        return metrics_of(choose(self.metrics, Path.cwd()))
