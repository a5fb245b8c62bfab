"""Ways to turn a numeric column into a scalar that a network can make, and perhaps a mode."""

from typing import Protocol

import numpy as np

from ...data import Floats, Ints
from ..margin import Margin
from ..scaling import Scaling
from .mixture import fit_mixture

DEVIATIONS = 4
"""The scalars -1 and 1 lie this far from their mode's mean."""


class Coder(Protocol):
    """Made from a column's observed values."""

    modes: int
    """0 if the scalar says it all."""

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Ints | None]: ...

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats: ...


class MinMax:
    """Linear, from -1 to 1."""

    modes = 0

    def __init__(self, x: Floats) -> None:
        self._low, self._half = x.min(), np.ptp(x) / 2

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, None]:
        return (x - self._low) / self._half - 1, None

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats:
        return np.asarray((scalars + 1) * self._half + self._low)


class Quantiles:
    """Uniform from 0 to 1, or standard normal. A repeated value gets a whole interval."""

    modes = 0

    def __init__(self, x: Floats, continuous: bool, normal: bool = False) -> None:
        self._margin, self._normal = Margin(x, continuous), normal

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, None]:
        from scipy.special import ndtri

        shares = self._margin.shares(x, rng)
        return ndtri(shares) if self._normal else shares, None

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats:
        from scipy.special import ndtr

        return self._margin.values(ndtr(scalars) if self._normal else scalars)


class Modes:
    """CTGAN's mode-specific normalisation: a mode drawn from the posterior, and the place in it."""

    def __init__(self, x: Floats, rng: np.random.Generator) -> None:
        # Standardised, since the mixture's floor on variances would swamp a column of tiny values.
        self._scaling = Scaling.of(x)
        self._mixture = fit_mixture(self._scaling.standardised(x), rng)
        self.modes = len(self._mixture.means)

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        mixture, x = self._mixture, self._scaling.standardised(x)
        modes, left = np.zeros(len(x), np.intp), rng.random(len(x))
        for chances in mixture.posterior(x)[:-1]:
            left -= chances
            modes += left > 0
        scalars = (x - mixture.means[modes]) / (DEVIATIONS * mixture.deviations[modes])
        return np.clip(scalars, -0.99, 0.99), modes

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats:
        mixture = self._mixture
        x = np.clip(scalars, -1, 1) * DEVIATIONS * mixture.deviations[modes] + mixture.means[modes]
        return self._scaling.restored(x)


class Spiked:
    """Each of some sorted values is a mode of its own. Another coder covers the rest."""

    def __init__(self, spikes: Floats, rest: Coder | None) -> None:
        self._spikes, self._rest = spikes, rest
        self.modes = len(spikes) + (max(rest.modes, 1) if rest else 0)

    def encode(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        scalars, modes = np.zeros(len(x)), np.searchsorted(self._spikes, x)
        if self._rest:
            rest = ~np.isin(x, self._spikes)
            scalars[rest], own = self._rest.encode(x[rest], rng)
            modes[rest] = len(self._spikes) + (0 if own is None else own)
        return scalars, modes

    def decode(self, scalars: Floats, modes: Ints | None) -> Floats:
        assert modes is not None
        rest = modes >= len(self._spikes)
        x = np.append(self._spikes, 0.0).take(modes, mode="clip")
        if self._rest:
            x[rest] = self._rest.decode(scalars[rest], modes[rest] - len(self._spikes))
        return x
