"""What is available, read from the declarations."""

import dataclasses
import inspect
import math
from typing import Any

from ..data import Card, card_names
from ..data.origins import is_download
from ..generators import GENERATORS, WRAPPERS
from ..metrics import METRICS
from ..tasks import TASKS


def catalogue(kind: str) -> list[dict[str, Any]]:
    """One record, with a `name`, for each generator, wrapper, dataset, metric or task."""
    if kind == "datasets":
        cards = map(Card.model_validate, card_names())
        return [
            {
                "name": card.name,
                "summary": card.title,
                "model": ", ".join(analysis.model for analysis in card.all_analyses.values()),
                "target": card.target and card.target.column,
                "download": is_download(card.source or ""),
                "credit": card.credit,
                "notes": card.notes,
            }
            for card in cards
        ]
    if kind == "metrics":
        return [
            {
                "name": m.name,
                "group": m.group,
                "summary": m.summary,
                "direction": m.direction,
                "ideal": m.ideal,
                "range": [None if math.isinf(end) else end for end in m.range],
            }
            for m in METRICS.all().values()
        ]
    registry: Any = {"generators": GENERATORS, "wrappers": WRAPPERS, "tasks": TASKS}[kind]
    return [
        {
            "name": name,
            "summary": (inspect.getdoc(cls) or "").partition("\n")[0],
            "params": _params(cls),
        }
        for name, cls in registry.all().items()
    ]


def _params(cls: type) -> dict[str, Any]:
    defaults = {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(cls)
    }
    return defaults | dict(getattr(cls, "usual_budget", {}))
