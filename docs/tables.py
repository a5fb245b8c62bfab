"""Write the docs' reference tables from the declarations: `make docs`.

A table stands between the lines `<!-- declared: KIND [WHICH] -->` and `<!-- end -->`.
"""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from synthgrid.harness.catalogue import Record, catalogue

MARKED = re.compile(r"(<!-- declared: ([\w -]+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)
LIMITS = ("_ci_low", "_ci_high")


def declared(kind: str) -> list[Record]:
    """What else is installed beside synthgrid must not reach its docs."""
    return catalogue(kind, installed=False)


def generators(family: str) -> str:
    def family_of(traits: Record) -> str:
        return "private" if "private" in traits else "neural" if "gpu" in traits else "classical"

    return _classes(r for r in declared("generators") if family_of(r["traits"]) == family)


def tasks() -> str:
    return _table(
        {
            "Task": _code([r["name"]]),
            "Summary": r["summary"],
            "Default r": ", ".join(f"{each:g}" for each in r["traits"]["r"]),
            "The leaderboard shows": _code(r["traits"]["headline"]),
        }
        for r in declared("tasks")
    )


def defaults(task: str) -> str:
    [record] = (r for r in declared("tasks") if r["name"] == task)
    return f"The defaults are {_settings(record['params'])}.\n"


def metrics(group: str) -> str:
    """The confidence limits of a metric have no rows of their own."""
    records = declared("metrics")
    names = {r["name"] for r in records}
    limited = {name for name in names if names >= {name + end for end in LIMITS}}
    limits = {name + end for name in limited for end in LIMITS}
    return _table(
        {
            "Metric": _code([r["name"]]) + " ±" * (r["name"] in limited),
            "Summary": r["summary"],
            "Better": r["direction"] or "",
            "Ideal": "" if r["ideal"] is None else f"{r['ideal']:g}",
        }
        for r in records
        if r["group"] == group and r["name"] not in limits
    )


WRITERS: dict[str, Callable[..., str]] = {
    "generators": generators,
    "wrappers": lambda: _classes(declared("wrappers")),
    "adapters": lambda: _classes(declared("adapters")),
    "tasks": tasks,
    "defaults": defaults,
    "metrics": metrics,
}


def refreshed(text: str) -> str:
    """A page's text, with each of its tables written anew."""

    def write(found: re.Match[str]) -> str:
        kind, *which = found[2].split()
        return f"{found[1]}\n{WRITERS[kind](*which)}\n{found[4]}"

    return MARKED.sub(write, text)


def _classes(records: Iterable[Record]) -> str:
    return _table(
        {
            "Name": _code([r["name"]]),
            "Summary": r["summary"],
            "Parameters": _settings(r["params"]),
            "Traits": ", ".join(k if v is True else f"{k}={v}" for k, v in r["traits"].items()),
        }
        for r in records
    )


def _settings(params: Record) -> str:
    """As `--param` takes them."""

    def value(default: Any) -> str:
        return json.dumps(default, separators=(",", ":")).replace('"', "")

    return _code(f"{name}={value(default)}" for name, default in params.items())


def _code(items: Iterable[str]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def _table(records: Iterable[dict[str, str]]) -> str:
    """Columns that are empty throughout are left out."""
    rows = list(records)
    header = [key for key in rows[0] if any(row[key] for row in rows)]
    lines = [header, *([row[key].replace("|", r"\|") for key in header] for row in rows)]
    top, *body = ("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)
    return "\n".join([top, "|" + "---|" * len(header), *body, ""])


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
