"""A trial's real patients with several refills, and the analyses of them combined."""

import numpy as np

from ..data import Analysis, Floats
from . import combining
from .analyses import Analyser, Undefined
from .combining import Outcome, attempt
from .refill import Places
from .split import Split

RULES = ("calibrated", "published")


class Augmented:
    """`synthetic` holds `m` refills of `places`, one after another."""

    def __init__(self, split: Split, places: Places, synthetic: Floats, m: int) -> None:
        self._split, self._places, self._m = split, places, m
        self.refill = np.repeat(np.arange(m), len(synthetic) // m)
        """For each synthetic patient."""
        patients = np.concatenate([split.values, synthetic])
        self.rows, self.patient = split.rows(patients)
        self.source = np.concatenate([np.full(len(split.values), -1), self.refill])
        """Each patient's refill, or -1 for a real one."""
        self._group = places.group_of(patients)

    def analyser(self, analysis: Analysis) -> Analyser:
        split = self._split
        return Analyser(analysis, split.row_schema, self.rows, self.patient, split.dataset.id)

    def combined(self, analysis: Analysis) -> dict[str, Outcome]:
        """By rule."""
        analyser, places, m = self.analyser(analysis), self._places, self._m
        arms = analyser.patients(np.ones(len(self.patient), dtype=bool))
        counts = np.zeros((m + 1, len(arms), len(places.early)), dtype=np.intp)
        for arm, analysed in enumerate(arms):
            np.add.at(counts[:, arm], (self.source[analysed], self._group[analysed]), 1)
        added, real = counts[:-1], counts[-1]
        due = m * (real * places.needed / places.early).sum()
        if 2 * added.sum() < due:  # Or blank refills would score as well as the real control.
            reason = "synthetic patients have complete data under half as often as real ones"
            return dict.fromkeys(RULES, Undefined(reason))

        refits, faults, of_row = [], [], self.source[self.patient]
        for refill in range(m):
            try:
                refits.append(analyser.fit((of_row < 0) | (of_row == refill)))
            except Undefined as fault:
                faults.append(fault)
        if faults:  # The mean of the other refills would be a mean over survivors.
            reason = f"{faults[0]} (in {len(faults)} of {m} augmented trials)"
            return dict.fromkeys(RULES, Undefined(reason))
        return {
            "calibrated": attempt(combining.calibrated, refits, real, real + added, analysis.alpha),
            "published": combining.published(refits, analysis.alpha),
        }
