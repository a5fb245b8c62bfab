"""Whether a synthetic table repeats training patients more than fresh real rows do."""

from typing import NamedTuple

import numpy as np

from ..data import Floats, Ints, Mask
from .comparison import Comparison, Table

NEAR = 0.25
"""A near copy is this much closer to a patient than the closest other patient is."""


class Excess(NamedTuple):
    """Two shares, and the chance of so large an excess of the first, by Fisher's exact test."""

    found: float
    fresh: float
    p: float

    @property
    def clear(self) -> bool:
        """A large excess counts on less evidence, since a small holdout cannot give more."""
        return self.p < (0.1 if self.found - self.fresh > 0.2 else 0.01)

    @classmethod
    def of(cls, found: Mask, fresh: Mask) -> Excess:
        from scipy.stats import hypergeom

        total, hits = len(found) + len(fresh), found.sum() + fresh.sum()
        p = hypergeom.sf(found.sum() - 1, total, hits, len(found))
        return cls(float(found.mean()), float(fresh.mean()), float(p))


def _kinds(values: Floats) -> Ints:
    """Equal rows get equal numbers."""
    rows = np.ascontiguousarray(np.nan_to_num(values, nan=np.inf) + 0.0)
    return np.unique(rows.view(f"V{rows.shape[1] * 8}"), return_inverse=True)[1].ravel()


def repeats_rows(tables: Comparison) -> bool:
    """Whether many real rows have a twin, where columns so varied would give next to none."""

    def twinned(values: Floats) -> float:
        kind = _kinds(values)
        return float(np.mean(np.bincount(kind)[kind] > 1))

    real = np.concatenate([tables.real.values, tables.holdout.values])
    found = twinned(real)
    return found > 0.3 and found > 5 * twinned(tables.reference.rng(9).permuted(real, axis=0))


def exact_copies(tables: Comparison) -> Excess:
    """Synthetic rows equal to a training patient, and fresh real rows that are.

    Each training row stands in as a fresh one against the others, which tells far more than the
    holdout alone. Where many rows match by chance, patients with no twin give the clearer sign.
    """
    parts = (tables.real.values, tables.synthetic.values, tables.holdout.values)
    kind = _kinds(np.concatenate(parts))
    real, synthetic, holdout = np.split(kind, np.cumsum([*map(len, parts[:2])]))
    twins = np.bincount(real, minlength=len(kind))
    found, fresh = twins[synthetic], np.append(twins[real] - 1, twins[holdout])
    return min(
        Excess.of(found > 0, fresh > 0), Excess.of(found == 1, fresh == 1), key=lambda e: e.p
    )


def near_copies(tables: Comparison) -> Excess:
    """Training patients who have a near copy; and held-out patients who have one, by chance."""

    def closest(table: Table, other: Table) -> Floats:
        return table.nearest(other).distances[:, int(table is other)]

    def copied(table: Table) -> Mask:
        spacing = np.minimum(closest(table, tables.real), closest(table, tables.holdout))
        return np.asarray(closest(table, tables.synthetic) < NEAR * spacing)

    return Excess.of(copied(tables.real), copied(tables.holdout))
