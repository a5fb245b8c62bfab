"""TT-GAN's first and last stages (Kang, Ko and Ryu 2024): bins before a generator, numbers after.

k-means cuts each numeric column into bins, and the generator learns a table of levels alone. A
regressor for each such column then turns the bins back into a number, from all the binned columns.
No noise is added, so the spread shrinks, and the target is written into the other columns.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from ...data import Column, Floats, Kind, Schema
from ...data.learners import LEARNERS, Learner, LearnerName
from ..contract import Context, fit_in, report_of
from ..scaling import Scaling
from .wrapper import Wrapper, encoded_sample, wrapper


@dataclass
class Binned(Wrapper):
    """Fits on bins, and samples bins."""

    bins: Annotated[int, Field(ge=2, le=1000)] = 5

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        self._fit_bins(schema.encode(data), schema, seed, context)

    def _fit_bins(
        self, values: Floats, schema: Schema, seed: int, context: Context | None
    ) -> Floats:
        """Gives the rows as bins. A column of few values keeps them, as levels."""
        binned, columns = values.copy(order="F"), {c.name: c for c in schema.columns}
        self._kept: dict[int, Floats] = {}
        self._cut: list[int] = []
        for j, (column, x) in enumerate(zip(schema.modelled, binned.T, strict=True)):
            seen = ~np.isnan(x)
            if schema.is_label(column) or not seen.any():
                continue
            levels, codes = np.unique(x[seen], return_inverse=True)
            if len(levels) <= self.bins:
                self._kept[j] = levels
            else:
                levels, codes = np.unique(self._bins_of(x[seen]), return_inverse=True)
                self._cut.append(j)
            x[seen], names = codes, tuple(range(len(levels)))
            columns[column.name] = Column(
                column.name, Kind.CATEGORICAL, "category", names, nullable=column.nullable
            )
        self._binned = replace(schema, columns=tuple(columns.values()))
        fit_in(context or Context(), self.inner, self._binned.decode(binned), self._binned, seed)
        return binned

    def _bins_of(self, x: Floats) -> Floats:
        from sklearn.preprocessing import KBinsDiscretizer

        cutter = KBinsDiscretizer(self.bins, encode="ordinal", strategy="kmeans", subsample=None)
        with warnings.catch_warnings(action="ignore"):  # Of bins that it found empty, and dropped.
            return np.asarray(cutter.fit_transform(Scaling.of(x).standardised(x)[:, None])[:, 0])

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        return self.inner.sample(n, seed)

    def report(self) -> dict[str, float]:
        return report_of(self.inner)


@wrapper("discretise")
@dataclass
class Discretise(Binned):
    """Fit on k-means bins, and convert them back to numbers with a regressor."""

    converter: LearnerName = "random-forest"

    def __post_init__(self) -> None:
        if self.converter == "linear":
            raise ValueError("a converter reads bins as codes, so it must be a model of trees")

    @property
    def imports(self) -> tuple[str, ...]:
        return ("sklearn.cluster", LEARNERS[self.converter].module)

    def first_stage(self) -> Binned:
        return Binned(self.bins)

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        self._schema, values = schema, schema.encode(data)
        binned = self._fit_bins(values, schema, seed, context)
        self._converters = {
            j: Converter(LEARNERS[self.converter], binned[seen], j, values[seen, j], seed)
            for j in self._cut
            for seen in [~np.isnan(values[:, j])]
        }

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        binned = encoded_sample(self.inner, self._binned, n, seed)
        values = binned.copy(order="F")
        for j, levels in self._kept.items():
            codes = np.fmin(binned[:, j], len(levels)).astype(np.intp)
            values[:, j] = np.append(levels, np.nan)[codes]
        for j, convert in self._converters.items():
            if (seen := ~np.isnan(binned[:, j])).any():
                values[seen, j] = convert(binned[seen])
        return self._schema.decode(self._schema.snapped(values))


class Converter:
    """From rows of bins to column `j`'s number: its bin's mean, plus a regressor's correction.

    On its own, a regressor with 20 rows a leaf would lose a thin tail, or all of a small table.
    """

    def __init__(self, learner: Learner, binned: Floats, j: int, y: Floats, seed: int) -> None:
        self._j, self._scaling = j, Scaling.of(y)
        bins, y = binned[:, j].astype(np.intp), self._scaling.standardised(y)
        self._means = np.bincount(bins, y) / np.bincount(bins)
        settings = {**learner.settings, "random_state": seed % 2**31}
        if "max_features" in settings:  # The library's default for a regressor.
            settings["max_features"] = 1.0
        self._model = learner.make(learner.regressor, settings)
        with warnings.catch_warnings(action="ignore"):
            self._model.fit(_gaps_first(binned), y - self._means[bins])

    def __call__(self, binned: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore"):
            corrections = self._model.predict(_gaps_first(binned))
        return self._scaling.restored(self._means[binned[:, self._j].astype(np.intp)] + corrections)


def _gaps_first(binned: Floats) -> Floats:
    return np.nan_to_num(binned, nan=-1)
