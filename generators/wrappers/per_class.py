"""One fit for each class, as the code of Kang, Ko and Ryu (2024) does for TT-GAN.

That code also draws the classes equally often, which erases their prevalence. Here that takes
`balanced`. A class of a few rows joins the largest, since a fit of its own would give its patients
back unchanged.
"""

import copy
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data import ColumnSpec, InputError, Schema
from ...data.errors import located
from ...data.settings import Several
from ..classes import class_columns, classes_of, members
from ..contract import Context, fit_in, report_of
from .wrapper import Wrapper, encoded_sample, wrapper

MOST_CLASSES = 100
FEWEST_ROWS = 10


@wrapper("per-class")
@dataclass
class PerClass(Wrapper):
    """Fit a copy of the generator to each class of the target, or of the columns in `by`."""

    by: Several[str] = ()
    balanced: bool = False

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        context, values = context or Context(), schema.encode(data)
        classes = classes_of(schema, values, self._columns(schema))
        counts = np.bincount(classes)
        if len(counts) > MOST_CLASSES:
            raise InputError(
                f"per-class: there are {len(counts):,} classes; the limit is {MOST_CLASSES}. "
                "Name coarser columns in `by`."
            )
        classes[counts[classes] < FEWEST_ROWS] = counts.argmax()
        parts = [rows for rows in members(classes) if len(rows)]
        sizes = np.array([1 if self.balanced else len(rows) for rows in parts])
        self._schema, self._shares, self._fits = schema, sizes / sizes.sum(), []
        seeds = np.random.default_rng(seed).integers(2**31, size=len(parts)).tolist()
        for i, rows in enumerate(parts):

            def progress(share: float, done: int = i) -> None:
                context.progress((done + share) / len(parts))

            own, coded = schema.narrowed(values[rows], defaultdict(ColumnSpec))
            self._fits.append(copy.deepcopy(self.inner))
            fit_in(
                replace(context, progress=progress), self._fits[i], own.decode(coded), own, seeds[i]
            )

    def _columns(self, schema: Schema) -> list[str]:
        names = list(self.by) or class_columns(schema)
        if not names:
            raise InputError("per-class: the dataset has no `target`. Give it one, or set `by`.")
        with located("per-class"):
            for name in names:
                schema.locate(name)
        return names

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        counts = rng.multinomial(n, self._shares).tolist()
        parts = [np.empty((0, len(self._schema.modelled)))] + [
            encoded_sample(fit, self._schema, count, int(rng.integers(2**31)))
            for fit, count in zip(self._fits, counts, strict=True)
            if count
        ]
        return self._schema.decode(rng.permutation(np.concatenate(parts)))

    def report(self) -> dict[str, float]:
        """The largest of each figure, since no class's patients are in another's fit."""
        reports = [report_of(fit) for fit in self._fits]
        return {name: max(r[name] for r in reports if name in r) for own in reports for name in own}
