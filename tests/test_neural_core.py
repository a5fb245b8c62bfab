"""The shared parts of the neural generators, against torch's, scikit-learn's and ctgan's own."""

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.mixture import BayesianGaussianMixture
from torch.nn import functional
from torch.testing import assert_close

from synthgrid.generators.neural import _core as core
from synthgrid.generators.neural._core.kernels import Groups, _Linear
from synthgrid.generators.neural.coders import MinMax, Modes, Quantiles
from synthgrid.generators.neural.encoding import Encoding, Layout
from synthgrid.generators.neural.mixture import fit_from, fit_mixture

CPU = torch.device("cpu")
LAYOUT = Layout(2, (3, 1, 7, 2), 3)


@pytest.fixture
def noise():
    return core.Noise(0, CPU)


def assert_same_with_gradients(ours, theirs, inputs, noise):
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    slope = noise.normal(1, *ours.shape)[0]
    found = (torch.autograd.grad(y, inputs, slope, materialize_grads=True) for y in (ours, theirs))
    assert_close(*found, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("seed", range(25))
def test_the_tuned_product_and_its_gradients_are_torchs(seed, noise):
    rng = np.random.default_rng(seed)
    sizes = [1, 2, 7, 8, 9, 31, 32, 33, 64, 100, 257]
    rows, outputs, *widths = rng.choice(sizes, 2 + rng.integers(1, 4)).tolist()
    widths[0] = 2500 if seed < 3 else widths[0]  # Too deep for one piece, or one packing of panels.
    views = [
        lambda m, n: noise.normal(m, n),
        lambda m, n: noise.normal(n, m).T,
        lambda m, n: noise.normal(m, 2 * n + 1)[:, 1::2],
        lambda m, n: noise.normal(1, n).expand(m, n),
    ]
    shapes = [(sum(widths), outputs), *((rows, width) for width in widths)]
    weight, *parts = (views[rng.integers(4)](*shape).div(4).requires_grad_() for shape in shapes)
    bias = noise.normal(outputs).requires_grad_() if seed % 2 else None
    theirs = functional.linear(torch.cat(parts, 1), weight.T, bias)
    inputs = [x for x in (weight, bias, *parts) if x is not None]
    assert_same_with_gradients(_Linear.apply(weight, bias, *parts), theirs, inputs, noise)


def test_both_forms_of_the_reductions_agree(noise):
    groups, x = Groups(LAYOUT, CPU), noise.normal(9, LAYOUT.levels).requires_grad_()
    assert_close(groups.maxima(x), groups.portable_maxima(x.detach()))
    assert_same_with_gradients(groups.totals(x), groups.portable_totals(x), x, noise)


def test_the_heads_are_a_softmax_and_a_cross_entropy_for_each_run(noise):
    heads, x = core.Heads(LAYOUT, CPU), (8 * noise.normal(50, LAYOUT.levels)).requires_grad_()
    theirs = torch.cat([run.softmax(1) for run in x.split(LAYOUT.groups, 1)], 1)
    assert_same_with_gradients(heads.softmax(x), theirs, x, noise)
    codes = torch.stack([noise.indices(size, 50) for size in LAYOUT.groups], 1)
    theirs = sum(map(functional.cross_entropy, x.split(LAYOUT.groups, 1), codes.T, strict=True))
    ours = heads.cross_entropy(x, codes + torch.tensor(LAYOUT.starts))
    assert_same_with_gradients(ours, theirs, x, noise)


def test_a_gumbel_softmax_picks_levels_by_their_chances(noise):
    chances = torch.tensor([0.7, 0.25, 0.05])
    soft = core.Heads(Layout(0, (3,), 1), CPU).gumbel_softmax(
        chances.log().repeat(40_000, 1), noise
    )
    assert_close(soft.argmax(1).bincount() / 40_000, chances, atol=0.01, rtol=0)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate, noise):
    factors = noise.dropout(rate, 333, 301)
    assert (factors == 0).float().mean() == pytest.approx(rate, abs=0.006)
    assert factors.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("pac", "dropout", "outputs"), [(10, 0.5, 1), (1, 0, 1), (1, 0, 0)])
def test_the_closed_form_penalty_is_autograds(pac, dropout, outputs, noise, monkeypatch):
    weights = core.Weights(noise)
    critic = core.DenseCritic(weights, [6, 40, 24], pac, dropout, outputs)
    rows = noise.normal(60, 6).requires_grad_()
    ours = critic.input_gradient(rows, core.Noise(1, CPU))
    monkeypatch.setattr("synthgrid.generators.neural._core.kernels._AVX512", False)
    (theirs,) = torch.autograd.grad(critic(rows, core.Noise(1, CPU)).sum(), rows, create_graph=True)
    assert_same_with_gradients(100 * ours, 100 * theirs.view(ours.shape), weights.tensors, noise)


