"""Generators and tasks as a worker can make them: what to use, with which parameters."""

import dataclasses
import inspect
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..data import InputError
from ..data.errors import located
from ..data.fingerprint import fingerprint
from ..data.plugins import Plugin
from ..data.settings import check_params, construct, signature_of
from ..generators import WRAPPERS, Traits, traits_of
from ..generators.contract import find_generator
from ..generators.wrappers import Wrapper
from ..generators.wrappers.wrapper import check_wrappable
from ..metrics import METRICS
from ..tasks import TASKS, RefittingTask, Task
from .spec import Entry, GeneratorEntry

REAL, INDEPENDENT = "real", "independent"
CONTROLS = (REAL, INDEPENDENT)
MAX_SWEEP = 10_000


@dataclass(frozen=True, eq=False)
class Recipe:
    """`key` hashes the method and its parameters. `name` is only for people."""

    name: str
    key: str
    maker: type | Plugin | None
    """A built-in class, the user's, or None for the `real` control."""
    params: Mapping[str, Any]
    wrappers: tuple[Wrapper, ...] = ()
    stem: str | None = None
    """The key of the fit that it can share: see `Wrapper.first_stage`."""

    @property
    def cls(self) -> Any:
        return self.maker.load() if isinstance(self.maker, Plugin) else self.maker

    def make(self) -> Any:
        made = self.cls(**self.params)
        for wrapper in self.wrappers:
            made = wrapper.around(made)
        return made

    def make_stem(self) -> Any:
        *inner, last = self.wrappers
        stage = last.first_stage()
        assert stage is not None
        return stage.around(dataclasses.replace(self, wrappers=tuple(inner)).make())

    @property
    def traits(self) -> Traits:
        """Of a generator, with its wrappers."""
        if self.maker is None:
            return Traits(seconds=0.001)
        own = traits_of(self.cls)
        imports = (module for wrapper in self.wrappers for module in wrapper.imports)
        return dataclasses.replace(own, imports=(*own.imports, *imports))


def generator_recipes(entry: GeneratorEntry, folder: Path) -> Iterator[Recipe]:
    """One recipe for each point of the entry's sweep."""
    if entry.target == REAL:
        if entry.params or entry.sweep or entry.wrap or entry.label != REAL:
            raise InputError(f"the `{REAL}` control takes no name, parameters or wrappers.")
        yield Recipe(REAL, fingerprint(REAL), None, {})
        return
    if math.prod(map(len, entry.sweep.values())) > MAX_SWEEP:
        raise InputError(f"the sweep has over {MAX_SWEEP:,} points. Use fewer values.")
    maker = find_generator(entry.target, folder)
    with located("wrap"):
        wrappers = tuple(construct(WRAPPERS[str(w.target)], w.params) for w in entry.wrap)
    stages = [
        (str(e.target), vars(w), w.version) for e, w in zip(entry.wrap, wrappers, strict=True)
    ]
    for values in itertools.product(*entry.sweep.values()):
        point = dict(zip(entry.sweep, values, strict=True))
        suffix = ", ".join(f"{key}={value}" for key, value in point.items())
        name = f"{entry.label} ({suffix})" if suffix else entry.label
        recipe = _recipe(name, entry, maker, entry.params | point, folder)
        check_methods(name, recipe.cls)
        if wrappers:
            check_wrappable(recipe.cls)
        own = recipe.key, recipe.traits.version
        first = wrappers[-1].first_stage() if wrappers else None
        stem = fingerprint(*own, *stages[:-1], stages[-1][0], vars(first)) if first else None
        key = fingerprint(*own, *stages)
        yield dataclasses.replace(recipe, key=key, wrappers=wrappers, stem=stem)


def check_methods(name: str, cls: Any) -> None:
    for method in ("fit", "sample"):
        if inspect.isclass(cls) and not callable(getattr(cls, method, None)):
            raise InputError(
                f"{name} has no method `{method}`. A generator has "
                "fit(data, schema, seed) and sample(n, seed)."
            )


def lacks_budget(entry: GeneratorEntry, recipe: Recipe) -> bool:
    """Whether the generator counts updates, and its entry does not say how many."""
    counts = recipe.maker is not None and "updates" in signature_of(recipe.cls).parameters
    return counts and not {"epochs", "updates"} & {*entry.params, *entry.sweep}


def with_updates(entry: GeneratorEntry, folder: Path, updates: int) -> GeneratorEntry:
    """The entry with this budget, if it lacks one."""
    if not lacks_budget(entry, next(generator_recipes(entry, folder))):
        return entry
    return entry.model_copy(update={"params": {**entry.params, "updates": updates}})


def task_recipe(entry: Entry, folder: Path) -> Recipe:
    recipe = _recipe(entry.label, entry, TASKS.find(entry.target, folder), entry.params, folder)
    check_task(recipe.cls)
    return dataclasses.replace(recipe, key=fingerprint(recipe.key, recipe.cls.version))


def check_task(cls: Any) -> None:
    if not (inspect.isclass(cls) and issubclass(cls, Task | RefittingTask)) or inspect.isabstract(
        cls
    ):
        raise InputError("a task extends synthgrid.tasks.Task, with `score` and `score_real`.")
    headline = [METRICS[name] for name in getattr(cls, "headline", ())]
    if not headline or not all(metric.direction for metric in headline):
        raise InputError("a task's `headline` names metrics that have an ideal and a worst value.")


def _recipe(name: str, entry: Entry, maker: Any, params: dict[str, Any], folder: Path) -> Recipe:
    if isinstance(maker, Plugin):
        # The user's constructor runs on a worker only, where a fault costs one cell.
        check_params(maker.load(), params)
        return Recipe(name, fingerprint(maker.fingerprint, params), maker, params)
    settings = vars(construct(maker, params, folder))
    return Recipe(name, fingerprint(entry.target, settings), maker, settings)
