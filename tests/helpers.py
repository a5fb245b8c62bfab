"""Simulated trials, and cells computed without Ray."""

import json

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from synthgrid.data import Schema, load_dataset
from synthgrid.generators import GENERATORS, Context, create, traits_of
from synthgrid.generators.contract import fit_in
from synthgrid.generators.neural.base import Neural
from synthgrid.harness.cli import app
from synthgrid.metrics import Comparison, measure
from synthgrid.tasks import Sampler, Split
from synthgrid.tasks.accrual import Accrual

COX = {"model": "cox", "time": "months", "event": "died"}
ROLES = {
    "id": "patient",
    "order": "enrolled",
    "arm": {"column": "treatment", "treated": "drug", "control": "placebo"},
    "strata": ["site"],
    "analysis": {**COX, "covariates": ["age"]},
}


def trial(n=200, seed=0, effect=-0.7):
    """A randomised survival trial in order of recruitment, with a known log hazard ratio."""
    rng = np.random.default_rng(seed)
    treated = rng.permutation(n) % 2 == 1
    age = rng.integers(40, 80, n)
    time = rng.exponential(20 / np.exp(effect * treated + 0.02 * (age - 60)))
    return pd.DataFrame(
        {
            "patient": [f"P{i:04}" for i in range(n)],
            "enrolled": pd.date_range("2020-01-01", periods=n),
            "site": rng.choice(["Lyon", "Oslo", "Cork"], n),
            "treatment": np.where(treated, "drug", "placebo"),
            "age": age,
            "weight": np.where(rng.random(n) < 0.1, np.nan, rng.normal(75, 9, n).round(1)),
            "months": np.minimum(time, 36).round(2),
            "died": (time < 36).astype(int),
        }
    )


def entry(frame=None, **roles):
    return {"name": "trial", "data": trial() if frame is None else frame, **ROLES, **roles}


def dataset(frame=None, **roles):
    return load_dataset(entry(frame, **roles))


def split_of(data, r=0.3, seed=0, **params):
    return Split(data, Accrual(**params).withholding(data)(data, r, seed))


def cell(data, generator="bootstrap", r=0.3, seed=0, **params):
    """One accrual cell, as a mapping from (variant, metric) to its score."""
    task, split = Accrual(**params), split_of(data, r, seed, **params)
    if generator == "real":
        scores = task.score_real(split)
    else:
        generator = create(generator) if isinstance(generator, str) else generator
        generator.fit(split.frame.copy(), split.schema, seed)
        scores = task.score(split, Sampler(generator, split.schema, seed))
    return {(score.variant, score.metric): score for score in scores}


class Resampling:
    """A bootstrap whose output `change` may alter."""

    def __init__(self, change=lambda sample: sample):
        self.change = change

    def fit(self, data, schema, seed):
        self.data, self.schema = data, schema

    def sample(self, n, seed):
        return self.change(self.data.sample(n, replace=True, random_state=seed, ignore_index=True))


def untimed(scores):
    return scores[~scores["metric"].str.endswith("_seconds")].reset_index(drop=True)


def cli(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def write_spec(folder, **spec):
    path = folder / "spec.yaml"
    path.write_text(json.dumps(spec))  # JSON is YAML.
    return path


def cohort(n=500, seed=0):
    """Dependent columns of every kind, with gaps, a spike and a binary outcome."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, n)
    stage = np.clip((age - 45) / 10 + rng.normal(size=n), 0, 2).astype(int)
    marker = np.exp(0.04 * (age - 60) + rng.normal(0, 0.3, n))
    return pd.DataFrame(
        {
            "age": age.round().astype(int),
            "marker": marker,
            "weight": np.where(rng.random(n) < 0.1, np.nan, rng.normal(75, 9, n).round(1)),
            "dose": np.where(rng.random(n) < 0.6, 0.1, rng.gamma(2, 3, n).round(2)),
            "stage": np.array(["I", "II", "III"])[stage],
            "site": rng.choice(["Lyon", "Oslo", "Cork", None], n, p=[0.4, 0.3, 0.2, 0.1]),
            "female": rng.random(n) < 0.5,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "died": (rng.logistic(1.5 * (stage - 1) + 0.1 * (age - 60)) > 0).astype(int),
        }
    )


def shuffled_columns(frame, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {name: rng.permutation(column.to_numpy()) for name, column in frame.items()}
    )


def value(name, *tables, **options):
    return measure(name, Comparison.of(*tables, **options)).value


def awkward(n=40):
    rng = np.random.default_rng(1)
    frame = trial(n).assign(
        constant=7,
        word="same",
        nothing=np.nan,
        flag=rng.random(n) < 0.5,
        count=pd.array(rng.integers(0, 50, n), dtype="Int64"),
        stage=pd.Categorical(rng.choice(["I", "II", None], n)),
        maybe=pd.array(rng.choice([True, False, None], n), dtype="boolean"),
        seen=pd.date_range("2021-03-01 08:30", periods=n, freq="7h", tz="Europe/Oslo"),
    )
    frame.loc[::3, ["enrolled", "site", "count"]] = None
    return frame


PRIVATE = [name for name, cls in GENERATORS.all().items() if traits_of(cls).private]
NEURAL = [name for name, cls in GENERATORS.all().items() if issubclass(cls, Neural)]


def fitted(name, frame, schema=None, seed=0, context=None, **params):
    """A neural generator gets a token budget, unless `params` give one."""
    if name.endswith("-reference"):
        params = {"epochs": 2, "batch_size": 40, **params}
    elif name in NEURAL and not {"epochs", "updates"} & {*params}:
        params = {"updates": 3, "batch_size": 20, **params}
    generator = create(name, **params)
    fit_in(context or Context(), generator, frame, schema or Schema.infer(frame), seed)
    return generator


def curved(n=2000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": x**2 + rng.normal(0, 0.1, n)})
