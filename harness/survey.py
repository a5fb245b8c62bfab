"""What a table's columns seem to be, before anyone has described them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..data import Card, ColumnSpec, Kind
from ..data.kinds import infer_kind
from ..data.levels import FEWEST_SHARING
from ..data.limits import MAX_COLUMNS
from ..data.table import cleaned, stored_table, table_of
from .release.columns import plan_columns
from .release.identifiers import may_identify, named_as_id, words_of

FEW_VALUES = 10
_MOST_VISITS = 50
_DISCRETE = (Kind.BOOLEAN, Kind.CATEGORICAL, Kind.INTEGER)
_NUMERIC = (Kind.CONTINUOUS, Kind.INTEGER)
_ROLES = {
    "visit": "a?visit(num|n)? week period wave timepoint occasion",
    "arm": "arm(cd)? treat(ment|ed)? trt[ap]? rx tx allocation intervention group",
    "order": "rand(omi[sz](ed|ation))?(dt|date)? enrol+(ed|ment)? recruit(ed|ment) entry inclusion",
    "strata": "strat(a|um) site(id)? cent(er|re) hospital",
    "event": "event died death dead status relapse recurrence outcome response cured",
    "time": "(fu|surv)?time os pfs survival follow(up)? days months weeks",
    "sensitive": "sex gender race ethnic(ity)?",
}
"""The words in a header that suggest each role, the likeliest first."""


@dataclass
class Survey:
    table: pd.DataFrame = field(repr=False)
    kinds: dict[str, Kind]
    free_text: list[str]
    refusals: dict[str, str]
    """The columns that cannot be read until a question is settled, each with the question."""

    @classmethod
    def of(cls, card: Card, folder: Path) -> Self:
        refusals: dict[str, str] = {}
        stored = stored_table(card, folder, refusals)
        table = table_of(stored, card, folder, lambda frame: cleaned(frame, card, refusals))
        table = table.drop(columns=[*refusals])
        kinds = {name: infer_kind(name, table[name]) for name in table.columns}
        suspects = {
            name: ColumnSpec(kind=Kind.IDENTIFIER)
            for name, kind in kinds.items()
            if kind is not Kind.IDENTIFIER and may_identify(name, table[name], kind, table.index)
        }
        plan = plan_columns(card.model_copy(update={"columns": suspects}), table, False)[0]
        kinds |= dict.fromkeys(plan.fresh, Kind.IDENTIFIER)
        kinds |= dict.fromkeys(plan.readings, Kind.CATEGORICAL)
        return cls(table, {n: kinds[n] for n in kinds if n not in plan.blank}, plan.blank, refusals)

    @cached_property
    def patient(self) -> tuple[str | None, str | None]:
        """The `id` and any `visit`, if they tell every row from the others."""
        whole = [name for name in self.kinds if not self.table[name].hasnans]
        identifiers = [name for name in whole if self.kinds[name] is Kind.IDENTIFIER]
        named = [name for name in identifiers if named_as_id(name)]
        most = min(_MOST_VISITS, MAX_COLUMNS // (len(self.kinds) or 1))
        visits = self.likely("visit", [*_DISCRETE, *_NUMERIC], most)
        # Beside a patient's number that repeats, one that does not is the row's.
        for name in sorted(named, key=lambda name: self.table[name].nunique()):
            if self.table[name].is_unique:
                return name, None
            for visit in (visit for visit in visits if visit in whole):
                if not self.table.duplicated([name, visit]).any():
                    return name, visit
        return None, None

    def likely(self, role: str, kinds: Collection[Kind], most: int | None = None) -> list[str]:
        """The columns whose header suggests the role, and that have 2 to `most` values."""
        found = (
            name
            for word in _ROLES[role].split()
            for name, kind in self.kinds.items()
            if kind in kinds and any(re.fullmatch(word, own) for own in words_of(name))
        )
        counts = {name: self.table[name].nunique() for name in dict.fromkeys(found)}
        return [
            name
            for name, count in counts.items()
            if 2 <= count <= (count if most is None else most)
        ]

    def roles(self) -> dict[str, str]:
        """A column for each role that one suggests, and no column for two."""
        roles: dict[str, str] = {}
        for role, kinds, most in (
            ("order", [Kind.DATE], None),
            ("event", _DISCRETE, 3),
            ("arm", _DISCRETE, FEW_VALUES),
            ("time", _NUMERIC, None),
            ("strata", _DISCRETE, len(self.table) // FEWEST_SHARING),
            ("sensitive", _DISCRETE, FEW_VALUES),
        ):
            for name in self.likely(role, kinds, most):
                if name not in {*roles.values(), *self.patient}:
                    roles.setdefault(role, name)
        return roles

    def shared_levels(self, name: str) -> list[Any]:
        """A level that few patients have may identify them."""
        patient = self.patient[0]
        owners = self.table[patient] if patient else self.table.index.to_series()
        sharing = owners.groupby(self.table[name], observed=True).nunique()
        return sorted(sharing.index[sharing >= FEWEST_SHARING].tolist(), key=str)
