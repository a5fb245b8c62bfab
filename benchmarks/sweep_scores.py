"""The sweep of reading, metrics and tasks: `python benchmarks/sweep_scores.py [ROW ...]`.

All runs in one warm process, with no Ray. The generator is `independent`, which costs little, and
whose rows lie far from the real ones, so that neighbours are hard to find. A cell of
`prediction` includes the fit on the real rows, which a grid makes once for all generators.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scoring import peak_gigabytes
from shapes import ROLES, SHAPES, Shape, table
from sweep import cpu_seconds, show_header, show_row
from threadpoolctl import threadpool_limits

from synthgrid.data import InputError, load_dataset
from synthgrid.data.errors import Undefined
from synthgrid.generators import create
from synthgrid.metrics import Reference, Study, measure
from synthgrid.tasks import RefittingTask, Split, Trainer
from synthgrid.tasks.accrual import Accrual
from synthgrid.tasks.choice import GROUPS, choose
from synthgrid.tasks.matching import Matching
from synthgrid.tasks.prediction import Prediction
from synthgrid.tasks.quality import Quality

WARM_UP = Shape(300)
VISITS = 3
ANALYSES = {
    "cox": ROLES["analysis"],
    "cox in strata": {**ROLES["analysis"], "strata": ["code"]},
    "survival-difference": {
        "model": "survival-difference",
        "time": "months",
        "event": "died",
        "at": 12,
    },
    "mean": {"model": "mean", "outcome": "months"},
    "linear": {"model": "linear", "outcome": "months", "covariates": ["age"]},
    "logistic": {"model": "logistic", "outcome": "died", "covariates": ["age"]},
    "poisson": {"model": "poisson", "outcome": "count3", "covariates": ["age"]},
}
GEE = {"model": "gee", "outcome": "died", "family": "binomial", "covariates": ["age"]}


def dataset_of(frame, **roles):
    return load_dataset({"name": "sweep", "data": frame, **ROLES, **roles})


def trainer():
    return Trainer(partial(create, "independent"))


def fitted(task, dataset):
    split = Split(dataset, task.withholding(dataset)(dataset, 0.2, 0))
    return split, trainer().fit(split.frame, split.schema, 0)


def metric_work(frame):
    """Each metric has a comparison of its own, so it pays for all that it would share."""
    with tempfile.TemporaryDirectory() as folder:
        for name, write in (("csv", frame.to_csv), ("parquet", frame.to_parquet)):
            write(path := Path(folder, f"table.{name}"), index=False)
            yield f"read {name}", partial(load_dataset, {"path": path, **ROLES})
    split, sampler = fitted(Quality(), dataset_of(frame))
    real = (split.schema, split.values, split.withheld_values)
    study, synthetic = Study.of(split.dataset, split.schema), sampler.draw(len(split.values))
    for name in choose(GROUPS, Path()):
        yield name, partial(measure, name, Reference(*real, study).compare(synthetic))


def cell(task, dataset):
    task.check(dataset, task.default_r)
    if isinstance(task, RefittingTask):
        return [*task.score(dataset, trainer(), 0)]
    return [*task.score(*fitted(task, dataset))]


def with_visits(frame):
    patient, visit = np.divmod(np.arange(len(frame)), VISITS)
    return frame.assign(patient=patient, visit=visit, treated=patient % 2)


def task_work(frame):
    for name, analysis in ANALYSES.items():
        yield f"accrual, {name}", partial(cell, Accrual(), dataset_of(frame, analysis=analysis))
    visited = dataset_of(with_visits(frame), id="patient", visit="visit", analysis=GEE)
    yield "accrual, gee", partial(cell, Accrual(), visited)
    dataset, gappy = dataset_of(frame), dataset_of(frame, confounders=["age", "lab0", "grade1"])
    yield "matching", partial(cell, Matching(), dataset)
    yield "matching, imputed and uncalibrated", partial(cell, Matching(calibrated=False), gappy)
    yield "quality", partial(cell, Quality(), dataset)
    for learner in Prediction().learners:
        yield f"prediction, {learner}", partial(cell, Prediction((learner,)), dataset)


def timed(work):
    try:
        return cpu_seconds(work)
    except InputError:
        return "refused"
    except Undefined:
        return "undefined"


def sweep(title, work_on, names):
    """A name picks the rows that begin with it."""
    rows = {}
    for shape in (WARM_UP, *SHAPES.values()):
        with threadpool_limits(1):
            for name, work in work_on(table(shape)):
                if not names or name.startswith(names):
                    rows.setdefault(name, []).append(timed(work))
        if not rows:
            return
        rows.setdefault("peak memory, GB", []).append(peak_gigabytes())
    show_header(title)
    for name, cells in rows.items():
        show_row(name, cells[1:])


def each_metric(*names):
    sweep("Metric", metric_work, names)


def each_task(*names):
    sweep("One cell", task_work, names)


if __name__ == "__main__":
    each_metric(*sys.argv[1:])
    each_task(*sys.argv[1:])
