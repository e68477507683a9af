"""`model.pymc` is the model that every method fits."""

import pickle

import arviz as az
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from monte_carlo import assert_same_distribution
from scipy import stats

import tfgp
from tfgp.inference.target import Target
from tfgp.models.pymc_model import build
from tfgp.ops import graphs
from tfgp.ops.graphs import fingerprint
from tfgp.simulation import pulse

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
MOTIFS = {
    "Linear": "linear",
    "MichaelisMenten": "michaelis_menten",
    "Repression": "repression",
    "Cascade": "cascade",
}
PYTHON = {"mode": "FAST_COMPILE"}
SHORT = {"seed": 1, "chains": 2, "draws": 300, "target_accept": 0.9}
both_kinds = pytest.mark.parametrize("motif", ["Linear", "MichaelisMenten"])


def model_of(motif, values="gaussian", **settings):
    options = {
        "motif": MOTIFS[motif],
        "genes": 3,
        "replicates": 2,
        "noise": 0.25,
        "values": values,
        "seed": 1,
    }
    return getattr(tfgp, motif)(
        tfgp.simulate(pulse(12), np.arange(0, 13, 2), **options).data, tf="TF", **settings
    )


@pytest.fixture(scope="module")
def fits():
    return {motif: model_of(motif).fit(**SHORT) for motif in ("Linear", "MichaelisMenten")}


def point_of(target, theta, weights):
    values = [target.model.rvs_to_values[rv] for rv in target.model.free_RVs]
    found = target._for_draws(values, theta[None], {target._weights: weights[None]})
    return {value.name: x[0] for value, x in zip(values, found, strict=True)}


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("values", ["gaussian", "counts"])
@pytest.mark.parametrize("motif", MOTIFS)
def test_the_methods_density_is_pymcs_own(motif, values, paper):
    model = model_of(
        motif,
        values,
        paper=paper,
        priors={"decay": {"G1": pm.Gamma.dist(2, 4)}},
        fixed={"basal": {"G2": 0.5}},
    )
    target, rng = Target(*build(model.spec)), np.random.default_rng(0)
    theta, weights = target.start + 0.3 * rng.normal(size=target.size), rng.normal(size=target.weights_shape)
    logp, point = target.model.compile_logp(sum=False, **PYTHON), point_of(target, theta, weights)
    expected, density = sum(map(np.sum, logp(point))), target.interpreted_density()
    for rv in target.structure.shrunk:  # the Jacobian of the one change of variable
        expected += np.log(point[target.model.rvs_to_values[rv].name] / theta[target.slices[rv]]).sum()
    if not target.collapsed:
        assert density(np.append(theta, weights))[0] == pytest.approx(expected, rel=1e-7)
        return
    # p(θ, y) = p(θ, w, y) / p(w | θ, y)
    normal = np.eye(weights.size + 1, weights.size, -1).reshape(-1, *weights.shape)
    mean, *moved = target.conditional_weights(theta[None], normal)[0].reshape(len(normal), -1)
    given = stats.multivariate_normal(mean, (moved - mean).T @ (moved - mean)).logpdf(weights.ravel())
    assert density(theta)[0] == pytest.approx(expected - given, rel=1e-6)


@both_kinds
def test_parameters_are_named_variables_with_one_value_in_the_model_and_the_fit(fits, motif):
    model, posterior = fits[motif].model.pymc, fits[motif].idata["posterior"].to_dataset().isel(draw=slice(3))
    assert {"decay", "delay", "sensitivity", "lengthscale"} <= {rv.name for rv in model.free_RVs}
    assert model.named_vars_to_dims["decay"] == ("gene",) and "half_life" in posterior
    assert fits[motif].idata["log_likelihood"]["expression"].dims == ("chain", "draw", "observation")
    assert "activity --> expression" in pm.model_to_mermaid(model)
    free = posterior[[rv.name for rv in model.free_RVs]]
    again = pm.compute_deterministics(free, model=model, progressbar=False, compile_kwargs=PYTHON)
    assert {"activity", "half_life", "effect"} <= set(again)
    for name in again:
        np.testing.assert_allclose(again[name], posterior[name], atol=1e-7)


