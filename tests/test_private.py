"""The private generators: their accounts, what each step may read, and what they learn."""

import itertools
import math
import pickle
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import NEURAL, PRIVATE, fitted
from opacus.accountants import PRVAccountant
from scipy import stats
from scipy.integrate import quad

from synthgrid import InputError
from synthgrid.data import Schema, SynthgridError, load_dataset
from synthgrid.generators import Context, create, wrap
from synthgrid.generators.neural import _core as core
from synthgrid.generators.neural._core import teachers
from synthgrid.generators.neural.adversarial import Game
from synthgrid.generators.private import graphical, ledger, pate, sgd
from synthgrid.generators.private.chance import Chance
from synthgrid.generators.private.domain import Bins
from synthgrid.generators.private.ledger import Ledger

DOMAIN = {
    "x": {"kind": "continuous", "min": 0, "max": 100},
    "k": {"kind": "integer", "min": 5, "max": 500, "nullable": True},
    "a": {"kind": "categorical", "levels": ["p", "q", "r"]},
    "b": {"kind": "boolean", "levels": [0, 1]},
}
EXTREME = {"x": 100.0, "k": np.nan, "a": "r", "b": 1}
SGD = [name for name in PRIVATE if name.startswith("dp-")]
PATE = [name for name in PRIVATE if name.startswith("pate-")]
every_private = pytest.mark.parametrize("name", PRIVATE)


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    b = (rng.random(n) < 0.3).astype(int)
    a = np.where(rng.random(n) < 0.1 + 0.8 * b, "p", "q")
    x = rng.normal(30 + 20 * b, 5).clip(0, 100)
    return pd.DataFrame({"x": x, "k": rng.integers(100, 200, n) * 1.0, "a": a, "b": b})


def private(name, frame, **options):
    return fitted(name, frame, Schema.infer(frame, DOMAIN), **options)


def game_of(name, frame, monkeypatch, **params):
    """Set up, and not yet played."""
    games = []
    monkeypatch.setattr(type(create(name)), "contest", lambda self, game: games.append(game))
    private(name, frame, **params)
    return games[0]


def renyi_of_step(rate, noise, order):
    """By integration, from the definition."""

    def integrand(x):
        log_ratio = np.logaddexp(math.log1p(-rate), math.log(rate) + (2 * x - 1) / (2 * noise**2))
        return math.exp(stats.norm.logpdf(x, 0, noise) + order * log_ratio)

    return math.log(quad(integrand, -12 * noise, order + 12 * noise, epsabs=0)[0]) / (order - 1)


@every_private
@pytest.mark.parametrize("epsilon", [0.3, 4])
def test_the_spent_epsilon_follows_from_the_logged_settings(name, epsilon):
    report = private(name, table(), epsilon=epsilon, delta=1e-7).report()
    order, renyi = report["renyi_order"], report["renyi_order"] * report["rho"]
    history = [((2 * report["rho"]) ** -0.5, 1.0, 1)]
    if name in SGD:
        step = report["sampling_rate"], report["noise_multiplier"], order
        renyi += report["sgd_steps"] * renyi_of_step(*step)
        history.append((step[1], step[0], report["sgd_steps"]))
    if name in PATE:
        assert 0.85 < report["votes"] / (2 * report["vote_noise"] ** 2) / report["rho"] < 1
    again = renyi + math.log1p(-1 / order) - math.log(1e-7 * order) / (order - 1)
    assert 0.95 * epsilon < report["epsilon"] <= epsilon
    assert report["epsilon"] == pytest.approx(again, rel=1e-5)
    tighter = PRVAccountant()
    tighter.history = history
    with warnings.catch_warnings(action="ignore"):
        assert 0.5 * epsilon < tighter.get_epsilon(1e-7, eps_error=epsilon / 50) < epsilon


