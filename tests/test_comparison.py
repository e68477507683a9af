"""`compare` against cases whose answer is known."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import paper_models as paper
import pymc as pm
import pytensor.tensor as pt
import pytest

import tfgp
from tfgp.analysis.sameness import require_same
from tfgp.simulation import demo

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
matplotlib.use("agg")
TARGETS = ["G1", "G2", "G3"]
PRIORS = {"decay": (0.05, 2)}


@pytest.fixture(scope="module")
def model():
    return paper.Linear(demo().data, TARGETS, priors=PRIORS, fixed={"noise": 0})


@pytest.fixture(scope="module")
def nuts(model):
    return model.fit(seed=1, draws=500, cores=1)


def edited(fit, name, change, group="posterior"):
    idata = fit.idata.copy(deep=True)
    idata[group][name] = change(idata[group][name])
    return tfgp.Fit(fit.model, idata)


def rows(comparison, name):
    return comparison.table[comparison.table["name"] == name]


def test_two_seeds_agree_within_their_errors(model):
    # The rows of one comparison rise and fall together, so it takes several pairs to judge their errors.
    fits = [model.fit(seed=seed, draws=500, cores=1) for seed in range(1, 9)]
    comparisons = list(map(tfgp.compare, fits[::2], fits[1::2]))
    assert {comparison.verdict for comparison in comparisons} == {"good"}
    table = pd.concat(comparison.table for comparison in comparisons)
    for measure, ideal in [("shift", 0), ("sd_ratio", 1), ("mass", 0.95)]:
        z = (table[measure] - ideal) / table[f"{measure}_mcse"]
        assert 0.4 < np.sqrt(np.mean(z**2)) < 1.8


def test_rows_leave_out_what_is_fixed_and_look_between_samples(nuts):
    comparison = tfgp.compare(nuts, nuts)
    assert rows(comparison, "decay")["label"].tolist() == TARGETS
    assert rows(comparison, "noise").empty
    assert rows(comparison, "activity")["label"].tolist()[:3] == ["t=0.5", "t=1", "t=1.5"]


@pytest.mark.parametrize(("sds", "verdict"), [(0.1, "good"), (0.45, "rough"), (1, "poor")])
def test_shifted_draws_are_measured_on_the_log_scale(nuts, sds, verdict):
    shifted = edited(nuts, "decay", lambda x: x * np.exp(sds * np.log(x).std(["chain", "draw"])))
    comparison = tfgp.compare(shifted, nuts)
    np.testing.assert_allclose(rows(comparison, "decay")[["shift", "sd_ratio"]], [[sds, 1]] * 3)
    assert comparison.verdict == verdict


def test_one_wild_draw_does_not_excuse_a_narrow_approximation(nuts):
    def with_outlier(x):
        x = x.copy()
        x[0, 0] += 48 * x.std(["chain", "draw"])
        return x

    # Its SD is half as large again, and very uncertain.
    found = rows(tfgp.compare(nuts, edited(nuts, "sensitivity", with_outlier)), "sensitivity")
    assert found["sd_ratio"].between(0.6, 0.72).all()
    assert (found["sd_ratio_mcse"] > 0.1).all()
    assert "good" not in set(found["grade"])


def test_narrowed_activity_is_poor(nuts):
    comparison = tfgp.compare(edited(nuts, "activity", lambda x: (x + x.mean(["chain", "draw"])) / 2), nuts)
    row = comparison.table.set_index("label").loc["t=4"]
    assert row["sd_ratio"] == pytest.approx(0.5)
    draws = nuts.idata["posterior"]["activity"].sel(time=4).to_numpy().ravel()
    low, high = np.quantile(draws, [0.025, 0.975])
    widened = 2 * draws - draws.mean()
    assert row["mass"] == pytest.approx(np.mean((low <= widened) & (widened <= high)), abs=0.002)
    assert comparison.verdict == "poor"


def test_laplace_is_exact_for_the_curve_alone(nuts):
    fixed = paper.Linear(demo().data, TARGETS, fixed=nuts.params)
    comparison = tfgp.compare(fixed.fit("laplace", seed=1), fixed.fit(seed=2, draws=250, cores=1))
    assert comparison.verdict == "good"
    assert set(comparison.table["name"]) == {"activity"}


def test_ml_is_compared_on_activity_alone_even_from_a_file(model, nuts, tmp_path):
    ml = tfgp.load(model.fit("ml", seed=1, draws=500).save(tmp_path / "ml.nc"))
    comparison = tfgp.compare(ml, nuts)
    assert set(comparison.table["name"]) == {"activity"}
    assert comparison.table["sd_ratio"].median() < 1


def test_no_verdict_against_divergent_nuts(nuts):
    comparison = tfgp.compare(nuts, edited(nuts, "diverging", lambda x: x | (x["draw"] < 50), "sample_stats"))
    assert comparison.verdict is None
    assert "not converged" in repr(comparison)


def test_other_models_and_data_are_refused(model, nuts):
    def laplace(data, **settings):
        return paper.Linear(data, TARGETS, fixed={"noise": 0}, **settings).fit("laplace", seed=1, draws=10)

    with pytest.raises(tfgp.InputError, match="differ in priors"):
        tfgp.compare(laplace(demo().data), nuts)
    other = laplace(demo().data.to_frame().eval("value = value + 0.01"), priors=PRIORS)
    with pytest.raises(tfgp.InputError, match="different data"):
        tfgp.compare(other, nuts)
    with pytest.raises(tfgp.InputError, match="must be by NUTS"):
        tfgp.compare(nuts, other)
    with pytest.raises(tfgp.InputError, match="two fits"):
        tfgp.compare(model, nuts)


def test_the_users_own_code_is_compared_too(nuts):
    def stand_in(response, shape):
        priors = {"decay": pm.Gamma.dist(shape, 4)}
        return tfgp.Fit(paper.Nonlinear(demo().data, response=response, priors=priors), nuts.idata)

    first = stand_in(lambda f: pt.exp(f), 2)
    require_same(first, stand_in(pt.exp, 2))
    with pytest.raises(tfgp.InputError, match="differ in response"):
        require_same(first, stand_in(pt.sigmoid, 2))
    with pytest.raises(tfgp.InputError, match="differ in priors"):
        require_same(first, stand_in(pt.exp, 3))


def test_display_puts_the_worst_first_and_escapes_names(nuts):
    comparison = tfgp.compare(edited(nuts, "decay", lambda x: x * [1, 10, 1]), nuts)
    figure = comparison.plot()
    assert figure.get_suptitle().endswith("poor")
    assert figure.axes[1].get_xlabel() == "log decay[G2]"
    plt.close(figure)
    comparison.table["label"] = "<i>G</i>"
    assert "&lt;i&gt;G" in comparison._repr_html_()
    assert "<i>" not in comparison._repr_html_()
