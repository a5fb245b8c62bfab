"""How estimates fare against the known truth of simulated studies."""

import numpy as np
import pandas as pd

from ..data import Floats
from .results import Folder, Results

LINE = ["task", "dataset", "r", "variant", "generator"]
RATES = ["false_positive_rate", "power", "coverage"]
MEASURES = ["bias", "mean_se", "empirical_se", *RATES]
MC_ERROR = "_mc_error"
_COLUMNS = [*LINE, "studies", "lacking", *(m + end for m in MEASURES for end in ("", MC_ERROR))]


def error_rates(folder: Folder) -> pd.DataFrame:
    """One row for each simulated dataset, task, r, variant and generator."""
    return describe_errors(Results.read(folder))


def truths(results: Results) -> pd.Series[float]:
    """For each line: 1 if its study is simulated with no effect, 0 if with one, and else NaN."""
    null = {name: entry.get("null") for name, entry in results.manifest["datasets"].items()}
    return results.lines["dataset"].map(null).astype(float)


def rates(results: Results, variant: str) -> dict[str, Floats]:
    """Each as lines by seeds. A study that lacks an estimate has the wrong conclusion."""
    null = truths(results).to_numpy()[:, None]
    if np.isnan(null).all():
        return {}
    return {
        "false_positive_rate": np.where(null == 1, results.values("rejects", variant, 1), np.nan),
        "power": np.where(null == 0, results.values("rejects", variant, 0), np.nan),
        "coverage": results.values("covers", variant, 0),
    }


def describe_errors(results: Results) -> pd.DataFrame:
    """Each measure with its Monte Carlo error. If a study has no estimate, only the rates exist."""
    tasks = results.manifest["tasks"].values()
    variants = dict.fromkeys(variant for task in tasks for variant in task["variants"])
    tables = [table for variant in variants if len(table := _described(results, variant))]
    if not tables:
        return pd.DataFrame(columns=_COLUMNS)
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _described(results: Results, variant: str) -> pd.DataFrame:
    found = rates(results, variant)
    if not found:
        return pd.DataFrame()
    found |= {
        m: results.values(name, variant) for m, name in (("bias", "error"), ("mean_se", "se"))
    }
    table = results.lines.assign(
        variant=variant,
        studies=(~np.isnan(found["coverage"])).sum(axis=1),
        lacking=np.isinf(found["bias"]).sum(axis=1),
    )
    for measure, values in found.items():
        # One infinite value, which stands for a lacking one, leaves the line empty.
        studies = pd.DataFrame(
            np.where(np.isinf(values).any(axis=1, keepdims=True), np.nan, values).T
        )
        table[measure], table[measure + MC_ERROR] = studies.mean(), studies.sem()
        if measure == "bias":
            table["empirical_se"] = spread = studies.std()
            table["empirical_se" + MC_ERROR] = spread / (2 * table["studies"] - 2) ** 0.5
    return table.loc[table["studies"] > 0, _COLUMNS]
