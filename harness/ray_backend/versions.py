"""What a driver and its workers must agree on, since their scores are stored under one key."""

import hashlib
import importlib.metadata
import platform
from functools import cache
from pathlib import Path

from ...data import InputError

_ROOT = Path(__file__).parents[2]
_LAYERS = ("data", "generators", "metrics", "tasks", "harness")
_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "torch")
_SOURCE, _PLACE = "synthgrid's source", "place"


@cache
def versions() -> dict[str, str]:
    """Ray itself compares its own version and Python's."""
    digest = hashlib.blake2b(digest_size=4)
    for file in sorted(file for layer in _LAYERS for file in (_ROOT / layer).rglob("*.py")):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return {
        "synthgrid": importlib.metadata.version("synthgrid"),
        _SOURCE: digest.hexdigest(),
        **{name: ".".join(importlib.metadata.version(name).split(".")[:2]) for name in _LIBRARIES},
        _PLACE: f"{platform.node()}:{_ROOT}",
    }


def mismatch(driver: dict[str, str]) -> str:
    """How this worker differs from its driver; empty if it does not."""
    own = versions()
    # The driver's very files may be edited during a run, as any checkout's may.
    ignored = (_PLACE, _SOURCE) if own[_PLACE] == driver.get(_PLACE) else (_PLACE,)
    differing = [name for name in own if name not in ignored and own[name] != driver.get(name)]
    return "; ".join(f"{name} is {own[name]} there, {driver.get(name)} here" for name in differing)


def refusal(differences: str) -> InputError:
    return InputError(
        f"a worker does not match the driver: {differences}. Install the same versions on every "
        "node, and run the same command."
    )
