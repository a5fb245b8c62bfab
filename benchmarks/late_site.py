"""False positives of the two combining rules, in trials whose second site opens late."""

import sys

import numpy as np
import pandas as pd

from synthgrid.data import load_dataset
from synthgrid.generators import create
from synthgrid.tasks import Sampler, Split
from synthgrid.tasks.accrual import Accrual

PATIENTS = 400
R = 0.5
SECOND_SITE_OPENS = 170
ANALYSES = {
    "cox": {"time": "time", "event": "event"},
    "logistic": {"outcome": "cured"},
    "linear": {"outcome": "score"},
}


def trial(model, seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(size=PATIENTS)
    time = rng.exponential(np.exp(-0.5 * age))
    outcomes = {
        "time": np.minimum(time, 1.5),
        "event": time < 1.5,
        "cured": rng.logistic(0.5 * age) > 0.5,
        "score": rng.normal(0.5 * age),
    }
    frame = pd.DataFrame({"age": age, "treated": rng.permutation(PATIENTS) % 2})
    frame = frame.assign(**{name: outcomes[name] for name in ANALYSES[model].values()})
    analysis = {"model": model, "covariates": ["age"], **ANALYSES[model]}
    card = {"name": model, "data": frame, "arm": "treated", "analysis": analysis}
    frame = frame.assign(day=frame.index, site=frame.index >= SECOND_SITE_OPENS)
    return load_dataset(card | {"data": frame, "order": "day", "strata": ["site"]})


def rejections(dataset, name, task, seed):
    split = Split(dataset, task.withholding(dataset)(dataset, R, seed))
    if name == "real":
        scores = task.score_real(split)
    else:
        generator = create(name)
        generator.fit(split.frame, split.schema, seed)
        scores = task.score(split, Sampler(generator, split.schema, seed))
    value = {(score.variant, score.metric): score.value for score in scores}
    # An undefined interval counts against the rule.
    return [not value[rule, "ci_low"] <= 0 <= value[rule, "ci_high"] for rule in task.variants]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("analysis, generator, calibrated, published")
    for model in ANALYSES:
        datasets = [trial(model, seed) for seed in range(trials)]
        for name in ("real", "bootstrap", "sequential-trees"):
            rows = [rejections(d, name, Accrual(), i) for i, d in enumerate(datasets)]
            print(model, name, *np.mean(rows, axis=0).round(3), sep=", ", flush=True)
