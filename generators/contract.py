"""What a generator is, and how a built-in one is declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from ..data import Schema
from ..data.plugins import Plugin
from ..data.registry import Registry
from ..data.settings import check_params, construct, signature_of


class Generator(Protocol):
    """No base class is needed. A generator may also have `traits`, an argument `context` to
    `fit`, and a method `report()` that returns a mapping of figures to store with its scores."""

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None: ...

    def sample(self, n: int, seed: int) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Context:
    """Where a fit runs."""

    device: str = "cpu"
    """As torch names it."""
    progress: Callable[[float], None] = field(default=lambda share: None)
    """To call, as often as one likes, with the share of the fit that is done."""
    secret: bool = False
    """Whether the output is for release. If so, private noise must not come from the seed."""


@dataclass(frozen=True)
class Span:
    """The values that tuning may give a parameter. They are whole if both ends are."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Traits:
    """What the harness may know about a generator before it runs."""

    version: int = 1
    """Raise it when the method's output changes, so that stored scores are superseded."""
    imports: tuple[str, ...] = ()
    """Modules to load before the clock starts, so that no cell is charged for them."""
    seconds: float = 1.0
    """A rough time for a trial-sized fit. Slow generators start first."""
    gpu: float = 0.0
    """The share of a GPU that a fit asks for, where there is one."""
    space: Mapping[str, Span | list[Any]] = field(default_factory=dict)
    """What `synthgrid tune` searches: a span or a list of choices for each parameter."""
    private: bool = False
    """Whether it claims differential privacy. Its `report()` then has `epsilon` and `delta`."""
    cpus: int = 1
    """The cores that a fit can use. It gets fewer where no node has so many."""
    memory_gb: float = 0.0
    """The memory to set aside for a fit."""


GENERATORS: Registry[type[Generator]] = Registry("generator", __package__)
ADAPTERS: Registry[type[Generator]] = Registry("adapter", __package__)
"""Named like generators, but apart from them: each needs software that synthgrid does not bring."""


def generator[G: Generator](name: str, traits: Traits) -> Callable[[type[G]], type[G]]:
    """Declare a dataclass as a built-in generator. Its fields are its parameters."""

    def declare(cls: type[G]) -> type[G]:
        cls.traits = traits  # type: ignore[attr-defined]
        GENERATORS.add(name, cls)
        return cls

    return declare


def traits_of(cls: object) -> Traits:
    traits = getattr(cls, "traits", None)
    return traits if isinstance(traits, Traits) else Traits()


def takes_context(generator: Any) -> bool:
    """Of a generator, or of its class."""
    try:
        return "context" in signature_of(generator.fit).parameters
    except AttributeError, TypeError, ValueError:  # Compiled code may have no signature.
        return False


def fit_in(
    context: Context, generator: Generator, data: pd.DataFrame, schema: Schema, seed: int
) -> None:
    """Fit any generator, with the context if it takes one."""
    generator.fit(data, schema, seed, **({"context": context} if takes_context(generator) else {}))


def report_of(generator: Generator) -> dict[str, float]:
    return dict(getattr(generator, "report", dict)())


def find_generator(use: Any, folder: Path) -> type[Generator] | Plugin:
    adapters = ADAPTERS.all()
    if isinstance(use, str) and use in adapters:
        return adapters[use]
    return GENERATORS.find(use, folder, adapters)


def create(name: str, /, **params: Any) -> Generator:
    """A generator, named as in a spec, and not yet fitted."""
    maker = find_generator(name, Path.cwd())
    if not isinstance(maker, Plugin):
        return construct(maker, params)
    check_params(maker.load(), params)
    made: Generator = maker.load()(**params)
    return made
