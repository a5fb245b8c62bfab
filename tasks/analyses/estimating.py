"""Liang and Zeger's estimating equations, with one correlation between all rows of a patient.

The steps and moments are statsmodels', whose loop over patients would take nearly all of a cell.
"""

from typing import Any

import numpy as np

from ...data import Floats
from .model import Rows, Undefined

MOST_ITERATIONS = 60
TOLERANCE = 1e-6
"""On the score."""
LEAST_STEP = 1e-10
"""In standard errors. With an outcome in large units, rounding keeps the score from vanishing."""


def solve(
    rows: Rows, x: Floats, family_name: str, exchangeable: bool, start: Floats
) -> tuple[float, float]:
    """The last coefficient and its sandwich standard error. `x` has full rank."""
    from scipy.sparse import csr_array
    from statsmodels.genmod import families

    family, (n, terms) = getattr(families, family_name.capitalize())(), x.shape
    _, patient, sizes = np.unique(rows.patient, return_inverse=True, return_counts=True)
    by_patient: Any = csr_array((np.ones(n), (patient, np.arange(n))))
    pairs = sizes @ (sizes - 1) / 2

    def standardised(beta: Floats) -> tuple[Floats, Floats]:
        """The derivatives of the means, and the residuals."""
        eta = x @ beta + rows.offset
        mean = family.link.inverse(eta)
        sd = np.sqrt(family.variance(mean))
        return x * (family.link.inverse_deriv(eta) / sd)[:, None], (rows.y - mean) / sd

    def equations(slopes: Floats, residuals: Floats, correlation: float) -> tuple[Floats, Floats]:
        """The information, and each patient's part of the score."""
        totals = by_patient @ slopes
        shared = totals * (correlation / (1 + correlation * (sizes - 1)))[:, None]
        weighted = (slopes - shared[patient]) / (1 - correlation)
        return weighted.T @ slopes, by_patient @ (weighted * residuals[:, None])

    beta, correlation = start, 0.0
    slopes, residuals = standardised(beta)
    with np.errstate(all="ignore"):
        for iteration in range(MOST_ITERATIONS):
            information, parts = equations(slopes, residuals, correlation)
            score = parts.sum(axis=0)
            step = _solved(information, score)
            slopes, residuals = standardised(beta := beta + step)
            squares = residuals @ residuals
            scale = squares / (n - terms)
            settled = family_name == "gaussian" and abs(step @ score) < LEAST_STEP**2 * scale
            if iteration and (np.linalg.norm(score) < TOLERANCE or settled):
                information, parts = equations(slopes, residuals, correlation)
                influence = parts @ _solved(information, np.eye(terms)[-1])
                return float(beta[-1]), float(np.linalg.norm(influence))
            if exchangeable and pairs:
                products = (np.sum((by_patient @ residuals) ** 2) - squares) / 2
                correlation = products / scale / (pairs - terms)
    raise Undefined("no convergence")


def _solved(matrix: Floats, vector: Floats) -> Floats:
    if not np.isfinite(matrix).all():
        raise Undefined("no convergence")
    try:
        return np.asarray(np.linalg.solve(matrix, vector), float)
    except np.linalg.LinAlgError:  # A covariate's coefficient has run off to infinity.
        return np.asarray(np.linalg.pinv(matrix) @ vector, float)