def test_the_critics_loss_is_the_packages(noise):
    from ctgan.synthesizers.ctgan import Discriminator

    weights = core.Weights(noise)
    critic, package = core.DenseCritic(weights, [6, 40, 24], pac=10), Discriminator(6, [40, 24])
    for own, theirs in zip(weights.tensors, package.eval().parameters(), strict=True):
        theirs.data = own.detach().t().clone()
    real, fake = noise.normal(60, 6), noise.normal(60, 6).requires_grad_()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        along = torch.rand(6, 1).repeat_interleave(10, 0)
        torch.manual_seed(0)
        theirs = package(fake).mean() - package(real).mean()
        theirs = theirs + package.calc_gradient_penalty(real, fake)
    ours = core.wasserstein_loss(critic, real, fake, fake.lerp(real, along), noise)
    assert_close(ours, theirs)
    expected = torch.autograd.grad(theirs, [*package.parameters()])
    assert_close(torch.autograd.grad(ours, weights.tensors), [slope.t() for slope in expected])


def test_adam_is_torchs(noise):
    weights = core.Weights(noise)
    own = weights.normal(1, 5, 3)
    twin, target = own.detach().clone().requires_grad_(), noise.normal(3, 5)
    ours = core.Adam(weights, 0.01, (0.5, 0.9), decay=0.1)
    theirs = torch.optim.Adam([twin], 0.01, (0.5, 0.9), weight_decay=0.1)
    for _ in range(20):
        ours.step((own.T - target).square().sum())
        theirs.zero_grad()
        (twin.T - target).square().sum().backward()
        theirs.step()
    assert_close(own, twin)


def test_conditions_follow_log_counts_and_real_rows_meet_them(noise):
    rng = np.random.default_rng(0)
    labels = np.column_stack([np.arange(1000) < 50, rng.choice(3, 1000, p=[0.8, 0.15, 0.05])])
    encoding = Encoding([2, 3], [])
    rows = core.Rows(encoding.encode(np.empty((1000, 0)), labels, rng), encoding.layout, CPU)
    for logarithmic, weigh in ((True, np.log1p), (False, np.asarray)):
        conditions = core.Conditions(rows, 2, logarithmic)
        asked = conditions.draw(100_000, noise)
        chances = [weigh(np.bincount(column)) for column in labels.T]
        expected = np.concatenate([own / own.sum() / 2 for own in chances])
        assert conditions.one_hot(asked).mean(0).numpy() == pytest.approx(expected, abs=0.005)
        chosen = core.Matching(rows, conditions).draw(asked, noise)
        assert rows[chosen].gather(1, asked).all()
        assert len(chosen.unique()) == 1000


def bumps(n, rng):
    return np.where(rng.random(n) < 0.3, rng.normal(-3, 0.3, n), rng.gamma(3, 0.5, n))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_mixture_is_scikit_learns_from_the_same_start():
    x = bumps(600, np.random.default_rng(0)).round(1)[:, None]
    theirs = BayesianGaussianMixture(
        n_components=10, weight_concentration_prior=0.001, tol=0, random_state=0
    ).fit(x)
    clusters = KMeans(10, n_init=1, random_state=np.random.RandomState(0)).fit(x).labels_
    points, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    ours = fit_from(points, counts.astype(float), clusters[firsts])
    assert ours.weights == pytest.approx(theirs.weights_, abs=1e-4)
    assert ours.means == pytest.approx(theirs.means_.ravel(), abs=1e-3)
    assert ours.deviations**2 == pytest.approx(theirs.covariances_.ravel(), abs=1e-3)
    assert pytest.approx(theirs.predict_proba(x), abs=1e-3) == ours.posterior(x.ravel()).T


def test_a_binned_mixture_finds_a_known_mode():
    rng = np.random.default_rng(0)
    mixture = fit_mixture(bumps(50_000, rng), rng)
    left = mixture.means < -2
    assert mixture.weights[left].sum() == pytest.approx(0.3, abs=0.01)
    assert np.average(mixture.means[left], weights=mixture.weights[left]) == pytest.approx(-3, 0.01)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_an_encoding_comes_back_whole(unit):
    rng = np.random.default_rng(0)
    x = bumps(500, rng) * unit
    numbers, labels = np.column_stack([x] * 4), rng.integers(3, size=(500, 1))
    coders = [Modes(x, rng), MinMax(x), Quantiles(x, True), Quantiles(x, False, normal=True)]
    encoding = Encoding([3], coders)
    rows = core.Rows(encoding.encode(numbers, labels, rng), encoding.layout, CPU)
    found, levels = encoding.decode(rows[torch.arange(500)].numpy())
    assert (levels == labels).all()
    # A mode's scalar is clipped at four deviations.
    assert np.isclose(found / unit, numbers / unit, atol=1e-4).mean(0).min() > 0.995
