"""Several runs as one, and part of a run as the whole."""

import copy
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ...data import InputError, Mask
from ...data.errors import located, suggest
from ..manifest import Manifest
from ..recipes import REAL
from ..results import TEXTS, Folder, Results
from ..suites import suite_folder

LINE = ["task", "dataset", "generator", "r"]


def read_all(folders: Sequence[Folder]) -> Results:
    """A cell that is in several folders is taken from the first."""

    def add(so_far: Results, folder: Folder) -> Results:
        more = Results.read(folder)
        with located(f"cannot merge {folder} with the folders before it"):
            return _merged(so_far, more)

    return with_baselines(reduce(add, folders[1:], Results.read(folders[0])))


def with_baselines(results: Results) -> Results:
    """Joined by the shipped results of any suite that it was run on."""
    for name in results.manifest.get("suites", ()):
        with located(f"cannot be ranked against the suite {name}"):
            results = _merged(results, Results.read(suite_folder(name)))
    return results


def check_same_studies(one: Results, other: Results) -> None:
    """The key of the `real` control hashes the task and the dataset, and nothing else."""
    changed = _changed(one, other)
    for row in changed[changed["generator"] == REAL].itertuples():
        hashes = {r.manifest["datasets"][str(row.dataset)]["hash"] for r in (one, other)}
        what = (
            f"the dataset '{row.dataset}' has other rows, roles or analyses"
            if len(hashes) > 1
            else f"the task '{row.task}' has other parameters or another version"
        )
        raise InputError(f"{what} in one run. Run both on the same, or give each its own `name`.")


def _changed(one: Results, other: Results) -> pd.DataFrame:
    series = [results.lines.drop(columns="r").drop_duplicates() for results in (one, other)]
    both = series[0].merge(series[1], on=LINE[:-1])
    return both[both["key_x"] != both["key_y"]]


def _merged(one: Results, other: Results) -> Results:
    check_same_studies(one, other)
    keys, others = (results.manifest.get("generators", {}) for results in (one, other))
    renamed = [name for name, key in keys.items() if others.get(name, key) != key]
    for name in [*renamed, *_changed(one, other)["generator"]]:
        raise InputError(
            f"'{name}' is another method in each. Give it a new `name` in one spec and run that "
            "again, which computes nothing."
        )
    lines = pd.concat([one.lines, other.lines]).drop_duplicates(LINE, ignore_index=True)
    seeds = pd.unique(np.concatenate([one.seeds, other.seeds]))
    planned, taken = np.zeros((2, len(lines), len(seeds)), dtype=bool)
    parts = []
    for results in (one, other):
        line = pd.MultiIndex.from_frame(lines).get_indexer(pd.MultiIndex.from_frame(results.lines))
        number = line[:, None] * len(seeds) + pd.Index(seeds).get_indexer(pd.Index(results.seeds))
        cell = number.ravel()[results.cell]
        parts.append(results.rows.assign(cell=cell)[~taken.ravel()[cell]])
        planned.ravel()[number[results.planned]] = taken.ravel()[cell] = True
    columns: dict[str, Any] = {n: np.concatenate([p[n] for p in parts]) for n in ("cell", "value")}
    columns |= {name: union_categoricals([part[name] for part in parts]) for name in TEXTS}
    rows = pd.DataFrame(columns, copy=False)
    return Results(_merged_manifest(one.manifest, other.manifest), lines, seeds, planned, rows)


def _merged_manifest(one: Manifest, other: Manifest) -> Manifest:
    def outline(task: dict[str, Any]) -> list[str]:
        return [*task["variants"], *(metric["name"] for metric in task["headline"])]

    merged = copy.deepcopy(one)
    for name, task in other["tasks"].items():
        first = merged["tasks"].setdefault(name, task)
        if (
            outline(first) != outline(task)
            or len({t["key"] for t in (first, task) if "key" in t}) > 1
        ):
            raise InputError(f"the task '{name}' has other parameters. Give each its own `name`.")
    for name, dataset in other["datasets"].items():
        if merged["datasets"].setdefault(name, dataset)["hash"] != dataset["hash"]:
            raise InputError(f"'{name}' is another dataset in each. Give each its own `name`.")
    for key in ("generators", "tasks"):
        merged["spec"][key] = [*one["spec"].get(key, ()), *other["spec"].get(key, ())]
    merged["generators"] = other.get("generators", {}) | one.get("generators", {})
    merged["suites"] = [*dict.fromkeys([*one.get("suites", ()), *other.get("suites", ())])]
    merged["runs"] += other["runs"]
    return merged


def choose(results: Results, column: str, wanted: Iterable[Any]) -> Mask:
    """The lines whose `column` is among `wanted`; all, if that is empty."""
    wanted, known = list(wanted), results.lines[column].unique().tolist()
    for value in wanted:
        if value not in known:
            hint = f"Choose from: {known}." if column == "r" else suggest(value, known)
            raise InputError(f"the results have no {column} '{value}'. {hint}")
    return results.lines[column].isin(wanted or known).to_numpy()


def narrowed(results: Results, lines: Mask) -> Results:
    if lines.all():
        return results
    if not lines.any():
        raise InputError("no cell passes all the filters. Leave one out.")
    line, seed = np.divmod(results.cell, len(results.seeds))
    kept = lines[line]
    cell = (np.cumsum(lines) - 1)[line[kept]] * len(results.seeds) + seed[kept]
    left, manifest = results.lines[lines].reset_index(drop=True), results.manifest.copy()
    manifest["tasks"] = {name: manifest["tasks"][name] for name in left["task"].unique()}
    manifest["datasets"] = {name: manifest["datasets"][name] for name in left["dataset"].unique()}
    rows = results.rows[kept].assign(cell=cell).reset_index(drop=True)
    return Results(manifest, left, results.seeds, results.planned[lines], rows)
