"""The grid over each gene's parameters, against the model's own graphs, dense algebra and fine integrals."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit, logsumexp
from scipy.stats import kstest, multivariate_normal, norm

import tfgp
from tfgp.models.observations import Observations
from tfgp.quadrature.approximation import Approximation
from tfgp.quadrature.curvature import expansion
from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood, Genes, Table
from tfgp.quadrature.nodes import NodePosterior
from tfgp.quadrature.regulon import applies, regulon_curves, regulon_draws
from tfgp.results.curves import Curves
from tfgp.simulation import burst, pulse, realistic
from tfgp.threads import one_blas_thread

TIMES = np.arange(0.0, 13, 2)
ARMS = {"a": pulse(12), "b": burst(3)}


def patchy(values, shared_start=False):
    """Two arms, with a missing value."""
    data = realistic(ARMS, TIMES, genes=3, values=values, wrong=0, seed=1).data
    matrix = data.matrix.copy()
    matrix.iloc[0, 3] = np.nan
    dropped = data.samples.query("condition == 'b' and time == 0").index if shared_start else []
    return replace(data, matrix=matrix).select(exclude=dropped)


def prior_medians(spec, rng):
    """One draw, whose parameters are near the medians of their priors."""
    values = {name: np.array([[prior.at(0.2) for prior in p.priors]]) for name, p in spec.parameters.items()}
    values["sample_error"] = 0.05 * rng.standard_normal(values["sample_error"].shape)
    values |= {"offset": 0 * values["offset"]} if "offset" in values else {}
    shifts = np.arange(len(spec.design.curves))
    latent = np.sin(spec.basis.grid.nodes[:, None] * 2 * np.pi / 12 + shifts)
    return Curves(spec, spec.basis.grid, values, latent[None, None], spec.spline.departures)


def at_node(curves, grid, node, gain, level):
    """The same draw with every gene at this node."""
    (decay, departure, variant), spec, values = node, curves.spec, curves.values
    lag, link = divmod(variant, len(grid.links.nodes))
    scale, rate = spec.design.mrna.scale[None], grid.decays[decay]
    own = {
        "decay": rate + 0 * scale,
        "delay": values["shared_delay"] + grid.lags[lag] + 0 * scale,
        "departure": grid.departures[departure] * scale,
        "sensitivity": gain * scale * (rate + spec.slow_rate),
        "basal": level * scale * rate,
    } | {name: grid.links.nodes[link] + 0 * scale for name, _ in spec.motif.parameters}
    return replace(curves, values=values | own)


def table_of(curves, grid):
    values = {name: x[0] for name, x in curves.values.items()}
    operator = grid.solve(np.eye(len(curves.grid.nodes)), values["shared_delay"] + grid.lags)
    responses = grid.responses(operator, grid.production(curves.latent[:, 0]))
    table = GeneLikelihood(Genes(grid, curves.spec.design.mrna), values).table(responses)
    return Table(*(x[0] for x in np.broadcast_arrays(*table)))


@pytest.mark.parametrize(
    ("motif", "values", "shared_start", "settings"),
    [
        (tfgp.Linear, "gaussian", False, {"offsets": True}),
        (tfgp.Linear, "counts", True, {}),
        (tfgp.Linear, "normalised", False, {"period": 12}),
        (tfgp.MichaelisMenten, "counts", False, {"replicates": "separate"}),
    ],
)
def test_a_node_has_the_models_own_likelihood(motif, values, shared_start, settings):
    spec = motif(patchy(values, shared_start), **settings).spec
    grid, layer, node, gain = GeneGrid(spec), spec.design.mrna, (7, 4, 4), 0.6
    genes = Genes(grid, layer)
    curves = at_node(prior_medians(spec, np.random.default_rng(0)), grid, node, gain, genes.levels.usual[0])
    flat, pull, precision = (x[:, *node] for x in table_of(curves, grid))

    # The model's graphs give the mean, the errors' variance, and the effect of each coefficient of a departure.
    mean, variance, _ = (x[0] for x in curves.moments(layer))
    shape = len(spec.design.curves), curves.shapes.shape[1] + 1
    units = np.repeat(np.eye(np.prod(shape)).reshape(-1, 1, *shape), len(layer.rows), axis=1)
    departures = curves.moments(layer, [units])[0] - mean
    gaussian = values == "gaussian"
    factor = layer.size_factor * np.exp(curves.values["sample_error"][0, layer.sample] * (not gaussian))
    for gene, scale in enumerate(layer.scale):
        own = layer.row == gene
        design = layer.offsets.matrix.to_numpy()[layer.sample[own]] * layer.offsets.prior_sd
        offsets = design.T * (scale if gaussian else layer.value[own])
        columns = np.vstack([departures[:, own], offsets, genes.levels.usual[1][gene] * scale * factor[own]])
        tilt = design.sum(axis=0) * (not gaussian)  # the Jacobian of dividing by exp(offset)
        dense = multivariate_normal(mean[own] - tilt @ offsets, np.diag(variance[own]) + columns.T @ columns)
        found = flat[gene] + gain * pull[gene] - gain**2 * precision[gene] / 2
        assert found == pytest.approx(dense.logpdf(layer.value[own]) + tilt @ tilt / 2, abs=1e-6)


def test_linearised_offsets_are_near_the_exact_integral():
    spec = tfgp.Linear(realistic(pulse(12), TIMES, genes=2, wrong=0, seed=2).data, ["G1"]).spec
    grid, layer, node = GeneGrid(spec), spec.design.mrna, (6, 6, 2)
    genes = Genes(grid, layer)
    curves = at_node(prior_medians(spec, np.random.default_rng(0)), grid, node, 0.0, genes.levels.usual[0])
    z = np.linspace(-3, 3, 91)
    level, offset = (x.reshape(-1, 1) for x in np.meshgrid(z, z))
    many = {
        "basal": (genes.levels.usual[0] + genes.levels.usual[1] * level) * layer.scale * grid.decays[node[0]],
        "offset": offset * layer.offsets.prior_sd,
    }

    def log_likelihood(draw):
        own = Observations(layer, draw.species, curves.shapes)
        return [own.likelihood(own.level(draw.latent, draw.regulator)).total]

    heights = replace(curves, values=curves.values | many).evaluate(log_likelihood)[0]
    exact = logsumexp(heights + (norm.logpdf(level) + norm.logpdf(offset)).ravel()) + 2 * np.log(z[1] - z[0])
    assert table_of(curves, grid).flat[0, *node] == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize(("estimate", "error"), [(0, 0.02), (0.5, 0.1), (2, 0.1), (-1, 0.5), (1, 5)])
def test_the_gain_is_integrated_over_its_prior(estimate, error):
    spec = tfgp.Linear(patchy("gaussian")).spec
    z = np.linspace(-7, 7, 20001)
    gain = spec.defaults["sensitivity"].priors[0].at(z) / spec.design.mrna.scale[0]
    heights = (2 * estimate - gain) * gain / (2 * error**2) + norm.logpdf(z) + np.log(z[1] - z[0])
    arguments, prior = (np.array([error**-2.0]), np.array([estimate / error**2]), 1.0), GeneGrid(spec).gain
    assert prior.log_evidence(*arguments)[0] == pytest.approx(logsumexp(heights), abs=0.25)
    assert prior.moments(*arguments)[0][0] == pytest.approx(
        np.exp(heights - logsumexp(heights)) @ gain, abs=error / 8
    )


@pytest.fixture(scope="module")
def regulon():
    truth = realistic(pulse(12), np.arange(13.0), genes=20, delays=(0.1, 0.5), seed=3)
    return truth, regulon_curves(tfgp.Linear(truth.data).spec, np.random.default_rng(0), 200)


def test_a_regulon_gives_its_curve(regulon):
    (truth, curves), times = regulon, np.arange(13.0)
    expected = truth.activity(times) / np.sqrt(np.mean(truth.activity(times) ** 2))
    lower, upper = np.quantile(curves.activity(times)[:, 0, 0], [0.025, 0.975], axis=0)
    assert np.all((lower - 0.1 <= expected) & (expected <= upper + 0.1)) and np.mean(upper - lower) < 1
    # The targets cannot tell a shared delay from a late TF.
    assert np.log(curves.values["shared_delay"]).std() > 0.6


def test_the_sum_is_near_a_finer_one(regulon):
    curves, spec = regulon[1].thinned(1), regulon[1].spec
    values = {name: x[0] for name, x in curves.values.items()}

    def log_evidence(fineness):
        grid = GeneGrid(spec, fineness)
        operator = grid.solve(np.eye(len(curves.grid.nodes)), values["shared_delay"] + grid.lags)
        size = values["shared_sensitivity"] / values["amplitude"]
        responses = size * grid.responses(operator, grid.production(curves.latent[:, 0]))
        table = GeneLikelihood(Genes(grid, spec.design.mrna), values).table(responses)
        masses = [axis.masses(values) for axis in grid.axes(spec.parameters, spec.design.mrna.scale)]
        return NodePosterior(grid, table, masses, spec.design.link_sign).log_evidence

    assert 0 < np.abs(log_evidence(1) - log_evidence(3)).max() < 0.6


@pytest.mark.parametrize("motif", [tfgp.Linear, tfgp.MichaelisMenten])
def test_slope_and_curvature_match_differences(motif):
    rng = np.random.default_rng(0)
    fit = Approximation(motif(patchy("counts")).spec, rng)
    marginal, (point, *others) = fit.marginal, fit.posterior.draw(4, rng)
    nodes = marginal.posterior(fit.likelihood, point[None]).of_first(rng.random((3, 4000)))
    found = expansion(marginal, point, marginal.at(fit.likelihood, point[None], nodes))
    for step in (others - point) / 50:
        low, here, high = (
            marginal.posterior(fit.likelihood, point[None] + k * step).log_evidence.sum() for k in (-1, 0, 1)
        )
        complete = step @ found.complete @ step
        assert found.gradient @ step == pytest.approx((high - low) / 2, abs=0.05 * np.sqrt(complete))
        assert complete - step @ found.missing @ step == pytest.approx(
            2 * here - low - high, abs=0.05 * complete
        )


def test_the_lags_have_the_masses_and_draws_of_their_prior():
    spec, rng = tfgp.Linear(patchy("gaussian")).spec, np.random.default_rng(0)
    axis, values = (
        GeneGrid(spec).axes(spec.parameters, spec.design.mrna.scale)[2],
        {"shared_lag": np.array([6.0])},
    )
    masses = axis.masses(values)[0]
    draws = axis.draw(rng.choice(len(masses), (4000, 1), p=masses / masses.sum()), values, rng)[:, 0]
    bound = np.sqrt(2 * 12)  # of the gap and the span
    assert kstest(logit(draws / bound), norm(np.log(6 / 29), 1.1).cdf).pvalue > 0.01
    assert masses @ axis.nodes == pytest.approx(draws.mean(), rel=0.05)


@pytest.mark.parametrize("seed", [5, 6])
def test_hundreds_of_targets_do_not_make_the_approximation_run_away(mcf7, load_or_skip, seed):
    """The reference is a long NUTS run, whose band under IR is about 0.25 wide at these times."""
    model = tfgp.Linear(mcf7, load_or_skip(tfgp.datasets.network), tf="TP53")
    with one_blas_thread():
        curves = regulon_curves(model.spec, np.random.default_rng(seed), 200)
    np.testing.assert_allclose(
        np.median(curves.activity(np.array([2, 7]))[:, 0, 0], axis=0), [0.98, 0.58], atol=0.1
    )
    assert 4 < np.median(curves.values["shared_lag"]) < 16


def test_the_grid_refuses_what_it_cannot_take():
    data = patchy("gaussian")
    assert applies(tfgp.Linear(data, half_lives={"G1": 2}, priors={"lengthscale": (1, 4)}).spec)
    for settings in ({"paper": True}, {"fixed": {"decay": {"G1": 1}}}, {"initial": "free"}):
        assert not applies(tfgp.Linear(data, **settings).spec)


@pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
@pytest.mark.parametrize("motif", [tfgp.Linear, tfgp.Repression])
def test_a_fit_holds_the_draws_of_the_grid(motif, monkeypatch):
    """They pass through the PyMC model's own transforms, and must come out as they went in."""
    made = []
    monkeypatch.setattr("tfgp.fitting.regulon_draws", lambda *x: made.append(regulon_draws(*x)) or made[0])
    fit = motif(patchy("counts"), half_lives={"G1": 2}).fit("laplace", seed=1, draws=40)
    for name in set(fit.parameters) - {"amplitude", "sensitivity"}:
        np.testing.assert_allclose(fit.draws(name), made[0].values[name], rtol=1e-5, atol=1e-9, err_msg=name)
    products = [x("sensitivity") * x("amplitude") for x in (fit.draws, made[0].values.get)]
    np.testing.assert_allclose(*products, rtol=1e-5)
    assert fit.pareto_k is None and "approximation" not in set(fit.check()["code"])
