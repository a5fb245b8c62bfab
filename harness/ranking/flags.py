"""Generators that leak or invent effects. Either would otherwise help them up the leaderboard."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...data import Floats
from ..error_rates import truths
from ..recipes import REAL
from ..results import Results
from .panel import Panel
from .resampling import mean_of

LEAKS, COPIES, INFLATES = "leaks", "copies", "inflates false positives"
GRADES = {LEAKS: 1, INFLATES: 1, COPIES: 2}
FLAG_LEVEL = 0.01
NOMINAL = 0.05
MARGINS = {"membership_auc": 0.05, "new_rows": 0.05, "false_positive_rate": 0.02}
"""With enough seeds any excess is beyond noise. One under its margin raises no flag."""
COPYING = {"membership_auc": 0.2, "new_rows": 0.2}
"""The excess from which a leak is called copying."""
_COLUMNS = ["generator", "flag", "task", "dataset", "r", "metric", "value", "expected", "se", "p"]


def evidence(results: Results) -> pd.DataFrame:
    """Each test of a generator at a dataset and r, and whether it `raised` its flag.

    A failed cell is no evidence of either fault, so only values that exist are tested.
    """
    tests = []
    for name, task in results.manifest["tasks"].items():
        panel = Panel.of(results, name)
        if REAL in panel.generators:
            tests += [*_leaks(panel), *_false_positives(panel, task["variants"][0])]
    table = pd.concat(tests, ignore_index=True) if tests else pd.DataFrame(columns=_COLUMNS)
    table = table[table["generator"] != REAL].dropna(subset="value")
    allowed = FLAG_LEVEL / table.groupby(["generator", "flag"])["p"].transform("size")
    excess = (table["value"] - table["expected"]).abs()
    raised = (table["p"] < allowed) & (excess > table["metric"].map(MARGINS))
    flag = table["flag"].mask(raised & (excess > table["metric"].map(COPYING)), COPIES)
    return table.assign(flag=flag, raised=raised).reset_index(drop=True)


def raised_by_generator(tests: pd.DataFrame) -> dict[str, list[str]]:
    found = tests[tests["raised"]].groupby("generator")["flag"].unique()
    return {
        str(name): [flag for flag in flags if flag != LEAKS or COPIES not in flags]
        for name, flags in found.items()
    }


def _found(panel: Panel, metric: str, variant: str = "") -> tuple[Floats, Floats]:
    """Generators by settings: the mean over seeds, and their count."""
    values = panel.values(metric, variant)
    there = np.isfinite(values)
    return mean_of(np.where(there, values, np.nan), axis=2), np.maximum(there.sum(axis=2), 1)


def _table(panel: Panel, flag: str, metric: str, *columns: ArrayLike) -> pd.DataFrame:
    table = pd.DataFrame({"generator": panel.generators}).merge(panel.settings, how="cross")
    flat = (np.broadcast_to(column, panel.line.shape).ravel() for column in columns)
    found = dict(zip(_COLUMNS[-4:], flat, strict=True))
    return table.assign(flag=flag, task=panel.task, metric=metric, **found)[_COLUMNS]


def _leaks(panel: Panel) -> Iterator[pd.DataFrame]:
    """Without a leak the spread follows from the tables' sizes, so one seed can be enough."""
    from scipy.special import ndtr

    datasets, r = panel.results.manifest["datasets"], panel.settings["r"].to_numpy()
    patients = np.array([datasets[name]["patients"] for name in panel.settings["dataset"]])
    sizes = 1 / np.maximum(patients * r * (1 - r), 1)  # 1 / training + 1 / holdout
    area, seeds = _found(panel, "membership_auc")
    se = np.sqrt(sizes / 12 / seeds)
    yield _table(panel, LEAKS, "membership_auc", area, 0.5, se, ndtr((0.5 - area) / se))
    new, seeds = _found(panel, "new_rows")
    fresh = new[panel.generators.index(REAL)]
    pooled = np.clip((1 - r) * new + r * fresh, 1e-9, 1 - 1e-9)
    se, new = np.sqrt(pooled * (1 - pooled) * sizes / seeds), np.where(np.isnan(fresh), np.nan, new)
    yield _table(panel, LEAKS, "new_rows", new, fresh, se, ndtr((new - fresh) / se))


def _false_positives(panel: Panel, variant: str) -> Iterator[pd.DataFrame]:
    """A generator is not blamed for a rate that the real rows give without it."""
    from scipy.special import bdtrc

    null = truths(panel.results).to_numpy()[panel.line] == 1
    if null.any():
        rate, studies = _found(panel, "rejects", variant)
        rate = np.where(null, rate, np.nan)
        expected = np.fmax(rate[panel.generators.index(REAL)], NOMINAL)
        se = np.sqrt(rate * (1 - rate) / studies)
        p = bdtrc(np.round(rate * studies) - 1, studies.astype(int), expected)
        yield _table(panel, INFLATES, "false_positive_rate", rate, expected, se, p)