@every_private
def test_all_noise_that_is_drawn_is_paid_for_and_has_its_size(name, monkeypatch):
    drawn, noise, take = [], Ledger.noise, ledger.Steps.take

    def spy(self, rho, *shape):
        drawn.append(noise(self, rho, *shape) * (2 * rho) ** 0.5)
        return drawn[-1] / (2 * rho) ** 0.5

    steps = []
    monkeypatch.setattr(Ledger, "noise", spy)
    monkeypatch.setattr(ledger.Steps, "take", lambda *a: steps.append(take(*a)) or steps[-1])
    report = private(name, table()).report()
    assert stats.kstest(np.concatenate([d.ravel() for d in drawn]), "norm").pvalue > 1e-3
    assert len(steps) == report.get("sgd_steps", 0)
    for _, own in steps:
        assert own.std() == pytest.approx(report["noise_multiplier"], rel=0.05)


def test_the_ledger_refuses_to_overspend():
    account = Ledger(1, 1e-6, Chance(0))
    account.noise(0.6 * account.total, 1)
    with pytest.raises(SynthgridError, match="overspend"):
        account.ranking(0.5 * account.total, np.zeros(2), 1)
    steps = account.steps(0.1, 1)
    steps.take(10, 1)
    with pytest.raises(SynthgridError, match="more steps"):
        steps.take(10, 1)


def test_the_exponential_mechanism_has_its_odds():
    account = Ledger(1e6, 1e-6, Chance(0))
    firsts = [account.ranking(0.5, np.array([0.0, 2, 4]), 2)[0] for _ in range(4000)]
    odds = np.exp([0, 1, 2])  # epsilon 2, scores over twice the sensitivity
    assert np.bincount(firsts) / 4000 == pytest.approx(odds / odds.sum(), abs=0.02)


@pytest.mark.parametrize("seed", [0, None])
def test_batches_are_poisson_samples_and_noise_is_normal(seed):
    chance = Chance(seed)
    batches = [chance.poisson_sample(40, 0.05) for _ in range(8000)]
    sizes = np.bincount([*map(len, batches)])[:6] / 8000
    assert sizes == pytest.approx(stats.binom.pmf(range(6), 40, 0.05), abs=0.03)
    assert np.bincount(np.concatenate(batches)) / 8000 == pytest.approx([0.05] * 40, abs=0.016)
    assert stats.kstest(chance.normal(50_000), "norm").statistic < 0.015


@every_private
def test_with_the_rows_drowned_in_noise_an_extreme_one_changes_nothing(name, monkeypatch):
    """Whatever passes the ledger is cut off from the rows here, so any other path would show."""
    monkeypatch.setattr(Ledger, "noise", lambda self, rho, *shape: np.full(shape, 2.0**70))
    monkeypatch.setattr(
        Ledger,
        "ranking",
        lambda self, rho, scores, sensitivity: self._pay(rho) or range(len(scores)),
    )
    monkeypatch.setattr(ledger.Steps, "take", lambda self, rows, n: ([], np.ones(n)))
    monkeypatch.setattr("synthgrid.generators.private.gan.estimated_rows", lambda noisy: 100)
    frame = table(100)
    other = pd.concat([frame[5:], pd.DataFrame([EXTREME])], ignore_index=True)
    pd.testing.assert_frame_equal(*(private(name, f).sample(200, 0) for f in (frame, other)))


@every_private
def test_rows_beyond_the_domain_are_clipped_and_none_is_kept(name):
    schema = Schema.infer(table(), DOMAIN)
    wild = table().assign(x=1e9, k=-7.5, a="unheard of", b=np.nan)
    for frame in (wild, wild[:0]):
        model = fitted(name, frame, schema)
        sample = schema.encode(model.sample(300, 0))
        assert all(c.valid(x).all() for c, x in zip(schema.modelled, sample.T, strict=True))
    assert b"Chance" not in pickle.dumps(model)


@every_private
def test_secret_noise_ignores_the_seed(name):
    samples = [private(name, table(), context=Context(secret=True)).sample(99, 0) for _ in range(2)]
    assert not samples[0].equals(samples[1])


