"""What the neural generators learn: `python benchmarks/neural_quality.py STUDY FOLDER [WORKERS]`.

Each study is a grid, so it resumes. STUDY is `parity`, `adult`, `rotterdam`, `colon` or `lung`.
"""

import sys

import pandas as pd
from timing import ADULT, WHOLE_COLON

import synthgrid

FIDELITY = ["sdmetrics_column_shapes", "sdmetrics_pair_trends_all", "detection_auc"]
SHORT = {"updates": 2000}


def scores(generators, datasets, seeds, metrics, learners=("boosting",)):
    tasks = [
        {"use": "quality", "params": {"metrics": metrics}},
        {"use": "prediction", "params": {"learners": learners, "augment": False}},
    ]
    spec = {"generators": generators, "datasets": datasets, "tasks": tasks, "seeds": seeds}
    workers = int(sys.argv[3]) if sys.argv[3:] else None
    run = synthgrid.run(spec, sys.argv[2], workers=workers)
    assert not run.status.failed, run.status
    wanted = run.scores[run.scores["metric"].isin([*metrics, "auc", "auc_real", "fit_seconds"])]
    return wanted.pivot_table("value", ["dataset", "generator", "seed"], "metric", observed=True)


def parity():
    """Ours less the package's on the same split: the mean, and its standard error."""
    datasets = [{"use": name, "target": "status"} for name in ("colon", "gbsg")]
    names, metrics = ["ctgan", "tvae"], ["column_shapes", "pair_trends", *FIDELITY[1:]]
    generators = [*names, *(f"{name}-reference" for name in names)]
    table = scores(generators, datasets, 10, metrics)
    table = table[[*metrics, "auc"]]
    for name in names:
        ours, theirs = (table.xs(n, level="generator") for n in (name, f"{name}-reference"))
        gaps = (ours - theirs).groupby("dataset")
        means = [table.groupby("dataset").mean() for table in (ours, theirs)]
        keys = [name, "package", "difference", "standard error"]
        print(pd.concat([*means, gaps.mean(), gaps.sem()], keys=keys).round(3).to_string())


def adult():
    longer = {"ctab-gan-plus": {"updates": 4000}}
    names = ["ctgan", "copula-gan", "tabfair-gan", "ctab-gan-plus", "wlstm-gan", "flow"]
    generators = [
        *({"use": n, "params": longer.get(n, {})} for n in [*names, "tvae", "gan", "tt-gan"]),
        {"name": "wlstm-gan, joint", "use": "wlstm-gan", "params": {"joint": True}},
    ]
    print(scores(generators, [ADULT], 1, [*FIDELITY, "membership_auc"]).round(3).to_string())


def cancer(dataset, *budgets):
    """The paper's four learners and five repeats. The last budget also gets its wrappers."""
    generators = [{"name": f"tt-gan {own}", "use": "tt-gan", "params": own} for own in budgets]
    generators.append(generators[-1] | {"name": "wrapped", "wrap": ["per-class", "discretise"]})
    learners = ["random-forest", "catboost", "xgboost", "lightgbm"]
    table = scores(generators, [dataset], 5, ["membership_auc"], learners)
    groups = table.assign(kept=table["auc"] / table["auc_real"]).groupby("generator")
    print(groups.mean().assign(error=groups["kept"].sem()).round(3).to_string())


def rotterdam():
    cancer("rotterdam", {}, SHORT)


def colon():
    cancer({**WHOLE_COLON, "target": "status"}, {}, SHORT)


def lung():
    cancer("lung", SHORT)


if __name__ == "__main__":
    {study.__name__: study for study in (parity, adult, rotterdam, colon, lung)}[sys.argv[1]]()
