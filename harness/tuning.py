"""Tuning a spec's generators, on patients whom none of its cells withholds for testing."""

import dataclasses
import io
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from ..data import Dataset, InputError
from ..data.errors import located, suggest
from ..data.settings import signature_of
from ..generators import Span
from ..metrics import METRICS
from ..tasks import Status
from ..tasks.validation import OBJECTIVES, Validation
from .grid import Grid, build_grid
from .placement import Demand
from .ray_backend.start import connected
from .recipes import Recipe, generator_recipes, with_updates
from .spec import GeneratorEntry, Limits, SpecLike, read_spec
from .worker import Failure, Fit, Orders, Worker

VALIDATION_SHARE = 0.25
FEWEST_PATIENTS = 40
MAX_TRIALS = 10_000
_SECONDS_TO_LOAD = 120
_DIED = "its process crashed, or hung past limits.timeout"


@dataclass(frozen=True)
class Tuned:
    """For each generator with a trial that worked, its best entry; and every trial."""

    entries: list[dict[str, Any]]
    trials: pd.DataFrame = field(repr=False)
    budget: str
    """In words."""

    def as_yaml(self) -> str:
        """Entries to paste into a spec, under comments that say how they were found."""
        yaml, text = YAML(typ="safe", pure=True), io.StringIO()
        yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        # A class that was given as an object has no file to name.
        entries = [e | {"use": getattr(e["use"], "__name__", e["use"])} for e in self.entries]
        yaml.dump({"generators": entries}, text)
        lines = [self.budget]
        for name, own in self.trials.groupby("generator", sort=False):
            worked = own[own["reason"] == ""]
            best = f"{worked['value'].iloc[worked['loss'].argmin()]:.3f}" if len(worked) else "none"
            first = f"{own['value'].iloc[0]:.3f}" if own["reason"].iloc[0] == "" else "failed"
            lines.append(f"{name}: best {best}, untuned {first}, {len(own) - len(worked)} failed")
            lines += [f"  {reason}" for reason in own["reason"].unique()[:4] if reason]
        return "".join(f"# {' '.join(line.splitlines())}\n" for line in lines) + text.getvalue()


