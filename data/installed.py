"""The plug-ins that installed packages name in their entry points.

One is imported only when it is named or listed, so a broken one costs nobody else.
"""

import sys
import warnings
from collections.abc import Callable, Container, Iterator
from contextlib import redirect_stdout
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path

from .errors import InputError, located
from .plugins import Plugin, find_plugin


def installed_names(noun: str) -> list[str]:
    return sorted(_points(noun).names)


def find_installed(noun: str, name: str) -> Plugin | None:
    points = _points(noun).select(name=name)
    if not points:
        return None
    owners = " and ".join(sorted(map(_owner, points)))
    if len({point.value for point in points}) > 1:
        raise InputError(f"{owners} each install a {noun} '{name}'. Write it as module:Name.")
    # What it prints on import must not land among the results.
    with located(f"the {noun} '{name}' of {owners}"), redirect_stdout(sys.stderr):
        return find_plugin(next(iter(points)).value.partition("[")[0].replace(" ", ""), Path())


def survey[T](noun: str, taken: Container[str], describe: Callable[[str], T]) -> Iterator[T]:
    """What `describe` makes of each installed name. One that cannot be used is a warning."""
    for name in installed_names(noun):
        try:
            if name in taken:
                raise InputError("a built-in one has that name. Write it as module:Name.")
            yield describe(name)
        except InputError as error:
            warnings.warn(f"the installed {noun} '{name}' is left out: {error}", stacklevel=1)


def _points(noun: str) -> EntryPoints:
    return entry_points(group=f"synthgrid.{noun}s")


def _owner(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.value
