"""Patients with several rows as one wide row each, so that they are synthesised whole."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .errors import InputError
from .limits import MAX_COLUMNS
from .schema import Floats, Ints, Mask, Schema


@dataclass(frozen=True, eq=False)
class VisitLayout:
    """Where each row of a patient goes in the wide row, on encoded tables.

    A column that differs between a patient's rows is repeated for each slot as `name@slot`. The
    visit column is one of those, and is missing in the slots that a patient has no row for.
    """

    rows: Schema
    visit: int
    schedule: Floats | None
    """The visit of each slot. None if visits follow no schedule: slots are then 1st, 2nd, ..."""
    cells: Ints
    """For each slot and each column of a row, its position in the wide row."""

    @classmethod
    def of(cls, schema: Schema, values: Floats, patient: Ints, visit: str) -> Self:
        position = schema.position[visit]
        _, first, inverse, counts = np.unique(patient, True, True, True)
        baseline = values[first[inverse]]
        varies = ~((values == baseline) | (np.isnan(values) & np.isnan(baseline))).all(axis=0)
        varies[position] = True
        schedule = np.unique(values[:, position])
        scheduled = len(schedule) <= 2 * counts.max()
        slots = len(schedule) if scheduled else int(counts.max())
        fixed, repeated = int((~varies).sum()), int(varies.sum())
        if fixed + slots * repeated > MAX_COLUMNS:
            raise InputError(
                f"{slots:,} visits of {repeated} columns make over {MAX_COLUMNS:,} columns a "
                "patient. Keep fewer visits with `where`, or fewer columns with `drop`."
            )
        cells = np.empty((slots, len(varies)), dtype=np.intp)
        cells[:, ~varies] = np.arange(fixed)
        cells[:, varies] = fixed + np.arange(slots * repeated).reshape(slots, repeated)
        return cls(schema, position, schedule if scheduled else None, cells)

    def widen(self, values: Floats, patient: Ints) -> Floats:
        """One row a patient. Visits that the layout has no slot for are left out."""
        owner = np.unique(patient, return_inverse=True)[1]
        visits = values[:, self.visit]
        if self.schedule is not None:
            slot = np.searchsorted(self.schedule, visits)
            placed = np.isin(visits, self.schedule)
        else:
            order = np.lexsort((visits, owner))
            slot = np.empty_like(owner)
            slot[order] = np.arange(len(owner)) - np.searchsorted(owner[order], owner[order])
            placed = slot < len(self.cells)
        wide = np.full((owner.max() + 1, self.cells.max() + 1), np.nan, order="F")
        wide[owner[placed, None], self.cells[slot[placed]]] = values[placed]
        return wide

    def attended(self, wide: Floats) -> Mask:
        """For each patient and slot, whether there is a row."""
        return ~np.isnan(wide[:, self.cells[:, self.visit]])

    def lengthen(self, wide: Floats) -> tuple[Floats, Ints]:
        """The inverse of `widen`: the rows, and the patient of each."""
        patient, slot = np.nonzero(self.attended(wide))
        return wide[patient[:, None], self.cells[slot]], patient

    def wide_schema(self, wide: Floats) -> Schema:
        """The schema of the training patients `wide`. A column's slots share its levels."""
        columns, names = {}, {column.name: list[str]() for column in self.rows.columns}
        for (slot, j), cell in np.ndenumerate(self.cells):
            if cell in columns:
                continue
            column, values = self.rows.columns[j], wide[:, cell]
            repeated = len(self.cells) > 1 and self.cells[0, j] != self.cells[1, j]
            name = f"{column.name}@{slot + 1}" if repeated else column.name
            gaps = bool(np.isnan(values).any())  # The rows decide the layout, so none is public.
            columns[cell] = replace(column, name=name, nullable=gaps, public=False)
            names[column.name].append(name)
        roles = self.rows.roles
        expanded = {
            role: tuple(slot for name in getattr(roles, role) for slot in names[name])
            for role in ("outcomes", "confounders", "sensitive")
        }
        target = names[roles.target][-1] if roles.target else None
        ordered = tuple(columns[cell] for cell in sorted(columns))
        visits = tuple(names[self.rows.columns[self.visit].name])
        return Schema(ordered, replace(roles, target=target, visits=visits, **expanded))
