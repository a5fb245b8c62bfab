"""CopulaGAN (as in sdv): CTGAN, on numeric columns that were first made normal.

Each goes through the distribution function of a fitted beta, or with `margins: empirical` through
its own. Our beta spans the observed range and a little more, and only its two shapes are fitted:
with free ends, as in sdv, the likelihood has no maximum when a shape is below 1.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...data import Column, Floats, Ints, Kind
from ..contract import generator
from .base import neural_traits
from .coders import Coder, Modes, Quantiles
from .ctgan import CTGAN, SPACE

_EDGE = 1e-7
_NEWTON_STEPS = 30


@generator("copula-gan", neural_traits(4, **SPACE, margins=["beta", "empirical"]))
@dataclass
class CopulaGAN(CTGAN):
    """CTGAN on the normal scores of the numeric columns."""

    margins: Literal["beta", "empirical"] = "beta"

    def coder(self, column: Column, observed: Floats, rng: np.random.Generator) -> Coder:
        if self.margins == "beta":
            return NormalModes(BetaScores(observed), observed, rng)
        scores = Quantiles(observed, column.kind is Kind.CONTINUOUS, normal=True)
        return NormalModes(scores, observed, rng)


class BetaScores:
    modes = 0

    def __init__(self, x: Floats) -> None:
        from scipy.special import digamma, polygamma

        gap = max(np.ptp(x) / len(x), np.spacing(np.abs(x).max()))  # A smaller one rounds to 0.
        self.low, self.span = x.min() - gap, np.ptp(x) + 2 * gap
        unit = (x - self.low) / self.span
        logs = np.array([np.log(unit).mean(), np.log1p(-unit).mean()])
        # From the method of moments, Newton's steps to the greatest likelihood.
        mean = unit.mean()
        shapes = np.array([mean, 1 - mean]) * (mean * (1 - mean) / unit.var() - 1)
        for _ in range(_NEWTON_STEPS):
            curvature = np.diag(polygamma(1, shapes)) - polygamma(1, shapes.sum())
            step = np.linalg.solve(curvature, logs - digamma(shapes) + digamma(shapes.sum()))
            shapes = np.maximum(shapes + step, shapes / 4)
        self.shapes = shapes

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, None]:
        from scipy.special import betainc, ndtri

        shares = betainc(self.shapes[0], self.shapes[1], (x - self.low) / self.span)
        return ndtri(np.clip(shares, _EDGE, 1 - _EDGE)), None

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats:
        from scipy.special import betaincinv, ndtr

        unit = betaincinv(self.shapes[0], self.shapes[1], ndtr(scalars))
        return np.asarray(unit * self.span + self.low)


class NormalModes:
    """The modes of normal scores."""

    def __init__(self, scores: Coder, x: Floats, rng: np.random.Generator) -> None:
        self._scores, self._modes = scores, Modes(scores.encode(x, rng)[0], rng)
        self.modes = self._modes.modes

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._modes.encode(self._scores.encode(x, rng)[0], rng)

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats:
        return self._scores.decode(self._modes.decode(scalars, modes), None)
