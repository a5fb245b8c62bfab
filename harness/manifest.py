"""provenance.json: which cells are current, what they came from, and what computed them."""

import importlib.metadata
import json
import os
import platform
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import psutil

from ..data import InputError
from ..data.urls import Url, without_secrets
from ..tasks.analyses import effect_of
from .files import read, replacing

if TYPE_CHECKING:
    from .grid import Grid

FORMAT_VERSION = 1
FILE_NAME = "provenance.json"
SECRET = re.compile("key|token|secret|passw|credential|auth", re.IGNORECASE)
"""In the name of a parameter whose text is not stored. Results get committed and published."""


class Manifest(TypedDict):
    format_version: int
    spec: dict[str, Any]
    limits: dict[str, float | None]
    seeds: list[int]
    series: list[dict[str, Any]]
    generators: NotRequired[dict[str, str]]
    """The key of each, where the folder records it."""
    own_seeds: NotRequired[dict[str, list[int]]]
    """Of the generators that run on only some."""
    suites: NotRequired[list[str]]
    """Those whose shipped results join its leaderboard."""
    tasks: dict[str, dict[str, Any]]
    datasets: dict[str, dict[str, Any]]
    runs: list[dict[str, Any]]


def describe(grid: Grid, earlier: Manifest | None) -> Manifest:
    """The manifest of `grid`. It keeps the record of the earlier runs in the folder."""
    spec = _plain(grid.spec.model_dump(exclude_unset=True, exclude={"seeds"}))
    recipes = {series.task.name: series.task for series in grid.series}
    tasks = {
        name: {
            "key": recipes[name].key,
            "variants": task.variants,
            "headline": [
                {"name": m.name, "direction": m.direction, "worst": m.worst, "ideal": m.ideal}
                for m in task.shown()
            ],
        }
        for name, task in grid.tasks.items()
    }
    datasets = {
        dataset.name: {
            "hash": content,
            "patients": dataset.patients,
            "ordered": dataset.order is not None,
            "columns": {column.name: column.kind for column in dataset.schema.columns},
            "effects": {name: effect_of(analysis) for name, analysis in dataset.analyses.items()},
            **(
                {"null": dataset.simulation.truth(dataset.frame) == 0} if dataset.simulation else {}
            ),
        }
        for dataset, content in grid.datasets.items()
    }
    run = {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "spec": spec,
        "versions": _versions(),
        "hardware": {
            "system": platform.platform(),
            "cores": os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        },
    }
    return Manifest(
        format_version=FORMAT_VERSION,
        spec=spec,
        limits=grid.spec.limits.model_dump(),
        seeds=list(grid.seeds),
        series=[{**series.labels, "r": list(series.r)} for series in grid.series],
        generators={series.generator.name: series.generator.key for series in grid.series},
        own_seeds={s.generator.name: list(s.seeds) for s in grid.series if s.seeds},
        suites=[grid.spec.suite] if grid.spec.suite else [],
        tasks=tasks,
        datasets=datasets,
        runs=[*(earlier["runs"] if earlier else []), run],
    )


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE_NAME
    try:
        manifest: Manifest = json.loads(read(path))
        version = manifest["format_version"]
        if version == FORMAT_VERSION and Manifest.__required_keys__ - manifest.keys():
            raise KeyError
    except FileNotFoundError:
        raise InputError(f"{folder} holds no results. Name the --out folder of a run.") from None
    except InputError:
        raise
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged. Restore it, or use another folder.") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{folder} has results of format {version}. Upgrade synthgrid to open it.")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / FILE_NAME) as file:
        file.write(json.dumps(manifest, indent=1).encode())


def _plain(value: Any, path: tuple[str, ...] = ()) -> Any:
    """`value` for JSON. A DataFrame or other object is only named: it may hold patient rows."""
    if isinstance(value, dict):
        return {str(key): _plain(item, (*path, str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, path) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    if {"params", "sweep"} & {*path} and any(map(SECRET.search, path)):
        return "hidden"
    if isinstance(value, str | Path | Url) or hasattr(value, "isoformat"):
        return without_secrets(str(value))
    return f"<{getattr(value, '__qualname__', type(value).__name__)}>"


def _versions() -> dict[str, str]:
    required = [r for r in importlib.metadata.requires("synthgrid") or () if "extra ==" not in r]
    names = ["synthgrid", *(re.split(r"[^\w.-]", requirement)[0] for requirement in required)]
    versions = {name: importlib.metadata.version(name) for name in names}
    return {"python": platform.python_version(), **versions}
