"""The models' likelihoods, gradients and curves against independent calculations."""

import numpy as np
import pandas as pd
import paper_models as paper
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

import tfgp
from tfgp.inference.latent import MapLaplace
from tfgp.inference.mode import Objective
from tfgp.inference.target import Target
from tfgp.models.pymc_model import build
from tfgp.ops import graphs
from tfgp.simulation import pulse, step

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
TIMES = np.array([0, 1, 2.5, 4, 7, 10.0])
KINETICS = {"decay": [0.3, 0.9, 2.0], "basal": [0.5, 0.4, 1.0], "sensitivity": [0.6, 1.2, 1.5]}


def simulated(motif="linear", **options):
    return tfgp.simulate(
        pulse(10), TIMES, motif=motif, genes=3, replicates=2, params=KINETICS, seed=1, **options
    )


def by_gene(**extra):
    return {name: dict(zip(["G1", "G2", "G3"], x, strict=True)) for name, x in KINETICS.items()} | extra


KERNELS = {
    "se": ({"lengthscale": 2.0}, lambda s, t: np.exp(-(((s - t) / 2) ** 2))),
    "matern32": ({"lengthscale": 3.0}, lambda s, t: (1 + abs(s - t) / 3**0.5) * np.exp(-abs(s - t) / 3**0.5)),
    "matern52": (
        {"lengthscale": 5**0.5},
        lambda s, t: (1 + abs(s - t) + (s - t) ** 2 / 3) * np.exp(-abs(s - t)),
    ),
    "mlp": (
        {"weight_variance": 0.3, "bias_variance": 2.0, "centre": 0.0},
        lambda s, t: np.arcsin((0.3 * s * t + 2) / np.sqrt((0.3 * s * s + 3) * (0.3 * t * t + 3))),
    ),
}


def brute_force(frame, kernel, initial, latent_start, separate):
    """The joint Gaussian of the observations, from the trapezium rule on a fine grid."""
    grid = np.linspace(0, 10, 2001)
    prior, mean = kernel(grid[:, None], grid), np.zeros_like(grid)
    if latent_start is not None:
        mean, prior = (
            prior[0] / prior[0, 0] * latent_start,
            prior - np.outer(prior[0], prior[0]) / prior[0, 0],
        )
    gene = frame["gene"].str[1:].astype(int).to_numpy() - 1
    decay, basal, gain = (np.array(KINETICS[name])[gene] for name in ("decay", "basal", "sensitivity"))
    lag = frame["time"].to_numpy()[:, None] - grid
    rule = ((lag > -1e-9) - 0.5 * (np.abs(lag) < 1e-9) - 0.5 * (grid == 0)) * grid[1]
    operator = rule * np.exp(-decay[:, None] * np.maximum(lag, 0))
    operator[:, 0] += (initial == "steady") * np.exp(-decay * lag[:, 0]) / decay
    operator *= gain[:, None]
    same = frame["replicate"].to_numpy()[:, None] == frame["replicate"].to_numpy() if separate else 1
    return stats.multivariate_normal(
        basal / decay + operator @ mean, operator @ prior @ operator.T * same + 0.04 * np.eye(len(frame))
    )


@pytest.mark.parametrize(
    ("kernel", "initial", "latent_start", "replicates"),
    [
        ("se", "steady", 0, "shared"),
        ("se", "steady", None, "separate"),
        ("se", "basal", 0.7, "shared"),
        ("matern32", "steady", 0, "shared"),
        ("matern52", "basal", None, "separate"),
        ("mlp", "steady", -1, "shared"),
    ],
)
def test_linear_likelihood_with_missing_values(kernel, initial, latent_start, replicates):
    frame = simulated().data.to_frame().drop(index=[3, 4, 20])
    scales, function = KERNELS[kernel]
    model = paper.Linear(
        frame, kernel=kernel, initial=initial, latent_start=latent_start, replicates=replicates
    )
    expected = brute_force(frame, function, initial, latent_start, replicates == "separate").logpdf(
        frame["value"]
    )
    found = model.log_marginal_likelihood(by_gene(noise=0.2, **scales))
    assert found == pytest.approx(expected, abs=2e-3 if kernel == "se" else 1e-2)