@both_kinds
def test_pymcs_posterior_predictive_follows_the_data(fits, motif):
    fit = fits[motif]
    trace = fit.idata.isel(draw=slice(100), missing_dims="ignore")
    tree = pm.sample_posterior_predictive(
        trace, fit.model.pymc, random_seed=1, progressbar=False, compile_kwargs=PYTHON
    )
    mean, observed = tree.posterior_predictive["expression"].mean(["chain", "draw"]), fit.design.mrna.value
    assert np.corrcoef(mean, observed)[0, 1] > 0.95 and mean.mean() == pytest.approx(
        observed.mean(), rel=0.05
    )


@both_kinds
@pytest.mark.parametrize("name", ["decay", "delay", "sensitivity", "activity"])
def test_do_reaches_the_observations(fits, motif, name):
    fit = fits[motif]
    draw = fit.idata["posterior"].isel(chain=0, draw=0)
    given = {rv.name: draw[rv.name].to_numpy() for rv in fit.model.pymc.free_RVs}

    def level(changes):
        return pm.draw(pm.do(fit.model.pymc, given | changes)["expression"], 1, random_seed=1, **PYTHON)

    np.testing.assert_allclose(level({name: draw[name].to_numpy()}), level({}))
    assert np.abs(level({name: 3 * draw[name].to_numpy()}) - level({})).max() > 0.1


@both_kinds
def test_every_method_honours_an_added_term(fits, motif):
    model = model_of(motif)
    with model.pymc:
        pm.Normal("assay", model.pymc["decay"][0], 0.02, observed=1.5)
    assert abs(fits[motif].params["decay"].iloc[0] - 1.5) > 0.5
    for method, options in {
        "nuts": SHORT,
        "laplace": {"draws": 50},
        "variational": {"stages": 2},
        "ml": {},
    }.items():
        fit = model.fit(method, **{"seed": 1, "starts": 1} | options)
        assert fit.params["decay"].iloc[0] == pytest.approx(1.5, abs=0.05)


def test_a_term_on_the_activity_with_a_variable_of_its_own(fits):
    model = model_of("Linear")
    with model.pymc:
        bias = pm.HalfNormal("bias", 0.01)
        pm.Potential("blot", pm.logp(pm.Normal.dist(model.pymc["activity"][-1] + bias, 0.05), 0.8))
    fit = model.fit(**SHORT)
    assert abs(fits["Linear"].activity([12])["median"].item() - 0.8) > 0.4
    assert (
        fit.activity([12])["median"].item() == pytest.approx(0.8, abs=0.1)
        and "bias" in fit.idata["posterior"]
    )


def test_a_method_that_cannot_honour_a_term_says_so():
    model = model_of("Linear", paper=True, priors={"decay": (0.1, 2)})
    pm.Potential("extra", -model.pymc["decay"].sum(), model=model.pymc)
    with pytest.raises(tfgp.InputError, match="cannot carry extra"):
        model.fit("ml")
    with model.pymc:
        pm.Bernoulli("switch", 0.5)
    with pytest.raises(tfgp.InputError, match="switch is discrete"):
        model.fit()


def test_a_response_is_taken_as_it_is_when_the_model_is_made():
    data, slope = model_of("Linear").data, [1.0]
    params = {"decay": 0.5, "basal": 0.5, "sensitivity": 1, "noise": 0.3, "lengthscale": 3, "amplitude": 1}

    def response(f):
        return pt.tanh(slope[0] * f)

    first = tfgp.Nonlinear(data, response=response, paper=True, fixed=params)
    slope[0] = 0.2
    second = tfgp.Nonlinear(data, response=response, paper=True, fixed=params)
    for model, value in [(first, 1.0), (second, 0.2)]:
        fresh = tfgp.Nonlinear(data, response=lambda f, k=value: pt.tanh(k * f), paper=True, fixed=params)
        assert model.log_marginal_likelihood() == pytest.approx(fresh.log_marginal_likelihood())
    curves = [model.fit("ml", draws=4).activity([4])["median"].item() for model in (first, second)]
    assert curves[1] > 1.5 * curves[0]


