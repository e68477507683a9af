"""The sampler's own moves leave the posterior unchanged."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from monte_carlo import assert_same_distribution
from scipy import sparse, stats
from scipy.linalg import block_diag
from scipy.special import logit

import tfgp
from tfgp import fitting
from tfgp.inference.jumps import GeneJumps
from tfgp.inference.target import Target
from tfgp.inference.trajectory import Trajectory
from tfgp.ops.whitening import Whitening
from tfgp.simulation import pulse, realistic

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")


def test_a_trajectory_keeps_a_skewed_distribution():
    """Exact draws of the logarithms of gamma variables stay so, and move, even under too long a step."""
    rng, shapes = np.random.default_rng(0), np.array([1.0, 3.0, 8.0])
    before = np.log(rng.gamma(shapes, size=(4000, 3)))

    def density(x):
        return np.sum(shapes * x - np.exp(x)), shapes - np.exp(x)

    after = before
    for _ in range(3):
        after = np.array([Trajectory(density, x, 0.55, rng, 6).end.position for x in after])
    for old, new, shape in zip(before.T, after.T, shapes, strict=True):
        assert stats.kstest(new, stats.loggamma(shape).cdf).pvalue > 0.003
        assert abs(np.corrcoef(old, new)[0, 1]) < 0.4


def test_divided_steps_reach_the_neck_of_a_funnel_in_its_true_share():
    """Neal's funnel. Where v is below -4, an undivided step of this length is unstable."""
    rng = np.random.default_rng(4)

    def density(x):
        v, precision, square = x[0], np.exp(-x[0]), x[1:] @ x[1:]
        height = -v * v / 18 - v - precision * square / 2
        return height, np.append(-v / 9 - 1 + precision * square / 2, -precision * x[1:])

    v = 3 * rng.standard_normal(3000)
    points = np.column_stack([v, np.exp(v / 2)[:, None] * rng.standard_normal((len(v), 2))])
    for _ in range(3):
        paths = [Trajectory(density, x, 0.4, rng, 4) for x in points]
        points = np.array([path.end.position for path in paths])
    assert np.mean([path.diverging for path in paths]) < 0.005
    assert np.mean(points[v < -4, 0] != v[v < -4]) > 0.7
    assert stats.kstest(points[:, 0] / 3, "norm").pvalue > 0.01
    assert stats.kstest(points[:, 1] * np.exp(-points[:, 0] / 2), "norm").pvalue > 0.01


def test_a_trajectory_into_a_wall_diverges_and_stays_outside():
    def density(x):
        return (-x @ x / 2, -x) if abs(x[0]) < 0.1 else (-np.inf, 0 * x)

    paths = [Trajectory(density, np.zeros(1), 0.05, np.random.default_rng(seed), 6) for seed in range(20)]
    assert np.mean([path.diverging for path in paths]) > 0.7
    assert all(abs(path.end.position[0]) < 0.1 for path in paths)


def test_jumps_find_the_true_shares_of_two_modes_from_a_misleading_start():
    """Gene 0 has a narrow mode with a fifth of the mass. Gene 1 has fewer coordinates, and follows the shared one."""
    rng = np.random.default_rng(1)

    def by_gene(x):
        narrow = np.log(0.2) - np.sum((x[1:3] - 3) ** 2) / (2 * 0.1**2) - 2 * np.log(0.1)
        return np.array([np.logaddexp(narrow, np.log(0.8) - x[1:3] @ x[1:3] / 2), -((x[3] - x[0]) ** 2) / 2])

    target = SimpleNamespace(
        by_gene=by_gene,
        genes=np.array([-1, 0, 0, 1]),
        standard=np.array([True, False, False, True]),
        slices={"shared": slice(0, 1)},
    )
    earlier = rng.standard_normal((600, 4))
    earlier[::2, 1:3] = 3 + 0.15 * earlier[::2, 1:3]
    jump, draws = GeneJumps(target, earlier, rng), [np.array([1.0, 3, 3, 0])]
    for _ in range(3000):
        draws.append(jump(draws[-1], rng))
    shared, first, _, last = np.transpose(draws)
    assert (shared == 1).all() and np.mean(first > 2.6) == pytest.approx(0.2, abs=0.04)
    assert (last.mean(), last.var()) == pytest.approx((0.5, 0.5), abs=0.06)


def test_whitening_has_an_inverse():
    rng = np.random.default_rng(2)
    blocks = sparse.csr_array(block_diag([[2, 0.5], [0.5, 1]], 3, [[1, -0.2], [-0.2, 0.4]]))
    whitening, y = Whitening(rng.normal(size=5), blocks, *rng.normal(size=(2, 2, 5))), rng.normal(size=5)
    np.testing.assert_allclose(whitening.inverse()(whitening.position(y)), y)


@pytest.fixture(scope="module")
def experiment():
    return realistic(pulse(12), np.arange(0, 13, 2), genes=13, delays=(0.2, 1), seed=4)


def test_each_gene_has_its_own_part_of_the_pymc_density(experiment):
    priors = {"decay": {"G2": pm.Gamma.dist(2, 4)}}
    nascent = experiment.nascent(seed=1).select(genes=["G3", "G2"])
    model = tfgp.Linear(experiment.data, nascent=nascent, priors=priors)
    target, rng = Target(*model._built), np.random.default_rng(3)
    target.collapsed = False
    density, here = target.interpreted_density(), 0.3 * rng.normal(size=len(target.position_genes))
    for gene in map(model.targets.index, ["G1", "G2", "G3"]):
        there = here + 0.3 * rng.normal(size=len(here)) * (target.position_genes == gene)
        prior = (here**2 - there**2)[: target.size] @ target.standard / 2
        expected = (density(there)[0] - density(here)[0] - prior) * (np.arange(13) == gene)
        np.testing.assert_allclose(target.by_gene(there) - target.by_gene(here), expected, atol=1e-6)


def test_chains_with_jumps_agree_with_nutpie(experiment):
    model, found = tfgp.Linear(experiment.data), []
    for genes_apart in (True, False):
        target = Target(*model._built)
        target.genes_apart = genes_apart
        tree = fitting.run(model.spec, target, "nuts", 1, chains=2, draws=800, target_accept=0.85)
        found.append(tfgp.Fit(model, tree))
    for name in ("activity", "delay", "effect", "shared_departure", "shared_lag"):
        assert_same_distribution(*(fit.idata["posterior"][name].to_numpy() for fit in found), name)


def test_chains_go_on_until_what_is_shown_has_mixed(experiment, monkeypatch):
    monkeypatch.setattr("tfgp.inference.nuts._MANY_COORDINATES", 0)  # for a first run that is too short
    fit = tfgp.Linear(experiment.data).fit(seed=1, chains=2)
    assert fit.facts["thinning"] > 1 and fit.convergence.rhat <= 1.01 and fit.convergence.ess >= 400


def test_the_delay_is_a_shared_part_plus_a_bounded_lag(experiment):
    model = tfgp.Linear(experiment.data, fixed={"shared_delay": 0.4, "shared_lag": 3.0}).pymc
    bound = np.sqrt(2 * 12)  # of the gap and the span
    share = np.linspace(-0.01, 1.01, 13)
    found = pm.logp(model["delay"], 0.4 + bound * share).eval(mode="FAST_COMPILE")
    share = share[1:-1]
    expected = stats.norm(np.log(3 / 29), 1.1).logpdf(logit(share)) - np.log(bound * share * (1 - share))
    np.testing.assert_allclose(found, [-np.inf, *expected, -np.inf])