@pytest.mark.parametrize("name", SGD)
@pytest.mark.parametrize("clip", [0.05, 1e6])
def test_clipping_equals_that_of_each_rows_own_gradient(name, clip, monkeypatch):
    game = game_of(name, table(), monkeypatch, clip=clip)
    rows, method = game._with_conditions(np.arange(12)), game.method

    def flat(loss):
        return torch.cat([g.ravel() for g in game.critic_optimiser.gradients(loss)])

    expected = 0
    for row in rows[:, None]:
        own = flat(sum(method.doubt(c(row[:, seen], game.noise)).sum() for c, seen in game.critics))
        assert clip > 1 or own.norm() > clip
        expected += own * min(1, clip / own.norm())
    ours, fewer = flat(game.clipped(rows, 1)), flat(game.clipped(rows[1:], 1))
    assert (ours - expected).norm() < 1e-3 * expected.norm()
    assert (ours - fewer).norm() <= clip


@pytest.mark.parametrize("name", SGD)
def test_one_row_moves_a_step_by_at_most_the_clip_and_the_noise_is_added(name, monkeypatch):
    steps = []
    monkeypatch.setattr(
        core.Adam,
        "descend",
        lambda self, found: steps.append(torch.cat([g.ravel() for g in found])),
    )
    monkeypatch.setattr("synthgrid.generators.private.gan.estimated_rows", lambda noisy: 100)
    monkeypatch.setattr(Ledger, "noise", lambda self, rho, *shape: np.full(shape, 2.0**70))
    frame = pd.concat([table(99), pd.DataFrame([EXTREME])], ignore_index=True)
    for batch, noise in ((range(90, 99), 0), (range(90, 100), 0), (range(90, 99), 3)):
        taken = lambda self, rows, n, b=batch, z=noise: (np.array(b), np.full(n, z))  # noqa: E731
        monkeypatch.setattr(ledger.Steps, "take", taken)
        game_of(name, frame, monkeypatch, clip=0.1).critic_step()
    assert 0.05 < 20 * (steps[1] - steps[0]).norm() <= 0.1001
    assert 20 * (steps[2] - steps[0]) == pytest.approx(0.3, abs=1e-3)


@pytest.mark.parametrize("name", [*SGD, *PATE])
def test_a_generator_step_reads_no_real_row(name, monkeypatch):
    game = game_of(name, table(), monkeypatch)
    for cls in (sgd.ClippedGame, pate.TaughtGame):
        monkeypatch.setattr(cls, "critic_step", lambda self: None)
    vars(game).update(_real=None, teachers=None)
    assert len(game.rows.scalars) == 0
    Game.update(game)


@pytest.mark.parametrize("name", PATE)
def test_one_row_changes_one_teacher_and_the_student_sees_fakes_alone(name, monkeypatch):
    frame = table(300)
    other = pd.concat([frame[:-1], pd.DataFrame([EXTREME])], ignore_index=True)
    games = [game_of(name, f, monkeypatch, teachers=12) for f in (frame, other)]
    owner, width = games[0].owner.copy(), games[0].rows.layout.width
    fakes = games[0].fake().rows.detach()[:, :width]
    for game, _ in itertools.product(games, range(20)):
        game.teachers.learn(fakes)
    tensors = zip(*(game.teachers.weights.tensors for game in games), strict=True)
    changed = sum((a != b).flatten(1).any(1) for a, b in tensors)
    assert changed.nonzero().ravel().tolist() == [owner[-1]]
    assert (games[0].teachers.votes(fakes) - games[1].teachers.votes(fakes)).abs().max() <= 1

    game, made, judged = games[0], [], []
    fake, ((student, seen),) = game.fake, game.critics
    game.fake = lambda: made.append(fake()) or made[-1]
    game.critics = [(lambda rows, noise: judged.append(rows) or student(rows, noise), seen)]
    for _ in range(3):
        game.critic_step()
    assert all(any(rows is batch.rows for batch in made) for rows in judged)
    assert (game.owner == owner).all()
    assert not {*map(id, game.teachers.weights.tensors)} & {*map(id, game.judging.tensors)}
    with pytest.raises(SynthgridError, match="overspend"):
        game.vote(fakes[:1])


