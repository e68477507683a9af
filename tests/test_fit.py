"""Fitting, as a user does it."""

from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import paper_models as paper
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy.special import logsumexp

import tfgp
from tfgp.simulation import pulse, step, two_pulses

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
TIMES = np.linspace(0, 12, 9)
METHODS = ["ml", "laplace", "variational", "nuts"]


@pytest.fixture(scope="module")
def truth():
    return tfgp.simulate(pulse(12), TIMES, genes=4, seed=1)


@pytest.fixture(scope="module")
def fits(truth):
    return {method: paper.Linear(truth.data).fit(method, seed=1) for method in METHODS}


def unit_rms(curve):
    return curve / np.sqrt(np.mean(curve**2))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_activity_at_unit_rms(fits, truth, method):
    fit = fits[method]
    np.testing.assert_allclose(fit.activity(TIMES)["median"], unit_rms(truth.activity(TIMES)), atol=0.35)
    np.testing.assert_allclose((fit.idata.posterior["activity"] ** 2).mean("time"), 1)
    assert fit.idata.posterior["decay"].dims == ("chain", "draw", "gene")
    assert fit.log_likelihood == pytest.approx(fit.model.log_marginal_likelihood(fit.params), abs=1e-6)
    peak = fit.peaks().iloc[0]
    fine = np.linspace(0, 12, 241)
    assert peak["time"] == pytest.approx(fine[truth.activity(fine).argmax()], abs=0.6)


def test_maximum_likelihood_is_the_highest(fits):
    assert fits["ml"].log_likelihood > max(fits[method].log_likelihood for method in METHODS[1:])


@pytest.mark.parametrize("method", METHODS)
def test_one_seed_gives_one_result_whatever_the_order_of_rows(fits, truth, method):
    shuffled = truth.data.to_frame().sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        paper.Linear(shuffled).fit(method, seed=1).activity(), fits[method].activity()
    )


@pytest.mark.parametrize(("method", "tolerance"), [("ml", 1e-3), ("laplace", 1e-3), ("nuts", 0.06)])
def test_units_do_not_matter(fits, truth, method, tolerance):
    frame = truth.data.to_frame()
    fit = paper.Linear(frame.assign(time=frame["time"] * 60, value=frame["value"] * 1e6)).fit(method, seed=1)
    for name, factor in {"decay": 1 / 60, "sensitivity": 1e6 / 60, "noise": 1e6, "lengthscale": 60}.items():
        np.testing.assert_allclose(fit.params[name], fits[method].params[name] * factor, rtol=tolerance)
    np.testing.assert_allclose(
        fit.activity(TIMES * 60)["median"], fits[method].activity(TIMES)["median"], atol=tolerance
    )


@pytest.mark.parametrize("replicates", ["shared", "separate"])
def test_nuts_converges_on_p53(p53, replicates):
    state = paper.Linear(p53, replicates=replicates).fit(seed=0).convergence
    assert state.divergences == 0 and state.rhat <= 1.01 and state.ess >= 1000


@pytest.mark.parametrize("method", METHODS)
def test_with_every_parameter_fixed_only_the_curve_is_inferred(fits, truth, method):
    estimate = fits["ml"]
    fit = paper.Linear(truth.data, fixed=estimate.params).fit(method, seed=1)
    np.testing.assert_allclose(fit.activity()["median"], estimate.activity()["median"], atol=0.02)
    assert fit.log_likelihood == pytest.approx(estimate.log_likelihood, abs=1e-6)


def test_the_lower_bound_is_just_below_the_evidence(fits):
    log_ratios = fits["variational"].idata.sample_stats["log_importance"].to_numpy()
    assert 0 < logsumexp(log_ratios) - np.log(log_ratios.size) - fits["variational"].facts["elbo"] < 1
    assert fits["variational"].facts["optimiser_converged"]


def test_importance_resampling_moves_laplace_towards_nuts(truth, fits):
    fixed = {name: x for name, x in fits["nuts"].params.items() if name != "noise"}
    model = paper.Linear(truth.data, fixed=fixed, noise_model="gene")
    exact, laplace = model.fit(seed=1, draws=3000), model.fit("laplace", seed=1, draws=6000)

    def miss(fit):
        return abs(
            float(np.log(fit.idata.posterior["noise"]).mean() - np.log(exact.idata.posterior["noise"]).mean())
        )

    assert laplace.pareto_k < 0.7 and miss(laplace.resampled()) < miss(laplace) / 2
    with pytest.raises(ValueError, match="Only a Laplace"):
        exact.resampled()


