"""Multiple imputation by chained equations, with statsmodels' predictive mean matching."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data import Floats, Schema
from ...generators.scaling import Scaling

DONORS, BURN_IN, CYCLES_BETWEEN = 10, 10, 3


def impute(
    schema: Schema, values: Floats, names: list[str], tables: int, seed: int
) -> Iterator[Floats]:
    """Copies of `values` with the gaps in `names` filled from those columns; with no gaps, one.

    Each gap gets a value that another patient has.
    """
    at = [schema.position[name] for name in names]
    gaps = np.isnan(values[:, at])
    if not gaps.any():
        yield values
        return
    from statsmodels.imputation.mice import MICEData

    rng = np.random.default_rng(seed)
    # The library takes formulas, so it gets neither users' names nor their units.
    numbers = pd.DataFrame({f"v{k}": _standardised(values[:, j]) for k, j in enumerate(at)})
    nominal = np.array([len(schema[name].levels) > 2 for name in names])
    terms = {f"v{k}": f"C(v{k})" if nominal[k] else f"v{k}" for k in range(len(at))}
    for k in np.flatnonzero(gaps.any(axis=0) & nominal):
        numbers[f"v{k}"] = _quantified(values[:, at[k]], numbers.drop(columns=f"v{k}").to_numpy())
    # Without it, patients with equal predictions would all share the same few donors.
    numbers["noise"] = rng.normal(size=len(numbers))
    chain = MICEData(numbers, rng=rng)
    for own in terms:
        others = " + ".join(["noise", *(term for v, term in terms.items() if v != own)])
        chain.set_imputer(own, others, k_pmm=min(DONORS, int((~gaps).sum(axis=0).min())))
    for table in range(tables):
        with warnings.catch_warnings(action="ignore"):  # Of terms that repeat one another.
            chain.update_all(CYCLES_BETWEEN if table else BURN_IN)
        filled = values.copy(order="F")
        for k in np.flatnonzero(gaps.any(axis=0)):
            seen, first = np.unique(numbers[f"v{k}"], return_index=True)
            donors = first[np.searchsorted(seen, chain.data[f"v{k}"][gaps[:, k]])]
            filled[gaps[:, k], at[k]] = values[donors, at[k]]
        yield filled


def _standardised(x: Floats) -> Floats:
    return Scaling.of(x[~np.isnan(x)]).standardised(x)


def _quantified(codes: Floats, others: Floats) -> Floats:
    """Levels have no order, so they are ranked along the line on which the others predict them."""
    seen = ~np.isnan(codes)
    x = np.nan_to_num(others[seen])
    directions, strengths, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    levels = pd.DataFrame(directions * (strengths > 1e-9)).groupby(codes[seen])
    roots = np.sqrt(levels.size().to_numpy())
    line = np.linalg.svd(levels.mean().to_numpy() * roots[:, None], full_matrices=False)[0][:, 0]
    ranks = pd.Series(line / roots, levels.size().index).rank(method="first")
    return np.asarray(ranks.reindex(codes), float)
