"""The membership game: many fits with and without one patient, and an attack on the output."""

import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...data import InputError, SynthgridError
from ...data.settings import signature_of, validating
from ...metrics.distinguishing import Bound, best_attack
from ...tasks import Status
from ...tasks.probe import PREFIX, Probe, worlds
from ..entries import check_seed, one_generator
from ..recipes import lacks_budget
from ..runner import run
from ..spec import MAX_SEEDS, GeneratorEntry

SHORT_FIT = {"updates": 30, "batch_size": 40, "generator_lr": 3e-3, "discriminator_lr": 3e-3}
"""It learns fast, so that a leak has time to show."""
FEWEST_FITS = 40
LARGEST_DELTA = 0.01
"""A larger one would excuse any leak."""
_NAME = "audited"


@dataclass(frozen=True)
class Audit:
    """With 95% confidence, the generator's epsilon is at least `bound.epsilon`."""

    generator: str
    params: dict[str, Any]
    claimed_epsilon: float
    delta: float
    fits: int
    failed: int
    """A failure is an outcome like any other, and the attacks see it."""
    bound: Bound

    @property
    def refuted(self) -> bool:
        return self.bound.epsilon > self.claimed_epsilon


def audit(
    generator: Any,
    *,
    epsilon: float | None = None,
    fits: int = 1000,
    patients: int = 10,
    seed: int = 0,
    address: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Audit:
    """Fit a generator `fits` times in all to a made-up table, half of them with an outlier added.

    `epsilon` is the claim to test, and is passed to a generator that takes it. Without it, the
    claim is what the generator reports, or else 1. A neural generator gets a short fit unless its
    entry sets a budget.
    """
    check_seed(seed)
    if not (FEWEST_FITS <= fits <= MAX_SEEDS and 2 <= patients <= 100_000):
        raise InputError(f"give {FEWEST_FITS} to {MAX_SEEDS:,} fits, and 2 to 100,000 patients.")
    if epsilon is not None and not 0 < epsilon < np.inf:
        raise InputError("epsilon must be above 0.")
    recipe = one_generator(generator)
    with validating():
        entry = GeneratorEntry.model_validate(generator)
    accepted, params = signature_of(recipe.cls).parameters, dict(entry.params)
    if lacks_budget(entry, recipe):
        params = {key: value for key, value in SHORT_FIT.items() if key in accepted} | params
    if epsilon is not None and "epsilon" in accepted:
        params = {"epsilon": epsilon} | params
    each = fits // 2
    spec = {
        "generators": [{"name": _NAME, "use": entry.target, "params": params, "wrap": entry.wrap}],
        "datasets": worlds(patients),
        "tasks": [Probe],
        "seeds": range(seed * MAX_SEEDS, seed * MAX_SEEDS + each),
    }
    with tempfile.TemporaryDirectory() as folder:
        scores = run(spec, folder, address=address, workers=workers, progress=progress).scores
    scores = scores[scores["generator"] == _NAME]
    table = scores.pivot(index=["dataset", "seed"], columns="metric", values="value")
    failed = table[Probe.headline[0]].isna()
    if failed.all():
        reason = scores.loc[scores["status"] != Status.OK, "reason"].iloc[0]
        raise SynthgridError(f"every fit of {recipe.name} failed: {reason}")

    seen = table.filter(regex=f"^{PREFIX}").rename(columns=lambda name: name.removeprefix(PREFIX))
    seen = seen.assign(**{"whether the fit failed": failed})
    reported = table.reindex(columns=["epsilon", "delta"]).max()
    claim = min(pd.Series([epsilon, reported["epsilon"]], dtype=float).dropna(), default=1.0)
    delta = 0.0 if np.isnan(reported["delta"]) else min(float(reported["delta"]), LARGEST_DELTA)
    bound = best_attack(seen.xs("with"), seen.xs("without"), delta)  # type: ignore[arg-type]
    return Audit(recipe.name, params, claim, delta, 2 * each, int(failed.sum()), bound)
