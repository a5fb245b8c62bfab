"""The privacy budget. Every use of real rows is paid for here, before it happens."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from ...data import Floats, InputError, Ints, SynthgridError
from ..contract import Context
from .chance import Chance

IMPORTS = (f"{__package__}._accounting",)


@dataclass
class Private:
    """The parameters of every private generator."""

    epsilon: Annotated[float, Field(ge=0.01, le=1e6)] = 1.0
    delta: Annotated[float, Field(ge=1e-15, le=1e-2)] = 1e-6

    def ledger(self, seed: int, context: Context | None) -> Ledger:
        secret = context is not None and context.secret
        return Ledger(self.epsilon, self.delta, Chance(None if secret else seed))


class Ledger:
    """Costs are in rho, and add up. One that would overspend is refused."""

    def __init__(self, epsilon: float, delta: float, chance: Chance) -> None:
        from ._accounting import allowance

        self.chance, self._delta = chance, delta
        self.total, self.order = allowance(epsilon, delta)
        if self.total <= 0:
            raise InputError(f"no noise is enough for epsilon {epsilon:g}. Raise it, or delta.")
        self._rho = self._rho_of_steps = 0.0
        self.figures: dict[str, float] = {}
        """What else is needed to check the account."""

    @property
    def left(self) -> float:
        return self.total - self._rho - self._rho_of_steps

    def _check(self, rho: float) -> None:
        if not 0 < rho <= self.left + 1e-10 * self.total:
            raise SynthgridError("the generator would overspend its privacy budget")

    def _pay(self, rho: float) -> None:
        self._check(rho)
        self._rho += rho

    def noise(self, rho: float, *shape: int) -> Floats:
        """For a statistic that one patient moves by a length of at most 1, such as a histogram."""
        self._pay(rho)
        return self.chance.normal(*shape) * deviation(rho)

    def ranking(self, rho: float, scores: Floats, sensitivity: float) -> Ints:
        """The exponential mechanism. Use only the first entry that meets some public condition."""
        self._pay(rho)
        gumbel = -np.log(-np.log(self.chance.uniform(len(scores))))
        return np.argsort(-math.sqrt(8 * rho) * scores / (2 * sensitivity) - gumbel)

    def steps(self, rate: float, count: int) -> Steps:
        """Spend all that is left on `count` steps of DP-SGD."""
        from ._accounting import noise_for, rho_of_step

        noise = noise_for(self.left / count, rate, self.order)
        rho = count * rho_of_step(rate, noise, self.order)
        self._check(rho)
        self._rho_of_steps += rho
        self.figures |= {"sampling_rate": rate, "noise_multiplier": noise, "sgd_steps": count}
        return Steps(self.chance, rate, noise, count)

    def account(self) -> dict[str, float]:
        from ._accounting import epsilon_of

        epsilon = epsilon_of(self._rho + self._rho_of_steps, self.order, self._delta)
        spent = {"epsilon": max(epsilon, 0), "delta": self._delta, "rho": self._rho}
        return {**spent, "renyi_order": self.order, **self.figures}


@dataclass
class Steps:
    """Steps of DP-SGD that are paid for."""

    chance: Chance
    rate: float
    multiplier: float
    left: int

    def take(self, rows: int, weights: int) -> tuple[Ints, Floats]:
        """A batch, and the noise for the sum of its gradients, each of length at most 1."""
        if self.left <= 0:
            raise SynthgridError("the generator would take more steps than it has paid for")
        self.left -= 1
        noise = self.chance.normal(weights) * self.multiplier
        return self.chance.poisson_sample(rows, self.rate), noise


def deviation(rho: float) -> float:
    """Of the Gaussian noise that costs `rho`."""
    return math.sqrt(0.5 / rho)


def estimated_rows(histograms: list[Floats]) -> float:
    """From histograms with equal noise. The number of patients is as private as the rest."""
    totals, sizes = np.array([(h.sum(), h.size) for h in histograms]).T
    return max(float(np.average(totals, weights=1 / sizes)), 1.0)
