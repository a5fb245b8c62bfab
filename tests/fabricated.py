"""Results with scores of our choosing, so that the right ranking or verdict is known."""

import json

import numpy as np
import pandas as pd

from synthgrid.harness.results import Results
from synthgrid.metrics import METRICS

HEADLINES = {
    "accrual": ["ci_overlap"],
    "quality": ["detection_auc", "new_rows", "membership_auc"],
}
RUN = {
    "started": "2027-01-01T00:00:00+00:00",
    "versions": {"python": "3.11.7"},
    "hardware": {"system": "Linux", "cores": 2, "memory_gb": 8},
}


def scores(generator, task="accrual", r=(0.2,), datasets=None, key="", **metrics):
    """Each metric is an array of datasets by r by seeds. NaN marks a failed cell."""
    tables = []
    for metric, values in metrics.items():
        values = np.asarray(values, float)
        names = datasets or [f"d{d}" for d in range(len(values))]
        cells = pd.MultiIndex.from_product([names, r, range(values.shape[2])])
        table = cells.to_frame(index=False, name=["dataset", "r", "seed"])
        tables.append(table.assign(metric=metric, value=values.ravel()))
    table = pd.concat(tables, ignore_index=True).assign(task=task, generator=generator)
    failed = table["value"].isna()
    table["status"], table["reason"] = (
        np.where(failed, "failed", "ok"),
        np.where(failed, "boom", ""),
    )
    return table.assign(analysis="", variant="", key=f"{task}{generator}{key}" + table["dataset"])


def manifest(table, nulls=(), patients=1000):
    series = table.groupby(["task", "dataset", "generator", "key"], sort=False)["r"].unique()
    metrics = {task: [METRICS[m] for m in HEADLINES[task]] for task in table["task"].unique()}
    dataset = {"patients": patients, "ordered": True, "columns": {}, "effects": {}}
    return {
        "format_version": 1,
        "spec": {},
        "limits": {},
        "seeds": table["seed"].unique().tolist(),
        "series": series.map(list).reset_index().to_dict("records"),
        "tasks": {
            task: {
                "variants": [""],
                "headline": [
                    {"name": m.name, "direction": m.direction, "worst": m.worst} for m in own
                ],
            }
            for task, own in metrics.items()
        },
        "datasets": {
            name: {"hash": name, **dataset, **({"null": True} if name in nulls else {})}
            for name in table["dataset"].unique()
        },
        "runs": [RUN],
    }


def in_memory(*tables, **options):
    table = pd.concat(tables, ignore_index=True)
    return Results.of(table, manifest(table, **options))


def stored(folder, *tables, done=None, **options):
    """`done` is a query for the rows that are there so far."""
    table = pd.concat(tables, ignore_index=True)
    (folder / "scores").mkdir(parents=True)
    (folder / "provenance.json").write_text(json.dumps(manifest(table, **options)))
    table = table.query(done) if done else table
    columns = ["task", "dataset", "analysis", "generator", "r", "seed", "variant", "metric"]
    table = table[[*columns, "value", "status", "reason", "key"]]
    table.to_parquet(folder / "scores/part-0.parquet", index=False)
    return folder