@pytest.mark.parametrize("motif", [paper.Linear, paper.Cascade])
@pytest.mark.parametrize(
    "settings", [{}, {"initial": "basal", "latent_start": 0.3}, {"initial": "free", "latent_start": None}]
)
def test_dense_and_factored_agree(motif, settings):
    data, params = simulated("cascade").data, by_gene(noise=0.2, lengthscale=1.5, amplitude=1.3)
    params |= {"transient": 0.2} if settings.get("initial") == "free" else {}
    settings |= {"targets": ["G1", "G2", "G3"], "replicates": "separate"}
    if motif is paper.Cascade:
        settings, params = settings | {"tf": "TF"}, params | {"protein_decay": 0.9}
    dense, factored = (
        motif(data, solver=s, **settings).log_marginal_likelihood(params) for s in ("dense", "factored")
    )
    assert dense == pytest.approx(factored, abs=1e-6)


def test_dense_and_factored_agree_on_p53(p53):
    fits = [
        paper.Linear(p53, solver=solver, fixed={"noise": 0}).fit("ml", starts=1)
        for solver in ("dense", "factored")
    ]
    assert fits[0].log_likelihood == pytest.approx(fits[1].log_likelihood, abs=1e-6)


def test_the_identity_response_is_the_linear_motif():
    data, fixed = simulated().data, by_gene(noise=0.2, lengthscale=2, amplitude=1)
    linear = paper.Linear(data, fixed=fixed).fit("ml")
    general = paper.Nonlinear(data, response=lambda f: f, fixed=fixed).fit("ml")
    assert general.log_likelihood == pytest.approx(linear.log_likelihood, abs=1e-5)
    np.testing.assert_allclose(general.activity()["median"], linear.activity()["median"], atol=1e-5)


def at_fixed(model):
    """The log joint density of the weights, by PyMC's own graph, and MAP-Laplace."""
    target = Target(*build(model.spec))
    logp, slope = (
        compile_(mode="FAST_COMPILE") for compile_ in (model.pymc.compile_logp, model.pymc.compile_dlogp)
    )
    mode = MapLaplace(target, target.interpreted_density()).conditional(np.empty(0))
    steps = 1e-5 * np.eye(mode.mean.size)

    def hessian(w):
        return (
            np.array([slope({"gp_coefficients": w + h}) - slope({"gp_coefficients": w - h}) for h in steps])
            / 2e-5
        )

    return mode, lambda w: logp({"gp_coefficients": w}), lambda w: slope({"gp_coefficients": w}), hessian


def test_map_laplace_is_the_gaussian_integral_at_the_mode():
    fixed = by_gene(noise=0.1, lengthscale=2.5, amplitude=1.2, michaelis=1.5)
    model = paper.MichaelisMenten(simulated("michaelis_menten").data, fixed=fixed)
    mode, logp, slope, hessian = at_fixed(model)
    assert np.abs(slope(mode.mean)).max() < 1e-6
    expected = logp(mode.mean) - np.linalg.slogdet(-hessian(mode.mean) / (2 * np.pi))[1] / 2
    assert model.log_marginal_likelihood() == pytest.approx(expected, abs=1e-6)


def test_newton_survives_an_indefinite_hessian():
    # f and -f give the same response, so the cold start is a saddle.
    fixed = by_gene(noise=0.1, lengthscale=2.5, amplitude=1)
    mode, logp, _, hessian = at_fixed(paper.Nonlinear(simulated().data, response=lambda f: f**2, fixed=fixed))
    assert np.linalg.eigvalsh(-hessian(0 * mode.mean)).min() < 0
    assert mode.converged and mode.log_marginal > logp(0 * mode.mean) + 100


NETWORK = pd.DataFrame({"source": list("AABB"), "target": ["G1", "G2", "G2", "G3"], "weight": [1, 1, -1, 1]})


def two_conditions(values):
    curves = {"treated": pulse(10), "control": step(10)}
    return tfgp.simulate(curves, TIMES, genes=3, replicates=2, values=values, seed=2).data


