"""Named declarations, found by importing the modules of one package."""

import importlib
import pkgutil
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from .errors import InputError, suggest
from .installed import find_installed, installed_names
from .plugins import Plugin, find_plugin, is_reference


class Registry[T]:
    """What the modules of `package` declare. A new module needs no entry anywhere else.

    Every module is imported on the first look-up, so heavy libraries belong inside functions.
    A module whose name, or whose package's, starts with an underscore may import anything.
    """

    def __init__(self, noun: str, package: str) -> None:
        self.noun = noun
        self._package = package
        self._items: dict[str, T] = {}
        self._foreign: set[str] = set()
        self._searched = False

    def add(self, name: str, item: T) -> T:
        """A plug-in may declare its own name again, since each edit of it is imported anew."""
        foreign = _importing().partition(".")[0] != __name__.partition(".")[0]
        if name in (self.built_in() if foreign else self._items):
            raise ValueError(f"the {self.noun} '{name}' is declared twice")
        if foreign:
            self._foreign.add(name)
        self._items[name] = item
        return item

    def declare(self, name: str) -> Callable[[T], T]:
        """`add`, as a decorator."""
        return partial(self.add, name)

    def all(self) -> dict[str, T]:
        """By name."""
        if not self._searched:
            path = importlib.import_module(self._package).__path__
            for module in pkgutil.walk_packages(path, f"{self._package}."):
                if "._" not in module.name:
                    importlib.import_module(module.name)
            self._searched = True
        return dict(sorted(self._items.items()))

    def built_in(self) -> dict[str, T]:
        return {name: item for name, item in self.all().items() if name not in self._foreign}

    def __getitem__(self, name: str) -> T:
        if name not in self._items and name not in self.all():
            raise self._unknown(name, ())
        return self._items[name]

    def find(self, use: Any, folder: Path, others: Iterable[str] = ()) -> T | Plugin:
        """What a spec's `use` stands for. `others` are further names to suggest."""
        if is_reference(use):
            return find_plugin(use, folder)
        if use not in self.built_in() and (plugin := find_installed(self.noun, use)):
            return plugin
        if use not in self._items:
            raise self._unknown(use, [*others, *installed_names(self.noun)])
        return self._items[use]

    def _unknown(self, name: str, others: Iterable[str]) -> InputError:
        return InputError(f"unknown {self.noun} '{name}'. {suggest(name, [*self.all(), *others])}")


def _importing() -> str:
    """The innermost module whose top level is running."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    modules = (frame for frame in frames if frame.f_code.co_name == "<module>")
    return next((str(frame.f_globals.get("__name__")) for frame in modules), "")
