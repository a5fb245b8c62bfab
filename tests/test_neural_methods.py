"""What sets each neural method apart."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import fitted
from scipy import stats
from torch.testing import assert_close

from synthgrid import InputError
from synthgrid.data import Roles, Schema, load_dataset
from synthgrid.generators import Context, create
from synthgrid.generators.neural import _core as core
from synthgrid.generators.neural.copula_gan import BetaScores
from synthgrid.generators.neural.ctgan import Residual
from synthgrid.generators.neural.imputer import impute
from synthgrid.tasks import Split

SMALL = {"generator_dim": (64, 64), "discriminator_dim": (64, 64), "embedding_dim": 16}
BRISK = {"generator_lr": 2e-3, "discriminator_lr": 2e-3, "batch_size": 100}
STEADY = {**BRISK, "generator_lr": 5e-4, "averaging": 0.98}
"""Rounding differs between processors and sends a GAN down another path, so tests need margin."""


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Scripted(core.Noise):
    """The normal draws pass through `change`, with their count so far."""

    def __init__(self, change, seed=0):
        super().__init__(seed, "cpu")
        self.change, self.count = change, 0

    def normal(self, *shape):
        self.count += 1
        return self.change(super().normal(*shape), self.count)


def copy_weights(ours, theirs):
    for own, twin in zip(ours, theirs, strict=True):
        twin.data = own.detach().t().clone()


def test_ctgans_generator_is_the_packages():
    from ctgan.synthesizers.ctgan import Generator

    weights = core.Weights(core.Noise(0, "cpu"))
    ours, package = Residual(weights, 8, 3, 7, (16, 12)), Generator(11, (16, 12), 7)
    tensors = list(weights.tensors)
    # The package puts each block's output before its input.
    for at, parts in ((4, [11, 16]), (8, [11, 16, 12])):
        tensors[at] = torch.cat(tensors[at].split(parts)[::-1])
    copy_weights(tensors, package.parameters())
    condition = torch.eye(3).repeat(10, 1)
    inputs = torch.cat([core.Noise(1, "cpu").normal(30, 8), condition], 1)
    assert_close(ours(condition, core.Noise(1, "cpu")), package(inputs))


@pytest.fixture(scope="module")
def lopsided():
    rng = np.random.default_rng(0)
    rare = rng.random(2000) < 0.05
    x = rng.normal(np.where(rng.random(2000) < 0.5, -10, 10))
    frame = pd.DataFrame({"site": rng.choice([*"abc"], 2000), "rare": rare, "x": x})
    frame["marker"] = np.where(rare, "high", "low")
    params = {**SMALL, **STEADY, "generator_lr": 1e-3, "pac": 1, "discriminator_dropout": 0}
    return {
        raw: fitted("ctgan", frame, updates=700, raw_frequencies=raw, **params)
        for raw in (False, True)
    }


def test_ctgan_keeps_both_modes_and_inflates_a_rare_level_unless_told(lopsided):
    logged, raw = (lopsided[raw].sample(5000, 0) for raw in (False, True))
    assert 0.25 < (logged["x"] > 0).mean() < 0.75
    assert logged["x"].abs().between(5, 15).mean() > 0.99
    assert logged["rare"].mean() > 0.2
    assert raw["rare"].mean() < 0.15


@pytest.mark.parametrize("condition", [{"site": "c"}, {"rare": True}, {"rare": True, "site": "A"}])
def test_ctgan_meets_a_condition_on_any_column(lopsided, condition):
    sample = lopsided[True].sample(300, 0, condition)
    assert len(sample) == 300
    for name, value in condition.items():
        assert set(sample[name]) == {value.lower() if name == "site" else value}
    assert ((sample["marker"] == "high") == sample["rare"]).mean() > 0.8


def test_ctgan_is_asked_for_the_level_and_not_left_to_chance(lopsided):
    model = lopsided[True]
    for label, start in enumerate(model._layout.starts[: model._layout.labels]):
        output = model.generate(500, core.Noise(0, "cpu"), [start + 1]).numpy()
        assert (model._encoding.decode(output)[1][:, label] == 1).mean() > 0.9


@pytest.mark.parametrize(
    ("condition", "message"),
    [({"sight": "a"}, "mean 'site'"), ({"site": "z"}, "no training row"), ({"x": 1}, "numeric")],
)
def test_a_bad_condition_is_refused(lopsided, condition, message):
    with pytest.raises(InputError, match=message):
        lopsided[True].sample(5, 0, condition)


@pytest.fixture
def mixed(rng):
    return pd.DataFrame({"x": rng.normal(size=200), "level": rng.choice([*"abcd"], 200)})


def test_a_table_of_too_many_levels_is_refused_as_bad_input():
    with pytest.raises(InputError, match="10,001 levels"):
        fitted("tvae", pd.DataFrame({"code": pd.Categorical(np.arange(20_002) // 2)}))


def test_tvaes_loss_is_the_packages(mixed):
    from ctgan.data_transformer import SpanInfo
    from ctgan.synthesizers.tvae import _loss_function

    model = fitted("tvae", mixed, embedding_dim=4)
    layout, noise = model._layout, core.Noise(0, "cpu")
    codes = torch.stack([noise.indices(size, 30) for size in layout.groups], 1)
    positions = codes + torch.tensor(layout.starts)
    real = core.join(noise.normal(30, 1), torch.zeros(30, layout.levels).scatter(1, positions, 1))
    encoder = core.Dense(core.Weights(noise), [layout.width, 8])
    mean, log_variance = encoder(real).chunk(2, dim=1)
    outputs = model._decoder(mean + (log_variance / 2).exp() * core.Noise(1, "cpu").normal(30, 4))
    spans = [[SpanInfo(1, "tanh"), *(SpanInfo(size, "softmax") for size in layout.groups)]]
    theirs = _loss_function(outputs, real, model._deviations, mean, log_variance, spans, 2)
    assert_close(model.loss(encoder, real, positions, core.Noise(1, "cpu")), sum(theirs))


@pytest.mark.parametrize(
    ("name", "params", "varies"),
    [("tvae", {}, False), ("tvae", {"sample_levels": True}, True), ("ctgan", {}, True)],
)
def test_only_tvaes_levels_are_fixed_by_its_code(mixed, name, params, varies):
    model = fitted(name, mixed, **params)
    output = model.generate(200, Scripted(lambda x, _: x.fill_(0.3)), [0]).numpy()
    assert (len(np.unique(model._encoding.decode(output)[1])) > 1) == varies


def test_the_copulas_beta_is_scipys_and_its_transform_comes_back(rng):
    x = 3 + 10 * rng.beta(0.7, 4, 2000)
    beta = BetaScores(x)
    assert beta.shapes == pytest.approx(
        stats.beta.fit(x, floc=beta.low, fscale=beta.span)[:2], 1e-4
    )
    scores = beta.encode(x, rng)[0]
    assert stats.kstest(scores, "norm").statistic < 0.03
    assert beta.decode(scores, None) == pytest.approx(x, abs=0.01, rel=0.02)
    assert beta.decode(np.array([-50.0, 50]), None) == pytest.approx([x.min(), x.max()], abs=0.01)


def test_the_copula_gan_takes_numbers_that_differ_in_their_last_digits_only():
    frame = pd.DataFrame({"stamp": 1e15 + np.arange(200) % 9 / 8})
    assert fitted("copula-gan", frame).sample(100, 0)["stamp"].between(1e15, 1e15 + 1).all()


def test_with_no_numbers_the_copula_gan_is_ctgan(mixed):
    for columns, same in ((["level"], True), (["x", "level"], False)):
        one, other = (
            fitted(name, mixed[columns]).sample(99, 0) for name in ("ctgan", "copula-gan")
        )
        assert one.equals(other) == same


def test_the_plain_gans_undecided_critic_loses_two_log_two():
    noise = core.Noise(0, "cpu")
    weights, gan = core.Weights(noise), create("gan")
    ((critic, _),) = gan.critics(weights, 5)
    for tensor in weights.tensors:
        tensor.detach().zero_()
    loss = gan.critic_loss(critic, noise.normal(8, 5), noise.normal(8, 5), noise)
    assert (loss.item(), critic.pac) == (pytest.approx(2 * np.log(2)), 1)


def test_tabfair_stays_in_range_and_its_fairness_phase_closes_a_gap(rng):
    group = rng.random(2000) < 0.5
    treated = rng.random(2000) < np.where(group, 0.8, 0.2)
    frame = pd.DataFrame({"group": group, "treated": treated, "x": rng.normal(size=2000)})
    schema = Schema.infer(frame, roles=Roles(target="treated", sensitive=("group",)))
    gaps = []
    for fairness in (0, 5):
        params = {**STEADY, "updates": 1000, "fairness": fairness, "fair_share": 0.6}
        model = fitted("tabfair-gan", frame, schema, **params)
        gaps.append(np.ptp(model.sample(5000, 0).groupby("group")["treated"].mean()))
        assert model.report()["clipped_share"] == 0
    assert gaps[0] > 0.4
    assert gaps[1] < 0.15
    with pytest.raises(InputError, match="needs a `sensitive` column"):
        fitted("tabfair-gan", frame, fairness=1)


def test_ctab_gan_keeps_exact_zeros_that_ctgan_smears(rng):
    cost = np.where(rng.random(1500) < 0.4, 0, rng.lognormal(3, 1.2, 1500))
    frame = pd.DataFrame({"cost": cost - 0.5, "site": rng.choice([*"ab"], 1500), "y": cost > 20})
    frame.loc[0, "cost"] = -30  # So that clipping to the bounds makes no spike.
    schema = Schema.infer(frame, roles=Roles(target="y"))
    ours = fitted("ctab-gan-plus", frame, schema, updates=250, **BRISK).sample(4000, 0)
    assert (ours["cost"] == -0.5).mean() == pytest.approx(0.4, abs=0.1)
    assert (fitted("ctgan", frame).sample(4000, 0)["cost"] == -0.5).mean() < 0.01


def test_ctab_gan_takes_a_column_with_one_value_beside_its_spikes():
    frame = pd.DataFrame({"dose": [0.0] * 60 + [0.5] * 36 + [1.25] * 4})
    assert {*fitted("ctab-gan-plus", frame).sample(200, 0)["dose"]} <= {0, 0.5, 1.25}


@pytest.mark.parametrize("joint", [False, True])
def test_wlstm_links_numbers_to_levels_only_in_its_joint_form(rng, joint):
    x = rng.normal(size=2000)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.3, 2000), "a": x > 0, "b": x > 0})
    sizes = {"lstm_units": 32, "dense_units": 32, "discriminator_units": 64, "embedding_dim": 8}
    budget = {"updates": 500, "discriminator_steps": 2, "batch_size": 100}
    rates = {"generator_lr": 4e-3, "discriminator_lr": 4e-3}
    model = fitted("wlstm-gan", frame, joint=joint, **sizes, **budget, **rates)
    links = model.sample(5000, 0).corr()
    assert min(links.at["x", "y"], links.at["a", "b"]) > 0.7
    assert links.at["x", "a"] > 0.5 if joint else abs(links.at["x", "a"]) < 0.05
    if not joint:
        first, redrawn = (
            model._network(torch.empty(50, 0), Scripted(change))
            for change in (lambda x, _: x, lambda x, count: -x if count == 2 else x)
        )
        assert first[:, :2].equal(redrawn[:, :2])
        assert not first[:, 2:].equal(redrawn[:, 2:])


def test_the_imputer_beats_the_mean_and_changes_only_gaps(rng):
    whole = rng.normal(size=(600, 1)) * [1, -20, 3] + rng.normal(size=(600, 3)) * [0.2, 4, 0.6]
    gaps = rng.random(whole.shape) < 0.15
    frame = pd.DataFrame(np.where(gaps, np.nan, whole), columns=[*"xyz"])
    frame["site"] = rng.choice(["a", "b", None], 600, p=[0.3, 0.5, 0.2])
    schema = Schema.infer(frame)
    filled = schema.decode(impute(schema.encode(frame), schema, core.Training(0, Context()), 200))
    pd.testing.assert_frame_equal(frame.fillna(filled), filled)
    assert set(filled["site"][frame["site"].isna()]) == {"b"}
    errors = (filled[[*"xyz"]].to_numpy() - whole) / whole.std(0)
    assert np.mean(errors[gaps] ** 2) < 0.3  # The mean's is 1.
    for filling in (True, False):
        sample = fitted("wlstm-gan", frame, impute=filling).sample(200, 0)
        assert sample.notna().all().all() == filling


def test_the_imputer_invents_no_visit(rng):
    frame = pd.DataFrame({"id": np.arange(240) // 3, "week": np.arange(240) % 3})
    frame = frame.assign(arm=frame["id"] % 2, y=rng.normal(size=240)).query("week <= id % 3")
    card = {"name": "visits", "data": frame, "id": "id", "visit": "week", "arm": "arm"}
    split = Split(load_dataset(card), np.zeros(80, bool))
    filled = impute(split.values, split.schema, core.Training(0, Context()), 2)
    assert len(split.rows(filled)[0]) == len(frame)


@pytest.mark.parametrize("attention", ["columns", "rows"])
def test_in_tt_gan_one_row_sways_another_only_in_the_authors_form(mixed, attention):
    network = fitted("tt-gan", mixed, attention=attention, embedding_dim=12)._network
    first, changed = (
        network(torch.eye(4).repeat(5, 1), Scripted(change))
        for change in (lambda x, _: x, lambda x, _: x.index_fill(0, torch.tensor([0]), 3))
    )
    assert not first[0].equal(changed[0])
    assert first[1:].equal(changed[1:]) == (attention == "columns")


@pytest.mark.parametrize("tokens", [5, 300])
def test_attention_is_torchs_encoder_layer(tokens):
    noise = core.Noise(0, "cpu")
    weights = core.Weights(noise)
    ours = core.Attention(weights, 12, 3, 20)
    theirs = torch.nn.TransformerEncoderLayer(12, 3, 20, dropout=0, batch_first=True)
    copy_weights(weights.tensors, theirs.parameters())
    x, kept = noise.normal(9, tokens, 12), []
    expected = theirs(x)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()), lambda _: None):
        assert_close(ours(x, noise), expected)
    assert max(kept) <= 3 * x.numel(), "memory for each pair of tokens"


def test_the_flow_makes_a_hollow_ring_and_in_one_step_only_its_centre(rng):
    angles, radii = rng.uniform(0, 2 * np.pi, 3000), rng.normal(1, 0.05, 3000)
    frame = pd.DataFrame({"x": radii * np.cos(angles), "y": radii * np.sin(angles)})
    model = fitted("flow", frame, updates=2000, units=64, batch_size=256)
    sample = model.sample(3000, 0)
    assert (np.abs(np.hypot(sample["x"], sample["y"]) - 1) < 0.2).mean() > 0.93
    assert stats.kstest(np.arctan2(sample["x"], sample["y"]), angles - np.pi).statistic < 0.06
    start = core.Noise(0, "cpu").normal(100, 2)
    assert model.carry(start).equal(model.carry(start))
    model.steps = 1
    assert model.sample(500, 0).abs().mean().max() < 0.25
