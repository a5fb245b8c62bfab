"""Logistic and Poisson regression by Newton's method.

Matching fits hundreds of these in a cell, where statsmodels would take most of the time.
"""

from typing import NamedTuple

import numpy as np

from ...data import Floats
from .model import Undefined

MOST_ITERATIONS = 100
TOLERANCE = 1e-9
"""On the deviance. Under separation, a coefficient stops where its standard error is huge."""


class Solution(NamedTuple):
    coefficients: Floats
    se: Floats
    information: Floats
    """Each row's."""


def solve(y: Floats, x: Floats, family: str, offset: Floats, weight: Floats) -> Solution:
    """`x` has full rank. A row of weight 2 counts as two rows."""
    binomial = family == "binomial"
    mean = (y + 0.5) / 2 if binomial else (y + y.mean()) / 2
    eta = np.log(mean / (1 - mean) if binomial else mean)
    beta = np.zeros(x.shape[1])
    unexplained: Floats | float = eta - offset
    with np.errstate(all="ignore"):
        for iteration in range(MOST_ITERATIONS):
            information = weight * (mean * (1 - mean) if binomial else mean)
            score = (weight * (y - mean) + information * unexplained) @ x
            try:
                covariance = np.linalg.inv((x.T * information) @ x)
            except np.linalg.LinAlgError:
                break
            step = covariance @ score
            beta += step
            if iteration and abs(step @ score) < TOLERANCE:
                return Solution(beta, np.sqrt(np.diag(covariance)), information)
            eta, unexplained = x @ beta + offset, 0.0
            mean = 1 / (1 + np.exp(-eta)) if binomial else np.exp(eta)
    raise Undefined("no convergence")
