"""Measurements of the TF, nascent RNA, cycles, and the questions that follow a fit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import tfgp
from tfgp.analysis.features import _events
from tfgp.cli import main
from tfgp.simulation import burst, pulse, realistic, step

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
TIMES, FINE = np.arange(13.0), np.linspace(0, 12, 1201)
SHORT = {"seed": 1, "chains": 2, "draws": 300, "target_accept": 0.9}
CURVES = {"early": burst(2), "late": pulse(14)}


@pytest.fixture(scope="module")
def truth():
    return realistic(
        CURVES,
        TIMES,
        genes=6,
        wrong=0,
        saturation=0,
        departure=0.05,
        half_lives=(0.5, 2),
        delays=(0.8, 1.5),
        seed=1,
    )


@pytest.fixture(scope="module")
def blot():
    times = np.array([0, 0.5, 1, 1.5, 2.5, 4, 6, 9, 14])
    noise = np.random.default_rng(0).normal(0, 2, len(times))
    return pd.DataFrame(
        {"condition": "early", "time": times, "value": 20 + 50 * CURVES["early"](times) + noise}
    )


@pytest.fixture(scope="module")
def alone(truth):
    return tfgp.Linear(truth.data).fit(**SHORT)


@pytest.fixture(scope="module")
def measured(truth, blot):
    return tfgp.Linear(truth.data, measured=blot).fit(**SHORT)


def assert_times_the_late_peak_better(fit, alone):
    ours, theirs = (x.timing().set_index("condition").loc["late"] for x in (fit, alone))
    assert ours["peak_lower"] <= FINE[CURVES["late"](FINE).argmax()] <= ours["peak_upper"]
    assert ours["onset_upper"] - ours["onset_lower"] < 0.8 * (theirs["onset_upper"] - theirs["onset_lower"])


def test_a_measurement_in_one_condition_times_the_other(alone, measured):
    assert_times_the_late_peak_better(measured, alone)
    assert "measured_conflict" not in set(measured.check()["code"])
    points = measured.measurements()
    curve = measured.activity(points["time"]).query("condition == 'early'")["median"]
    np.testing.assert_allclose(points["value"], curve, atol=0.15)


@pytest.mark.parametrize("wrong", [lambda t: 100 - 50 * burst(2)(t), lambda t: 10 * t])
def test_a_measurement_that_conflicts_with_the_targets_is_named(truth, blot, wrong):
    fit = tfgp.Linear(truth.data, measured=blot.assign(value=wrong(blot["time"]))).fit(**SHORT)
    assert "measured_conflict" in set(fit.check()["code"])


def test_nascent_rna_for_some_genes_and_times_narrows_the_timing(truth, alone, blot, tmp_path):
    nascent = truth.nascent(noise=0.1, seed=1).select(genes=["G1", "G2", "G4", "G5"], times=(0, 9))
    fit = tfgp.Linear(truth.data, nascent=nascent).fit(**SHORT)
    assert_times_the_late_peak_better(fit, alone)
    loaded = tfgp.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.check().equals(fit.check()) and repr(loaded.model) == repr(fit.model)


def test_measurements_are_saved_and_drawn(measured, alone, tmp_path):
    loaded = tfgp.load(measured.save(tmp_path / "fit.nc"))
    assert loaded.measurements().equals(measured.measurements())
    ax = alone.plot_activity(conditions="early", color="grey", label="targets alone")
    loaded.plot_activity(ax=ax, conditions="early", color="red", label="with the blot")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "targets alone",
        "with the blot",
        "measured",
    ]
    assert {"grey", "red"} <= {line.get_color() for line in ax.lines}
    plt.close("all")


def test_evidence_that_the_data_lack_is_named(truth, blot):
    nascent = truth.nascent()
    strange = tfgp.TimeCourse(nascent.matrix.rename(index={"G1": "Fos"}), nascent.samples, "normalised")
    for settings, message in [
        ({"measured": blot.assign(condition="LPS")}, "`measured` has the condition LPS"),
        ({"measured": blot.drop(columns="condition")}, "needs a column `condition`"),
        ({"measured": blot.assign(tf="Myc"), "tf": "Rela"}, "Myc"),
        ({"measured": blot.assign(value=1.0)}, "is constant"),
        ({"nascent": strange}, "`nascent` has Fos"),
        ({"period": -1}, "positive time"),
        ({"period": 24, "paper": True}, "leave `paper` or `period` out"),
    ]:
        with pytest.raises(tfgp.InputError, match=message):
            tfgp.Linear(truth.data, **settings)


def test_timing_and_lag_hold_the_truth(measured):
    timing, onsets = measured.timing().set_index("condition"), {}
    for name, curve in CURVES.items():
        high = FINE[curve(FINE) >= curve(FINE).max() / 2]
        onsets[name], row = high[0], timing.loc[name]
        for event, true in {"onset": high[0], "end": high[-1], "duration": high[-1] - high[0]}.items():
            assert row[f"{event}_lower"] - 0.1 <= true <= row[f"{event}_upper"] + 0.1
    lag = measured.lag("early", "late").iloc[0]
    assert (
        lag["lag_lower"] <= onsets["late"] - onsets["early"] <= lag["lag_upper"] and lag["probability"] > 0.99
    )


def test_a_curve_that_never_comes_down_has_no_end():
    row = tfgp.Linear(tfgp.simulate(step(12), TIMES, seed=1).data).fit(**SHORT).timing().iloc[0]
    assert 1.5 < row["onset"] < 3.5
    assert row[["end", "end_lower", "end_upper", "duration"]].isna().all()


def test_two_tfs_have_a_lag_and_a_difference():
    gains = {"sensitivity": np.repeat(np.eye(2), 4, axis=0)}
    data = tfgp.simulate(
        lambda t: np.array([c(t) for c in CURVES.values()]), TIMES, genes=8, params=gains, seed=1
    ).data
    network = pd.DataFrame({"source": np.repeat(["A", "B"], 4), "target": data.genes})
    fit = tfgp.Linear(data, network).fit("laplace", seed=1, draws=300)
    assert fit.lag("A", "B")["probability"].item() > 0.95
    assert fit.difference("A", "B", between=(0.5, 2))["probability"].iloc[0] > 0.95


def test_predictions_follow_the_ode_under_a_longer_pulse(truth, measured):
    unit = np.sqrt(np.mean([curve(TIMES) ** 2 for curve in CURVES.values()]))
    times, longer = np.arange(0, 19, 3.0), burst(5)
    params = {name: truth.params[name] for name in ("decay", "basal", "sensitivity", "delay")}
    expected = tfgp.simulate(longer, times, genes=6, replicates=1, params=params).expression["value"]
    found = measured.predict(lambda t: longer(t) / unit, times)
    assert np.corrcoef(found["median"], expected)[0, 1] > 0.98
    assert np.mean((found["lower"] <= expected) & (expected <= found["upper"])) > 0.9
    dense = np.linspace(0, 18, 200)
    from_table = measured.predict(pd.DataFrame({"time": dense, "value": longer(dense) / unit}), times)
    np.testing.assert_allclose(from_table["median"], found["median"], rtol=0.01)
    at_once = measured.predict(lambda t: 1.0, [0, 6]).groupby("time")["median"].sum()
    assert (
        at_once[0] == pytest.approx(found.query("time == 0")["median"].sum())
        and at_once[6] > 1.5 * at_once[0]
    )
    assert set(measured.predict(measured.activity(), [2])["condition"]) == set(CURVES)


def test_a_cycle_has_no_start_and_its_peak_may_be_at_midnight():
    def wave(shift):
        return lambda t: 0.5 * np.cos(2 * np.pi * (t - shift) / 24)

    params = {"decay": np.geomspace(0.15, 0.8, 6), "delay": 0.4}
    curves = {"day": wave(23.5), "later": wave(2.5)}
    data = tfgp.simulate(
        curves, np.arange(242, 290, 4), genes=6, replicates=1, start=0, params=params, seed=1
    ).data
    fit = tfgp.Linear(data, period=24).fit(**SHORT)
    peak = fit.peaks().set_index("condition").loc["day"]
    assert (23.5 - peak["time_lower"]) % 24 < peak["time_upper"] - peak["time_lower"] < 8
    lag = fit.lag("day", "later").iloc[0]
    assert 0 < lag["lag_lower"] <= 3 <= lag["lag_upper"] < 6
    for band in (fit.activity([1e-6, 24 - 1e-6]), fit.expression([1e-6, 24 - 1e-6])):
        np.testing.assert_allclose(band["median"][::2], band["median"][1::2], atol=1e-4)


def test_the_command_line_takes_all_the_evidence(truth, blot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth.data.to_frame().astype({"value": float}).to_csv("data.csv", index=False)
    truth.nascent(seed=1).to_frame().to_csv("introns.csv", index=False)
    blot.to_csv("blot.csv", index=False)
    flags = (
        "--values normalised --measured blot.csv --nascent introns.csv --method laplace --draws 50 --out out"
    )
    assert not main(["fit", "data.csv", *flags.split()])
    assert [layer.assay.name for layer in tfgp.load("out/fit.nc").design.layers] == [
        "expression",
        "nascent",
        "measured",
    ]
    assert pd.read_csv("out/timing.csv")["onset"].is_monotonic_increasing
    assert "late against early" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("falls", [False, True])
def test_wiggles_under_a_wide_band_are_no_end(falls):
    times, rng = np.linspace(0, 12, 241), np.random.default_rng(0)
    wiggles = 0.4 * np.sin(2 * times + rng.uniform(0, 2 * np.pi, (500, 1)))
    draws = np.minimum(times, 1) * (1 + wiggles) * np.where(falls & (times > 6), 0.1, 1)
    assert np.isfinite(np.median(_events(times, draws, None)["end"])) == falls
