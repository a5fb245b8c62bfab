"""opacus' Renyi accountant, held to one order.

A budget here is rho: the Renyi divergence over its order, as in zCDP. The order depends on epsilon
and delta alone, so each step of a fit may be planned on the noisy results of those before it.
"""

import functools
import logging
import warnings
from unittest import mock

import numpy as np

with mock.patch.object(logging, "basicConfig"):  # opacus would configure the caller's logging.
    from opacus.accountants.analysis import rdp

ORDERS = [*np.arange(11, 60) / 10, *range(6, 64), *np.geomspace(64, 1000, 60).round()]
LEAST_NOISE = 0.2


def epsilon_of(rho: float, order: float, delta: float) -> float:
    with warnings.catch_warnings(action="ignore"):  # That the only order is an extreme one.
        return float(rdp.get_privacy_spent(orders=[order], rdp=[order * rho], delta=delta)[0])


@functools.cache
def allowance(epsilon: float, delta: float) -> tuple[float, float]:
    """The largest rho that keeps within epsilon and delta, and the order at which it does."""
    return max(((epsilon - epsilon_of(0, a, delta)) / a * (1 - 1e-9), float(a)) for a in ORDERS)


def rho_of_step(rate: float, noise: float, order: float) -> float:
    """Of the Gaussian mechanism on a Poisson sample."""
    return float(
        rdp.compute_rdp(q=rate, noise_multiplier=noise, steps=1, orders=[order])[0] / order
    )


@functools.cache
def noise_for(rho: float, rate: float, order: float) -> float:
    """The least noise multiplier, to a part in a thousand, under which a step costs `rho`."""
    low, high = LEAST_NOISE, max((2 * rho) ** -0.5, LEAST_NOISE)
    while high > 1.001 * low:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if rho_of_step(rate, middle, order) <= rho else (middle, high)
    return float(high)
