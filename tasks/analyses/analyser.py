"""An analysis bound to an encoded table, ready to be refitted on many subsets of its rows."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ...data import (
    Analysis,
    Card,
    Dataset,
    Floats,
    InputError,
    Ints,
    Kind,
    Mask,
    Schema,
    SynthgridError,
    load_dataset,
)
from ...data.kinds import truth
from ...data.plugins import Plugin
from ...metrics import Interval
from .checks import check_analyses
from .model import MODELS, Fit, Rows, Undefined, model_of


class Estimate(NamedTuple):
    """A fit, with each arm's share of the variance."""

    value: float
    se: float
    df: float
    shares: tuple[float, ...]


class Analyser:
    """`values` is encoded under `schema`, and `patient` says whose each row is."""

    def __init__(
        self, analysis: Analysis, schema: Schema, values: Floats, patient: Ints, id: str | None
    ) -> None:
        self.analysis = analysis
        self._model = model_of(analysis)
        self._schema, self._values, self._patient, self._id = schema, values, patient, id
        self._arm = None if self._model.descriptive else analysis.arm
        self._arms = [np.ones(len(values), dtype=bool)]
        if self._arm:
            column, codes = schema[self._arm.column], self._raw(self._arm.column)
            self._arms = [
                column.among(codes, arm) for arm in (self._arm.treated, self._arm.control)
            ]
        self._repeated = len(patient) > patient.max() + 1
        self._usable = np.ones(len(values), dtype=bool)
        if self._arm and self._arm.others == "omit":
            self._usable = self._arms[0] | self._arms[1]
        self._faults: dict[str, Mask] = {}
        for name in analysis.columns:
            raw = self._raw(name)
            self._usable &= ~np.isnan(raw)
            beyond = raw >= len(schema[name].levels) if schema[name].discrete else np.isinf(raw)
            self._flag(beyond, f"column '{name}' has values that are infinite or no level of it")
        if self._repeated and not self._model.clustered:
            # Such a model uses only columns that are the same in all of a patient's rows.
            self._usable &= np.bincount(np.unique(patient, True)[1], minlength=len(values)) > 0
        if (analysis.family or self._model.family) == "poisson":
            self._flag(self._outcome() < 0, "the outcome has negative counts")
        if analysis.time and isinstance(analysis.model, str):
            self._flag(
                self._number(analysis.time) < 0, f"column '{analysis.time}' has negative times"
            )

    @property
    def usable(self) -> Mask:
        """The rows of the compared arms that have complete data, all of which the model can use."""
        usable = (self._arms[0] | self._arms[-1]) & self._usable
        for faulty in self._faults.values():
            usable &= ~faulty
        return usable

    @property
    def treated(self) -> Mask:
        return self._arms[0]

    @cached_property
    def rows(self) -> Rows | None:
        """What a built-in model is given, incomplete rows included."""
        return None if isinstance(self.analysis.model, Plugin) else self._design()

    @classmethod
    def of(cls, dataset: Dataset, analysis: Analysis) -> Self:
        return cls(analysis, dataset.schema, dataset.values, dataset.patient, dataset.id)

    def patients(self, among: Mask) -> list[Ints]:
        """The patients of each arm who are analysed. With no arms, there is one list."""
        chosen = [self._patient[among & self._usable & arm] for arm in self._arms]
        return [np.unique(patients) for patients in chosen] if self._repeated else chosen

    def fit(self, among: Mask | None = None) -> Estimate:
        return self._estimate(self.rows, self._everyone() if among is None else among)

    def weighted(self, weight: Floats) -> Estimate:
        """The fit of a built-in model for independent rows, each counted `weight` times."""
        assert self.rows is not None
        return self._estimate(self.rows._replace(weight=weight), self._everyone())

    def interval(self, among: Mask | None = None) -> Interval:
        return self._interval(self.fit(among))

    def interaction(self, modifier: Floats) -> Interval:
        """The coefficient of arm x `modifier`, in the model with both main effects."""
        assert self.rows is not None
        x = np.column_stack([self.rows.x, modifier, self.rows.x[:, -1] * modifier])
        return self._interval(self._estimate(self.rows._replace(x=x), self._everyone()))

    def _everyone(self) -> Mask:
        return np.ones(len(self._values), dtype=bool)

    def _interval(self, estimate: Estimate) -> Interval:
        return Interval.wald(estimate.value, estimate.se, self.analysis.alpha, estimate.df)

    def _estimate(self, rows: Rows | None, among: Mask) -> Estimate:
        for reason, faulty in self._faults.items():
            if (faulty & among).any():
                raise Undefined(reason)
        patients = [len(arm) for arm in self.patients(among)]
        if not all(patients):
            raise Undefined("an arm has no patient with complete data")
        if rows is None:
            fit = self._call_user(among)
        else:
            complete = rows.take(np.flatnonzero(among & self._usable))
            fit = MODELS[self.analysis.model][1](complete, self.analysis)
        if not (math.isfinite(fit.value) and math.isfinite(fit.se) and fit.se > 0):
            raise Undefined("the estimate or its standard error is not finite, or the error is 0")
        variances = [1 / amount for amount in fit.information or patients]
        shares = tuple(variance / sum(variances) for variance in variances)
        return Estimate(float(fit.value), float(fit.se), fit.df, shares)

    def _call_user(self, among: Mask) -> Fit:
        frame = self._schema.decode(self._values[among])
        if self._id:
            frame.insert(0, self._id, self._patient[among])
        result = self.analysis.model.load()(frame)
        try:
            pair = (result["estimate"], result["se"]) if isinstance(result, Mapping) else result
            value, se = pair
            return Fit(float(value), float(se))
        except KeyError, TypeError, ValueError:
            name = self.analysis.model.name
            raise SynthgridError(f"{name}() must return the pair (estimate, se)") from None

    def _design(self) -> Rows:
        analysis, zeros = self.analysis, np.zeros(len(self._values))
        y, time = self._outcome(), self._number(analysis.time) if analysis.time else zeros
        stratum = np.zeros(len(y), dtype=np.intp)
        for name in analysis.strata:
            levels, codes = np.unique(self._raw(name), return_inverse=True)
            stratum = stratum * len(levels) + codes
        terms = [t for c in analysis.covariates for t in self._schema[c].terms(self._raw(c))]
        treated, control = self._arms[0], self._arms[-1]
        if self._arm:  # Each further arm has a term of its own.
            arms = self._raw(self._arm.column)
            terms += [arms == arm for arm in np.unique(arms[~treated & ~control])]
        x = np.column_stack([*terms, treated]).astype(float)
        offset = self._number(analysis.offset) if analysis.offset else zeros
        return Rows(y, x, time, offset, stratum, self._patient, treated, control, zeros + 1)

    def _raw(self, name: str) -> Floats:
        return self._values[:, self._schema.position[name]]

    def _number(self, name: str) -> Floats:
        column, raw = self._schema[name], self._raw(name)
        if column.kind is not Kind.BOOLEAN:
            return raw
        return column.among(raw, filter(truth, column.levels)).astype(float)

    def _outcome(self) -> Floats:
        variable = self.analysis.event or self.analysis.outcome
        assert variable is not None
        if not variable.value:
            return self._number(variable.column)
        column = self._schema[variable.column]
        return column.among(self._raw(column.name), variable.value).astype(float)

    def _flag(self, faulty: Mask, reason: str) -> None:
        if faulty.any():
            self._faults[reason] = faulty


def analyse(dataset: Dataset | Card | Mapping[str, Any] | str, name: str | None = None) -> Interval:
    """Fit one analysis, by default the first, on all patients of a dataset or built-in card."""
    if not isinstance(dataset, Dataset):
        dataset = load_dataset(dataset)
    check_analyses(dataset)
    name = name or next(iter(dataset.analyses), "")
    if name not in dataset.analyses:
        raise InputError(f"the dataset has no analysis '{name}'; it has {[*dataset.analyses]}.")
    return Analyser.of(dataset, dataset.analyses[name]).interval()
