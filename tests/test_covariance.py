"""The public covariances against 80-digit arithmetic, and every pullback against finite differences."""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import digamma, gammaln
from scipy.stats import multivariate_normal

from tfgp.cov import ACTIVITY, MRNA, CascadeODE, LinearODE
from tfgp.ops.closed_form import ClosedForm
from tfgp.ops.fourier import FourierFeatures
from tfgp.ops.gamma import LogGamma
from tfgp.ops.grid import Grid
from tfgp.ops.marginal import LowRankMarginal
from tfgp.ops.response import Response, ResponseTransposed
from tfgp.ops.transport import Transport

REFERENCE = pd.read_csv(Path(__file__).with_name("covariance.csv"))
PYTHON = pytensor.compile.Mode("py", None)


def reference_case(row):
    decay = np.nan_to_num([row.decay_1, row.decay_2], nan=1.0)
    second = {"x": 1, "f": ACTIVITY, "y": MRNA}[row.output_2]
    X = np.array([[row.time_1, 0], [row.time_2, second]])
    if row.motif == "linear":
        return LinearODE(row.lengthscale, decay, 1), X
    return CascadeODE(row.lengthscale, decay, 1, row.protein_decay), X


@pytest.mark.parametrize(("motif", "tolerance"), [("linear", 1e-8), ("cascade", 1e-7)])
def test_closed_form_matches_the_reference(motif, tolerance):
    for row in REFERENCE[REFERENCE.motif == motif].itertuples():
        cov, X = reference_case(row)
        K = cov(X).eval(mode=PYTHON)
        assert abs(K[0, 1] - row.covariance) < tolerance * row.sd_1 * row.sd_2, row
        np.testing.assert_allclose(np.diag(K), [row.sd_1**2, row.sd_2**2], rtol=tolerance)


def test_factor_matches_the_reference():
    for row in REFERENCE.iloc[::3].itertuples():
        cov, X = reference_case(row)
        factor = cov.factor(X).eval(mode=PYTHON)
        tolerance = 1e-8 if row.motif == "linear" else 1e-7
        assert abs(factor[0] @ factor[1] - row.covariance) < tolerance * row.sd_1 * row.sd_2, row


def test_factor_is_nan_below_the_lengthscale_it_was_made_for():
    lengthscale = pt.dscalar()
    factor = LinearODE(lengthscale, [1.0], [1.0]).factor(np.array([[4.0, 0]]), shortest=1)
    assert np.isnan(factor.eval({lengthscale: 0.5}, mode=PYTHON)).all()
    assert np.isfinite(factor.eval({lengthscale: 1.5}, mode=PYTHON)).all()


@pytest.mark.parametrize("output", [MRNA, 2, 0.5])
def test_an_output_that_does_not_exist_is_refused(output):
    with pytest.raises(AssertionError, match="must index"):
        LinearODE(1.0, [1.0, 2.0], 1)(np.array([[1.0, output]])).eval(mode=PYTHON)


def test_a_users_own_marginal_gp_has_the_right_density_and_gradient():
    X = np.array([[t, j] for j in (0, 1) for t in (0.0, 1, 3, 6)])
    y = np.sin(X[:, 0]) + X[:, 1]
    with pm.Model() as model:
        decay = pm.LogNormal("decay", shape=2)
        gp = pm.gp.Marginal(cov_func=LinearODE(2.0, decay, [1.0, -0.5]))
        observed = gp.marginal_likelihood("y", X, y, sigma=0.3, jitter=0)

    def expected(log_decay):
        factor = LinearODE(2.0, np.exp(log_decay), [1.0, -0.5]).factor(X).eval(mode=PYTHON)
        return multivariate_normal(cov=factor @ factor.T + 0.09 * np.eye(8)).logpdf(y)

    logp, (value,) = model.logp(observed), model.value_vars
    point = np.array([-1.0, 0.5])
    density, gradient = pytensor.function([value], [logp, pt.grad(logp, value)])(point)
    assert density == pytest.approx(expected(point), abs=1e-6)
    numerical = [(expected(point + step) - expected(point - step)) / 2e-4 for step in 1e-4 * np.eye(2)]
    np.testing.assert_allclose(gradient, numerical, rtol=1e-5)


def assert_gradient(build, *point, positive=(), tolerance=1e-5):
    """Compare a random projection's gradient with central differences; `positive` inputs move in log."""
    rng = np.random.default_rng(0)
    inputs = [pt.tensor(shape=(None,) * np.ndim(x)) for x in point]
    output = build(*(pt.exp(x) if i in positive else x for i, x in enumerate(inputs)))
    point = [np.log(x) if i in positive else np.asarray(x, float) for i, x in enumerate(point)]
    value = pytensor.function(inputs, output, mode=PYTHON, on_unused_input="ignore")(*point)
    cost = pt.sum(output * rng.normal(size=value.shape)) / np.abs(value).max()
    function = pytensor.function(inputs, [cost, *pt.grad(cost, inputs)], mode=PYTHON)
    for i, gradient in enumerate(function(*point)[1:]):
        step = 1e-4 * rng.normal(size=point[i].shape)
        ahead, behind = (function(*point[:i], point[i] + s, *point[i + 1 :])[0] for s in (step, -step))
        assert np.sum(gradient * step) == pytest.approx((ahead - behind) / 2, rel=tolerance, abs=1e-11)


