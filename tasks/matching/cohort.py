"""The patients whom an analysis can match, as complete tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...data import Analysis, Column, Dataset, Floats, InputError, Kind, Mask, Roles, Schema
from ...data.errors import located
from ..analyses import Analyser, check_analyses, model_of
from ..analyses.checks import check_terms
from .imputation import impute

FEWEST_IN_AN_ARM = 5


@dataclass(frozen=True, eq=False)
class Cohort:
    """Encoded patients of the two compared arms, and the analysis that awaits them."""

    schema: Schema
    values: Floats
    analysis: Analysis

    def of(self, values: Floats) -> Self:
        """Other patients, such as synthetic ones, under the same schema."""
        return replace(self, values=values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> Floats:
        return self.values[:, self.schema.position[name]]

    @property
    def confounders(self) -> list[Column]:
        return [self.schema[name] for name in self.schema.roles.confounders]

    @cached_property
    def analyser(self) -> Analyser:
        return Analyser(self.analysis, self.schema, self.values, np.arange(len(self)), None)

    @property
    def treated(self) -> Mask:
        return self.analyser.treated

    def matchable(self) -> Mask:
        """A generator may give gaps, unknown levels and other arms. Such rows are no partners."""
        usable = self.analyser.usable
        for column in self.confounders:
            x = self[column.name]
            usable &= x < len(column.levels) if column.discrete else np.isfinite(x)
        return usable


def eligible(dataset: Dataset, analysis: Analysis) -> Mask:
    """The patients of the compared arms whose outcome is known. Only covariates are imputed."""
    bare = analysis.model_copy(update={"covariates": (), "strata": ()})
    return Analyser.of(dataset, bare).usable


def complete_cohorts(dataset: Dataset, analysis: Analysis, tables: int, seed: int) -> list[Cohort]:
    """The eligible patients in the columns used: once, or `tables` times with gaps imputed."""
    used = {*dataset.schema.roles.confounders, *analysis.columns}
    columns = tuple(column for column in dataset.schema.columns if column.name in used)
    arms, outcomes = tuple(analysis.columns[:1]), tuple(analysis.outcomes)
    roles = Roles(arms, outcomes=outcomes, confounders=dataset.schema.roles.confounders)
    kept = dataset.values[:, [dataset.schema.position[column.name] for column in columns]]
    kept = kept[eligible(dataset, analysis)]
    schema, values = Schema(columns, roles).narrowed(kept, dataset.declared)
    return [
        Cohort(*_binarised(schema, table, dataset), analysis)
        for table in impute(schema, values, tables, seed)
    ]


def _binarised(schema: Schema, values: Floats, dataset: Dataset) -> tuple[Schema, Floats]:
    schema, values = schema.narrowed(values, dataset.declared)
    columns = list(schema.columns)
    for name, threshold in dataset.thresholds.items():
        j = schema.position[name]
        columns[j], values[:, j] = (
            Column(name, Kind.BOOLEAN, "int64", (0, 1)),
            values[:, j] >= threshold,
        )
    return replace(schema, columns=tuple(columns)), values


def check_cohort(dataset: Dataset) -> None:
    """Refuse, before any work starts, a dataset that cannot be matched."""
    confounders = dataset.schema.roles.confounders
    if not (confounders and dataset.analyses and dataset.arm):
        raise InputError("matching needs the dataset's `arm`, `confounders` and `analysis`.")
    if dataset.visit:
        raise InputError("matching takes one row a patient. Keep one visit with `where`.")
    check_analyses(dataset)
    check_terms(dataset, confounders, "confounders")
    for name, threshold in dataset.thresholds.items():
        if dataset.schema[name].kind not in (Kind.CONTINUOUS, Kind.INTEGER):
            raise InputError(f"column '{name}' holds no quantity. Take it out of `thresholds`.")
        if not dataset.frame[name].min() < threshold <= dataset.frame[name].max():
            raise InputError(
                f"all of column '{name}' is on one side of its threshold. Check the unit."
            )
    for name, analysis in dataset.analyses.items():
        with located(f"analysis '{name}'"):
            _check_analysis(dataset, analysis)


def _check_analysis(dataset: Dataset, analysis: Analysis) -> None:
    model = model_of(analysis)
    if model.clustered or model.descriptive or analysis.arm is None:
        raise InputError(
            "matched patients are weighted, which this model cannot take. Use cox, linear, "
            "logistic, poisson or survival-difference."
        )
    confounders = dataset.schema.roles.confounders
    for name in {analysis.arm.column, *analysis.outcomes}.intersection(confounders):
        raise InputError(f"column '{name}' is the arm or an outcome. Take it out of `confounders`.")
    kept = eligible(dataset, analysis)
    treated = Analyser.of(dataset, analysis).treated[kept]
    if min(treated.sum(), np.sum(~treated)) < FEWEST_IN_AN_ARM:
        raise InputError(
            f"{treated.sum()} treated patients and {np.sum(~treated)} controls have an outcome, "
            f"and the minimum is {FEWEST_IN_AN_ARM} of each. Check `arm` and `where`."
        )
    for name in (*confounders, *analysis.columns):
        x = dataset.per_patient(name)[kept]
        if np.isnan(x[treated]).all() or np.isnan(x[~treated]).all():
            raise InputError(f"column '{name}' is missing in a whole arm. Leave it out.")
