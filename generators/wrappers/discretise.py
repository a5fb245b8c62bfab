"""TT-GAN's first and last stages (Kang, Ko and Ryu 2024): bins before a generator, numbers after.

k-means cuts each numeric column into bins, and the generator learns a table of levels alone. A
regressor for each such column then turns the bins back into a number, from all the binned columns.
No noise is added, so the spread shrinks, and the target is written into the other columns.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from ...data import Column, Floats, Kind, Schema
from ...data.learners import LEARNERS, LearnerName
from ..contract import Context, fit_in, report_of
from .wrapper import Wrapper, wrapper


@wrapper("discretise")
@dataclass
class Discretise(Wrapper):
    """Fit on k-means bins, and convert them back to numbers with a regressor."""

    bins: Annotated[int, Field(ge=2, le=1000)] = 5
    converter: LearnerName = "random-forest"

    def __post_init__(self) -> None:
        if self.converter == "linear":
            raise ValueError("a converter reads bins as codes, so it must be a model of trees")

    @property
    def imports(self) -> tuple[str, ...]:
        return ("sklearn.cluster", LEARNERS[self.converter].module)

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        values = schema.encode(data)
        binned, columns = values.copy(order="F"), {c.name: c for c in schema.columns}
        self._schema, self._kept = schema, {}
        converted = []
        for j, (column, x) in enumerate(zip(schema.modelled, binned.T, strict=True)):
            seen = ~np.isnan(x)
            if column.discrete or column.name in schema.roles.strata or not seen.any():
                continue
            levels, codes = np.unique(x[seen], return_inverse=True)
            if len(levels) <= self.bins:
                self._kept[j] = levels
            else:
                levels, codes = np.unique(self._cut(x[seen]), return_inverse=True)
                converted.append(j)
            x[seen], names = codes, tuple(range(len(levels)))
            columns[column.name] = Column(
                column.name, Kind.CATEGORICAL, "category", names, nullable=column.nullable
            )
        self._binned = replace(schema, columns=tuple(columns.values()))
        self._converters = {j: self._converter(binned, values[:, j], seed) for j in converted}
        fit_in(context or Context(), self.inner, self._binned.decode(binned), self._binned, seed)

    def _cut(self, x: Floats) -> Floats:
        from sklearn.preprocessing import KBinsDiscretizer

        cutter = KBinsDiscretizer(self.bins, encode="ordinal", strategy="kmeans", subsample=None)
        with warnings.catch_warnings(action="ignore"):  # Of bins that it found empty, and dropped.
            return np.asarray(cutter.fit_transform(_standardised(x)[:, None])[:, 0])

    def _converter(self, binned: Floats, y: Floats, seed: int) -> tuple[Any, float, float]:
        learner, seen = LEARNERS[self.converter], ~np.isnan(y)
        settings = {**learner.settings, "random_state": seed}
        if "max_features" in settings:  # A split must always be free to use the column's own bin.
            settings["max_features"] = 1.0
        model = learner.make(learner.regressor, settings)
        with warnings.catch_warnings(action="ignore"):
            model.fit(_gaps_first(binned[seen]), _standardised(y[seen]))
        return model, y[seen].mean(), y[seen].std()

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        sample = self.inner.sample(n, seed)
        binned = self._binned.encode(sample)
        values, features = binned.copy(order="F"), _gaps_first(binned)
        for j, levels in self._kept.items():
            codes = np.fmin(binned[:, j], len(levels)).astype(np.intp)
            values[:, j] = np.append(levels, np.nan)[codes]
        for j, (model, mean, deviation) in self._converters.items():
            if (seen := ~np.isnan(binned[:, j])).any():
                with warnings.catch_warnings(action="ignore"):
                    values[seen, j] = model.predict(features[seen]).astype(float) * deviation + mean
        return self._schema.decode(self._schema.snapped(values))

    def report(self) -> dict[str, float]:
        return report_of(self.inner)


def _standardised(x: Floats) -> Floats:
    """The libraries work in single precision, in which the seconds of a date are lost."""
    return np.asarray((x - x.mean()) / x.std())


def _gaps_first(binned: Floats) -> Floats:
    return np.nan_to_num(binned, nan=-1)
