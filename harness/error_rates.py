"""How estimates fare against the known truth of simulated studies."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..tasks import Status
from .manifest import Manifest, read_manifest
from .store import read_scores

LINE = ["task", "dataset", "r", "variant", "generator"]
RATES = ["false_positive_rate", "power", "coverage"]
MEASURES = ["bias", "mean_se", "empirical_se", *RATES]
MC_ERROR = "_mc_error"


def error_rates(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each simulated dataset, task, r, variant and generator."""
    manifest = read_manifest(Path(folder))
    return describe_errors(read_scores(Path(folder), manifest), manifest)


def describe_errors(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Each measure with its Monte Carlo error. If a study has no estimate, only the rates exist."""
    studies = _studies(scores, manifest)
    lines = studies.groupby(LINE, sort=False)
    table = pd.DataFrame({"studies": lines.size()})
    table["lacking"] = table["studies"] - lines["bias"].count()
    for measure in MEASURES:
        if measure == "empirical_se":
            value = lines["bias"].std()
            error = value / np.sqrt(2 * (table["studies"] - 1))
        else:
            value, error = lines[measure].mean(), lines[measure].sem()
        known = (table["lacking"] == 0) | (measure in RATES)
        table[measure], table[measure + MC_ERROR] = value.where(known), error.where(known)
    return table.reset_index()


def pooled_rates(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """By generator, over datasets and r. These share random numbers, so the seed is the unit."""
    seeds = _studies(scores, manifest).groupby(["generator", "seed"])[RATES].mean()
    generators = seeds.dropna(axis=1, how="all").groupby("generator")
    columns: dict[str, Any] = {}
    for rate, values in generators.mean().items():
        columns |= {f"{rate}": values, f"{rate}{MC_ERROR}": generators[str(rate)].sem()}
    return pd.DataFrame(columns)


def _studies(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """One row for each estimate that was due. One that is lacking has the wrong conclusion."""
    null = {name: entry["null"] for name, entry in manifest["datasets"].items() if "null" in entry}
    rows = scores[scores["dataset"].isin(null)]
    rows = rows[rows["status"] != Status.SKIPPED]
    keys = [*LINE, "seed"]
    studies = rows.loc[rows["metric"] == "covers", keys]
    for metric in ("error", "se", "rejects", "covers"):
        own = rows.loc[rows["metric"] == metric, [*keys, "value"]]
        studies = studies.merge(own.rename(columns={"value": metric}), how="left", on=keys)
    is_null = studies["dataset"].map(null).astype(bool)
    return studies[keys].assign(
        bias=studies["error"],
        mean_se=studies["se"],
        false_positive_rate=studies["rejects"].fillna(1).where(is_null),
        power=studies["rejects"].fillna(0).where(~is_null),
        coverage=studies["covers"].fillna(0),
    )
