"""A study's table with its roles checked and resolved: all that a worker needs of it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from .card import Analysis, Arm, Card, Target, Variable
from .errors import InputError, located
from .fingerprint import fingerprint
from .kinds import ColumnSpec, InferredSpec, Kind, infer_kind, truth
from .levels import find_levels, match_levels
from .limits import MAX_LEVELS
from .plugins import find_plugin, is_reference
from .schema import Column, EncodingError, Floats, Ints, Mask, Roles, Schema
from .settings import validating
from .simulations import Simulation
from .table import load_table


@dataclass(frozen=True, eq=False)
class Dataset:
    """The modelled columns of a table. Identifiers and recruitment dates are no longer in it."""

    name: str
    frame: pd.DataFrame = field(repr=False)
    schema: Schema = field(repr=False)
    declared: Mapping[str, ColumnSpec] = field(repr=False)
    """Each column's kind, with what the card declares. A training schema starts from these."""
    patient: Ints = field(repr=False)
    """For each row, its patient's number, counted from 0 in order of appearance."""
    order: Floats | None = field(repr=False)
    """For each patient, the rank of recruitment; ties share the mean rank."""
    id: str | None
    visit: str | None
    arm: Arm | None
    analyses: Mapping[str, Analysis]
    target: Target | None
    """The card's, or else the outcome of its first analysis."""
    features: tuple[str, ...]
    ignored: tuple[str, ...]
    """The columns that are not modelled, as they identify or order patients."""
    thresholds: Mapping[str, float]
    """For matching: the confounders to binarise, each with the least value that counts as 1."""
    simulation: Simulation | None
    """If set, `frame` is one draw of it."""

    def drawn(self, seed: int) -> Self:
        """The study of a seed. A real one is the same for all."""
        if self.simulation is None:
            return self
        frame = self.simulation.draw(seed)[self.schema.names]
        schema = Schema.infer(frame, self.declared, self.schema.roles)
        return replace(self, frame=frame, schema=schema)

    @cached_property
    def values(self) -> Floats:
        return self.schema.encode(self.frame)

    @cached_property
    def first_rows(self) -> Ints:
        """For each patient, the position of the first row."""
        return np.unique(self.patient, return_index=True)[1]

    @property
    def patients(self) -> int:
        return len(self.first_rows)

    def per_patient(self, name: str) -> Floats:
        return self.values[:, self.schema.position[name]].take(self.first_rows)

    def varies(self, name: str) -> bool:
        """Whether a column differs between the rows of any patient."""
        values = self.values[:, self.schema.position[name]]
        return not np.array_equal(values, self.per_patient(name)[self.patient], equal_nan=True)

    def among(self, kept: Mask) -> Self:
        """The dataset of these patients alone."""
        rows = kept[self.patient]
        return replace(
            self,
            frame=self.frame[rows].reset_index(drop=True),
            patient=(np.cumsum(kept) - 1)[self.patient[rows]],
            order=None if self.order is None else self.order[kept],
            simulation=None,
        )

    def fingerprint(self) -> str:
        """A hash of all that can change a score. The name, the path and the file format cannot."""
        if self.simulation:  # A draw's last digits may differ between processors.
            design = (type(self.simulation), self.simulation.version, asdict(self.simulation))  # type: ignore[call-overload]
            return fingerprint(design, self.analyses)
        columns = [(c.name, str(c.kind), c.levels, c.min, c.max) for c in self.schema.columns]
        roles = {role: names for role, names in vars(self.schema.roles).items() if names}
        analyses = {
            name: a.model_copy(update={"model": getattr(a.model, "fingerprint", a.model)})
            for name, a in self.analyses.items()
        }
        domains = {k: (d.min, d.max, d.levels) for k, d in self.declared.items()}
        content = np.where(np.isnan(self.values), np.nan, self.values)
        study = (roles, self.visit, self.arm, analyses, self.target, self.features)
        extras = [
            *sorted(self.thresholds.items()),
            *(k for k, d in self.declared.items() if d.nullable),
        ]
        return fingerprint(content, self.patient, self.order, columns, domains, study, *extras)


def load_dataset(card: Card | Mapping[str, Any] | str, folder: Path | str = ".") -> Dataset:
    """Load a built-in card by name, or a spec's dataset entry with paths relative to `folder`."""
    return load_with_identifiers(card, folder)[0]


def load_with_identifiers(
    card: Card | Mapping[str, Any] | str, folder: Path | str
) -> tuple[Dataset, pd.DataFrame]:
    """The dataset and, row for row, its `id` and `order`. With no `id`, rows are numbered."""
    with validating():
        card = Card.model_validate(card, context=Path(folder))
    with located(f"dataset '{card.label}'"):
        table = load_table(card, Path(folder))
        dataset = dataset_of(card, table, Path(folder))
    identifiers = table[[name for name in card.bookkeeping if name in dataset.ignored]]
    return dataset, identifiers.reset_index(drop=bool(card.id) or "row" in table, names="row")


