"""Which metrics a spec or a call asks for: built-in ones, groups of them, and the user's own."""

import inspect
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from ..data import InputError
from ..data.errors import Undefined, suggest
from ..data.installed import find_installed, installed_names
from ..data.plugins import Plugin, find_plugin, is_reference
from ..data.redaction import describe_error
from ..data.settings import Name, Settings, signature_of, validating
from ..metrics import METRICS, Comparison, Measured, Metric

GROUPS = ("fidelity", "privacy", "sdmetrics")
OWN = "own"
_SIMPLEST_FIRST = ("shapes", "hellinger", "pairs", "detection", "support", "closeness")


class _Entry(Settings):
    use: Any
    name: Name | None = None
    ideal: float | None = None
    worst: float | None = None

    @classmethod
    def expand(cls, value: object) -> object:
        return {"use": value}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.ideal is None) != (self.worst is None):
            raise ValueError("give both `ideal` and `worst`, or neither")
        return self


@dataclass(frozen=True)
class OwnMetric:
    """A function of the DataFrames (real, synthetic) or (real, synthetic, holdout)."""

    name: str
    function: Plugin
    holdout: bool
    ideal: float | None
    worst: float | None

    def __call__(self, tables: Comparison) -> Measured:
        given = [tables.real, tables.synthetic, *([tables.holdout] if self.holdout else [])]
        frames = [tables.schema.decode(table.values.copy()) for table in given]
        try:
            value = float(self.function.load()(*frames))
        except MemoryError:
            raise
        except Exception as error:  # One faulty metric must not cost the others.
            seen = tables.schema.decode(tables.real.values)
            raise Undefined(f"it raised {describe_error(error, seen)}") from None
        if not math.isfinite(value):
            raise Undefined("its value is not finite")
        return Measured(value)


Chosen = tuple[str | OwnMetric, ...]


def choose(entries: Iterable[Any], folder: Path) -> Chosen:
    """Each metric that `entries` name, once, with groups spelt out."""
    computed = sorted((m for m in METRICS.all().values() if m.compute), key=_reading_order)
    built_in = {metric.name: metric for metric in computed}
    known = [*GROUPS, *built_in]
    chosen: dict[str, str | OwnMetric] = {}
    for entry in entries:
        if is_reference(entry) or (entry not in known and entry in installed_names("metric")):
            own = entry if isinstance(entry, OwnMetric) else own_metric(entry, folder)
            if own.name in chosen or own.name in METRICS.all():
                raise InputError(f"a metric is called '{own.name}' already. Give yours a `name`.")
            chosen[own.name] = own
            continue
        names = [name for name, metric in built_in.items() if entry in (name, metric.group)]
        if not names:
            mend = suggest(entry, [*known, *installed_names("metric")])
            raise InputError(f"unknown metric '{entry}'. {mend}")
        chosen |= {name: name for name in names}
    if not chosen:
        raise InputError("name at least one metric.")
    return tuple(chosen.values())


def _reading_order(metric: Metric) -> tuple[int, str, int]:
    code = inspect.unwrap(metric.compute).__code__  # type: ignore[arg-type]
    module = Path(code.co_filename).stem
    return (*_SIMPLEST_FIRST, module).index(module), module, code.co_firstlineno


def metrics_of(chosen: Chosen) -> list[Metric]:
    return [
        METRICS[m]
        if isinstance(m, str)
        else Metric(m.name, "", m.ideal, m.worst, group=OWN, compute=m, holdout=m.holdout)
        for m in chosen
    ]


def own_metric(written: object, folder: Path) -> OwnMetric:
    """The entry's `ideal` and `worst` replace the function's attributes of those names."""
    with validating():
        entry = _Entry.model_validate(written)
    installed = None if is_reference(entry.use) else find_installed("metric", entry.use)
    plugin = installed or find_plugin(entry.use, folder)
    name = entry.name or (entry.use if installed else plugin.name)
    if entry.ideal is None:
        ends = {key: getattr(plugin.load(), key, None) for key in ("ideal", "worst")}
        with validating():
            entry = _Entry.model_validate({"use": entry.use, **ends})
    signature = signature_of(plugin.load())
    for tables in (2, 3):
        try:
            signature.bind(*range(tables))
        except TypeError:
            continue
        holdout = tables == 3 or list(signature.parameters)[2:3] == ["holdout"]
        return OwnMetric(name, plugin, holdout, entry.ideal, entry.worst)
    raise InputError(f"{plugin.name} must take (real, synthetic) or (real, synthetic, holdout).")
