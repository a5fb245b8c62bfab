"""The stages that go round any generator."""

import numpy as np
import pandas as pd
import pytest
from helpers import Resampling, awkward, cohort

from synthgrid import InputError
from synthgrid.data import Kind, Roles, Schema, SynthgridError
from synthgrid.generators import WRAPPERS, Context, create, wrap


def fit(generator, frame, target="died", context=None):
    generator.fit(frame, Schema.infer(frame, roles=Roles(target=target)), 0, context)
    return generator


@pytest.mark.parametrize("inner", ["bootstrap", "bayesian-network", "ctgan"])
@pytest.mark.parametrize("names", [*([name] for name in WRAPPERS.all()), [*WRAPPERS.all()]])
def test_a_wrapped_generator_keeps_the_contract(inner, names):
    frame, samples = awkward(), []
    for _ in range(2):
        generator = create(inner, **({"updates": 2} if inner == "ctgan" else {}))
        for name in names:
            generator = wrap(generator, name)
        samples.append(fit(generator, frame).sample(300, 0))
    pd.testing.assert_frame_equal(*samples)
    assert samples[0].drop(columns="patient").dtypes.equals(frame.drop(columns="patient").dtypes)
    for column in Schema.infer(frame).modelled:
        assert column.valid(column.encode(samples[0][column.name])).all(), column.name
    assert samples[0][["enrolled", "site", "count"]].isna().any().all()
    assert [len(generator.sample(n, 0)) for n in (0, 1)] == [0, 1]


@pytest.mark.parametrize("converter", ["random-forest", "xgboost", "lightgbm", "catboost"])
def test_the_generator_sees_only_bins_and_equal_bins_give_equal_numbers(converter):
    frame, inner = cohort(400)[["age", "marker", "stage", "died"]], Resampling()
    sample = fit(wrap(inner, "discretise", converter=converter), frame).sample(1000, 0)
    assert all(column.discrete for column in inner.schema.modelled)
    assert inner.data[["age", "marker"]].nunique().tolist() == [5, 5]
    bins = inner.sample(1000, 0)
    assert (sample.groupby([bins[name] for name in bins], observed=True).nunique() == 1).all().all()
    sources = frame.sample(1000, replace=True, random_state=0, ignore_index=True)
    assert sample.corrwith(sources, numeric_only=True).min() > 0.9
    assert sample["marker"].std() < sources["marker"].std()


def test_the_bins_are_scikit_learns():
    from sklearn.preprocessing import KBinsDiscretizer

    frame, inner = cohort()[["marker", "died"]], Resampling()
    fit(wrap(inner, "discretise", bins=7), frame)
    expected = KBinsDiscretizer(7, encode="ordinal", strategy="kmeans").fit_transform(
        frame[["marker"]]
    )
    assert inner.schema["marker"].kind is Kind.CATEGORICAL
    assert inner.data["marker"].tolist() == expected.ravel().tolist()


@pytest.mark.parametrize(("balanced", "prevalence"), [(False, 0.1), (True, 0.5)])
def test_per_class_keeps_the_targets_links_and_its_prevalence(balanced, prevalence):
    died = np.arange(1000) < 100
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(5 * died), "died": died})
    sample = fit(wrap(create("independent"), "per-class", balanced=balanced), frame).sample(9000, 0)
    assert sample["died"].mean() == pytest.approx(prevalence, abs=0.015)
    assert sample["died"].head(500).mean() == pytest.approx(prevalence, abs=0.06)
    assert sample.groupby("died")["x"].mean().tolist() == pytest.approx([0, 5], abs=0.3)


def test_a_class_of_one_patient_is_not_given_back():
    frame = cohort(60)[["marker", "age", "dose", "died"]].astype({"died": float})
    frame.loc[0, "died"] = np.nan
    sample = fit(wrap(create("independent"), "per-class", balanced=True), frame).sample(600, 0)
    assert sample["died"].isna().any()
    assert len(sample.merge(frame.head(1))) == 0


@pytest.mark.parametrize("converter", ["boosting", "lightgbm"])
def test_a_table_too_small_for_the_converter_keeps_its_bins(converter):
    frame = cohort(36)[["marker", "died"]]
    sample = fit(wrap(create("bootstrap"), "discretise", converter=converter), frame).sample(999, 0)
    assert sample["marker"].std() > 0.85 * frame["marker"].std()


@pytest.mark.parametrize("name", WRAPPERS.all())
def test_an_unknown_level_is_not_passed_off_as_a_gap(name):
    generator = fit(wrap(Resampling(lambda rows: rows.assign(site="Atlantis")), name), cohort())
    with pytest.raises(SynthgridError, match="a level that column 'site' does not have"):
        generator.sample(10, 0)


def test_per_class_shares_out_the_progress():
    shares = []
    generator = wrap(create("tvae", updates=2), "per-class")
    fit(generator, cohort(100), context=Context(progress=shares.append))
    assert shares == [0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("discretize", {}, "Did you mean 'discretise'"),
        ("discretise", {"converter": "linear"}, "model of trees"),
        ("per-class", {}, "no `target`"),
        ("per-class", {"by": "stag"}, "Did you mean 'stage'"),
        ("per-class", {"by": ["stage", "site", "female", "age", "marker", "dose"]}, "the limit"),
    ],
)
def test_bad_settings_are_refused(name, params, message):
    with pytest.raises(InputError, match=message):
        fit(wrap(create("bootstrap"), name, **params), cohort(), target=None)
