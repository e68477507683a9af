"""Ordinary designs come out right under default settings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfgp
from tfgp.simulation import burst, pulse, realistic

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
FOLDER = Path(__file__).parent
SHORT = {"seed": 1, "chains": 2, "draws": 400}


def table(name):
    return pd.read_csv(FOLDER / "designs" / f"{name}.csv")


def holds(band, truth, slack=0.0):
    return ((band["lower"] - slack <= truth) & (truth <= band["upper"] + slack)).all()


@pytest.mark.parametrize("method", ["nuts", "laplace"])
def test_an_early_pulse_among_log_spaced_times(method):
    fit = tfgp.Linear(table("early_pulse")).fit(method, **SHORT if method == "nuts" else {"seed": 1})
    truth, band = [1.38, 2.47, 0.98, 0.02, 0, 0], fit.activity([0.25, 0.5, 1, 2, 4, 8])
    # The band falls about 0.1 short of the peak.
    assert holds(band, truth, slack=0.15) and np.corrcoef(band["median"], truth)[0, 1] > 0.95
    assert "unexplained_target" not in set(fit.check()["code"])


def test_no_peak_is_placed_in_a_gap(tmp_path):
    fit = tfgp.Linear(table("peak_in_gap")).fit(**SHORT)
    peak, timing = fit.peaks().iloc[0], fit.timing().iloc[0]
    assert peak["time_lower"] <= 0.5 <= peak["time_upper"] < 1.2 and timing["end_upper"] < 2
    width = fit.activity([4, 14]).eval("upper - lower")
    assert width[1] > 1.5 * width[0]
    assert "`" not in fit.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_without_a_sample_at_the_stimulus_the_first_sample_is_not_zero():
    fit = tfgp.Linear(table("no_zero_sample")).fit(**SHORT)
    band = fit.activity([2, 4, 6, 8, 10, 12])
    assert holds(band, [0.95, 1.70, 1.28, 0.68, 0.30, 0.11]) and band["lower"][0] > 0
    assert "taken to be at 0" in fit.check().query("code == 'assumed'")["message"].item()


def shared_zero(layout):
    frame = table("shared_zero")
    start, rest = frame[frame["time"] == 0], frame[frame["time"] > 0]
    labels = {"own label": ["untreated"], "one arm's": ["IL1"], "copied": ["TNF", "IL1"]}[layout]
    return pd.concat([rest, *(start.assign(condition=label) for label in labels)])


@pytest.mark.parametrize("layout", ["own label", "one arm's", "copied"])
@pytest.mark.parametrize("order", [1, -1])
def test_arms_start_from_one_shared_sample(layout, order):
    fit = tfgp.Linear(shared_zero(layout)[::order]).fit("laplace", seed=1, draws=300)
    levels = fit.activity([4, 6, 8]).groupby("condition")["median"].mean()
    assert levels["IL1"] / levels["TNF"] == pytest.approx(0.4, abs=0.05)
    assert len(fit.observations()) == len(table("shared_zero"))
    np.testing.assert_allclose(fit.activity([0])[["lower", "upper"]], 0, atol=1e-9)


def test_two_conditions_that_are_only_starts_are_refused():
    frame = shared_zero("own label")
    other = frame[frame["time"] == 0].assign(condition="mock", value=lambda rows: rows["value"] + 5)
    with pytest.raises(tfgp.InputError, match="untreated, mock were sampled only at the start"):
        tfgp.Linear(pd.concat([frame, other]))


@pytest.mark.parametrize("method", ["nuts", "laplace", "variational", "ml"])
def test_no_signal_shows_none(method):
    fit = tfgp.Linear(table("no_signal")).fit(method, **SHORT if method == "nuts" else {"seed": 1})
    assert holds(fit.activity(), 0, slack=1e-9)
    assert "no_activity" in set(fit.check()["code"]) and fit.timing()["onset"].isna().all()


def test_an_empty_library_does_not_move_the_peak():
    fit = tfgp.Linear(FOLDER / "data" / "cases" / "empty_library.csv").fit(**SHORT)
    peak = fit.peaks().iloc[0]
    assert peak["time_lower"] <= 3 <= peak["time_upper"] < 4


def test_pooled_genotypes_come_apart():
    fit = tfgp.Linear(FOLDER / "data" / "cases" / "genotypes_pooled.csv").fit("laplace", seed=1)
    height = fit.activity().groupby("condition")["median"].agg(lambda x: x.abs().max())
    assert height["KO"] < 0.2 * height["WT"]


# The corrected draws of "laplace" part ways at a rounding error, and then agree only to their Monte Carlo error.
@pytest.mark.parametrize(("method", "tolerance"), [("map-laplace", 0.01), ("laplace", 0.1)])
def test_hours_and_minutes_and_a_list_and_a_table_give_one_answer(method, tolerance):
    times = np.array([0, 0.25, 0.5, 1, 2, 4, 8])
    frame = realistic(
        burst(0.7), times, genes=5, values="gaussian", delays=(0.1, 0.4), seed=1
    ).data.to_frame()
    network = pd.DataFrame({"source": "TF", "target": frame["gene"].unique()})
    hours, minutes, listed = (
        tfgp.Linear(data, targets).fit(method, seed=1, draws=200)
        for data, targets in [(frame, None), (frame.assign(time=60 * frame["time"]), None), (frame, network)]
    )
    pd.testing.assert_frame_equal(listed.activity(), hours.activity())
    np.testing.assert_allclose(
        minutes.activity(60 * times)["median"], hours.activity(times)["median"], atol=tolerance
    )
    spread = hours.draws("delay").std(axis=0).mean()
    np.testing.assert_allclose(
        minutes.params["delay"] / 60, hours.params["delay"], atol=5 * tolerance * spread
    )


def test_a_time_matched_control_and_a_knock_down_with_its_own_baselines():
    curves = {"treated": pulse(12), "control": lambda t: 0 * t, "knock-down": lambda t: 0.2 * pulse(12)(t)}
    truth = realistic(curves, np.arange(0, 13, 2), genes=8, wrong=0, departure=0.05, seed=2)
    lowered = (truth.data.samples["condition"] == "knock-down").to_numpy()
    truth.data.matrix.loc[:, lowered] = (truth.data.matrix.loc[:, lowered].T * np.tile([0.5, 2], 4)).T.round()
    fit = tfgp.Linear(truth.data).fit(**SHORT)
    assert holds(fit.activity().query("condition == 'control'"), 0, slack=0.05)
    assert fit.difference("treated", "knock-down", (2, 6))["probability"].iloc[0] > 0.95
    assert fit.params["baseline_sd"]["knock-down"] > 3 * fit.params["baseline_sd"]["control"]


def test_a_huge_lasting_response_beside_a_calm_control_is_the_tf():
    """Two genes stay up and three fall back, so no one curve fits all. None may pass for a gene out of balance."""
    folds = {
        "A": [60, 60, 58, 56, 62],
        "B": [35, 29, 30, 33, 42],
        "C": [5, 2.1, 1.4, 1.2, 1.4],
        "D": [30, 19, 13, 10, 7],
        "E": [1.8, 1, 0.8, 1.2, 1.9],
    }
    times, rng = [6, 12, 24, 48, 72], np.random.default_rng(1)
    rows = [(gene, "start", 0, 1) for gene in folds]
    rows += [(gene, "control", time, 1) for gene in folds for time in times]
    rows += [(gene, "treated", *pair) for gene in folds for pair in zip(times, folds[gene], strict=True)]
    frame = pd.DataFrame(rows, columns=["gene", "condition", "time", "value"])
    frame = frame.merge(pd.Series(range(4), name="replicate"), how="cross")
    frame["value"] *= 1000 * rng.lognormal(0, 0.12, len(frame))
    data = tfgp.read(frame.round(), values="counts", size_factors=1)
    fit = tfgp.Linear(data).fit(**SHORT, target_accept=0.9)
    band = fit.activity(times)
    assert holds(band.query("condition == 'control'"), 0)
    # Later the TF may be on or off, since a pulse and a slow decay also keep a gene up.
    assert band.query("condition == 'treated'")["lower"].iloc[0] > 1
    assert (np.median(fit.draws("effect"), axis=0)[:2] > 0.5).all()


def test_a_late_tf_does_not_pass_for_an_early_one_with_slow_targets():
    truth = realistic(lambda t: 2 * np.exp(-((t - 8) ** 2) / 2), np.arange(13), delays=(0.2, 1), seed=6)
    timing = tfgp.Linear(truth.data).fit(**SHORT).timing().iloc[0]
    assert timing["onset_lower"] < 8 - np.sqrt(2 * np.log(2)) < timing["onset_upper"] and timing["onset"] > 5


def test_a_system_that_is_not_at_rest():
    times = np.arange(13.0)
    truth = tfgp.simulate(
        pulse(12), times, genes=10, initial="free", params={"transient": np.tile([0.6, -0.4], 5)}, seed=3
    )
    band, curve = tfgp.Linear(truth.data).fit(**SHORT).activity(times), pulse(12)(times)
    assert np.corrcoef(band["median"], curve)[0, 1] > 0.95
    assert holds(band, curve / np.sqrt(np.mean(curve**2)), slack=0.05)


def test_default_maximum_likelihood_on_lexa_stays_within_reason(lexa):
    curve = tfgp.Repression(lexa).fit("ml", seed=1, starts=1).activity()["median"]
    assert 3 < curve.max() / curve.min() < 3000


def test_a_delayed_gene_with_a_departure_has_the_likelihood_of_a_brute_force_calculation():
    frame = tfgp.simulate(pulse(8), [0, 1, 2, 4, 8], genes=2, replicates=2, seed=1).data.to_frame()
    decay, delay, gain, own = np.array([[0.4, 1.5], [0.7, 0.2], [1.2, -0.6], [0.3, 0.1]])
    by_gene = {"decay": decay, "delay": delay, "sensitivity": gain, "departure": own, "basal": decay}
    params = {name: dict(zip(["G1", "G2"], x, strict=True)) for name, x in by_gene.items()}
    model = tfgp.Linear(
        frame,
        fixed=params | {"noise": 0.2, "lengthscale": 3, "latency": 0.4, "sample_error": 0, "transient_sd": 1},
    )
    spec, fine = model.spec, np.linspace(0, 8, 16001)
    scales = {"lengthscale": np.array([3.0]), "latency": np.array([0.4])}
    interpolation = spec.basis.grid.interpolation(fine)
    features = interpolation @ spec.basis.features(scales).eval(mode="FAST_COMPILE")[:, 1:]
    shapes = interpolation @ spec.spline.departures
    gene, time = (frame["gene"] == "G2").to_numpy(int), frame["time"].to_numpy()

    def solved(inputs, times):
        lag = times[:, None] - fine
        return (
            (np.clip(lag / fine[1] + 0.5, 0, 1) * np.exp(-decay[gene, None] * np.maximum(lag, 0)))
            @ inputs
            * fine[1]
        )

    shared = gain[gene, None] * solved(features, time - delay[gene])
    size = own * (decay + spec.slow_rate) * spec.design.mrna.relative_change[:, 0]
    apart = size[gene, None] * solved(shapes, time)
    covariance = shared @ shared.T + apart @ apart.T * (gene == gene[:, None]) + 0.04 * np.eye(len(frame))
    residual = frame["value"].to_numpy() - 1
    expected = (
        -(residual @ np.linalg.solve(covariance, residual) + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    )
    assert model.log_marginal_likelihood() == pytest.approx(expected, abs=1e-4)


def test_a_gene_is_named_by_either_of_its_ids_everywhere():
    data = tfgp.simulate(pulse(12), np.arange(0, 13, 2), genes=3, seed=1).data
    data = replace(data, aliases={"Fos": ("G1",), "Jun": ("G2",)})
    model = tfgp.Linear(data, ["Fos", "Jun", "G3"], fixed={"decay": {"Fos": 0.7}}, half_lives={"Jun": 2})
    assert "decay[G1] = 0.7" in repr(model) and "decay[G2] ~ 1/half_life_scale" in repr(model)


def test_a_start_that_no_arm_lacks_is_refused():
    frame = shared_zero("own label")
    start = frame[frame["time"] == 0]
    own = [
        start.assign(condition=name, value=start["value"] + shift) for name, shift in [("TNF", 3), ("IL1", 7)]
    ]
    with pytest.raises(tfgp.InputError, match="Name the one that it belongs to as `reference`"):
        tfgp.Linear(pd.concat([frame, *own]))


def test_without_replicates_a_response_is_not_passed_off_as_sample_errors(lexa):
    fit = tfgp.Repression(lexa).fit(**SHORT, target_accept=0.8)
    assert fit.activity([10])["upper"].item() < 1 and "no_activity" not in set(fit.check()["code"])


def test_a_background_in_the_tfs_mrna_does_not_hide_its_effect():
    """The targets rise many times over, while the TF's measured mRNA changes by far less."""
    params = {"protein_decay": 0.5, "mrna_level": 5, "basal": 0.1, "decay": np.geomspace(0.5, 3, 5)}
    options = {"motif": "cascade", "genes": 5, "replicates": 2, "noise": 0.03, "params": params, "seed": 1}
    truth = tfgp.simulate(pulse(12), np.arange(13), **options)
    fit = tfgp.Cascade(truth.data, tf="TF", fixed={"decay": truth.params["decay"]}).fit("ml", seed=1)
    assert fit.params["protein_decay"] == pytest.approx(0.5, rel=0.3)
    np.testing.assert_allclose(fit.params["sensitivity"], truth.params["sensitivity"], rtol=0.2)
