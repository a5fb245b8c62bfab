"""The audit's two tables, which differ by one patient, and what an attacker reads off a sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data import Dataset
from .protocol import Score, Task
from .sampling import Sampler
from .split import Split, Withholding, nobody

PREFIX = "seen: "
SAMPLED, TOP = 1000, 100
NUMBER = {"min": 0, "max": TOP}
COLUMNS = {
    "marker": {"kind": "continuous", **NUMBER},
    "age": {"kind": "integer", **NUMBER},
    "dose": {"kind": "continuous", **NUMBER, "nullable": True},
    "site": {"kind": "categorical", "levels": ["a", "b", "c"]},
    "stage": {"kind": "categorical", "levels": ["I", "II", "III"]},
}
OUTLIER = {"marker": float(TOP), "age": TOP, "dose": np.nan, "site": "c", "stage": "III"}


def worlds(patients: int) -> list[dict[str, Any]]:
    """Two dataset entries. The others huddle in one corner of the domain, and the outlier has the
    far one: the largest numbers, levels of its own, and the only gap."""
    rng = np.random.default_rng(0)
    others = pd.DataFrame(
        {
            "marker": rng.uniform(1, 5, patients),
            "age": rng.integers(1, 6, patients),
            "dose": rng.uniform(1, 5, patients),
            "site": np.resize(["a", "b"], patients),
            "stage": np.resize(["I", "I", "II"], patients),
        }
    )
    both = pd.concat([others, pd.DataFrame([OUTLIER])], ignore_index=True)
    tables = {"without": others, "with": both}
    return [{"name": name, "data": table, "columns": COLUMNS} for name, table in tables.items()]


@dataclass(frozen=True)
class Probe(Task):
    default_r = (0.0,)
    headline = ("outlier_distance",)

    def withholding(self, dataset: Dataset) -> Withholding:
        return nobody

    def score(self, split: Split, sampler: Sampler) -> Iterator[Score]:
        values, outlier = sampler.draw(SAMPLED), split.schema.encode(pd.DataFrame([OUTLIER]))[0]
        seen, distances = {}, np.zeros(SAMPLED)
        for column, x, own in zip(split.schema.modelled, values.T, outlier, strict=True):
            seen[f"the share of gaps in {column.name}"] = np.isnan(x).mean()
            for code, level in enumerate(column.levels):
                seen[f"the share of {column.name} {level}"] = np.mean(x == code)
            if not column.discrete and np.isfinite(x).any():
                for word, summary in (("least", np.min), ("mean", np.mean), ("largest", np.max)):
                    seen[f"the {word} {column.name}"] = summary(x[np.isfinite(x)])
            if np.isnan(own):
                distances += ~np.isnan(x)
            else:
                distances += np.fmin(np.abs(x - own) / (1 if column.discrete else TOP), 1)
        distances /= len(outlier)
        seen["the nearest row's distance from the outlier"] = distances.min()
        seen["the rows' mean distance from the outlier"] = distances.mean()
        seen["the share of rows near the outlier"] = np.mean(distances < 0.25)
        yield Score(self.headline[0], distances.min())
        yield from (Score(PREFIX + name, value) for name, value in seen.items())

    def score_real(self, split: Split) -> list[Score]:
        return [Score(self.headline[0], 0)]