def dataset_of(card: Card, table: pd.DataFrame, folder: Path) -> Dataset:
    """From the card's table, once it is loaded."""
    for name in card.bookkeeping:
        if name in card.analysed and (name == card.order or len(card.id) == 1):
            raise InputError(
                f"column '{name}' is the `id` or `order`, which is never modelled, so it can "
                "have no other role. Copy it to a new column with `prepare`."
            )
    for name in filter(None, [*card.bookkeeping, card.visit, *(arm.column for arm in card.arms)]):
        if table[name].hasnans:
            gaps = table.index[table[name].isna()]
            raise InputError(
                f"column '{name}' is missing in row {gaps[0]} ({len(gaps)} such rows). "
                "Fill it in, or leave those rows out with `where`."
            )
    patient = _patients(card, table)
    declared = _declarations(card, table)
    frame = table[list(declared)].reset_index(drop=True)
    analyses = {}
    for name, analysis in card.all_analyses.items():
        with located(f"analysis '{name}'"):
            analyses[name] = _resolved(analysis, frame, folder)
    target = _resolved_target(card, analyses, frame)
    roles = _roles(card, target)
    outcomes = {*roles.outcomes, *(target.columns if target else ())}
    for name in set(card.features or ()).intersection(target.columns if target else ()):
        raise InputError(f"column '{name}' is the target. Take it out of `features`.")
    try:
        schema = Schema.infer(frame, declared, roles)
    except EncodingError as error:
        raise InputError(f"{error}. Correct the values, or its kind under `columns`.") from None
    for column in schema.columns:
        _check_domain(column, table[column.name])
    dataset = Dataset(
        name=card.label,
        frame=frame,
        schema=schema,
        declared=declared,
        patient=patient,
        order=_order(table[card.order], patient) if card.order else None,
        id=next((name for name in card.id if name not in declared), None),
        visit=card.visit,
        arm=_resolved_arm(card.arms[0], frame) if card.arms else None,
        analyses=analyses,
        target=target,
        features=card.features or tuple(name for name in declared if name not in outcomes),
        ignored=tuple(name for name in table.columns if name not in declared),
        thresholds=card.thresholds,
        simulation=card.simulation,
    )
    for name in (*schema.roles.arms, *schema.roles.strata):
        if dataset.varies(name):
            raise InputError(
                f"column '{name}' differs between the rows of one patient, so it is no arm or "
                "stratum. If numbers restart at each site, say `id: [site, number]`."
            )
    return dataset


def _patients(card: Card, table: pd.DataFrame) -> Ints:
    if not card.id:
        return np.arange(len(table))
    repeated = table.index[table.duplicated([*card.id, *filter(None, [card.visit])])]
    if len(repeated):
        what = "id and visit" if card.visit else "id"
        raise InputError(
            f"row {repeated[0]} repeats the {what} of an earlier row. Name the `visit` column "
            "that tells a patient's rows apart, keep one row with `where`, or, if numbers restart "
            "at each site, say `id: [site, number]`."
        )
    return np.asarray(table.groupby(list(card.id), sort=False, observed=True).ngroup(), np.intp)


def _order(series: pd.Series[Any], patient: Ints) -> Floats:
    if series.dtype.kind not in "iufM":
        # P9 comes before P10, so text is ordered by its number, after one common prefix.
        parts = series.astype(str).str.extract(r"^(\D*)(\d+)$")
        if parts[1].hasnans or parts[0].nunique() > 1:
            raise InputError(
                f"the `order` column '{series.name}' must hold dates or numbers. "
                "Derive one with `prepare`, or leave `order` out to withhold at random."
            )
        series = parts[1].astype(float)
    return np.asarray(series.groupby(patient).min().rank(), np.float64)