@both_kinds
def test_two_interpolated_priors_on_one_grid_are_two_priors(motif):
    grid = np.linspace(0.05, 3, 60)
    for centre in (0.4, 2.0):
        prior = pm.Interpolated.dist(grid, stats.norm.pdf(grid, centre, 0.05) + 1e-300)
        fit = model_of(motif, paper=True, priors={"decay": {"G1": prior}}).fit(
            seed=1, chains=1, draws=50, tune=50, starts=1, target_accept=0.8
        )
        assert fit.params["decay"]["G1"] == pytest.approx(centre, abs=0.2)


def test_a_fingerprint_follows_content_alone():
    def graph(power):
        return [pt.exp(pt.dvector()) ** np.array([power, 2.0])]

    assert fingerprint(graph(1.0)) == fingerprint(graph(1.0)) != fingerprint(graph(1.0 + 1e-12))


@pytest.mark.slow
@pytest.mark.parametrize("motif", MOTIFS)
def test_plain_pm_sample_agrees_with_fit(motif):
    model = model_of(motif)
    ours = model.fit(seed=1, chains=2, draws=1000, target_accept=0.95).idata
    plain = pm.sample(
        600, tune=500, chains=2, model=model.pymc, random_seed=1, progressbar=False, target_accept=0.9
    )
    for name in ("decay", "delay", "lengthscale", "activity"):
        assert_same_distribution(*(x["posterior"][name].to_numpy() for x in (ours, plain)), name)


@pytest.mark.filterwarnings("ignore:In a future version of xarray")
def test_arviz_works_on_a_fit(fits):
    fit = fits["Linear"]
    tree, laplace = fit.to_arviz(), fit.model.fit("laplace", seed=1, draws=SHORT["draws"]).to_arviz()
    assert {"half_life[G1]", "delay[G2]", "lengthscale"} <= set(az.summary(tree).index)
    assert np.isfinite(az.psense(tree)["lengthscale"])
    az.diagnose(tree)
    az.plot_trace(tree)
    az.plot_dist({"NUTS": tree, "Laplace": laplace})
    forest = az.plot_forest({"NUTS": tree, "Laplace": laplace})
    intervals = forest.viz["trunk"]["half_life"].sel(chain=0).to_numpy().ravel()
    assert len(intervals) == 6 and all(np.isfinite(line.get_xdata()).all() for line in intervals)
    az.plot_prior_posterior(fit.to_arviz(prior=True))
    plt.close("all")


@both_kinds
def test_fits_and_fitted_models_can_be_pickled(fits, motif):
    fit = fits[motif]
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.expression().equals(fit.expression()) and copy.summary().equals(fit.summary())
    compiled = set(graphs._DENSITIES)
    assert copy.model.fit(**SHORT).summary().equals(fit.summary())
    assert set(graphs._DENSITIES) == compiled


def test_a_model_with_an_added_term_goes_to_another_process():
    model = model_of("Linear")
    with model.pymc:
        pm.Normal("assay", model.pymc["decay"][0], 0.02, observed=1.5)
    (fit,) = joblib.Parallel(2)([joblib.delayed(model.fit)("laplace", seed=1, draws=50)])
    assert fit.params["decay"].iloc[0] == pytest.approx(1.5, abs=0.05)


def test_the_public_route_gives_what_the_private_one_does(monkeypatch):
    model = model_of("Linear", paper=True)
    options = {"seed": 1, "chains": 2, "draws": 500, "target_accept": 0.9}
    private, point = Target(*build(model.spec)), np.linspace(-1, 1, 14)
    expected, fit = private.density(point), model.fit(**options)
    monkeypatch.setenv("TFGP_PUBLIC_APIS", "1")
    public = Target(*build(model.spec))
    assert type(public.density) is not type(private.density)
    for found, wanted in zip(public.density(point), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-10)
    np.testing.assert_allclose(model.fit(**options).activity()["median"], fit.activity()["median"], atol=0.05)


def test_single_precision_and_no_cache_in_the_users_settings_change_nothing():
    expected = model_of("Linear", paper=True).fit("laplace", seed=1, draws=50)
    with pytensor.config.change_flags(floatX="float32", numba__cache=False):
        fit = model_of("Linear", paper=True).fit("laplace", seed=1, draws=50)
        assert fit.expression().equals(expected.expression())
        other = model_of("Linear", paper=True, fixed={"lengthscale": 3}).fit("ml", draws=4)
    assert np.isfinite(other.log_likelihood)
