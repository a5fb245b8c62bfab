"""What a generator is, and how a built-in one is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import pandas as pd

from ..data import Schema
from ..data.registry import Registry
from ..data.settings import construct


class Generator(Protocol):
    """No base class is needed. A generator may also have `traits`, and a method `report()`
    that returns a mapping of figures to store with its scores."""

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None: ...

    def sample(self, n: int, seed: int) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Traits:
    """What the harness may know about a generator before it runs."""

    version: int = 1
    """Raise it when the method's output changes, so that stored scores are superseded."""
    imports: tuple[str, ...] = ()
    """Modules to load before the clock starts, so that no cell is charged for them."""
    seconds: float = 1.0
    """A rough time for a trial-sized fit. Slow generators start first."""


GENERATORS: Registry[type[Generator]] = Registry("generator", __package__)

G = TypeVar("G", bound=Generator)


def generator(name: str, traits: Traits) -> Callable[[type[G]], type[G]]:
    """Declare a dataclass as a built-in generator. Its fields are its parameters."""

    def declare(cls: type[G]) -> type[G]:
        cls.traits = traits  # type: ignore[attr-defined]
        GENERATORS.add(name, cls)
        return cls

    return declare


def traits_of(cls: object) -> Traits:
    traits = getattr(cls, "traits", None)
    return traits if isinstance(traits, Traits) else Traits()


def create(name: str, /, **params: Any) -> Generator:
    """A built-in generator, not yet fitted."""
    return construct(GENERATORS[name], params)
