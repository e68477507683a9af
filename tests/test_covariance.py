"""The public covariances against 80-digit arithmetic, and every pullback against finite differences."""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.integrate import quad
from scipy.special import digamma, gammaln
from scipy.stats import multivariate_normal

from tfgp.cov import ACTIVITY, MRNA, CascadeODE, LinearODE
from tfgp.ops.cholesky import Cholesky
from tfgp.ops.closed_form import ClosedForm
from tfgp.ops.fourier import FourierFeatures
from tfgp.ops.gamma import LogGamma
from tfgp.ops.grid import Grid
from tfgp.ops.johnson import Johnson
from tfgp.ops.marginal import MixedModel, MixedModelOutputs, Nesting
from tfgp.ops.response import response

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
    times, rest = (
        np.array([-0.3, 0.4, 2.83, 5.9]) - [[0], [0.1], [0.2]],
        ([0, 1, 1], [at_rest], grid.edges, grid.polynomials),
    )
    assert_gradient(lambda u, d: response(u, d, times, *rest), inputs, rates, positive=(1,))
    assert_gradient(
        lambda t: response(inputs, rates, t, *rest) - inputs[[0, 1, 1], :1] * at_rest / rates[:, None, None],
        times,
        tolerance=1e-3,
    )


@pytest.mark.parametrize("order", [1, 2, 3, 6])
@pytest.mark.parametrize("decay", [1e-7, 0.01, 0.1, 1, 3, 40])
def test_the_response_to_a_polynomial_is_its_integral_at_any_time(order, decay):
    grid, times = Grid(np.array([0, 0.3, 1.5, 2, 4]), order), np.array([-1, 0.1, 3.7, 1.5, 0.9])
    curve = np.polynomial.Polynomial(np.random.default_rng(order).normal(size=order + 1))
    found = response(
        curve(grid.nodes)[None, :, None], [decay], times[None], [0], [0.0], grid.edges, grid.polynomials
    )
    expected = [quad(lambda u, t=t: curve(u) * np.exp(decay * (u - t)), 0, max(t, 0))[0] for t in times]
    np.testing.assert_allclose(found.eval(mode=PYTHON).ravel(), expected, rtol=1e-8, atol=1e-10)


def test_cholesky_and_its_pullback():
    root = np.random.default_rng(0).normal(size=(6, 9))
    np.testing.assert_allclose(Cholesky().run(root @ root.T)[0], np.linalg.cholesky(root @ root.T))
    assert_gradient(lambda x: Cholesky()(x @ x.T)[0], root)


def test_johnson_pullback():
    rng = np.random.default_rng(0)
    coefficients = rng.uniform(size=(4, 6))
    assert_gradient(lambda *x: Johnson()(*x, coefficients)[0], *rng.normal(size=(2, 4)), rng.uniform(size=4))


def test_log_gamma_and_its_pullback():
    x = np.geomspace(1e-3, 1e9, 200)
    np.testing.assert_allclose(LogGamma().run(x), [gammaln(x), digamma(x)], rtol=1e-10, atol=1e-11)
    assert_gradient(lambda x: LogGamma()(x)[0], x[:100], positive=(0,))


@pytest.mark.parametrize(("rank", "size"), [(4, 3), (4, 0), (0, 3)])
def test_the_mixed_model_is_the_dense_gaussian(rank, size):
    rng = np.random.default_rng(2)
    design, local, scale = rng.normal(size=(6, rank)), rng.normal(size=(6, size)), rng.normal(size=(4, size))
    residual, variance = rng.normal(size=24), rng.uniform(0.1, 1, 24)
    row, curve, free = rng.integers(6, size=24), rng.integers(2, size=24), 1 - np.eye(2, rank) * [[1], [0]]
    group = row // 3 * 2 + curve
    shared, own, nesting = (
        design[row] * free[curve],
        local[row] * scale[group],
        Nesting.of(curve, group, row, 2),
    )
    dense = (
        shared @ shared.T * (curve == curve[:, None])
        + own @ own.T * (group == group[:, None])
        + np.diag(variance)
    )
    found = MixedModelOutputs(*MixedModel().run(design, local, scale, residual, variance, free, *nesting))
    whole = multivariate_normal(cov=dense).logpdf(residual)
    assert found.log_density[0] == pytest.approx(whole)
    assert found.leave_one_out[0] == pytest.approx(
        whole - multivariate_normal(cov=dense[1:, 1:]).logpdf(residual[1:])
    )
    first = (shared * (curve == 0)[:, None]).T
    np.testing.assert_allclose(found.mean[0], first @ np.linalg.solve(dense, residual), atol=1e-12)
    covariance = np.eye(rank) - first @ np.linalg.solve(dense, first.T)
    np.testing.assert_allclose(found.root[0].T @ found.root[0], covariance, atol=1e-12)
    assert MixedModel().run(design, local, scale, residual, -variance, free, *nesting)[0][0] == -np.inf
    assert_gradient(
        lambda *x: MixedModel()(*x, free, *nesting)[0],
        design,
        local,
        scale,
        residual,
        variance,
        positive=(4,),
    )
