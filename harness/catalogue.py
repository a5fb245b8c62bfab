"""What is available, read from the declarations and from the installed plug-ins."""

import dataclasses
import inspect
import json
import math
from functools import partial
from pathlib import Path
from typing import Any

from ..data import Card, card_names
from ..data.installed import find_installed, survey
from ..data.origins import is_download
from ..data.settings import signature_of
from ..generators import GENERATORS, WRAPPERS, Traits, traits_of
from ..generators.contract import ADAPTERS
from ..metrics import METRICS, Metric
from ..tasks import TASKS
from ..tasks.choice import GROUPS, metrics_of, own_metric
from ..tasks.protocol import BaseTask
from .recipes import CONTROLS, check_methods, check_task

Record = dict[str, Any]


def catalogue(kind: str, *, installed: bool = True) -> list[Record]:
    """One record, with a `name`, for each generator, adapter, wrapper, dataset, metric or task.

    Those of `installed` packages follow the built-in ones.
    """
    others = survey if installed else lambda *_: []
    if kind == "datasets":
        cards = map(Card.model_validate, card_names())
        return [*map(_card, cards), *others("dataset", card_names(), _installed_dataset)]
    if kind == "metrics":
        metrics = METRICS.built_in()
        taken = {*metrics, *GROUPS}
        return [*map(_metric, metrics.values()), *others("metric", taken, _installed_metric)]
    registries = (GENERATORS, ADAPTERS, WRAPPERS, TASKS)
    registry: Any = next(each for each in registries if kind == f"{each.noun}s")
    classes = registry.built_in()
    records = [_class(name, cls) for name, cls in classes.items()]
    if registry in (GENERATORS, TASKS):
        taken = {*classes, *([*CONTROLS, *ADAPTERS.all()] if registry is GENERATORS else ())}
        records += others(registry.noun, taken, partial(_installed_class, registry.noun))
    return records


def _card(card: Card) -> Record:
    return {
        "name": card.name,
        "summary": card.title,
        "model": ", ".join(analysis.model for analysis in card.all_analyses.values()),
        "target": card.target and card.target.column,
        "download": is_download(card.source or ""),
        "credit": card.credit,
        "notes": card.notes,
    }


def _metric(metric: Metric) -> Record:
    keys = ("name", "group", "summary", "direction", "ideal")
    ends = [None if math.isinf(end) else end for end in metric.range]
    return {key: getattr(metric, key) for key in keys} | {"range": ends}


def _class(name: str, cls: Any) -> Record:
    return {"name": name, "summary": _summary(cls), "params": _params(cls), "traits": _traits(cls)}


def _traits(cls: Any) -> Record:
    """Of a generator, only those in which it differs from a plain one."""
    if inspect.isclass(cls) and issubclass(cls, BaseTask):
        return _as_json({"r": cls.default_r, "headline": cls.headline})
    own, plain = traits_of(cls), Traits()
    keys = ("private", "gpu", "cpus", "memory_gb")
    unusual = {key: getattr(own, key) for key in keys if getattr(own, key) != getattr(plain, key)}
    return _as_json(unusual | ({"tunable": True} if own.space else {}))


def _installed_dataset(name: str) -> Record:
    """Its function is not called, since that may read a whole table."""
    return _card(Card.model_construct(name=name, title=_summary(_loaded("dataset", name))))


def _installed_metric(name: str) -> Record:
    own = own_metric(name, Path())
    return _metric(metrics_of((own,))[0]) | {"summary": _summary(own.function.load())}


def _installed_class(noun: str, name: str) -> Record:
    cls = _loaded(noun, name)
    if noun == TASKS.noun:
        check_task(cls)
    else:
        check_methods(name, cls)
    return _class(name, cls)


def _loaded(noun: str, name: str) -> Any:
    plugin = find_installed(noun, name)
    assert plugin
    return plugin.load()


def _summary(code: Any) -> str:
    return (inspect.getdoc(code) or "").partition("\n")[0]


def _params(cls: Any) -> Record:
    """The defaults, as JSON can hold them. A parameter that has none shows as null."""
    try:
        accepted = signature_of(cls).parameters.values()
    except ValueError:  # Compiled code may have no signature.
        return {}
    named = (p for p in accepted if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
    defaults = {p.name: None if p.default is p.empty else p.default for p in named}
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if field.init and callable(field.default_factory):
            defaults[field.name] = field.default_factory()
    defaults |= getattr(cls, "usual_budget", {})
    return _as_json(defaults)


def _as_json(record: Record) -> Record:
    return dict(json.loads(json.dumps(record, default=repr, skipkeys=True)))
