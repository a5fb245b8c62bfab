"""Where the results came from, less paths and filters, which may name people or patients."""

import json
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from ..manifest import Manifest
from ..render import Page


def provenance_pages(manifest: Manifest) -> Iterator[Page]:
    for key in ("generators", "tasks"):
        entries = {
            json.dumps(_plain(entry)): _plain(entry) for entry in manifest["spec"].get(key, ())
        }
        rows = [_entry(entry) for entry in entries.values()]
        if rows:
            yield Page(key.capitalize(), ["name", "method", "settings"], rows)
    yield Page(
        "Datasets",
        ["name", "kind", "patients", "columns", "content hash"],
        [
            [
                name,
                "simulated" if "null" in d else "real",
                f"{d['patients']:,}",
                str(len(d["columns"])),
                d["hash"],
            ]
            for name, d in manifest["datasets"].items()
        ],
    )
    runs = {}
    for run in reversed(manifest["runs"]):
        machine = "{system}, {cores} cores, {memory_gb} GB".format(**run["hardware"])
        versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
        runs[machine, versions] = [run["started"][:10], machine, versions]
    yield Page("Runs", ["first started", "driver", "versions"], sorted(runs.values()))


def _entry(entry: dict[str, Any]) -> list[str]:
    settings = {key: value for key, value in entry.items() if key not in ("name", "use")}
    method = str(entry.get("use") or entry.get("name"))
    shown = json.dumps(settings, ensure_ascii=False)[1:-1].replace('"', "")
    return [entry.get("name") or method, method, shown or "defaults"]


def _plain(value: Any) -> Any:
    """With each path cut to its last part."""
    if isinstance(value, dict):
        return {key: item if key == "name" else _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_plain, value)]
    return PureWindowsPath(value).name if isinstance(value, str) else value
