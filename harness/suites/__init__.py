"""Suites: fixed grids that ship with their results. Each is a results folder with its spec.

A released suite never changes, since users' results are ranked against it. Add the next version.
"""

from pathlib import Path
from typing import Any

from ...data import InputError
from ...data.errors import suggest
from ...data.settings import read_yaml

FIXED = ("datasets", "tasks", "r", "seeds")
_SPEC = "spec.yaml"


def suite_folder(name: object) -> Path:
    folders = {spec.parent.name: spec.parent for spec in Path(__file__).parent.glob(f"*/{_SPEC}")}
    if str(name) not in folders:
        raise InputError(f"unknown suite '{name}'. {suggest(str(name), sorted(folders))}")
    return folders[str(name)]


def fixed_keys(name: object) -> dict[str, Any]:
    """What a suite sets in a spec that names it."""
    spec = read_yaml(suite_folder(name) / _SPEC)
    assert isinstance(spec, dict)
    return {key: spec[key] for key in FIXED if key in spec}