def test_teachers_learn_the_same_from_rows_that_are_made_block_by_block(monkeypatch):
    whole = game_of("pate-gan", table(300), monkeypatch, teachers=12)
    monkeypatch.setattr(teachers, "VALUES_A_BLOCK", 1)
    monkeypatch.setattr(teachers, "BLOCKS_KEPT", 1)
    blocks = game_of("pate-gan", table(300), monkeypatch, teachers=12)
    made, read, most = [], core.Rows.__getitem__, []

    def watched(rows, at):
        most.append(sum(block() is not None for block in made))
        return read(rows, at)

    real = blocks.teachers._real
    blocks.teachers._real = lambda i: made.append(weakref.ref(real(i).untyped_storage())) or real(i)
    fakes = whole.fake().rows.detach()
    for _ in range(5):
        whole.teachers.learn(fakes)
    monkeypatch.setattr(core.Rows, "__getitem__", watched)
    for _ in range(5):
        blocks.teachers.learn(fakes)
    torch.testing.assert_close(blocks.teachers.weights.tensors, whole.teachers.weights.tensors)
    assert 0 < max(most) < 4


def test_a_vote_has_the_noise_that_is_logged(monkeypatch):
    game = game_of("pate-gan", table(), monkeypatch, updates=4, batch_size=5000, teachers=10)
    noise = game._ledger.figures["vote_noise"]
    game.teachers.votes = lambda fakes: torch.full((len(fakes),), 5 + noise)
    assert (game.vote(torch.zeros(20_000, 1)) > 0).float().mean() == pytest.approx(0.841, abs=0.01)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("dp-ctgan", {"updates": 300, "generator_dim": (64,), "discriminator_dim": (64, 64)}),
        ("dp-wlstm-gan", {"updates": 200, "discriminator_steps": 2, "generator_lr": 1e-3}),
        ("dp-ctab-gan-plus", {"updates": 400, "channels": 4, "generator_lr": 2e-3}),
        ("pate-gan", {"updates": 600, "teachers": 50, "generator_lr": 1e-4}),
        ("pate-ctgan", {"updates": 400, "teachers": 50, "generator_dim": (64,)}),
    ],
)
def test_a_gan_learns_where_the_budget_allows(name, params):
    """Untrained, a third of the rows have the unused level, half have a gap, and k is near 250."""
    rates = {"generator_lr": 5e-4, "discriminator_lr": 2e-3, "batch_size": 64}
    sample = private(name, table(2000), epsilon=300, **rates | params).sample(2000, 0)
    assert (sample["a"] == "r").mean() < 0.15
    assert sample["k"].isna().mean() < 0.2
    # The teachers' votes give a direction and no size, so numbers swing about their place.
    assert name in PATE or abs(sample["k"].mean() - 150) < 50


def xor(n=6000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(n, 2)), columns=["u", "v"])
    frame["w"] = frame["u"] ^ frame["v"]
    frame["s"] = rng.integers(4, size=n)
    frame["t"] = (frame["s"] + (rng.random(n) < 0.2)) % 4
    return frame


@pytest.mark.parametrize("more", [{}, {"ward": np.arange(12_000) % 2}])
def test_mst_never_pairs_two_columns_of_thousands_of_levels(more):
    codes = pd.Categorical(np.arange(12_000) % 4000)
    mst = fitted("mst", pd.DataFrame({"a": codes, "b": codes, **more}), epsilon=1e4)
    assert {pair for pair in mst._model.measured if len(pair) == 2} == (
        {(0, 2), (1, 2)} if more else set()
    )
    assert mst.sample(20_000, 0)["a"].nunique() > 3900
    assert mst.report()["epsilon"] <= 1e4


