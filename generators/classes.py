"""The classes of a table's rows, for the methods that treat each class apart."""

from collections.abc import Sequence

import numpy as np

from ..data import Floats, Ints, Schema


def class_columns(schema: Schema) -> list[str]:
    """The target, or else a trial's arm and first outcome."""
    roles = schema.roles
    return [roles.target] if roles.target else [*roles.arms, *roles.outcomes[:1]]


def classes_of(schema: Schema, values: Floats, names: Sequence[str]) -> Ints:
    """Each row's class, counted from 0. A number is split at its median."""
    classes = np.zeros(len(values), np.intp)
    for name in names:
        key = values[:, schema.position[name]]
        if not (schema[name].discrete or np.isnan(key).all()):
            key = np.where(np.isnan(key), np.nan, key > np.nanmedian(key))
        codes = np.nan_to_num(key + 1).astype(np.intp)
        classes = np.unique(classes * (codes.max() + 1) + codes, return_inverse=True)[1]
    return classes


def members(classes: Ints) -> list[Ints]:
    """The rows of each class."""
    return np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
