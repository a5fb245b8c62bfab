"""A spec checked whole, and laid out as series of cells."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data import Dataset, InputError, Mask, load_dataset
from ..data.errors import located, suggest
from ..data.fingerprint import fingerprint
from ..tasks import BaseTask, RefittingTask
from .placement import Demand
from .recipes import CONTROLS, Recipe, generator_recipes, task_recipe, with_updates
from .spec import GeneratorEntry, Only, Spec

MAX_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Series:
    """The cells of one task, dataset and generator: one for each r and seed.

    A cell is identified by `key`, r and seed. The key hashes all that can change the result, and
    no name, so a renamed entry keeps its scores.
    """

    task: Recipe
    dataset: Dataset
    generator: Recipe
    r: tuple[float, ...]
    key: str
    seeds: tuple[int, ...] | None = None
    """None is all the grid's."""

    @property
    def labels(self) -> dict[str, str]:
        return {
            "task": self.task.name,
            "dataset": self.dataset.name,
            "generator": self.generator.name,
            "key": self.key,
        }


@dataclass(frozen=True, eq=False)
class Grid:
    spec: Spec
    series: list[Series]
    seeds: tuple[int, ...]
    tasks: dict[str, BaseTask]
    datasets: dict[Dataset, str]
    """Each dataset with its fingerprint."""
    demands: dict[Recipe, Demand]
    """For each generator. They are no part of a key."""

    def planned(self, series: Series) -> Mask:
        """Its cells, as r by the grid's seeds."""
        seeds = np.isin(self.seeds, series.seeds) if series.seeds else True
        return np.broadcast_to(seeds, (len(series.r), len(self.seeds)))


def build_grid(spec: Spec, folder: Path, updates: int | None = None) -> Grid:
    """Load and check everything that the spec names. No generator runs.

    `updates` is the budget of each generator that counts them, unless its entry sets one.
    """
    if updates is not None:
        spec = _on_budget(spec, folder, updates)
    generators = _generators(spec, folder)
    tasks = []
    for index, entry in enumerate(spec.tasks):
        with located(f"tasks[{index}]"):
            recipe = task_recipe(entry, folder)
            fractions = entry.r or spec.r or recipe.cls.default_r
            if issubclass(recipe.cls, RefittingTask):
                if any(entry.r or ()):
                    raise InputError("this task withholds no patients. Leave out its `r`.")
                fractions = recipe.cls.default_r
        tasks.append((recipe, tuple(sorted({*fractions}))))
    _check_names("tasks", (recipe.name for recipe, _ in tasks))
    _check_names("datasets", (card.label for card in spec.datasets))
    seeds = tuple(dict.fromkeys(spec.seeds))
    runs = sum(len(only.datasets or spec.datasets) for _, only in generators.values())
    cells = runs * sum(len(r) for _, r in tasks) * len(seeds)
    if cells > MAX_CELLS:
        raise InputError(f"the grid has {cells:,} cells; the limit is {MAX_CELLS:,}. Split it.")

    instances: dict[str, BaseTask] = {recipe.name: recipe.make() for recipe, _ in tasks}
    series, datasets = [], {}
    for card in spec.datasets:
        dataset = load_dataset(card, folder)
        content = datasets[dataset] = dataset.fingerprint()
        for task, r in tasks:
            with located(f"dataset '{dataset.name}'"):
                instances[task.name].check(dataset, r)
            for generator, (_, only) in generators.items():
                if only.datasets and card.label not in only.datasets:
                    continue
                # What is declared changes a private generator's guarantee, if not its rows.
                undeclared = dataset.schema.undeclared if generator.traits.private else ()
                key = fingerprint(task.key, content, generator.key, *undeclared)
                series.append(Series(task, dataset, generator, r, key, only.seeds))
    demands = {recipe: demand for recipe, (demand, _) in generators.items()}
    return Grid(spec, series, seeds, instances, datasets, demands)


def _on_budget(spec: Spec, folder: Path, updates: int) -> Spec:
    if updates < 1:
        raise InputError("updates must be at least 1.")
    entries = []
    for index, entry in enumerate(spec.generators):
        with located(f"generators[{index}]"):
            entries.append(with_updates(entry, folder, updates))
    return spec.model_copy(update={"generators": tuple(entries)})


def _generators(spec: Spec, folder: Path) -> dict[Recipe, tuple[Demand, Only]]:
    found: dict[Recipe, tuple[Demand, Only]] = {}

    def add(entry: GeneratorEntry) -> None:
        for recipe in generator_recipes(entry, folder):
            found[recipe] = Demand.of(recipe, entry.resources), entry.only

    for index, entry in enumerate(spec.generators):
        with located(f"generators[{index}]"):
            if entry.label in CONTROLS and entry.target != entry.label:
                raise InputError(f"'{entry.label}' is the name of a control. Choose another.")
            with located("only"):
                _check_only(entry, spec)
            add(entry)
    _check_names("generators", (recipe.name for recipe in found))
    for control in CONTROLS:
        if all(recipe.name != control for recipe in found):
            add(GeneratorEntry(use=control))
    return found


def _check_only(entry: GeneratorEntry, spec: Spec) -> None:
    if entry.label in CONTROLS and entry.only != Only():
        raise InputError("a control runs on the whole grid. Leave this out.")
    labels = [card.label for card in spec.datasets]
    for name in entry.only.datasets or ():
        if name not in labels:
            raise InputError(f"the spec has no dataset '{name}'. {suggest(name, labels)}")
    if entry.only.seeds and (others := {*entry.only.seeds} - {*spec.seeds}):
        raise InputError(f"the spec has no seed {min(others)}. Choose among its `seeds`.")


def _check_names(key: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{key}: {count} entries are called '{name}'. Give each its own `name`."
            )
