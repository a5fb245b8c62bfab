"""Synthetic patients for the places that a trial lacks, arm by arm and stratum by stratum."""

import math
from typing import Self

import numpy as np

from ..data import Floats, Ints
from .sampling import SampleError, Sampler
from .split import Split

MOST_VALUES_A_DRAW = 20_000_000


class Places:
    """How many patients a refill needs in each group, that is, each arm of each stratum."""

    def __init__(self, split: Split) -> None:
        # Not the split, which remembers this object: a cycle would keep its tables in memory.
        self._schema, self._values, self._layout = split.schema, split.values, split.layout
        roles = split.schema.roles
        names = list(dict.fromkeys([*roles.arms, *roles.strata]))
        self._columns = [split.schema.position[name] for name in names]
        self._keys: list[tuple[Floats, Ints]] = []
        group = np.zeros(len(split.values), dtype=np.intp)
        arm = group
        for depth, j in enumerate(self._columns, start=1):
            levels, codes = np.unique(_filled(split.values[:, j]), return_inverse=True)
            reached, group = np.unique(group * len(levels) + codes, return_inverse=True)
            self._keys.append((levels, reached))
            arm = group if depth == len(roles.arms) else arm
        self.early = np.bincount(group)
        self._arm_of = np.zeros(len(self.early), dtype=np.intp)
        self._arm_of[group] = arm
        self._example = np.unique(group, return_index=True)[1]

        self.needed = np.zeros_like(self.early)
        self.reallocated = 0

    @classmethod
    def withheld(cls, split: Split) -> Self:
        """The places of the split's withheld patients.

        No generator can know a group that the early patients never reached. Its places go to the
        other strata of its arm, in proportion to their early patients, and count as `reallocated`.
        """
        places, arms = cls(split), len(split.schema.roles.arms)
        late = places.group_of(split.withheld_values)
        places.needed += np.bincount(late[late >= 0], minlength=len(places.early))
        places.reallocated = int(np.sum(late < 0))
        homeless = places._groups(split.withheld_values[late < 0], arms)
        if (homeless < 0).any():
            raise SampleError("an arm has no early patients to learn from; lower r")
        for code, count in enumerate(np.bincount(homeless).tolist()):
            places.needed += apportion(count, places.early * (places._arm_of == code))
        return places

    @classmethod
    def planned(cls, split: Split, arm_of: Ints, wanted: Ints) -> Self:
        """`wanted` more places in each arm, with strata in the proportions that it has so far."""
        places = cls(split)
        for arm, count in enumerate(wanted):
            places.needed += apportion(count, places.early * (arm_of[places._example] == arm))
        return places

    def fill(self, sampler: Sampler, first: Floats, refills: int, patience: float) -> Floats:
        """All refills, one after another, by rejection sampling that starts with `first`.

        It gives up after `patience` times the draws that a faithful generator would need.
        """
        wanted = self.needed * refills
        shares = self.early / self.early.sum()
        budget = math.ceil(patience * (wanted / shares).max())
        found = np.zeros_like(wanted)
        kept, kept_groups = [], []
        batch, drawn = first, 0
        while True:
            drawn += len(batch)
            groups = self.group_of(batch)
            if self._layout:
                groups[~self._layout.attended(batch).any(axis=1)] = -1
            rows = np.flatnonzero(groups >= 0)
            rows = rows[_places_in_line(groups[rows]) < (wanted - found)[groups[rows]]]
            kept.append(batch.take(rows, axis=0))
            kept_groups.append(groups[rows])
            found += np.bincount(groups[rows], minlength=len(found))
            if (found == wanted).all():
                break
            if drawn >= budget:
                raise SampleError(self._shortfall(drawn, found, wanted))
            # Enough for the group that is furthest behind, at the rate at which it has come.
            more = 1.3 * ((wanted - found) * drawn / (found + 1)).max() + 100
            batch = sampler.draw(int(min(more, budget - drawn, most_rows(batch.shape[1]))))
        refill = _places_in_line(np.concatenate(kept_groups)) % refills
        return np.concatenate(kept)[np.argsort(refill, kind="stable")]

    def group_of(self, patients: Floats) -> Ints:
        return self._groups(patients, len(self._columns))

    def _groups(self, values: Floats, depth: int) -> Ints:
        """Each row's group by the first `depth` columns; -1 if no early patient is in it."""
        group = np.zeros(len(values), dtype=np.intp)
        for j, (levels, reached) in zip(self._columns[:depth], self._keys, strict=False):
            codes = _find(levels, _filled(values[:, j]))
            known = (group >= 0) & (codes >= 0)
            group = _find(reached, np.where(known, group * len(levels) + codes, -1))
        return group

    def _shortfall(self, drawn: int, found: Ints, wanted: Ints) -> str:
        worst = int(np.argmax((wanted - found) / np.maximum(wanted, 1)))
        roles, example = (
            self._schema.roles,
            self._schema.decode(self._values[self._example[[worst]]]),
        )
        group = " and ".join(f"{arm} = {example[arm].iloc[0]}" for arm in roles.arms) or "the trial"
        if roles.strata:
            group += f" in one stratum of {', '.join(roles.strata)}"
        return (
            f"rejection sampling gave up after {drawn} draws with {found[worst]} of the "
            f"{wanted[worst]} patients needed for {group}, which holds {self.early[worst]} of the "
            f"{self.early.sum()} training patients. The generator loses this group; train it "
            "longer, use fewer strata, or raise the task's `patience`"
        )


def most_rows(columns: int) -> int:
    """The most rows to ask of a generator at once."""
    return max(MOST_VALUES_A_DRAW // columns, 1)


def _filled(values: Floats) -> Floats:
    return np.where(np.isnan(values), -np.inf, values)


def _find(ordered: Floats | Ints, values: Floats | Ints) -> Ints:
    at = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return np.where(ordered[at] == values, at, -1)


def _places_in_line(groups: Ints) -> Ints:
    """For each row, how many earlier rows are in its group."""
    sizes = np.bincount(groups)
    place = np.empty_like(groups)
    small = groups.astype(np.min_scalar_type(len(sizes)))  # NumPy sorts these in linear time.
    place[np.argsort(small, kind="stable")] = np.arange(len(groups))
    return place - (np.cumsum(sizes) - sizes)[groups]


def apportion(count: int, weights: Ints) -> Ints:
    """`count` whole places in proportion to `weights`, by largest remainders."""
    places, remainders = np.divmod(count * weights, weights.sum())
    places[np.argsort(-remainders, kind="stable")[: count - places.sum()]] += 1
    return np.asarray(places)
