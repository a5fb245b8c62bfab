"""What `augment` and `match` find, for programs and for people."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ...data import Analysis
from ...metrics import Interval
from ...tasks.analyses import Undefined, effect_of
from ...tasks.combining import Outcome
from ...tasks.effects import INTERVAL
from ..render import Page, interval_text

PUBLISHED = (
    "The published rule counts synthetic patients as evidence. Its interval is too narrow, and "
    "finds effects where there are none several times as often as it should."
)


class Line(NamedTuple):
    """One estimate. `method` is its name for programs, and `label` for people."""

    method: str
    label: str
    result: Outcome
    patients: float
    """The real ones whom it uses."""


class Section(NamedTuple):
    """One analysis. `plots` are captions, each with a function that draws on matplotlib's axes."""

    name: str
    analysis: Analysis
    lines: Sequence[Line]
    pages: Sequence[Page] = ()
    plots: Sequence[tuple[str, Callable[[Any], None]]] = ()

    @property
    def effect(self) -> str:
        return effect_of(self.analysis)

    def page(self, several: bool) -> Page:
        header = ["analysis", "real patients", f"{self.effect} ({self.confidence} CI)"]
        rows, notes = [], []
        for line in self.lines:
            estimate, _, low, high = _numbers(line.result)
            shown = interval_text([estimate, low, high], self.effect)
            rows.append([line.label, f"{line.patients:,.0f}", shown])
            if isinstance(line.result, Undefined):
                notes.append(f"{line.label} has no estimate: {line.result}.")
        return Page(self.name if several else "Estimates", header, rows, "\n".join(notes))

    @property
    def confidence(self) -> str:
        return f"{100 - 100 * self.analysis.alpha:g}%"


@dataclass(frozen=True)
class Findings:
    """`tables` holds patient rows, with the synthetic ones flagged. Nothing else does."""

    title: str
    summary: list[str]
    warnings: list[str]
    sections: list[Section] = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    method: list[str] = field(repr=False)

    @property
    def estimates(self) -> pd.DataFrame:
        """One row for each analysis and method, on the model's scale."""
        rows = [
            (
                *(section.name, line.method, section.effect, *_numbers(line.result), line.patients),
                str(line.result) if isinstance(line.result, Undefined) else "",
            )
            for section in self.sections
            for line in section.lines
        ]
        columns = ["analysis", "method", "effect", *INTERVAL, "real_patients", "reason"]
        return pd.DataFrame(rows, columns=columns)

    def pages(self) -> Iterator[Page]:
        for section in self.sections:
            yield section.page(len(self.sections) > 1)
            yield from section.pages

    def as_json(self) -> str:
        estimates = json.loads(self.estimates.to_json(orient="records", double_precision=15))
        found = {"summary": self.summary, "estimates": estimates, "warnings": self.warnings}
        return json.dumps(found, indent=1)


def _numbers(result: Outcome) -> Interval:
    return Interval(*[math.nan] * 4) if isinstance(result, Undefined) else result


def flagged(added: dict[str, Any], rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` behind some columns of ours, which give way to the user's names."""
    columns = {}
    for name, values in added.items():
        while name in rows.columns:
            name = f"_{name}"
        columns[name] = values
    return pd.concat([pd.DataFrame(columns), rows.reset_index(drop=True)], axis=1)