def tune(
    spec: SpecLike,
    *,
    metric: str = "detection_auc",
    trials: int = 20,
    updates: int = 1000,
    seed: int = 0,
    address: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Tuned:
    """Search each generator's declared space, less the parameters that its entry sets.

    Each gets `trials` trials, of which the first has its defaults. A generator that counts updates
    gets `updates` of them in each, unless its entry sets a budget.
    """
    if metric not in OBJECTIVES:
        raise InputError(f"cannot tune for '{metric}'. {suggest(metric, OBJECTIVES)}")
    if not (1 <= trials <= MAX_TRIALS and updates >= 1 and 0 <= seed < 2**32):
        raise InputError(f"give 1 to {MAX_TRIALS:,} trials, at least 1 update, and a seed from 0.")
    parsed, folder = read_spec(spec)
    grid = build_grid(parsed, folder)
    found = (_Search.of(entry, folder, updates) for entry in parsed.generators)
    searches = [search for search in found if search.space]
    if not searches:
        raise InputError(
            "no generator has anything to tune. Add one with a declared space, such as `ctgan`, "
            "or take parameters out of its `params`."
        )
    untested = {dataset.name: _never_tested(grid, dataset, metric) for dataset in grid.datasets}
    datasets = [dataset for dataset in untested.values() if dataset]
    if not datasets:
        raise InputError(
            f"tuning needs {FEWEST_PATIENTS} patients that no cell of the spec withholds for "
            "testing, and no dataset has so many. Use fewer seeds or a lower r."
        )
    rows, entries = [], []
    with connected(address, workers, any(search.demand.most.gpu for search in searches)):
        from .ray_backend.nodes import Nodes  # Only now is it safe to import Ray.
        from .ray_backend.search import Budget, random_search

        timeout = parsed.limits.timeout
        budget = Budget(
            trials, seed, timeout and timeout * len(datasets) + _SECONDS_TO_LOAD, workers
        )
        for search in searches:
            name = search.recipe.name
            room = Nodes(workers, parsed.limits.wait, search.names).await_grant(search.demand)
            evaluate = partial(_evaluate, search.recipe, datasets, metric, parsed.limits, seed)
            tell = partial(_tell, name, trials) if progress else lambda done: None
            own = [
                {"generator": name, "params": point, **(outcome or _failed(_DIED))}
                for point, outcome in random_search(
                    evaluate, search.space, search.defaults, room, budget, tell
                )
            ]
            rows += own
            if worked := [row for row in own if not row["reason"]]:
                entries.append(
                    search.entry_with(min(worked, key=lambda row: row["loss"])["params"])
                )
    patients = ", ".join(f"{dataset.patients:,} of {dataset.name}" for dataset in datasets)
    counted = any("updates" in search.entry.params for search in searches)
    budgeted = f", of {updates:,} updates unless an entry says otherwise" * counted
    words = (
        f"Tuned for {metric}: {trials} trials each{budgeted}, on the patients that no cell tests "
        f"({patients}); a quarter validates."
    )
    if unused := [name for name, dataset in untested.items() if not dataset]:
        words += f" Left out, with under {FEWEST_PATIENTS} such patients: {', '.join(unused)}."
    return Tuned(entries, pd.DataFrame(rows), words)


@dataclass(frozen=True)
class _Search:
    entry: GeneratorEntry
    recipe: Recipe
    space: dict[str, Span | list[Any]]
    defaults: dict[str, Any]

    @classmethod
    def of(cls, entry: GeneratorEntry, folder: Path, updates: int) -> _Search:
        recipe = next(generator_recipes(entry, folder))
        if not recipe.traits.space:
            return cls(entry, recipe, {}, {})
        if entry.sweep:
            raise InputError(f"generator '{entry.label}' has a `sweep`. Take it out to tune it.")
        accepted = signature_of(recipe.cls).parameters
        entry = with_updates(entry, folder, updates)
        recipe = next(generator_recipes(entry, folder))
        with located(f"generator '{entry.label}'"):
            declared = recipe.traits.space.items()
            space = {k: _checked(k, v) for k, v in declared if k not in entry.params}
        defaults = {k: _plain(p.default) for k, p in accepted.items() if p.default is not p.empty}
        return cls(entry, recipe, space, {k: v for k, v in defaults.items() if k in space})

    @property
    def demand(self) -> Demand:
        return Demand.of(self.recipe, self.entry.resources)

    def names(self, demand: Demand) -> list[str]:
        return [self.recipe.name]

    def entry_with(self, point: dict[str, Any]) -> dict[str, Any]:
        entry = self.entry
        found = {
            "name": f"{entry.label}-tuned",
            "use": entry.target,
            "params": entry.params | point,
        }
        wrap = [{"use": wrapper.target, "params": wrapper.params} for wrapper in entry.wrap]
        optional = {"wrap": wrap, "resources": entry.resources.model_dump(exclude_none=True)}
        return found | {key: value for key, value in optional.items() if value}


def _checked(name: str, values: Span | list[Any]) -> Span | list[Any]:
    if isinstance(values, Span):
        if (0 if values.log else -np.inf) < values.low < values.high < np.inf:
            return Span(_plain(values.low), _plain(values.high), values.log)
    elif isinstance(values, list | tuple | range | np.ndarray) and len(values):
        return [*map(_plain, values)]
    raise InputError(
        f"the space of `{name}` must be a list of choices, or a Span from a lower number to a "
        "higher one, both above 0 if it is logarithmic."
    )


def _plain(value: Any) -> Any:
    """As YAML can hold it."""
    if isinstance(value, list | tuple):
        return [*map(_plain, value)] if isinstance(value, list) else (*map(_plain, value),)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _never_tested(grid: Grid, dataset: Dataset, metric: str) -> Dataset | None:
    """None if too few patients are left."""
    splits = {
        (grid.tasks[series.task.name].withholding(dataset), r)
        for series in grid.series
        if series.dataset is dataset
        for r in series.r
    }
    kept = np.ones(dataset.patients, dtype=bool)
    with located(f"dataset '{dataset.name}'"):
        for seed in grid.seeds:
            for withhold, r in splits:
                kept &= ~withhold(dataset, r, seed)
            if kept.sum() < FEWEST_PATIENTS:
                return None
        dataset = dataset.among(kept)
        Validation(metric).check(dataset, [VALIDATION_SHARE])
    return dataset


def _evaluate(
    recipe: Recipe,
    datasets: list[Dataset],
    metric: str,
    limits: Limits,
    seed: int,
    point: dict[str, Any],
    gpu: bool,
) -> dict[str, Any]:
    """The means over the datasets. A failure on any one fails the trial."""
    generator = dataclasses.replace(recipe, params={**recipe.params, **point})
    orders = Orders(generator, {0: Recipe("", "", Validation, {"metric": metric})}, limits)
    values = []
    for dataset in datasets:
        (cell,) = Worker(dataset, orders, gpu).run(Fit(VALIDATION_SHARE, seed, (0,))).cells
        found = cell if isinstance(cell, Failure) else next(s for s in cell if s.metric == metric)
        if isinstance(found, Failure) or found.status != Status.OK:
            return _failed(f"{dataset.name}: {found.reason}")
        values.append(found.value)
    value = float(np.mean(values))
    return {
        "value": value,
        "loss": value if METRICS[metric].direction == "lower" else -value,
        "reason": "",
    }


def _failed(reason: str) -> dict[str, Any]:
    return {"value": np.nan, "loss": np.inf, "reason": reason}


def _tell(name: str, trials: int, done: int) -> None:
    print(f"{name}: {done}/{trials} trials", file=sys.stderr)
