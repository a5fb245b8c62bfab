"""Standardising a column of any magnitude."""

from typing import NamedTuple, Self

import numpy as np

from ..data import Floats


class Scaling(NamedTuple):
    centre: float
    deviation: float

    @classmethod
    def of(cls, observed: Floats) -> Self:
        # A power of two loses no digit, and keeps the squares finite.
        unit = 2.0 ** (int(np.frexp(np.abs(observed).max())[1]) - 1)
        return cls((observed / unit).mean() * unit, (observed / unit).std() * unit or 1.0)

    def standardised(self, x: Floats) -> Floats:
        return (x - self.centre) / self.deviation

    def restored(self, z: Floats) -> Floats:
        return z * self.deviation + self.centre