def test_loo_agrees_with_refits():
    frame = tfgp.simulate(
        pulse(12), [0, 3, 6, 9, 12], genes=2, replicates=2, noise=0.2, seed=4
    ).data.to_frame()
    settings = {
        "fixed": {"basal": 0.5, "noise": 0.4},
        "priors": {"decay": (0.1, 2), "sensitivity": (0.2, 5), "lengthscale": (2, 8)},
    }
    whole = paper.Linear(frame, **settings)
    loo = az.loo(whole.fit(seed=1).idata, pointwise=True).elpd_i.to_numpy()
    for left_out in (2, 8, 16):
        refit = paper.Linear(frame.drop(index=left_out), **settings).fit(seed=2, draws=400)
        row = frame.loc[left_out]
        level = refit.curves.expression(np.array([row["time"]]))[:, int(row["gene"][1]) - 1, 0, 0]
        expected = np.log(np.mean(np.exp(-((row["value"] - level) ** 2) / 0.32)) / np.sqrt(0.32 * np.pi))
        assert loo[left_out] == pytest.approx(expected, abs=0.15)


def test_loo_prefers_the_saturating_motif_on_saturating_data():
    params = {"michaelis": [0.5, 2, 10, 60, 1, 30]}
    data = tfgp.simulate(
        lambda t: 2 * pulse(12)(t),
        TIMES,
        motif="michaelis_menten",
        genes=6,
        noise=0.05,
        params=params,
        seed=2,
    ).data
    fits = {
        m.func.__name__: m(data).fit(seed=1, draws=400).idata for m in (paper.Linear, paper.MichaelisMenten)
    }
    assert az.compare(fits).index[0] == "MichaelisMenten"


