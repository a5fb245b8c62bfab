"""What a trial's recruitment order allows, and whether the effect drifts along it."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from ..data import Dataset, InputError
from .analyses import Analyser, model_of
from .combining import attempt
from .effects import interval_scores
from .protocol import Score, Slot, Status
from .split import Withholding

FEWEST_PATIENTS = 10
FEWEST_IN_AN_ARM = 2
INTERACTION = tuple(f"order_interaction{end}" for end in ("", "_se", "_ci_low", "_ci_high"))


def check_recruitment(dataset: Dataset, withhold: Withholding, fractions: Iterable[float]) -> None:
    """Refuse an order or an r that would leave too little of the trial, or of one arm."""
    arms = {name: dataset.per_patient(name).astype(np.intp) for name in dataset.schema.roles.arms}
    for name, codes in arms.items():
        if dataset.order is not None and dataset.patients >= FEWEST_PATIENTS:
            changes = np.count_nonzero(np.diff(codes[np.argsort(dataset.order, kind="stable")]))
            if changes < len(np.unique(codes)) and np.ptp(dataset.order):
                raise InputError(
                    f"the `order` column runs through the arms of '{name}' one after another, so "
                    "it is not the order of recruitment. Leave `order` out to withhold at random."
                )
    for r in fractions:
        withheld = withhold(dataset, r, 0)
        if not withheld.any():
            raise InputError(f"r = {r} withholds no patient. Raise it.")
        if np.sum(~withheld) < FEWEST_PATIENTS:
            raise InputError(
                f"r = {r} leaves {np.sum(~withheld)} patients, and the minimum is "
                f"{FEWEST_PATIENTS}. Lower r, or use a larger trial."
            )
        for name, codes in arms.items():
            early = np.bincount(codes, weights=~withheld)[np.unique(codes)]
            if early.min() < FEWEST_IN_AN_ARM:
                level = dataset.schema[name].levels[np.unique(codes)[early.argmin()]]
                raise InputError(
                    f"r = {r} leaves {early.min():.0f} patients with {name} = {level}, and the "
                    f"minimum is {FEWEST_IN_AN_ARM}. Lower r, check `order`, or leave that arm "
                    "out with `where`."
                )


def order_interaction(dataset: Dataset, name: str) -> list[Score]:
    """The arm x recruitment-order term of the full trial, with order running from 0 to 1."""
    analysis = dataset.analyses[name]
    slots = [Slot(metric, name) for metric in INTERACTION]
    if dataset.order is None:
        return [slot.lacking(Status.SKIPPED, "the dataset names no `order`") for slot in slots]
    if "covariates" not in model_of(analysis).takes:
        return [slot.lacking(Status.SKIPPED, "the model is no regression") for slot in slots]
    order = (dataset.order - 1) / (dataset.patients - 1)
    found = attempt(Analyser.of(dataset, analysis).interaction, order[dataset.patient])
    return interval_scores(partial(Slot, analysis=name), found, INTERACTION)
