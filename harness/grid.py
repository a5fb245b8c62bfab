"""A spec checked whole, and laid out as series of cells."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..data import Dataset, InputError, load_dataset
from ..data.errors import located
from ..data.fingerprint import fingerprint
from ..tasks import BaseTask, RefittingTask
from .placement import Demand
from .recipes import CONTROLS, Recipe, generator_recipes, task_recipe
from .spec import GeneratorEntry, Spec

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


def build_grid(spec: Spec, folder: Path) -> Grid:
    """Load and check everything that the spec names. No generator runs."""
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
    cells = len(generators) * len(spec.datasets) * sum(len(r) for _, r in tasks) * len(seeds)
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
            for generator in generators:
                # What is declared changes a private generator's guarantee, if not its rows.
                undeclared = dataset.schema.undeclared if generator.traits.private else ()
                key = fingerprint(task.key, content, generator.key, *undeclared)
                series.append(Series(task, dataset, generator, r, key))
    return Grid(spec, series, seeds, instances, datasets, generators)


def _generators(spec: Spec, folder: Path) -> dict[Recipe, Demand]:
    demands: dict[Recipe, Demand] = {}

    def add(entry: GeneratorEntry) -> None:
        for recipe in generator_recipes(entry, folder):
            demands[recipe] = Demand.of(recipe, entry.resources)

    for index, entry in enumerate(spec.generators):
        with located(f"generators[{index}]"):
            if entry.label in CONTROLS and entry.target != entry.label:
                raise InputError(f"'{entry.label}' is the name of a control. Choose another.")
            add(entry)
    _check_names("generators", (recipe.name for recipe in demands))
    for control in CONTROLS:
        if all(recipe.name != control for recipe in demands):
            add(GeneratorEntry(use=control))
    return demands


def _check_names(key: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{key}: {count} entries are called '{name}'. Give each its own `name`."
            )