def test_pymcs_own_predictive_sampling_works_on_the_model(fits):
    fit = fits["laplace"]
    trace = fit.idata.isel(draw=slice(300), missing_dims="ignore")
    options = {"random_seed": 1, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with fit.model.pymc:
        prior = pm.sample_prior_predictive(300, **options)
        posterior = pm.sample_posterior_predictive(trace, progressbar=False, **options)
    ours = fit.model.prior_predictive(1000, seed=1)
    assert abs(np.log(prior.prior["decay"]).mean() - np.log(ours.prior["decay"]).mean()) < 0.15
    assert posterior.posterior_predictive["expression"].shape == (1, 300, 108)


def test_replicated_data_cover_the_real_ones(fits):
    tree = fits["nuts"].posterior_predictive()
    low, high = np.quantile(tree.posterior_predictive["expression"], [0.05, 0.95], axis=(0, 1))
    observed = tree.observed_data["expression"].to_numpy()
    assert 0.82 < np.mean((low < observed) & (observed < high)) < 0.99


def test_priors_are_in_the_users_units(truth):
    priors = {"decay": {"G1": (0.1, 2), "G2": pm.Gamma.dist(4, 8)}, "basal": (-1, 3)}
    model = paper.Linear(truth.data, priors=priors, half_lives={"G3": 2.0, "absent": 5})
    prior = model.prior_predictive(3000, seed=1).prior
    np.testing.assert_allclose(prior["decay"].sel(gene="G1").quantile([0.025, 0.975]), [0.1, 2], rtol=0.12)
    np.testing.assert_allclose(prior["basal"].quantile([0.025, 0.975]), [-1, 3], atol=0.1)
    assert prior["decay"].sel(gene="G2").mean().item() == pytest.approx(0.5, rel=0.04)
    assert (prior["decay"].sel(gene="G3") * prior["half_life_scale"]).median() == pytest.approx(
        np.log(2) / 2, rel=0.04
    )
    assert "decay[G1] ~ LogNormal(95% in 0.1 to 2)" in repr(model) and "Gamma" in repr(model)
    assert model.fit("ml", seed=1).log_likelihood == pytest.approx(
        paper.Linear(truth.data).fit("ml", seed=1).log_likelihood
    )


def test_samples_before_the_start_see_the_first_state(truth):
    frame = truth.data.to_frame()
    early = frame[frame["time"] == 0].assign(time=-2.0)
    levels = paper.Linear(pd.concat([early, frame])).fit("ml").expression([-2, -1, 0])
    assert (levels.groupby("gene")["median"].nunique() == 1).all()


@pytest.mark.parametrize("shape", [pulse, step, two_pulses])
@pytest.mark.parametrize(
    ("motif", "model"),
    [
        ("linear", paper.Linear),
        ("michaelis_menten", paper.MichaelisMenten),
        ("repression", paper.Repression),
        ("cascade", paper.Cascade),
    ],
)
def test_each_motif_recovers_curves_that_no_gp_made(motif, model, shape, request):
    if motif == "michaelis_menten" and shape is step:
        reason = "reaches 0.91: a plateau also looks like a further rise that the targets' saturation hides"
        request.applymarker(pytest.mark.xfail(reason=reason))
    times = np.linspace(0, 12, 13)
    # Some target must be short of saturation at the peak, or nothing tells how high the peak is.
    params = {"michaelis": np.geomspace(0.5, 20, 8)} if motif in ("michaelis_menten", "repression") else {}
    truth = tfgp.simulate(shape(12), times, motif=motif, genes=8, noise=0.05, params=params, seed=5)
    if motif == "repression" and shape is not pulse:
        reason = "reaches 0.93 to 0.95: on data this precise the chains need minutes to mix"
        request.applymarker(pytest.mark.xfail(reason=reason))
    fit = model(truth.data, tf="TF").fit(seed=1, target_accept=0.9, chains=1, draws=200)
    assert np.corrcoef(fit.activity(times)["median"], truth.activity(times))[0, 1] >= 0.95


def test_divergent_sampling_is_repeated_with_shorter_steps_unless_the_user_chose(truth, monkeypatch):
    monkeypatch.setattr("tfgp.inference.nuts._ACCEPTANCE", 0.05)
    model = paper.Linear(truth.data)
    assert model.fit(seed=1, draws=200, target_accept=0.05).convergence.divergences > 10
    assert model.fit(seed=1, draws=200).convergence.divergences == 0


def test_conditions_doubtful_targets_and_counts():
    times, gains = np.arange(13.0), np.array([1.0] * 8 + [-0.3] * 2 + [0.0] * 5)
    params = {"decay": np.geomspace(0.3, 1.5, 15), "basal": 200 * np.geomspace(0.3, 1.5, 15)}
    params["sensitivity"] = params["basal"] * gains
    curves = {"on": pulse(12), "off": lambda t: 0.2 * pulse(12)(t)}
    truth = tfgp.simulate(curves, times, genes=15, replicates=2, values="counts", params=params, seed=3)
    network = pd.DataFrame(
        {"source": "A", "target": [*truth.data.genes, "absent"], "weight": [1] * 9 + [-1] + [1] * 6}
    )
    fit = paper.Linear(truth.data, network).fit("laplace", seed=1, draws=300)
    found = fit.activity(times).query("condition == 'on'")["median"]
    assert np.corrcoef(found, pulse(12)(times))[0, 1] > 0.97
    assert fit.difference("on", "off", between=(2, 6))["probability"].iloc[0] > 0.99
    evidence = fit.summary().query("parameter == 'sensitivity'").set_index("gene").loc[truth.data.genes]
    assert (evidence["p_responds"][:10] > 0.8).all() and (evidence["p_responds"][10:] < 0.5).all()
    assert (evidence["upper"][8:10] < 0).all()


def test_three_tfs_with_overlapping_targets():
    times, rng = np.arange(13.0), np.random.default_rng(0)
    listed = np.vstack([np.tile(np.eye(3), (4, 1)), np.tile(1 - np.eye(3), (3, 1))])
    params = {"sensitivity": listed * rng.uniform(0.5, 2, listed.shape)}
    shapes = [pulse(12), step(12), two_pulses(12)]
    truth = tfgp.simulate(lambda t: np.array([s(t) for s in shapes]), times, genes=21, params=params, seed=1)
    gene, tf = np.nonzero(listed)
    network = pd.DataFrame({"source": np.array(list("ABC"))[tf], "target": np.array(truth.data.genes)[gene]})
    fit = paper.Linear(truth.data, network).fit("laplace", seed=1)
    for name, shape in zip("ABC", shapes, strict=True):
        assert np.corrcoef(fit.activity(times).query(f"tf == '{name}'")["median"], shape(times))[0, 1] >= 0.95
    assert "confounded_tfs" not in set(fit.check()["code"])
    twins = pd.concat([network, network[network["source"] == "A"].assign(source="D")])
    findings = paper.Linear(truth.data, twins).fit("laplace", seed=1, draws=100).check()
    assert "A and D" in findings.query("code == 'confounded_tfs'")["message"].item()


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_fit_opens_whole(fits, method, tmp_path):
    fit = fits[method]
    loaded = tfgp.load(fit.save(tmp_path / "fit.nc"))
    for table in ("activity", "expression", "summary", "check"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fit, table)())
    xr.testing.assert_allclose(
        az.from_netcdf(tmp_path / "fit.nc").posterior["decay"], fit.idata.posterior["decay"]
    )


