"""What an analysis model is given, what it gives back, and how one is declared."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data import Analysis, Floats, Ints, Mask
from ...data.errors import Undefined as Undefined
from ...data.plugins import Plugin
from ...data.registry import Registry

LARGEST_SE = 50.0
"""On a log scale, a larger standard error means that the coefficient ran off to infinity."""


class Rows(NamedTuple):
    """Complete cases. The last column of `x` is the term whose coefficient is wanted."""

    y: Floats
    """The outcome, or the event flag."""
    x: Floats
    time: Floats
    offset: Floats
    stratum: Ints
    patient: Ints
    treated: Mask
    control: Mask
    weight: Floats
    """A row of weight 2 counts as two rows."""

    def take(self, rows: Ints) -> Rows:
        return Rows(*(part.take(rows, axis=0) for part in self))  # type: ignore[arg-type]

    def per_arm(self, values: Floats) -> tuple[float, float]:
        return float(values @ self.treated), float(values @ self.control)


class Fit(NamedTuple):
    value: float
    se: float
    df: float = math.inf
    information: tuple[float, float] | None = None
    """How much the treated and the controls each tell, if not in proportion to their numbers."""


Fitter = Callable[[Rows, Analysis], Fit]


@dataclass(frozen=True)
class Model:
    """`needs` and `takes` are the required and the optional keys of its entry in a spec."""

    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    family: str | None = None
    """The distribution of the outcome: `gaussian`, `binomial` or `poisson`."""
    effect: str = "estimate"
    """What people call the estimate. One that ends in "ratio" is stored as its logarithm."""
    descriptive: bool = False
    clustered: bool = False
    imports: tuple[str, ...] = ()

    def __call__(self, name: str) -> Callable[[Fitter], Fitter]:
        """Declare the decorated function as this model, under `name`."""

        def declare(fit: Fitter) -> Fitter:
            MODELS.add(name, (self, fit))
            return fit

        return declare

    def warm_up(self) -> None:
        for module in self.imports:
            importlib.import_module(module)


MODELS: Registry[tuple[Model, Fitter]] = Registry("analysis model", __package__)

USER_FUNCTION = Model(takes=("arm", "event", "outcome", "time"), clustered=True)


def model_of(analysis: Analysis) -> Model:
    return USER_FUNCTION if isinstance(analysis.model, Plugin) else MODELS[analysis.model][0]


def effect_of(analysis: Analysis) -> str:
    by_family = {"gaussian": "difference", "binomial": "odds ratio", "poisson": "rate ratio"}
    return by_family[analysis.family] if analysis.family else model_of(analysis).effect


def events_per_arm(rows: Rows) -> tuple[float, float]:
    """The events in each arm, without which a ratio is zero or infinite."""
    events = rows.per_arm(rows.y)
    if not any(events):
        raise Undefined("no events")
    if not all(events):
        raise Undefined("separation: one arm has no events")
    return events


def check_finite_ratio(se: float, converged: bool = True) -> None:
    if not se < LARGEST_SE:
        raise Undefined("separation: the treatment effect has no finite estimate")
    if not converged:
        raise Undefined("no convergence")


def identified(x: Floats) -> Floats:
    """`x` standardised but for its last column, less the columns that earlier ones determine."""
    centred, scale, keep = independent_columns(x)
    if not keep[-1]:
        raise Undefined("separation: the covariates determine the arm")
    scale[-1] = 1
    return np.asarray(centred[:, keep] / scale[keep])


def independent_columns(x: Floats) -> tuple[Floats, Floats, Mask]:
    """`x` centred, its standard deviations, and the columns that earlier ones do not determine."""
    centred = x - x.mean(axis=0)
    gram = centred.T @ centred
    scale = np.sqrt(np.diag(gram) / len(x))
    floor = 1e-9 * np.diag(gram) + 1e-20 * np.einsum("ij,ij->j", x, x)
    keep = np.zeros(len(gram), dtype=bool)
    for j in range(len(gram)):
        keep[j] = gram[j, j] > floor[j]
        if keep[j]:
            gram -= np.outer(gram[j], gram[j] / gram[j, j])
    return centred, scale, keep
