"""Multiple imputation of an encoded table."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data import Floats, Schema
from ...generators.scaling import Scaling

BURN_IN, CYCLES_BETWEEN = 10, 3


def impute(schema: Schema, values: Floats, tables: int, seed: int) -> Iterator[Floats]:
    """Copies of `values` with the gaps filled; with no gaps, one.

    Each gap gets a value that another patient has.
    """
    gaps = np.isnan(values)
    if not gaps.any():
        yield values
        return
    from ._chain import Chain

    rng = np.random.default_rng(seed)
    # The library takes formulas, so it gets neither users' names nor their units.
    numbers = pd.DataFrame({f"v{k}": _standardised(x) for k, x in enumerate(values.T)})
    nominal = {f"v{k}" for k, column in enumerate(schema.modelled) if len(column.levels) > 2}
    chain = Chain(numbers, nominal, rng)
    for table in range(tables):
        with warnings.catch_warnings(action="ignore"):  # Of terms that repeat one another.
            chain.update_all(CYCLES_BETWEEN if table else BURN_IN)
        filled = values.copy(order="F")
        for k in np.flatnonzero(gaps.any(axis=0)):
            seen, first = np.unique(numbers[f"v{k}"], return_index=True)
            donors = first[np.searchsorted(seen, chain.data[f"v{k}"][gaps[:, k]])]
            filled[gaps[:, k], k] = values[donors, k]
        yield filled


def _standardised(x: Floats) -> Floats:
    return Scaling.of(x[~np.isnan(x)]).standardised(x)