MODELS = {
    "repression": lambda: paper.Repression(simulated("repression").data, initial="free", kernel="matern52"),
    "counts": lambda: paper.Linear(two_conditions("counts")),
    "cascade of normalised values": lambda: paper.Cascade(
        simulated("cascade", values="normalised").data, tf="TF"
    ),
    "two saturating TFs": lambda: paper.MichaelisMenten(two_conditions("gaussian"), NETWORK),
    "two linear TFs": lambda: paper.Linear(
        two_conditions("gaussian"), NETWORK, priors={"decay": pm.Gamma.dist(2, 2)}
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_marginal_gradient_is_exact(name):
    target, rng = Target(*build(MODELS[name]().spec)), np.random.default_rng(0)
    objective, theta = Objective(target, priors=True), target.start + 0.2 * rng.normal(size=target.size)
    gradient, steps = objective(theta)[1], 1e-4 * rng.normal(size=(3, len(theta)))
    changes = [(objective(theta + step)[0] - objective(theta - step)[0]) / 2 for step in steps]
    assert steps @ gradient == pytest.approx(changes, rel=1e-3, abs=1e-7)


def test_counts_are_negative_binomial():
    fit = MODELS["counts"]().fit("laplace", seed=1, draws=4, starts=1)
    mean, _, noise = fit.curves.moments(fit.design.mrna)
    expected = stats.nbinom(noise**-2, 1 / (1 + mean * noise**2)).logpmf(fit.design.mrna.value)
    np.testing.assert_allclose(fit.idata["log_likelihood"]["expression"][0], expected, rtol=1e-5)


@pytest.mark.parametrize("motif", ["linear", "michaelis_menten", "repression", "cascade"])
def test_expression_solves_the_ode_for_any_stiffness(motif):
    decay = np.array([1e-4, 0.5, 100])
    fixed = {"decay": decay, "basal": 0.3 * decay, "sensitivity": decay + 0.1}
    fixed = {name: pd.Series(x, ["G1", "G2", "G3"]) for name, x in fixed.items()}
    fixed |= {"noise": 0.3, "lengthscale": 2.5, "amplitude": 1}
    model, extra, response = {
        "linear": (paper.Linear, {}, lambda a: a),
        "michaelis_menten": (paper.MichaelisMenten, {"michaelis": 2}, lambda a: a / (2 + a)),
        "repression": (paper.Repression, {"michaelis": 2}, lambda a: 1 / (2 + a)),
        "cascade": (paper.Cascade, {"protein_decay": 0.5}, lambda a: a),
    }[motif]
    fit = model(simulated(motif).data, tf="TF", fixed=fixed | extra, initial="basal").fit("ml", draws=4)
    fine = fit.activity(np.linspace(0, 10, 801))
    activity, times = CubicSpline(fine["time"], fine["median"]), np.linspace(0, 10, 14)

    def rate(t, x):
        return 0.3 * decay + (decay + 0.1) * response(activity(t)) - decay * x

    expected = solve_ivp(rate, (0, 10), [0.3] * 3, "LSODA", times, rtol=1e-11, atol=1e-12).y
    found = fit.expression(times).query("gene != 'TF'")["median"].to_numpy().reshape(3, -1)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("model", [paper.Linear, tfgp.Linear])
def test_a_second_data_set_of_another_shape_compiles_nothing(model):
    model(simulated().data).fit("map-laplace", draws=10)
    before = len(graphs._DENSITIES)
    other = tfgp.simulate(step(60), [0, 10, 30, 60], genes=6, replicates=4, seed=0).data
    model(other, priors={"decay": {"G2": (0.05, 0.2)}, "lengthscale": (5, 50)}).fit("map-laplace", draws=10)
    assert len(graphs._DENSITIES) == before


def test_a_response_with_its_own_parameter():
    def hill(f, power):
        return pt.sigmoid(power * (f - 1))

    truth = tfgp.simulate(pulse(10), np.arange(11), response=lambda f: 1 / (1 + np.exp(2 - 2 * f)), seed=3)
    fit = paper.Nonlinear(truth.data, response=hill, parameters={"power": (1, 4)}).fit(
        "laplace", seed=0, draws=200
    )
    assert np.corrcoef(fit.activity(np.arange(11))["median"], pulse(10)(np.arange(11)))[0, 1] > 0.95
    assert list(fit.params["power"].index) == truth.data.genes
