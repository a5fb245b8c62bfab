"""What the tasks that score against a random holdout have in common."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..data import Dataset, InputError, Mask
from ..data.errors import Undefined
from ..data.fingerprint import fingerprint
from ..metrics import Inapplicable, Reference, Study
from .protocol import Score, Slot, Status, Task
from .split import Split, kept_of, stream

FEWEST_TRAINING, FEWEST_HELD_OUT = 10, 2


@dataclass(frozen=True)
class HeldOutAtRandom:
    """A simple random sample, so that training and held-out patients are exchangeable."""

    def __call__(self, dataset: Dataset, r: float, seed: int) -> Mask:
        n = dataset.patients
        return np.random.default_rng(stream("holdout", n, seed)).permutation(n) >= kept_of(n, r)


class HoldoutTask(Task):
    def withholding(self, dataset: Dataset) -> HeldOutAtRandom:
        return HeldOutAtRandom()

    def check(self, dataset: Dataset, r: Iterable[float]) -> None:
        Study.of(dataset, dataset.schema)
        for fraction in r:
            kept = kept_of(dataset.patients, fraction)
            if kept < FEWEST_TRAINING or dataset.patients - kept < FEWEST_HELD_OUT:
                raise InputError(
                    f"r = {fraction} leaves {kept} patients to train on and holds out "
                    f"{dataset.patients - kept}; the minimum is {FEWEST_TRAINING} and "
                    f"{FEWEST_HELD_OUT}. Change r, or use a larger table."
                )


def reference_of(split: Split, max_queries: int | None = None) -> Reference:
    seed = stream(fingerprint(np.packbits(split.withheld)))
    study = Study.of(split.dataset, split.schema)
    return Reference(split.schema, split.values, split.withheld_values, study, seed, max_queries)


def without_value(slot: Slot, fault: Undefined | Inapplicable) -> Score:
    skipped = isinstance(fault, Inapplicable)
    return slot.lacking(Status.SKIPPED if skipped else Status.UNDEFINED, str(fault))
