"""Which cell of the new run answers to each cell of the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data import InputError, Ints, Mask
from ...data.errors import located
from ..ranking.merging import LINE, check_same_studies, choose, narrowed
from ..recipes import CONTROLS
from ..results import Results


@dataclass(frozen=True, eq=False)
class Pairing:
    """All its arrays are the baseline's lines by seeds."""

    new: Results
    old: Results
    names: dict[str, str]
    """Each generator of the baseline, with the one that is set against it."""
    line: Ints
    seed: Ints
    """The places in the new run; -1 where it has none."""

    @classmethod
    def of(cls, new: Results, old: Results, generators: Sequence[str], against: str | None) -> Self:
        with located("the runs are not comparable"):
            check_same_studies(new, old)
        names = _names(new, old, generators, against)
        old = narrowed(old, old.lines["generator"].isin(names).to_numpy())
        wanted = old.lines.assign(generator=old.lines["generator"].map(names))
        places = [pd.MultiIndex.from_frame(lines[LINE]) for lines in (new.lines, wanted)]
        seed = pd.Index(new.seeds).get_indexer(pd.Index(old.seeds))
        pairing = cls(new, old, names, places[0].get_indexer(places[1]), seed)
        if not old.done.any():
            raise InputError("the baseline has no finished cell of these generators. Run it first.")
        if not pairing.moved(new.planned, False).any():
            raise InputError(
                "the runs are not comparable: they share no task, dataset, generator, r and seed. "
                "Run one spec for both, or pair two names with --generator and --against."
            )
        return pairing

    def moved(self, cells: Any, absent: Any) -> Any:
        """An array of the new run, in the places of the baseline."""
        there = (self.line >= 0)[:, None] & (self.seed >= 0)
        return np.where(there, cells[self.line][:, self.seed], absent)

    @cached_property
    def missing(self) -> Mask:
        return np.asarray(self.old.done & ~self.moved(self.new.done, False))

    @cached_property
    def newly_failed(self) -> Mask:
        return np.asarray(self.old.done & ~self.old.failed & self.moved(self.new.failed, False))

    @cached_property
    def sound(self) -> Mask:
        """The cells that both runs scored. A mended failure must not offset a worsening."""
        return self.old.done & ~(self.old.failed | self.missing | self.newly_failed)


def _names(
    new: Results, old: Results, generators: Sequence[str], against: str | None
) -> dict[str, str]:
    if against is not None:
        if len(generators) != 1:
            raise InputError("--against is set against one generator. Name it with --generator.")
        choose(new, "generator", generators)
    with located("the baseline"):
        chosen = old.lines["generator"][
            choose(old, "generator", [against] if against else generators)
        ]
    if against is not None:
        return {against: generators[0]}
    names = {name: name for name in chosen.unique() if generators or name not in CONTROLS}
    if not names:
        raise InputError("the baseline has only the controls. Add a generator to its spec.")
    return names
