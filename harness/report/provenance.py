"""Where the results came from, less paths, secrets and the datasets' filters."""

import json
import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from ..manifest import SECRET, Manifest
from ..render import Page

_SECRET = re.compile(f"{SECRET.pattern}|command", SECRET.flags)
_FOLDERS = re.compile(r"""(?<![\w/\\])(\w+:|~|\.+)?[/\\]([^'",;]*[/\\])?(?=\S)""")
"""All but the last part of a path or a URL. A unit such as mg/dL is neither."""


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


def _plain(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _plain(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, key) for item in value]
    if not isinstance(value, str) or key == "name":
        return value
    if key == "use":
        return PureWindowsPath(value).name
    return "hidden" if _SECRET.search(key) else _FOLDERS.sub("", value)


def without_paths(page: Page) -> Page:
    """Of the last column."""
    return page._replace(rows=[[*row[:-1], _FOLDERS.sub("", row[-1])] for row in page.rows])
