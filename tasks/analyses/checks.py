"""Whether a dataset's analyses can be fitted to its columns, decided before any work starts."""

from collections.abc import Iterable

import numpy as np

from ...data import Analysis, Dataset, InputError, Kind, Variable
from ...data.errors import located
from ...data.levels import unknown_event
from .model import model_of

MOST_TERMS = 500
_ALWAYS_TAKEN = {"model", "alpha", "arm"}
_NUMERIC = (Kind.CONTINUOUS, Kind.INTEGER, Kind.BOOLEAN)


def check_analyses(dataset: Dataset) -> None:
    for name, analysis in dataset.analyses.items():
        with located(f"analysis '{name}'"):
            _check_keys(analysis)
            if isinstance(analysis.model, str):
                _check_columns(analysis, dataset)


def check_terms(dataset: Dataset, names: Iterable[str], role: str) -> None:
    if sum(len(dataset.schema[name].levels) or 1 for name in names) > MOST_TERMS:
        raise InputError(f"the {role} make over {MOST_TERMS} terms. Use fewer, or fewer levels.")


def _check_keys(analysis: Analysis) -> None:
    model = model_of(analysis)
    given = {key for key, value in analysis if value is not None and value != ()}
    for key in model.needs:
        if key not in given:
            raise InputError(f"this model needs `{key}`.")
    for key in sorted(given - {*model.needs, *model.takes, *_ALWAYS_TAKEN}):
        takes = ", ".join([*model.needs, *model.takes])
        raise InputError(f"this model takes no `{key}`. It takes: {takes}.")


def _check_columns(analysis: Analysis, dataset: Dataset) -> None:
    model = model_of(analysis)
    family = analysis.family or model.family
    if model.clustered and not dataset.id:
        raise InputError("this model clusters rows by patient, so the dataset needs an `id`.")
    for name in analysis.columns:
        if not model.clustered and dataset.varies(name):
            raise InputError(
                f"column '{name}' differs between a patient's rows, which this model would count "
                "as separate patients. Use `gee`, or keep one visit with `where`."
            )
    for name in {*analysis.covariates, *analysis.strata}.intersection(analysis.outcomes):
        raise InputError(f"column '{name}' is an outcome, so it cannot be adjusted for.")
    check_terms(dataset, analysis.covariates, "covariates")
    for variable in filter(None, [analysis.event, analysis.outcome]):
        if family == "binomial":
            _check_indicator(variable, dataset)
        elif not variable.value:
            _check_number(variable.column, dataset, signed=family != "poisson")
    if analysis.time:
        _check_number(analysis.time, dataset, signed=False)
    if analysis.offset:
        _check_number(analysis.offset, dataset, signed=True)


def _check_indicator(variable: Variable, dataset: Dataset) -> None:
    if not variable.value and dataset.schema[variable.column].kind is not Kind.BOOLEAN:
        raise unknown_event(variable.column)


def _check_number(name: str, dataset: Dataset, signed: bool) -> None:
    column = dataset.schema[name]
    if column.kind not in _NUMERIC:
        raise InputError(
            f"column '{name}' must hold numbers, and is {column.kind}. Correct its values, or "
            "derive a number from it with `prepare`."
        )
    negative = np.sum(dataset.values[:, dataset.schema.position[name]] < 0)
    if negative and not signed:
        raise InputError(
            f"column '{name}' is negative in {negative} rows. Correct them, or list the code "
            "under `missing`."
        )
