"""A table with no gaps, dates or constants, for models that take only numbers and labels."""

import numpy as np
import pandas as pd

from ..data import Floats, Kind, Schema


class FlatTable:
    """Missing is a level of a discrete column. A numeric one gets a flag and its mean instead.

    `frame` is the table to model, and `discrete` names its columns of labels.
    """

    def __init__(self, data: pd.DataFrame, schema: Schema) -> None:
        self._schema = schema
        values = schema.encode(data)
        self._levels: dict[int, Floats] = {}
        self._constants = np.full(values.shape[1], np.nan)
        self._clipped = self._numbers = 0
        labels, numbers = {}, {}
        for j, column in enumerate(schema.modelled):
            missing = np.isnan(values[:, j])
            distinct, codes = np.unique(values[:, j], return_inverse=True)
            if len(distinct) == 1:
                self._constants[j] = distinct[0]
            elif column.discrete or column.name in schema.roles.strata or len(distinct) == 2:
                self._levels[j], labels[f"v{j}"] = distinct, codes
            else:
                numbers[f"v{j}"] = np.where(missing, np.nanmean(values[:, j]), values[:, j])
                if missing.any():
                    labels[f"gap{j}"] = missing.astype(np.intp)
        self.frame = pd.DataFrame(labels | numbers)
        self.discrete = list(labels)

    def restore(self, sample: pd.DataFrame) -> pd.DataFrame:
        """A model's output as the original table, with numbers clipped to the schema's bounds."""
        values = np.tile(self._constants, (len(sample), 1))
        for j, column in enumerate(self._schema.modelled):
            if j in self._levels:
                values[:, j] = self._levels[j][sample[f"v{j}"].to_numpy(np.intp)]
            elif f"v{j}" in sample:
                numbers = sample[f"v{j}"].to_numpy(float)
                numbers = np.rint(numbers) if column.kind is Kind.INTEGER else numbers
                if f"gap{j}" in sample:
                    numbers = np.where(sample[f"gap{j}"] == 1, np.nan, numbers)
                self._clipped += np.sum((numbers < column.min) | (numbers > column.max))
                self._numbers += np.sum(~np.isnan(numbers))
                values[:, j] = numbers
        return self._schema.decode(self._schema.snapped(values))

    @property
    def clipped_share(self) -> float:
        """Of the numbers restored so far, the share that was out of bounds."""
        return self._clipped / max(self._numbers, 1)