def test_mst_keeps_its_pairs_and_loses_the_xor_that_aim_keeps():
    frame = xor()
    for name, params, kept in (("mst", {}, 0.5), ("aim", {}, 0.5), ("aim", {"degree": 3}, 1)):
        model = fitted(name, frame, epsilon=100, **params)
        sample = model.sample(20_000, 0)
        assert (sample["w"] == sample["u"] ^ sample["v"]).mean() == pytest.approx(kept, abs=0.03)
        pairs = [pd.crosstab(t["s"], t["t"], normalize=True).to_numpy() for t in (sample, frame)]
        assert pairs[0] == pytest.approx(pairs[1], abs=0.012)
    assert sum(len(clique) == 2 for clique in fitted("mst", frame)._model.measured) == 4


@pytest.mark.parametrize("seed", range(40))
def test_belief_propagation_equals_the_whole_table(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, 7).tolist()
    cliques = {
        tuple(sorted(rng.choice(7, rng.integers(2, 4), False).tolist())) for _ in range(seed % 9)
    }
    terms = {
        c: rng.normal(size=[sizes[j] for j in c]) for c in [*((j,) for j in range(7)), *cliques]
    }
    whole = np.exp(
        sum(t.reshape([sizes[j] if j in c else 1 for j in range(7)]) for c, t in terms.items())
    )
    whole /= whole.sum()
    model = graphical.Model(sizes, 1e4)
    for clique in terms:
        counts = 1e4 * whole.sum(axis=tuple({*range(7)} - {*clique}))
        model.add(clique, graphical.Measurement(counts, 1.0))
    tree = graphical._Tree(sizes, [*terms])
    beliefs = tree.beliefs(terms)
    model.fit(1000)
    for clique, (counts, _) in model.measured.items():
        assert 1e4 * tree.marginal(beliefs, clique) == pytest.approx(counts)
        assert model.counts(clique) == pytest.approx(counts, abs=5)
    drawn = graphical.tabulate(model.sample(20_000, rng), sizes, tuple(range(7))) / 20_000
    assert np.abs(drawn - whole).max() < 0.015


def test_bins_give_back_values_of_their_own_bin():
    frame, rng = (
        pd.concat([table(), pd.DataFrame([EXTREME | {"k": 5}, EXTREME | {"x": 0}])]),
        np.random.default_rng(0),
    )
    schema = Schema.infer(frame, DOMAIN)
    for column, x in zip(schema.modelled, schema.encode(frame).T, strict=True):
        bins = Bins(column, 16)
        again = bins.decode(bins.encode(x), rng)
        assert (bins.encode(again) == bins.encode(x)).all()
        assert column.valid(again).all()
        assert (again[x == column.min] == column.min).all()


def test_declared_spikes_come_back_exactly():
    sample = private("dp-ctab-gan-plus", table(), spikes={"x": [40]}).sample(300, 0)
    assert (sample["x"] == 40).any()
    with pytest.raises(InputError, match="within the bounds"):
        private("dp-ctab-gan-plus", table(), spikes={"x": [400]})


@pytest.mark.parametrize(
    ("change", "undeclared"),
    [
        ({}, []),
        ({"x": {"min": 0, "max": 100}}, ["x"]),
        ({"x": {"kind": "continuous", "min": 0}}, ["x"]),
        ({"k": {**DOMAIN["k"], "nullable": False}}, ["k"]),
        ({"a": "categorical", "b": "boolean"}, ["a", "b"]),
    ],
)
def test_a_domain_is_public_only_if_all_of_it_is_declared(change, undeclared):
    frame = pd.concat([table(), pd.DataFrame([EXTREME])])
    data = load_dataset({"name": "t", "data": frame, "columns": DOMAIN | change})
    assert data.schema.undeclared == undeclared


def test_what_would_void_the_guarantee_is_refused():
    with pytest.raises(InputError, match="takes none"):
        wrap(create("mst"), "discretise")
    for name, params in (("dp-ctgan", {"pac": 10}), ("dp-wlstm-gan", {"impute": True})):
        with pytest.raises(InputError, match=next(iter(params))):
            create(name, **params)
    assert set(PRIVATE) - set(NEURAL) == {"mst", "aim"}
