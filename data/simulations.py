"""Studies with a known effect. Each seed draws a new one."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from .schema import Floats

Patients = Annotated[int, Field(ge=20, le=10_000_000)]
Share = Annotated[float, Field(ge=0.01, le=0.99)]
Effect = Annotated[float, Field(ge=-5, le=5)]


class Simulation(ABC):
    """Its fields are the `params` of its card."""

    version: ClassVar[int] = 1
    """Raise it when the draws change, so that stored scores are superseded."""

    def draw(self, seed: int) -> pd.DataFrame:
        return self._draw(np.random.default_rng([seed, self.version]))

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> pd.DataFrame: ...

    @abstractmethod
    def truth(self, frame: pd.DataFrame, weights: Floats | None = None) -> float:
        """What the card's analysis should find, in the patients of a draw with these weights."""


PREVALENCE = np.array([0.5, 0.4, 0.3, 0.6, 0.25, 0.45])
ON_TREATMENT = np.array([0.9, -0.8, 0.8, 0.6, -0.7, 0.5])
ON_OUTCOME = np.array([0.5, -0.4, 0.4, 0.2, -0.3, 0.3])
COVARIATES = [f"x{j + 1}" for j in range(len(PREVALENCE))]


@dataclass(frozen=True)
class Cohort(Simulation):
    """The observational study of Bouvarel et al. 2025, with coefficients of our own.

    Six covariates drive treatment and, if `confounded`, the outcome. `effect` is the conditional
    log odds ratio. The untreated risk is 30%, or 20% if confounded, which gives the paper's
    standard errors. `normal` covariates have the means and variances of the binary ones.
    """

    patients: Patients = 2000
    treated: Share = 0.5
    effect: Effect = 0.0
    confounded: bool = False
    covariates: Literal["binary", "normal"] = "binary"

    def _draw(self, rng: np.random.Generator) -> pd.DataFrame:
        shape = (self.patients, len(PREVALENCE))
        if self.covariates == "binary":
            x = (rng.random(shape) < PREVALENCE).astype(int)
        else:
            x = rng.normal(PREVALENCE, np.sqrt(PREVALENCE * (1 - PREVALENCE)), shape)
        treated = rng.logistic(self._intercepts[0] + x @ ON_TREATMENT) > 0
        event = rng.logistic(self._untreated(x) + self.effect * treated) > 0
        columns = dict(zip(COVARIATES, x.T, strict=True))
        return pd.DataFrame({**columns, "treated": treated.astype(int), "event": event.astype(int)})

    def truth(self, frame: pd.DataFrame, weights: Floats | None = None) -> float:
        """The marginal log odds ratio, which depends on who is averaged over."""
        untreated = self._untreated(np.column_stack([frame[name] for name in COVARIATES]))
        risks = np.average(_expit(untreated + np.c_[[0, self.effect]]), axis=1, weights=weights)
        return float(np.diff(np.log(risks / (1 - risks)))[0])

    def _untreated(self, x: Floats) -> Floats:
        return np.asarray(self._intercepts[1] + x @ (ON_OUTCOME * self.confounded))

    @cached_property
    def _intercepts(self) -> tuple[float, float]:
        outcome = _intercept(ON_OUTCOME * self.confounded, 0.2 if self.confounded else 0.3)
        return _intercept(ON_TREATMENT, self.treated), outcome


def _intercept(slopes: Floats, mean: float) -> float:
    """That of the logistic model on the binary covariates whose mean probability is `mean`."""
    from scipy.optimize import brentq

    x = np.array(list(itertools.product((0, 1), repeat=len(slopes))))
    shares = np.where(x, PREVALENCE, 1 - PREVALENCE).prod(axis=1)
    return float(brentq(lambda at: float(shares @ _expit(at + x @ slopes)) - mean, -20, 20))


ON_SCORE, ON_SEVERE, SEVERE_SHARE, BASELINE, FOLLOW_UP = 0.5, 0.5, 0.4, -0.5, 2.0


