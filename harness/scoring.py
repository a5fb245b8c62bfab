"""Scoring one synthetic table against a real one, with no grid and no Ray."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..data import Card, Dataset, InputError, load_dataset
from ..data.companion import load_companion
from ..data.settings import construct, validating
from ..metrics import METRICS, Comparison, Metric, Reference, Study
from ..metrics.comparison import MAX_QUERIES
from ..tasks import Score, Split, Status
from ..tasks.choice import GROUPS, metrics_of
from ..tasks.prediction import Prediction
from ..tasks.quality import DETAIL, Quality
from .entries import CardLike, Table, card_keys, check_seed, origin_of

_NOT_FOR_SCORING = {"path", "data", "source", "use", "where", "prepare"}


@dataclass(frozen=True)
class Scorecard:
    """`scores` maps each metric to its value, which is None where `reasons` says why."""

    scores: dict[str, float | None]
    holdout: dict[str, float | None] = field(repr=False)
    """The same for the holdout in the synthetic table's place: what fresh real rows get."""
    reasons: dict[str, str] = field(repr=False)
    details: pd.DataFrame = field(repr=False)
    """The `value` of each `metric` for each column, pair of columns or arm, as `part` names it."""
    rows: dict[str, int] = field(repr=False)
    ignored: tuple[str, ...] = field(repr=False)
    metrics: list[Metric] = field(repr=False)


def score(
    real: Table,
    synthetic: Table,
    holdout: Table | None = None,
    *,
    metrics: Iterable[Any] | str = GROUPS,
    card: CardLike = None,
    learner: str = "boosting",
    seed: int = 0,
    max_queries: int | None = MAX_QUERIES,
    html: str | os.PathLike[str] | None = None,
    **keys: Any,
) -> Scorecard:
    """Score `synthetic` against `real`, the rows that its generator was fitted on.

    Tables are DataFrames, paths or URLs. `holdout` holds real rows that the generator
    never saw. `keys` are those of a spec's dataset entry, such as `target`, `sensitive` and
    `columns`; `card` may hold them too, as a mapping or a YAML file. `html` names a file for
    a page with the scores, the columns' distributions and their associations.
    """
    check_seed(seed)
    asked = metrics if isinstance(metrics, str) else list(metrics)
    quality = construct(Quality, {"metrics": asked, "details": True, "max_queries": max_queries})
    prediction = construct(Prediction, {"learners": learner})
    keys, folder = card_keys(card, keys)
    for key in sorted(_NOT_FOR_SCORING.intersection(keys)):
        raise InputError(f"tables are scored as they are given. Leave out `{key}`.")
    with validating():
        cards = {
            name: Card.model_validate({**keys, "name": name, **origin_of(table)})
            for name, table in (("real", real), ("synthetic", synthetic), ("holdout", holdout))
            if table is not None
        }
    dataset = load_dataset(cards.pop("real"), folder)
    split = Split(dataset, np.zeros(dataset.patients, dtype=bool))
    others = {name: split.encode(*load_companion(c, dataset)) for name, c in cards.items()}
    study = Study.of(dataset, split.schema)
    reference = Reference(
        split.schema, split.values, others.get("holdout"), study, seed, max_queries
    )
    predicts = holdout is not None and dataset.target
    if keys.get("target") and not (predicts or study.survival):
        raise InputError("predictions are tested on real rows. Give a holdout, or no `target`.")
    tables = reference.compare(others["synthetic"])
    scored = scorecard_of(dataset, tables, quality, prediction if predicts else None)
    if html is not None:
        from .render import save
        from .report.table import as_html

        save(html, as_html(scored, tables))
    return scored


def scorecard_of(
    dataset: Dataset, tables: Comparison, quality: Quality, prediction: Prediction | None = None
) -> Scorecard:
    reference, control = tables.reference, []
    found = list(quality.scores(lambda metric: tables))
    rows = {"real": len(tables.real), "synthetic": len(tables.synthetic)}
    if tables.has_holdout:
        plain = Quality(quality.metrics)
        control = list(plain.scores(lambda metric: reference.control(metric.holdout)))
        rows["holdout"] = len(tables.holdout)
    shown = metrics_of(quality.metrics)
    if prediction:
        prediction.check(dataset, ())
        found += prediction.scores(reference, tables.synthetic)
        control += prediction.scores(reference, None)
        shown += [METRICS[s.metric] for s in found if s.variant]
    parts = [(s.metric.removesuffix(DETAIL), s.analysis, s.value) for s in found if s.analysis]
    return Scorecard(
        scores=_values(found),
        holdout=_values(control),
        reasons={s.metric: s.reason for s in found if s.reason},
        details=pd.DataFrame(parts, columns=["metric", "part", "value"]),
        rows=rows,
        ignored=dataset.ignored,
        metrics=shown,
    )


def _values(scores: list[Score]) -> dict[str, float | None]:
    return {s.metric: s.value if s.status == Status.OK else None for s in scores if not s.analysis}