def test_a_failed_save_leaves_the_old_file_whole(fits, tmp_path, monkeypatch):
    before = fits["ml"].save(tmp_path / "fit.nc").read_bytes()

    def fail(path, _):
        path.write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(OSError, match="disk full"):
        fits["nuts"].save(tmp_path / "fit.nc")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_subclass_with_its_own_motif_is_not_loaded_as_its_parent(truth, tmp_path):
    class Softened(tfgp.Linear):
        motif = tfgp.Motif("softplus", response=pt.softplus)

    model = Softened(truth.data, paper=True)
    fit = model.fit("laplace", seed=1, draws=20)
    path = fit.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="your own class Softened"):
        tfgp.load(path)
    pd.testing.assert_frame_equal(tfgp.load(path, model=model).expression(), fit.expression())


def test_peaks_and_troughs_time_a_wave():
    data = tfgp.simulate(lambda t: np.sin(t / 2), np.arange(13), noise=0.02, seed=1).data
    fit = paper.Linear(data).fit("laplace", seed=1)
    assert fit.peaks()["time"].item() == pytest.approx(np.pi, abs=0.15)
    assert fit.troughs()["time"].item() == pytest.approx(3 * np.pi, abs=0.15)
    assert fit.troughs()["height"].item() == pytest.approx(-fit.peaks()["height"].item(), rel=0.1)


def test_own_code_is_not_saved_and_loading_says_so(truth, tmp_path):
    model = paper.Nonlinear(truth.data, response=lambda f: f, priors={"decay": pm.Gamma.dist(2, 4)})
    fit = model.fit("laplace", seed=1, draws=50, starts=1)
    path = fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(tfgp.load(path).summary(), fit.summary())
    with pytest.raises(ValueError, match="model=model"):
        tfgp.load(path).expression()
    pd.testing.assert_frame_equal(tfgp.load(path, model=model).expression(), fit.expression())
    with pytest.raises(ValueError, match="differs"):
        tfgp.load(path, model=paper.Linear(truth.data))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets": ["G1", "g22"]}, "Did you mean 'G2'"),
        ({"fixed": {"decai": 1}}, "Did you mean 'decay'"),
        ({"priors": {"decay": {"G11": (1, 2)}}}, "Did you mean 'G1'"),
        ({"priors": {"decay": (-1, 2)}}, "0 < low < high"),
        ({"priors": {"decay": 3}}, "must be a pair"),
        ({"fixed": {"decay": -1}}, "must be positive"),
        ({"fixed": {"noise": 0}}, "no positive `sd`"),
        ({"kernel": "matern"}, "Did you mean"),
        ({"replicate": "shared"}, "Did you mean 'replicates'"),
        ({"start": 11}, "Too few times"),
        ({"solver": "dense", "kernel": "mlp"}, "Leave `solver` out"),
        ({"half_lives": {"G1": -2}}, "positive number for G1"),
        ({"reference": "untreated"}, "Unknown reference"),
    ],
)
def test_a_mistake_in_the_settings_is_named(truth, settings, message):
    with pytest.raises(ValueError, match=message):
        paper.Linear(truth.data, **settings)


def test_a_misspelt_option_is_named_even_if_it_is_none(truth):
    with pytest.raises(ValueError, match="Did you mean 'draws'"):
        paper.Linear(truth.data).fit("laplace", darws=None)


def test_other_mistakes_are_named(truth, fits):
    frame = truth.data.to_frame()
    genome = tfgp.TimeCourse(
        pd.DataFrame(np.ones((900, 27)), columns=truth.data.matrix.columns).rename(index=str),
        truth.data.samples,
        "counts",
    )
    for call, message in [
        (
            lambda: paper.Linear(frame.assign(value=frame["value"].where(frame["gene"] != "G3", 2.5))),
            "G3 is constant",
        ),
        (lambda: paper.Linear(genome), "900 target genes and the limit is 500"),
        (lambda: paper.Cascade(frame), "needs one TF"),
        (lambda: paper.Linear(frame).fit("laplce"), "Did you mean 'laplace'"),
        (lambda: paper.Linear(frame).fit(draw=10), "Did you mean 'draws'"),
        (lambda: paper.Linear(frame).log_marginal_likelihood({"decay": 1}), "No value is given"),
        (lambda: paper.Nonlinear(frame, response=lambda f, hill: f), "must take f"),
        (lambda: fits["ml"].activity([13]), "from 0 to 12"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
