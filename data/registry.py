"""Named declarations, found by importing the modules of one package."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from .errors import InputError, suggest

T = TypeVar("T")


class Registry(Generic[T]):
    """What the modules of `package` declare. A new module needs no entry anywhere else.

    Every module is imported on the first look-up, so heavy libraries belong inside functions.
    A module whose name, or whose package's, starts with an underscore may import anything.
    """

    def __init__(self, noun: str, package: str) -> None:
        self._noun = noun
        self._package = package
        self._items: dict[str, T] = {}
        self._searched = False

    def add(self, name: str, item: T) -> T:
        if name in self._items:
            raise ValueError(f"the {self._noun} '{name}' is declared twice")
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

    def __getitem__(self, name: str) -> T:
        if name not in self._items and name not in self.all():
            raise InputError(f"unknown {self._noun} '{name}'. {suggest(name, self.all())}")
        return self._items[name]
