"""What every built-in generator must do, and what every neural one must do besides."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import NEURAL, PRIVATE, awkward, curved, fitted, trial

from synthgrid import InputError
from synthgrid.data import Schema, SynthgridError
from synthgrid.generators import GENERATORS, Context, Span, create, traits_of
from synthgrid.harness.authoring.checking import check_generator

every_generator = pytest.mark.parametrize("name", GENERATORS.all())
every_neural = pytest.mark.parametrize("name", NEURAL)


@every_generator
def test_passes_check_generator(name):
    # With less, noise would drown the gaps. With more, AIM takes many rounds.
    params = {"epsilon": 30 if name == "aim" else 1000} if name in PRIVATE else {}
    if name.endswith("-reference"):
        params |= {"epochs": 1, "batch_size": 40}
    elif name in NEURAL:
        params |= {"updates": 2, "batch_size": 20}
    checks = check_generator(name, **params).checks
    # TVAE takes the likeliest level and the plain GAN its own, and WLSTM-GAN fills the gaps.
    if name in ("tvae", "tvae-reference", "gan", "wlstm-gan"):
        for key in ("missing_values", "dates"):
            assert checks.pop(key).status in ("passed", "warning")
    assert {key: outcome for key, outcome in checks.items() if outcome != ("passed", "", "")} == {}


def global_states():
    numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
    subnormal = np.float32(1e-30) * np.float32(1e-10)
    return random.getstate(), numpy, torch.get_rng_state().tolist(), subnormal


@every_generator
def test_keeps_dtypes_and_bounds_copies_no_identifier_and_leaves_global_states(name):
    frame, before = awkward(), global_states()
    sample = fitted(name, frame).sample(500, 0)
    assert global_states() == before
    pd.testing.assert_frame_equal(frame, awkward())
    assert sample.drop(columns="patient").dtypes.equals(frame.drop(columns="patient").dtypes)
    for column in Schema.infer(frame).modelled:
        assert column.valid(column.encode(sample[column.name])).all(), column.name
    assert not set(sample["patient"]) & set(frame["patient"])
    assert (sample["enrolled"].dropna().dt.hour == 0).all()


@pytest.mark.parametrize("name", ["ctgan-reference", "tvae-reference", *NEURAL])
def test_the_fit_seed_reaches_the_weights(name):
    samples = [fitted(name, trial(60), seed=seed).sample(50, 0) for seed in (0, 1)]
    assert not samples[0].equals(samples[1])


@every_generator
def test_both_ends_of_the_declared_space_can_be_fitted(name):
    space = traits_of(GENERATORS[name]).space
    ends = {k: [v.low, v.high] if isinstance(v, Span) else v for k, v in space.items()}
    for end in (0, -1):
        params = {key: values[end] for key, values in ends.items()}
        assert len(fitted(name, trial(60)[["age", "site"]], **params).sample(5, 0)) == 5


@every_neural
def test_takes_a_column_of_a_thousand_levels(name):
    frame = curved(2000).assign(code=[f"c{i % 1000}" for i in range(2000)])
    sample = fitted(name, frame).sample(300, 0)
    assert sample["code"].isin(frame["code"]).all()
    assert sample.notna().all().all()


@every_neural
@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_the_unit_of_a_column_changes_nothing(name, unit):
    samples = []
    for u in (1, unit):
        schema = Schema.infer(curved(60) * u, dict.fromkeys("xy", "continuous"))
        samples.append(fitted(name, curved(60) * u, schema).sample(50, 0) / u)
    pd.testing.assert_frame_equal(*samples, atol=1e-3)


@every_neural
def test_a_fitted_network_can_be_stored_and_holds_no_optimiser_or_rows(name):
    small, large = (fitted(name, trial(n)[["site", "died"]]) for n in (100, 20_000))
    stored = pickle.dumps(large)
    pd.testing.assert_frame_equal(pickle.loads(stored).sample(40, 0), large.sample(40, 0))
    assert len(stored) < len(pickle.dumps(small)) + 1000


@every_neural
def test_progress_rises_to_the_whole(name):
    shares = []
    fitted(name, trial(60), context=Context(progress=shares.append), updates=4, batch_size=20)
    assert shares == sorted(shares)
    assert shares[-4:] == [0.25, 0.5, 0.75, 1]


@every_neural
def test_divergence_is_an_error_with_a_mend(name):
    rate = "generator_lr" if hasattr(GENERATORS[name], "generator_lr") else "learning_rate"
    with pytest.raises(SynthgridError, match=r"diverged.*Lower the learning rate"):
        fitted(name, trial(60), **{rate: 1e30}).sample(50, 0)


@every_neural
def test_a_fit_works_inside_a_callers_no_grad_block(name):
    expected = fitted(name, trial(60)).sample(20, 0)
    with torch.no_grad():
        pd.testing.assert_frame_equal(fitted(name, trial(60)).sample(20, 0), expected)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("boostrap", {}, "Did you mean 'bootstrap'"),
        ("sequential-trees", {"minleaf": 3}, "Did you mean 'min_leaf'"),
        ("sequential-trees", {"min_leaf": 0}, "min_leaf: Input should be greater than 0"),
        ("ctgan-reference", {"batch_size": 55}, "multiple of pac"),
        ("ctgan", {"batch_size": 55}, "multiple of pac"),
        ("tvae", {"epochs": 5, "updates": 5}, "not both"),
        ("tt-gan", {"heads": 5}, "multiple of heads"),
    ],
)
def test_bad_settings_are_refused(name, params, message):
    with pytest.raises(InputError, match=message):
        create(name, **params)