def _declarations(card: Card, table: pd.DataFrame) -> dict[str, ColumnSpec]:
    """Each modelled column with its kind settled, once, for all splits."""
    coded = {v.column for v in card.variables if v.value} | {arm.column for arm in card.arms}
    declarations, analysed = {}, set(card.analysed)
    for name in table.columns:
        declared = card.columns.get(name, ColumnSpec())
        kind = declared.kind or infer_kind(name, table[name])
        if name not in analysed:
            if kind is Kind.IDENTIFIER or name in card.bookkeeping:
                continue
        elif declared.kind is Kind.IDENTIFIER:
            raise InputError(f"column '{name}' has a role in the study, so it is no identifier.")
        elif kind is Kind.IDENTIFIER:
            kind = Kind.INTEGER if table[name].dtype.kind in "iuf" else Kind.CATEGORICAL
        if kind is Kind.CATEGORICAL and len(table) > MAX_LEVELS < table[name].nunique():
            raise InputError(
                f"column '{name}' has over {MAX_LEVELS:,} levels, which is the limit. Group them "
                "with `prepare`, or `drop` it."
            )
        if name in coded and kind is not Kind.BOOLEAN:
            kind = Kind.CATEGORICAL
        levels = (
            tuple(dict.fromkeys(_typed(declared.levels, table[name]))) if declared.levels else None
        )
        settled = ColumnSpec if declared.kind else InferredSpec
        declarations[name] = settled.model_construct(
            **{**dict(declared), "kind": kind, "levels": levels}
        )
    if not declarations:
        raise InputError("no column is left to model. Check `keep`, `drop` and `columns`.")
    return declarations


def _typed(levels: Sequence[Any], series: pd.Series[Any]) -> Iterator[Any]:
    """Declared levels as the column would hold them, whether or not any row does."""
    numeric = series.dtype.kind in "iuf"
    own = set(series.cat.categories) if isinstance(series.dtype, pd.CategoricalDtype) else set()
    for level, found in zip(
        levels, find_levels(series.dropna().unique().tolist(), levels), strict=True
    ):
        if isinstance(level, Hashable) and level in own:
            yield level
        elif found is not None:
            yield found
        elif not numeric:
            yield str(level)
        else:  # A column of numbers can hold no other level, and `match_levels` says so.
            yield level if isinstance(level, int | float) else match_levels(series, [level])[0]


def _check_domain(column: Column, series: pd.Series[Any]) -> None:
    outside = series.index[~column.valid(column.encode(series))]
    if len(outside):
        raise InputError(
            f"column '{column.name}' does not fit its declared kind, bounds or levels in row "
            f"{outside[0]} ({len(outside)} such rows). Correct the value, or its `columns` entry."
        )
    if column.kind is Kind.BOOLEAN and any(truth(level) is None for level in column.levels):
        raise InputError(
            f"column '{column.name}' is not coded 0/1, yes/no or true/false. "
            "Declare it categorical."
        )


def _resolved_target(
    card: Card, analyses: Mapping[str, Analysis], frame: pd.DataFrame
) -> Target | None:
    if card.target is None:
        return next(filter(None, map(Target.of, analyses.values())), None)
    with located("target"):
        values = match_levels(frame[card.target.column], card.target.value)
    return card.target.model_copy(update={"value": values})


def _roles(card: Card, target: Target | None) -> Roles:
    outcomes = [name for analysis in card.all_analyses.values() for name in analysis.outcomes]
    outcomes += target.columns if target and target.time else []
    return Roles(
        arms=tuple(dict.fromkeys(arm.column for arm in card.arms)),
        strata=card.strata,
        outcomes=tuple(dict.fromkeys(outcomes)),
        confounders=card.confounders,
        sensitive=card.sensitive,
        target=card.target.column if card.target else None,
    )


def _resolved(analysis: Analysis, frame: pd.DataFrame, folder: Path) -> Analysis:
    """`analysis` with its values as the table spells them, and its function loaded."""
    update: dict[str, Any] = {}
    if is_reference(analysis.model):
        update["model"] = find_plugin(analysis.model, folder)
    if analysis.arm:
        update["arm"] = _resolved_arm(analysis.arm, frame)
        update["covariates"] = tuple(c for c in analysis.covariates if c != analysis.arm.column)
    for key, variable in (("event", analysis.event), ("outcome", analysis.outcome)):
        if variable:
            values = match_levels(frame[variable.column], variable.value)
            update[key] = Variable(column=variable.column, value=values)
    return analysis.model_copy(update=update)


def _resolved_arm(arm: Arm, frame: pd.DataFrame) -> Arm:
    series = frame[arm.column]
    levels = series.unique().tolist()
    with located("arm"):
        treated, control = match_levels(series, arm.treated), match_levels(series, arm.control)
        if len(levels) == 2 and (treated or control):
            treated = treated or tuple(level for level in levels if level not in control)
            control = control or tuple(level for level in levels if level not in treated)
        elif infer_kind(arm.column, series) is Kind.BOOLEAN and not (treated or control):
            treated = tuple(level for level in levels if truth(level))
            control = tuple(level for level in levels if not truth(level))
        if not treated or not control or set(treated) & set(control):
            raise InputError(
                f"which levels of '{arm.column}' are compared? It needs two different ones: "
                f"`arm: {{column: {arm.column}, treated: ..., control: ...}}`."
            )
    return arm.model_copy(update={"treated": treated, "control": control})