@dataclass(frozen=True)
class Trial(Simulation):
    """A randomised trial with two prognostic covariates, for which its analysis adjusts.

    `effect` is a log hazard ratio, a log odds ratio, or a difference in residual standard
    deviations. It holds mid-way through recruitment, and changes by `drift` from start to end.
    """

    outcome: Literal["survival", "binary", "continuous"]
    patients: Patients = 400
    treated: Share = 0.5
    effect: Effect = 0.0
    drift: Effect = 0.0

    def _draw(self, rng: np.random.Generator) -> pd.DataFrame:
        n = self.patients
        score, severe = rng.normal(size=n), (rng.random(n) < SEVERE_SHARE).astype(int)
        treated = (rng.permutation(n) < np.clip(round(n * self.treated), 1, n - 1)).astype(int)
        mean = self._predictor(score, severe, treated, np.linspace(0, 1, n))
        frame = {"recruited": np.arange(n), "score": score, "severe": severe, "treated": treated}
        if self.outcome == "survival":
            time = rng.exponential(np.exp(-mean))
            frame |= {"time": np.minimum(time, FOLLOW_UP), "event": (time < FOLLOW_UP).astype(int)}
        elif self.outcome == "binary":
            frame["event"] = (rng.logistic(mean) > 0).astype(int)
        else:
            frame["response"] = rng.normal(mean)
        return pd.DataFrame(frame)

    def truth(self, frame: pd.DataFrame, weights: Floats | None = None) -> float:
        """What the analysis of a whole trial tends to as the trial grows."""
        return self._limit if self.drift and self.outcome != "continuous" else self.effect

    def _predictor(self, score: Floats, severe: Floats, treated: Floats, order: Floats) -> Floats:
        effect = self.effect + self.drift * (order - 0.5)
        return BASELINE + ON_SCORE * score + ON_SEVERE * severe + effect * treated

    @cached_property
    def _limit(self) -> float:
        """Ratios do not average, so this solves the expected score equations, by quadrature."""
        from scipy.optimize import fsolve

        nodes, masses = np.polynomial.legendre.leggauss(24)
        nodes, masses = (nodes + 1) / 2, masses / 2
        axes: list[tuple[Any, Any]] = [
            np.polynomial.hermite_e.hermegauss(24),
            ([0, 1], [1 - SEVERE_SHARE, SEVERE_SHARE]),
            ([0, 1], [1 - self.treated, self.treated]),
            (nodes, masses),
        ]
        points = np.array(list(itertools.product(*(values for values, _ in axes))))
        mass = np.prod(list(itertools.product(*(weights for _, weights in axes))), axis=1)
        x, mean = points[:, :3], self._predictor(*points.T)
        start = [ON_SCORE, ON_SEVERE, self.effect]
        if self.outcome == "binary":
            x, start = np.c_[np.ones(len(x)), x], [BASELINE, *start]

            def residuals(beta: Floats) -> Floats:
                return np.asarray(mass * (_expit(mean) - _expit(x @ beta)) @ x)

            return float(fsolve(residuals, start)[-1])
        # Times are cubes of the nodes, which puts them where the quickest deaths are.
        at_risk = mass * np.exp(-np.outer(FOLLOW_UP * nodes**3, np.exp(mean)))
        deaths = (nodes**2 * masses)[:, None] * at_risk * np.exp(mean)

        def score(beta: Floats) -> Floats:
            hazards = at_risk * np.exp(x @ beta)
            expected = (deaths.sum(axis=1) / hazards.sum(axis=1)) @ hazards
            return np.asarray((deaths.sum(axis=0) - expected) @ x)

        return float(fsolve(score, start)[-1])


def _expit(x: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-x)))


SOURCES: dict[str, type[Simulation]] = {"simulated/cohort": Cohort, "simulated/trial": Trial}
