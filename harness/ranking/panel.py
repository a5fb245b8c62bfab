"""One task's cells side by side, and those that its generators share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data import Floats, Ints, Mask
from ...metrics import METRICS, Metric
from ..results import Results
from .resampling import Totals

_FAR_ENOUGH = 0.5
"""Of a live run, the share of the leader's progress from which a generator is ranked."""


def declared(results: Results, task: str, name: str) -> Metric:
    """A metric as the run knew it, which may be the user's own."""
    metric = METRICS.all().get(name) or Metric(name, "")
    for stored in results.manifest["tasks"][task]["headline"]:
        if stored["name"] == name:
            return replace(metric, ideal=stored.get("ideal", metric.ideal), worst=stored["worst"])
    return metric


def signs(results: Results, task: str, name: str) -> int:
    """1 if more of the metric is better, -1 if less is, and else 0."""
    stored = {m["name"]: m["direction"] for m in results.manifest["tasks"][task]["headline"]}
    direction = stored.get(name) or declared(results, task, name).direction
    return {"higher": 1, "lower": -1, None: 0}[direction]


@dataclass(frozen=True, eq=False)
class Panel:
    """Its arrays are generators by settings by seeds. A setting is a dataset at one r."""

    results: Results
    task: str
    generators: list[str]
    settings: pd.DataFrame
    line: Ints
    """Generators by settings; -1 where there is none."""
    shared: Mask
    """Settings by seeds: the cells that count."""

    @classmethod
    def of(cls, results: Results, task: str) -> Self:
        lines = results.lines[results.lines["task"] == task]
        generator, generators = pd.factorize(lines["generator"])
        setting = lines.groupby(["dataset", "r"], sort=False).ngroup().to_numpy()
        settings = lines[["dataset", "r"]].drop_duplicates(ignore_index=True)
        line = np.full((len(generators), len(settings)), -1)
        line[generator, setting] = lines.index
        everywhere = np.ones((len(settings), len(results.seeds)), dtype=bool)
        return cls(results, task, list(generators), settings, line, everywhere)

    def among(self, generators: list[str]) -> Self:
        """These generators alone, on the cells that all of them have finished."""
        chosen = replace(self, generators=generators, line=self.line[self._places(generators)])
        return replace(chosen, shared=chosen.spread(self.results.done).all(axis=0))

    def _places(self, generators: list[str]) -> Ints:
        return pd.Index(self.generators).get_indexer(pd.Index(generators))

    def spread(self, cells: Any, absent: Any = False) -> Any:
        """From lines by seeds."""
        return np.where((self.line >= 0)[:, :, None] & self.shared, cells[self.line], absent)

    def values(self, metric: str, variant: str = "", lacking: float = np.inf) -> Floats:
        return np.asarray(self.spread(self.results.values(metric, variant, lacking), np.nan))

    def scores(self, name: str, variant: str) -> Floats:
        """With a failed or undefined value as the worst, if the metric has one."""
        worst = declared(self.results, self.task, name).worst
        return self.values(name, variant, np.inf if worst is None else worst)

    @cached_property
    def dataset(self) -> Ints:
        """Of each setting, in the order of the manifest, so that all tasks number them alike."""
        known = pd.Index(self.results.manifest["datasets"])
        return known.get_indexer(pd.Index(self.settings["dataset"]))

    def totals(self, values: Floats) -> Totals:
        return Totals.of(values, self.dataset, len(self.results.manifest["datasets"]))

    def comparable(self) -> list[str]:
        """The generators that can be ranked together. Those with most cells are taken first."""
        done = self.spread(self.results.done)
        counts = done.sum(axis=(1, 2))
        progress = counts / self.spread(self.results.planned).sum(axis=(1, 2))
        shared, chosen = self.shared, set()
        for g in np.argsort(-counts, kind="stable"):
            if progress[g] >= _FAR_ENOUGH * progress.max() and (shared & done[g]).any():
                shared = shared & done[g]
                chosen.add(g)
        return [self.generators[g] for g in sorted(chosen)]
