"""The speed of matching."""

import numpy as np
from timing import seconds, show, show_limit

from synthgrid.tasks.matching._greedy import Candidates


def greedy(seekers, candidates, caliper):
    return Candidates(candidates).partners(seekers, caliper)


def scanning(seekers, candidates, caliper):
    """The usual way in NumPy: each seeker scans all the candidates."""
    candidates, partners = candidates.copy(), np.full(len(seekers), -1)
    for seeker in np.argsort(-seekers, kind="stable"):
        nearest = np.abs(candidates - seekers[seeker]).argmin()
        if abs(candidates[nearest] - seekers[seeker]) <= caliper:
            partners[seeker], candidates[nearest] = nearest, np.inf
    return partners


def pairs():
    rng = np.random.default_rng(0)
    for name, digits in (("distinct", 17), ("tied", 2)):
        times = []
        for scale in (1, 10, 100):
            scores = rng.beta(3, 2, 2_000 * scale), rng.beta(2, 3, 50_000 * scale)
            problem = (*(own.round(digits) for own in scores), 0.05)
            times.append(seconds(lambda problem=problem: greedy(*problem), 5))
            if scale == 1:
                label = f"matching 2,000 against 50,000, {name} scores"
                show_limit(label, times[0], 0.01)
                show(label, times[0], seconds(lambda problem=problem: scanning(*problem), 3), 2)
        print(f"  at 10 and 100 times the size: {times[1] * 1e3:.0f} and {times[2] * 1e3:.0f} ms")
