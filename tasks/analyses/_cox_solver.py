"""Newton's method on Cox's partial likelihood, compiled when this module is imported."""

import math

import numpy as np
from numba import njit

from ...data import Floats, Ints

MOST_ITERATIONS = 100
TOLERANCE = 1e-11


@njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _derivatives(
    time: Floats,
    event: Floats,
    count: Floats,
    x: Floats,
    stratum: Ints,
    beta: Floats,
    score: Floats,
    info: Floats,
) -> float:
    """The log likelihood. Fills `score` and the lower triangle of `info`.

    Rows come by stratum and then from the latest time, so that each risk set extends the last.
    """
    n, p = x.shape
    score[:] = 0.0
    info[:] = 0.0
    risk1, risk2 = np.zeros(p), np.zeros((p, p))
    tied1, tied2 = np.zeros(p), np.zeros((p, p))
    mean = np.zeros(p)
    risk0 = tied0 = died = likelihood = 0.0
    deaths = 0
    for i in range(n):
        if i and stratum[i] != stratum[i - 1]:
            risk0 = 0.0
            risk1[:] = 0.0
            risk2[:] = 0.0
        eta = 0.0
        for a in range(p):
            eta += x[i, a] * beta[a]
        weight = count[i] * math.exp(eta)
        risk0 += weight
        for a in range(p):
            risk1[a] += weight * x[i, a]
            for b in range(a + 1):
                risk2[a, b] += weight * x[i, a] * x[i, b]
        if event[i]:
            deaths += 1
            died += count[i]
            likelihood += count[i] * eta
            tied0 += weight
            for a in range(p):
                score[a] += count[i] * x[i, a]
                tied1[a] += weight * x[i, a]
                for b in range(a + 1):
                    tied2[a, b] += weight * x[i, a] * x[i, b]
        if deaths == 0 or (i + 1 < n and time[i + 1] == time[i] and stratum[i + 1] == stratum[i]):
            continue
        each = died / deaths
        for k in range(deaths):  # Efron: the tied deaths leave the risk set by equal parts.
            gone = k / deaths
            total = risk0 - gone * tied0
            likelihood -= each * math.log(total)
            for a in range(p):
                mean[a] = (risk1[a] - gone * tied1[a]) / total
                score[a] -= each * mean[a]
                for b in range(a + 1):
                    square = (risk2[a, b] - gone * tied2[a, b]) / total
                    info[a, b] += each * (square - mean[a] * mean[b])
        deaths = 0
        tied0 = died = 0.0
        for a in range(p):
            tied1[a] = 0.0
            for b in range(a + 1):
                tied2[a, b] = 0.0
    return likelihood


@njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _newton_step(info: Floats, score: Floats, step: Floats) -> float:
    """Solve for `step` by elimination, and return the information left for the last term.

    A term with no information of its own stays where it is: it repeats earlier terms, is constant
    in each stratum, or has run off to infinity.
    """
    p = len(score)
    for j in range(p):
        if not info[j, j] > 1e-8:
            info[j, j] = 0.0
            continue
        for a in range(j + 1, p):
            factor = info[a, j] / info[j, j]
            score[a] -= factor * score[j]
            for b in range(j + 1, a + 1):
                info[a, b] -= factor * info[b, j]
    for j in range(p - 1, -1, -1):
        rest = score[j]
        for a in range(j + 1, p):
            rest -= info[a, j] * step[a]
        step[j] = rest / info[j, j] if info[j, j] else 0.0
    return float(info[p - 1, p - 1])


@njit(  # type: ignore[untyped-decorator]
    "Tuple((f8, f8, b1))(f8[:], f8[:], f8[:], f8[:, :], intp[:], intp[:])",
    cache=True,
    error_model="numpy",
)
def solve(
    time: Floats, event: Floats, count: Floats, x: Floats, stratum: Ints, order: Ints
) -> tuple[float, float, bool]:
    """The last term's coefficient, its standard error, and whether the search converged.

    `order` sorts the rows by stratum and then by falling time. `count` holds their weights.
    """
    n, p = x.shape
    times, events, strata, z = np.empty(n), np.empty(n), np.empty(n, np.intp), np.empty((n, p))
    counts = np.empty(n)
    for i in range(n):
        times[i], events[i], strata[i] = time[order[i]], event[order[i]], stratum[order[i]]
        counts[i] = count[order[i]]
    spread = 1.0
    for a in range(p):
        centre = squares = 0.0
        for i in range(n):
            centre += (x[i, a] - x[0, a]) / n
        for i in range(n):
            z[i, a] = x[order[i], a] - x[0, a] - centre
            squares += z[i, a] ** 2
        spread = math.sqrt(squares / n) if squares else 1.0
        for i in range(n):
            z[i, a] /= spread

    beta, step, score, info = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros((p, p))
    best, information = -math.inf, 0.0
    for _ in range(MOST_ITERATIONS):
        likelihood = _derivatives(times, events, counts, z, strata, beta, score, info)
        margin = TOLERANCE * (1 + abs(likelihood))
        if not (math.isfinite(likelihood) and likelihood > best - margin):
            for a in range(p):  # The step overshot, so take half of it back.
                step[a] /= 2
                beta[a] -= step[a]
            continue
        information = _newton_step(info, score, step)
        for a in range(p):
            beta[a] += step[a]
        if likelihood < best + margin:
            return beta[p - 1] / spread, 1 / (math.sqrt(information) * spread), True
        best = likelihood
    return beta[p - 1] / spread, 1 / (math.sqrt(information) * spread), False
