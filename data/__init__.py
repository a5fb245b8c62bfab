"""Schemas, readers and dataset cards, and the plumbing that all layers above share."""

from .card import Analysis, Arm, Card, Target, Variable, card_names, trial_names
from .dataset import Dataset, load_dataset
from .errors import InputError, SynthgridError
from .kinds import ColumnSpec, Kind
from .schema import Column, Floats, Ints, Mask, Roles, Schema

__all__ = [
    "Analysis",
    "Arm",
    "Card",
    "Column",
    "ColumnSpec",
    "Dataset",
    "Floats",
    "InputError",
    "Ints",
    "Kind",
    "Mask",
    "Roles",
    "Schema",
    "SynthgridError",
    "Target",
    "Variable",
    "card_names",
    "load_dataset",
    "trial_names",
]
