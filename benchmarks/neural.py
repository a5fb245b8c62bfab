"""The neural generators beside the ctgan package, and each one's time for a default fit."""

import importlib
import time

import numpy as np
from timing import WHOLE_COLON, adult, seconds, show, tables

from synthgrid.data import Schema, load_dataset
from synthgrid.generators import GENERATORS, Context, create, traits_of
from synthgrid.generators.neural.base import Neural
from synthgrid.generators.neural.coders import Modes


def fit_and_sample(name, frame, schema, device="cpu", **params):
    model = create(name, **params)
    model.fit(frame, schema, 0, Context(device))
    model.sample(len(frame), 0)


def colon():
    return load_dataset(WHOLE_COLON)


def package():
    """Ours runs before and after the peer, so that a drift in the machine's speed cancels."""
    census = adult().frame
    # 25,000 rows make 50 batches, so that 10 epochs are 500 updates.
    cases = [("colon", colon().frame, {}), ("Adult", census.head(25_000), {"epochs": 10})]
    for name, target in (("ctgan", 3), ("tvae", 2.5)):
        for label, frame, params in cases:
            schema, peer = Schema.infer(frame), f"{name}-reference"
            for each in (name, peer):
                fit_and_sample(each, frame.head(100), schema, epochs=1)
            first, theirs, last = (
                seconds(lambda n=each, f=frame, s=schema, p=params: fit_and_sample(n, f, s, **p))
                for each in (name, peer, name)
            )
            size = f"{len(frame):,} x {frame.shape[1]}"
            show(f"{name}, fit and sample, {label}, {size}", (first + last) / 2, theirs, target)
    modes(census.head(30_000).select_dtypes("number").astype(float))


def modes(numbers):
    import joblib
    from ctgan.data_transformer import DataTransformer

    def ours():
        rng = np.random.default_rng(0)
        return [Modes(x, rng).encode(x, rng) for x in numbers.to_numpy().T]

    def peer():
        transformer = DataTransformer()
        with joblib.parallel_config(backend="sequential"):
            transformer.fit(numbers)
            transformer.transform(numbers)

    show(
        f"mode encoding, {len(numbers):,} x {numbers.shape[1]}", seconds(ours, 5), seconds(peer), 50
    )


def fits():
    """Seconds for a fit with the defaults."""
    for name, cls in GENERATORS.all().items():
        if issubclass(cls, Neural):
            for module in traits_of(cls).imports:
                importlib.import_module(module)
            for frame in tables():
                model, schema, started = create(name), Schema.infer(frame), time.perf_counter()
                model.fit(frame, schema, 0)
                label = f"{name}, default fit, {len(frame):,} x {frame.shape[1]}"
                print(f"{label:<52}{time.perf_counter() - started:>11.1f} s")