@pytest.mark.parametrize(
    ("decay", "protein_decay"),
    [(0.7, 2.0), (700, 0.5), (700, 690), (1e-7, 1.0), (1e-7, 2e-7), (0.8, 0.8), (0.8, 0.8001), (0.004, 0.03)],
)
def test_closed_form_pullback(decay, protein_decay):
    time, depth = np.array([0, 1.5, 7, 0.5, 4, 0, 3, 9]), np.array([0, 0, 1, 1, 2, 2, 2, 2])
    rates = np.tile([decay, protein_decay], (8, 1))
    sd = np.sqrt(np.diag(ClosedForm()(3.0, rates, time, depth).eval(mode=PYTHON))) + 1e-300
    scale = np.where(sd > 1e-200, sd, 1)
    assert_gradient(
        lambda length, r: ClosedForm()(length, r, time, depth) / np.outer(scale, scale),
        3.0,
        rates,
        positive=(0, 1),
        tolerance=1e-4,
    )


@pytest.mark.parametrize("lengthscale", [0.5, 3, 300])
def test_fourier_pullback(lengthscale):
    times = np.linspace(0, 10, 9)
    assert_gradient(
        lambda a, length: FourierFeatures()(a, length, times, [10.0, 2.0], [12])[0],
        [1.3],
        [lengthscale],
        positive=(0, 1),
    )


@pytest.mark.parametrize("decay", [1e-6, 0.5, 6.9, 7.1, 2000])
@pytest.mark.parametrize("at_rest", [0.0, 1.0])
def test_response_pullbacks(decay, at_rest):
    rng = np.random.default_rng(1)
    grid = Grid.through(np.array([1.0, 2.5, 6]), 1.0, order=6)
    inputs, rates = rng.normal(size=(2, len(grid.nodes), 2)), decay * np.array([1, 2, 3])
    for steps in (grid.steps_to(np.array([0, 2.5, 6])), grid.steps_to_nodes()):
        rest = ([0, 1, 1], [at_rest], *steps)
        assert_gradient(lambda u, d, rest=rest: Response()(u, d, *rest)[0], inputs, rates, positive=(1,))
        assert_gradient(
            lambda c, d, rest=rest: ResponseTransposed()(c, d, *rest, inputs)[0],
            rng.normal(size=(3, len(steps.wanted), 2)),
            rates,
            positive=(1,),
        )


def test_log_gamma_and_its_pullback():
    x = np.geomspace(1e-3, 1e9, 200)
    np.testing.assert_allclose(LogGamma().run(x), [gammaln(x), digamma(x)], rtol=1e-10, atol=1e-11)
    assert_gradient(lambda x: LogGamma()(x)[0], x[:100], positive=(0,))


def test_transport_pullback():
    rng = np.random.default_rng(3)
    values = rng.normal(size=(2, 3))
    assert_gradient(lambda *x: Transport()(*x, values)[0], rng.normal(size=(6, 5)), rng.normal(size=16))


def test_transport_turns_standard_normals_into_the_surrogates_posterior():
    rng = np.random.default_rng(4)
    design, values = rng.normal(size=(3, 5)), rng.normal(size=(1, 3))
    mean, *moved = (Transport().run(design, white, values)[0][:-1] for white in np.eye(9, 8, -1))
    root, covariance = (moved - mean).T, np.linalg.inv(np.eye(5) + design.T @ design)
    np.testing.assert_allclose(mean, covariance @ design.T @ values[0])
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-12)


def test_low_rank_marginal_is_the_dense_gaussian():
    rng = np.random.default_rng(2)
    design, residual, variance = rng.normal(size=(6, 4)), rng.normal(size=14), rng.uniform(0.1, 1, 14)
    row, curve, free = (
        rng.integers(6, size=14),
        np.repeat([0, 1], 7),
        np.array([[0.0, 1, 1, 1], [1, 1, 1, 1]]),
    )
    factor = design[row] * free[curve]
    dense = factor @ factor.T * (curve == curve[:, None]) + np.diag(variance)
    density = LowRankMarginal().run(design, residual, variance, row, curve, free)[0]
    assert density[0] == pytest.approx(multivariate_normal(cov=dense).logpdf(residual))
    assert LowRankMarginal().run(design, residual, -variance, row, curve, free)[0][0] == -np.inf
    assert_gradient(
        lambda *x: LowRankMarginal()(*x, row, curve, free)[0], design, residual, variance, positive=(2,)
    )
