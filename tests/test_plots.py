"""The pictures show the numbers that the fit's tables hold."""

import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import tfgp
from tfgp.plots import plot_predictive
from tfgp.simulation import demo, pulse, simulate, step

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
matplotlib.use("agg")
TIMES = [0, 1, 2, 4, 6, 8, 10, 12]
AWKWARD = r"_dose $\nonsense$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    return tfgp.Linear(demo().data, targets=["G1", "G2", "G3"]).fit("laplace", seed=1, draws=200)


@pytest.fixture(scope="module")
def two_conditions():
    """Of 14 targets, G1 and G2 hardly respond. The second condition lacks the time 2."""
    weak = {"sensitivity": {"G1": 0.0, "G2": 0.0}}
    data = simulate({AWKWARD: pulse(12), "drug": step(12)}, TIMES, genes=14, params=weak, seed=1).data
    data = data.select(exclude=data.samples.query("condition == 'drug' and time == 2").index)
    return tfgp.Linear(data).fit("laplace", seed=1, draws=100)


def titles(figure):
    return [ax.get_title() for ax in figure.axes]


def curves(ax):
    return [line for line in ax.lines if len(line.get_xdata()) > 50]


def test_activity_comes_first_with_its_band(fit):
    settings = dict(matplotlib.rcParams)
    figure, table = fit.plot(), fit.activity()
    assert titles(figure) == ["TF activity", "G1", "G2", "G3"]
    ax = figure.axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Time (h)", "Activity (unit RMS)")
    np.testing.assert_allclose(curves(ax)[0].get_xydata(), table[["time", "median"]])
    outline = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(outline) == {*table["lower"], *table["upper"]}
    assert dict(matplotlib.rcParams) == settings


def test_gene_goes_on_the_users_axes_with_its_error_bars(fit):
    _, own = plt.subplots()
    assert fit.plot_gene("G2", ax=own) is own
    assert len(plt.get_fignums()) == 1
    points, _, (bars,) = own.containers[0]
    data = fit.observations().query("gene == 'G2'")
    np.testing.assert_allclose(points.get_ydata(), data["value"])
    np.testing.assert_allclose(points.get_xdata(), data["time"], atol=0.25)
    assert len(set(points.get_xdata())) == len(data)  # so the replicates' bars do not overprint
    np.testing.assert_allclose([np.ptp(bar[:, 1]) for bar in bars.get_segments()], 2 * 1.96 * data["sd"])


def test_many_targets_are_cut_to_the_strongest(two_conditions):
    figure = two_conditions.plot()
    assert set(titles(figure)[1:]) == {f"G{number}" for number in range(3, 15)}
    assert "12 of 14" in figure.subfigs[1].get_suptitle()
    assert titles(two_conditions.plot(genes=["G2"]))[1:] == ["G2"]


def test_conditions_differ_in_colour_and_line_and_keep_them(two_conditions):
    first, second = curves(two_conditions.plot_activity())
    assert first.get_color() != second.get_color()
    assert first.get_linestyle() != second.get_linestyle()
    (alone,) = curves(two_conditions.plot_activity(conditions="drug"))
    assert alone.get_color() == second.get_color()
    assert np.asarray(alone.get_xdata())[alone.get_markevery()].tolist() == [0, 1, 4, 6, 8, 10, 12]


def test_names_stay_text(two_conditions):
    ax = two_conditions.plot_activity()
    image = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(image, format="svg")
    assert f">{AWKWARD}</text>" in image.getvalue()


def test_separate_replicates_and_a_pinned_scale():
    model = tfgp.Linear(demo().data, ["G1", "G2"], replicates="separate", fixed={"sensitivity": {"G1": 1}})
    ax = model.fit("ml", seed=1, draws=100, starts=1).plot_activity()
    assert [text.get_text() for text in ax.get_legend().texts] == [f"replicate {n}" for n in (1, 2, 3)]
    assert ax.get_ylabel() == "Activity"


def test_cascade_shows_mrna_then_protein():
    data = simulate(pulse(12), TIMES, motif="cascade", genes=2, seed=1).data
    figure = tfgp.Cascade(data, tf="TF").fit("laplace", seed=1, draws=50).plot()
    assert titles(figure) == ["TF mRNA", "TF protein", "G1", "G2"]


@pytest.mark.parametrize(("latent_start", "label"), [(0, "Activity (fold change)"), (None, "Activity")])
def test_an_activity_that_starts_at_one_is_a_fold_change(latent_start, label):
    data = simulate(pulse(12), TIMES, motif="repression", genes=2, seed=1).data
    fit = tfgp.Repression(data, latent_start=latent_start).fit("ml", seed=1, draws=50, starts=1)
    assert fit.plot_activity().get_ylabel() == label


def test_each_tf_has_a_panel():
    params = {"sensitivity": [[1, 0], [1, 0], [0, 1], [0, 1]]}
    data = simulate(
        lambda t: np.array([pulse(12)(t), step(12)(t)]), TIMES, genes=4, params=params, seed=1
    ).data
    network = pd.DataFrame({"source": list("AABB"), "target": data.genes})
    fit = tfgp.Linear(data, network).fit("laplace", seed=1, draws=50)
    assert titles(fit.plot())[:2] == ["A activity", "B activity"]
    (line,) = curves(fit.plot_activity(tf="B"))
    np.testing.assert_allclose(line.get_ydata(), fit.activity().query("tf == 'B'")["median"])


def test_predictive_bands_pool_the_replicates(fit):
    idata = fit.posterior_predictive()
    ax = plot_predictive(idata).axes[0]
    (draws,) = idata["posterior_predictive"].data_vars.values()
    at_start = draws[..., (draws["observed_gene"] == "G1") & (draws["observed_time"] == 0)]
    assert ax.lines[0].get_ydata()[0] == pytest.approx(np.median(at_start))
    assert "prior predictive" in plot_predictive(fit.model.prior_predictive(20, seed=1)).get_suptitle()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda fit: fit.plot_gene("g1"), "Did you mean 'G1'"),
        (lambda fit: fit.plot_activity(conditions=["IR"]), "Unknown condition 'IR'"),
        (lambda fit: fit.plot_activity(tf="MYC"), "Unknown TF"),
        (lambda fit: fit.plot(log=True), "not always positive"),
        (lambda fit: fit.plot_activity(log=True), "not always positive"),
        (lambda fit: fit.plot_gene("G6"), "did not use.*plot_ranked_gene"),
        (lambda fit: fit.plot(genes=[]), "at least one"),
        (plot_predictive, "no replicated data"),
    ],
)
def test_mistakes_are_named(fit, draw, message):
    with pytest.raises(tfgp.InputError, match=message):
        draw(fit)
    assert not plt.get_fignums()


def test_only_the_band_across_a_sampling_gap_is_hatched():
    data = simulate({"dense": pulse(12), "sparse": pulse(12)}, np.arange(13), seed=1).data
    data = data.select(exclude=data.samples.query("condition == 'sparse' and 2 < time < 10").index)
    fit = tfgp.Linear(data, paper=True).fit("laplace", seed=1, draws=100)
    ax = fit.plot_activity()
    (hatched,) = (band.get_paths()[0].vertices[:, 0] for band in ax.collections if band.get_hatch())
    assert (hatched.min(), hatched.max()) == (2, 10)
    assert "sparsely" in ax.get_legend().texts[-1].get_text()
    assert "in sparse can change faster than it was sampled from 2 to 10" in " ".join(fit.check()["message"])
    assert not any(band.get_hatch() for band in fit.plot_activity(conditions="dense").collections)
