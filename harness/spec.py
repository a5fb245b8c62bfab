"""The spec: which generators, datasets, tasks, fractions and seeds make a grid."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ..data import Card, InputError
from ..data.errors import located
from ..data.settings import Name, Settings, Several, read_yaml, validating
from .suites import FIXED, fixed_keys

MAX_SEEDS = 1_000_000
SMALLEST_GPU_SHARE = 0.01


def _counted(seeds: object) -> object:
    if isinstance(seeds, list | tuple | range):
        return seeds
    seeds = int(seeds) if isinstance(seeds, str) and seeds.isdecimal() else seeds
    if not (isinstance(seeds, int) and 1 <= seeds <= MAX_SEEDS):
        raise ValueError(f"give a count from 1 to {MAX_SEEDS:,}, or a list of seeds")
    return range(seeds)


Seeds = Annotated[
    tuple[Annotated[int, Field(ge=0, lt=2**63)], ...],
    Field(min_length=1, max_length=MAX_SEEDS),
    BeforeValidator(_counted),
]
Fractions = Annotated[Several[Annotated[float, Field(ge=0, lt=1)]], Field(min_length=1)]
SpecLike = str | os.PathLike[str] | Mapping[str, Any]


class Entry(Settings):
    """A generator or task: a built-in name, `file.py:Class`, `package.module:Class` or a class."""

    name: Name | None = None
    use: Any = None
    params: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def expand(cls, value: object) -> object:
        return {"use": value}

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.use is None and self.name is None:
            raise ValueError("say what to `use`")
        return self

    @property
    def target(self) -> Any:
        return self.name if self.use is None else self.use

    @property
    def label(self) -> str:
        return self.name or str(getattr(self.use, "__name__", self.use)).rpartition(":")[2]


class Resources(Settings):
    """What each fit of a generator takes of a node. None leaves it as the generator declares it."""

    cpus: Annotated[int, Field(ge=1, le=100_000)] | None = None
    gpu: Annotated[float, Field(ge=0, le=1000)] | None = None
    memory_gb: Annotated[float, Field(ge=0, le=1e6)] | None = None

    @field_validator("gpu")
    @classmethod
    def _shareable(cls, gpu: float | None) -> float | None:
        if gpu and (gpu < SMALLEST_GPU_SHARE or (gpu > 1 and gpu % 1)):
            raise ValueError(f"give 0, a share from {SMALLEST_GPU_SHARE} to 1, or whole GPUs")
        return gpu


class Only(Settings):
    """The part of the grid that a costly generator runs on. None is all of it."""

    datasets: Annotated[Several[str], Field(min_length=1)] | None = None
    seeds: Seeds | None = None


class GeneratorEntry(Entry):
    only: Only = Only()
    resources: Resources = Resources()
    wrap: Several[Entry] = ()
    """Each goes round the generator and the wrappers before it."""
    sweep: dict[str, Annotated[Several[Any], Field(min_length=1)]] = Field(default_factory=dict)

    @property
    def label(self) -> str:
        own = super().label
        named = self.name is not None and self.use is not None
        return own if named else " + ".join([own, *(wrapper.label for wrapper in self.wrap)])


class TaskEntry(Entry):
    r: Fractions | None = None


class Limits(Settings):
    """What one cell may use."""

    timeout: Annotated[float, Field(gt=0)] | None = 3600.0
    memory_gb: Annotated[float, Field(gt=0, le=1e6)] | None = None
    wait: Annotated[float, Field(ge=0)] | None = None
    """Seconds for a cluster to gain a node that suits it. None leaves that to the scheduler."""


class Spec(Settings):
    suite: str | None = None
    generators: Several[GeneratorEntry]
    datasets: Annotated[Several[Card], Field(min_length=1)]
    tasks: Annotated[Several[TaskEntry], Field(min_length=1, validate_default=True)] = (
        TaskEntry(use="accrual"),
    )
    r: Fractions | None = None
    seeds: Seeds = tuple(range(10))
    limits: Limits = Limits()

    @classmethod
    def respell(cls, keys: Mapping[str, Any]) -> Mapping[str, Any]:
        if keys.get("suite") is None:
            return keys
        for key in FIXED:
            if key in keys:
                raise ValueError(f"a suite fixes the grid. Leave out `{key}`, or `suite`.")
        return {**keys, **fixed_keys(keys["suite"])}


def read_spec(spec: SpecLike) -> tuple[Spec, Path]:
    """The validated spec, and the folder that its paths are relative to."""
    if isinstance(spec, Mapping):
        with validating():
            return Spec.model_validate(spec), Path.cwd()
    path = Path(spec)
    with located(str(path)):
        document = read_yaml(path)
        if not isinstance(document, dict):
            raise InputError("a spec is a YAML mapping with `generators` and `datasets`.")
        with validating():
            folder = path.absolute().parent
            return Spec.model_validate(document, context=folder), folder
