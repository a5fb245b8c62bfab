"""What the full real trials found."""

import numpy as np
import pandas as pd

from ..recipes import REAL
from ..results import Folder, Results

_COLUMNS = ["full_estimate", "full_ci_low", "full_ci_high"]
_COLUMNS += ["order_interaction", "order_interaction_ci_low", "order_interaction_ci_high"]


def trials(folder: Folder) -> pd.DataFrame:
    """Each full trial's effect and its arm x recruitment-order term, on the model's scale."""
    return describe_trials(Results.read(folder))


def describe_trials(results: Results) -> pd.DataFrame:
    real = {name: d for name, d in results.manifest["datasets"].items() if "null" not in d}
    lines = (results.lines["generator"] == REAL) & results.lines["dataset"].isin(real)
    at = np.concatenate([results.rows_of(metric) for metric in _COLUMNS])
    rows = results.frame(at[lines.to_numpy()[results.line_of(at)]])
    values = rows.groupby(["dataset", "analysis", "metric"])["value"].first()
    records = [
        {
            "dataset": name,
            "analysis": analysis,
            "patients": dataset["patients"],
            "withheld": "last recruited" if dataset["ordered"] else "at random",
            "effect": effect,
            **{column: values.get((name, analysis, column), np.nan) for column in _COLUMNS},
        }
        for name, dataset in real.items()
        for analysis, effect in dataset["effects"].items()
        if (name, analysis, _COLUMNS[0]) in values.index
    ]
    labels = ["dataset", "analysis", "patients", "withheld", "effect"]
    return pd.DataFrame(records, columns=[*labels, *_COLUMNS])
