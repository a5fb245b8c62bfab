"""The tables of the sweep: one simulated registry in six shapes, with a role for every task."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Shape(NamedTuple):
    rows: int
    columns: int = 15
    levels: int = 12
    """Of the column `code`."""
    missing: float = 0.02
    """In the columns that have no role."""


SHAPES = {
    "100 rows": Shape(100),
    "1,000 x 170": Shape(1_000, 170),
    "30,000 rows": Shape(30_000),
    "300,000 rows": Shape(300_000),
    "3,000 levels": Shape(30_000, levels=3_000),
    "half missing": Shape(30_000, missing=0.5),
}
ROLES = {
    "arm": "treated",
    "analysis": {"model": "cox", "time": "months", "event": "died", "covariates": ["age"]},
    "confounders": ["age", "sex"],
    "target": "died",
    "sensitive": ["sex"],
}


def table(shape, seed=0):
    """Three hidden factors link numbers, counts, flags and labels."""
    rng, rows = np.random.default_rng(seed), shape.rows
    factors = rng.normal(size=(rows, 3))

    def linked():
        weights = rng.normal(size=3)
        return 0.7 * factors @ weights / np.linalg.norm(weights) + 0.7 * rng.normal(size=rows)

    def labels(prefix, count):
        ranks = linked().argsort().argsort() / rows
        return np.array([f"{prefix}{i}" for i in range(count)], object)[
            (ranks**2 * count).astype(int)
        ]

    treated = rng.random(rows) < 1 / (1 + np.exp(-0.5 * factors[:, 0]))
    months = rng.exponential(40 * np.exp(0.3 * treated - 0.5 * factors[:, 0]))
    columns = {
        "treated": treated.astype(int),
        "months": np.minimum(months, 36).round(1) + 0.1,
        "died": (months < 36).astype(int),
        "age": (60 + 8 * factors[:, 0] + 8 * rng.normal(size=rows)).round().astype(int),
        "sex": np.where(linked() > 0, "female", "male"),
        "code": labels("C", shape.levels),
    }
    kinds = {
        "lab": lambda: np.exp(linked()).round(3),
        "grade": lambda: labels("G", 5),
        "flag": lambda: (linked() > 0.8).astype(float),
        "count": lambda: rng.poisson(np.exp(1 + 0.5 * linked())).astype(float),
    }
    for j in range(shape.columns - len(columns)):
        name, draw = [*kinds.items()][j % len(kinds)]
        columns[f"{name}{j}"] = pd.Series(draw()).mask(rng.random(rows) < shape.missing)
    return pd.DataFrame(columns)
