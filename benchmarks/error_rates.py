"""Error rates on the simulated studies: `python benchmarks/error_rates.py PART [STUDIES]`.

It computes the cells of a grid on one core, less those of the `independent` control.
"""

import sys

import pandas as pd

from synthgrid.harness import terminal
from synthgrid.harness.error_rates import describe_errors
from synthgrid.harness.grid import build_grid
from synthgrid.harness.manifest import describe
from synthgrid.harness.ranking.pages import error_pages
from synthgrid.harness.results import Results
from synthgrid.harness.spec import read_spec
from synthgrid.harness.worker import Failure, Fit, Orders, Worker

BOTH = ["bootstrap", "sequential-trees"]
CONTROLS_ONLY = {"name": "controls only", "use": "accrual", "params": {"arm": "control"}}


def studies(names, *changes):
    return [{"use": f"sim-{name}", "params": params} for name in names for params in changes]


def trials(*changes):
    return studies(["survival", "binary", "continuous"], *changes)


def cohorts(generators, names, pool=50_000, **params):
    datasets = studies(names, *({"treated": share, **params} for share in (0.5, 0.2)))
    task = {"use": "matching", "params": {"pool": pool}}
    return {"generators": generators, "datasets": datasets, "tasks": [task]}


PARTS = {
    "trials": {
        "generators": BOTH,
        "datasets": trials({"effect": 0}, {}),
        "tasks": ["accrual", CONTROLS_ONLY],
        "r": [0.5],
    },
    "drift": {"generators": BOTH, "datasets": trials({"drift": 1}), "r": [0.5]},
    "mostly-synthetic": {"generators": BOTH, "datasets": trials({"effect": 0}, {}), "r": [0.8]},
    "h0a": cohorts(["bootstrap"], ["h0a"]),
    "h0b": cohorts(["bootstrap"], ["h0b"]),
    "trees": cohorts(["sequential-trees"], ["h0b"]),
    "effect": cohorts(["bootstrap"], ["h1b"], pool=None, effect=0.5),
    "rare": {
        "generators": ["bootstrap"],
        "datasets": studies(["h0b"], {"treated": 0.05, "covariates": "normal"}),
        "tasks": ["matching"],
    },
    "normal": {
        "generators": BOTH,
        "datasets": studies(["h1b"], {"treated": 0.2, "effect": 0.5, "covariates": "normal"}),
        "tasks": ["matching"],
    },
}


def rows(grid, series):
    worker = Worker(series.dataset, Orders(series.generator, {0: series.task}, grid.spec.limits))
    for r in series.r:
        for seed in grid.seeds:
            (cell,) = worker.run(Fit(r, seed, (0,))).cells
            if isinstance(cell, Failure):
                slots = grid.tasks[series.task.name].slots(series.dataset)
                cell = [slot.lacking(*cell) for slot in slots]
            yield from ({**series.labels, "r": r, "seed": seed, **s._asdict()} for s in cell)


if __name__ == "__main__":
    seeds = int(sys.argv[2]) if sys.argv[2:] else 1000
    grid = build_grid(*read_spec({**PARTS[sys.argv[1]], "seeds": seeds}))
    for dataset in grid.datasets:
        own = [s for s in grid.series if s.dataset is dataset and s.generator.name != "independent"]
        scores = pd.DataFrame(row for series in own for row in rows(grid, series))
        for page in error_pages(describe_errors(Results.of(scores, describe(grid, None)))):
            terminal.print_page(page)
        matched = scores[scores["metric"].isin(["pairs", "patients_lost"])]
        if len(matched):
            print(matched.pivot_table("value", ["generator", "variant"], "metric"), flush=True)
