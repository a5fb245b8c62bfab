"""Rankings and the table of trials, as pure functions of the stored scores."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..tasks import Status
from ..tasks.protocol import FAILURES
from .error_rates import pooled_rates
from .manifest import Manifest, read_manifest
from .recipes import CONTROLS, REAL
from .status import undefined_headlines
from .store import CELL, read_scores

BUDGET = ("epsilon", "domain_from_data")


def leaderboard(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each task, variant and generator, the default variant and the best first."""
    manifest = read_manifest(Path(folder))
    return rank(read_scores(Path(folder), manifest), manifest)


def trials(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Each full trial's effect and its arm x recruitment-order term, on the model's scale."""
    manifest = read_manifest(Path(folder))
    return describe_trials(read_scores(Path(folder), manifest), manifest)


def rank(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Means within each dataset, then over datasets. A failed or undefined value is the worst."""
    boards = []
    for name, task in manifest["tasks"].items():
        rows = scores[scores["task"] == name]
        counts = _counts(rows, manifest, name)
        worst = {metric["name"]: metric["worst"] for metric in task["headline"]}
        first = task["headline"][0]
        shown = rows[rows["metric"].isin(worst) & (rows["status"] != Status.SKIPPED)]
        value = shown["value"].where(shown["status"] == Status.OK, shown["metric"].map(worst))
        for variant in task["variants"]:
            chosen = shown["variant"] == variant
            by = [shown.loc[chosen, key] for key in ("generator", "metric", "dataset")]
            means = _mean(_mean(value[chosen].astype(float), by=by), level=[0, 1])
            board = means.unstack().reindex(index=counts.index, columns=list(worst))
            ranks = (
                board[first["name"]]
                .round(12)
                .rank(method="min", ascending=first["direction"] == "lower")
            )
            ranks = ranks.where(np.full(len(ranks), first["direction"] is not None))
            labels = pd.DataFrame({"task": name, "variant": variant, "rank": ranks.astype("Int64")})
            labels["generator"], labels["control"] = counts.index, counts.index.isin(CONTROLS)
            rates = pooled_rates(rows[rows["variant"] == variant], manifest).reindex(counts.index)
            board = pd.concat([labels, board, rates, counts], axis=1)
            boards.append(board.sort_values("rank", kind="stable"))
    return pd.concat(boards, ignore_index=True)


def _mean(values: "pd.Series[float]", **groups: Any) -> "pd.Series[float]":
    """A metric with no worst value has no mean where any cell lacks it."""
    return values.groupby(**groups).mean().mask(values.isna().groupby(**groups).any())


def _counts(rows: pd.DataFrame, manifest: Manifest, task: str) -> pd.DataFrame:
    planned: dict[str, int] = {}
    for series in manifest["series"]:
        if series["task"] == task:
            cells = len(series["r"]) * len(manifest["seeds"])
            planned[series["generator"]] = planned.get(series["generator"], 0) + cells
    timed = rows[(rows["metric"] == "fit_seconds") & (rows["status"] == Status.OK)]
    counts = pd.DataFrame(index=pd.Index(planned))
    counts["fit_seconds"] = timed.groupby("generator")["value"].mean()
    budgets = rows[rows["metric"].isin(BUDGET)].groupby(["metric", "generator"])["value"].max()
    for metric in BUDGET if BUDGET[1] in budgets else ():
        counts[metric] = budgets.get(metric, np.nan)
    counts["planned"] = list(planned.values())
    for column, chosen in {
        "cells": rows,
        "failed": rows[rows["status"].isin(FAILURES)],
        "undefined": rows[undefined_headlines(rows, manifest)],
    }.items():
        found = chosen[CELL].drop_duplicates()["generator"].value_counts()
        counts[column] = found.reindex(counts.index, fill_value=0)
    return counts


def describe_trials(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    columns = ["full_estimate", "full_ci_low", "full_ci_high"]
    columns += ["order_interaction", "order_interaction_ci_low", "order_interaction_ci_high"]
    rows = scores[(scores["generator"] == REAL) & scores["metric"].isin(columns)]
    values = rows.groupby(["dataset", "analysis", "metric"])["value"].first()
    records = [
        {
            "dataset": name,
            "analysis": analysis,
            "patients": dataset["patients"],
            "withheld": "last recruited" if dataset["ordered"] else "at random",
            "effect": effect,
            **{column: values.get((name, analysis, column), np.nan) for column in columns},
        }
        for name, dataset in manifest["datasets"].items()
        for analysis, effect in dataset["effects"].items()
        if (name, analysis, columns[0]) in values.index and "null" not in dataset
    ]
    labels = ["dataset", "analysis", "patients", "withheld", "effect"]
    return pd.DataFrame(records, columns=[*labels, *columns])
