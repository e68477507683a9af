"""Screening a network, on a simulated genome."""

import re
from dataclasses import replace
from html import escape

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genomes import TIMES, genome, network, overlapping, shuffled

import tfgp
from tfgp.genome import regulon_fit
from tfgp.simulation import pulse

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
ACTIVE = ["Early", "Falling", "Late"]


def failing(*_):
    raise ValueError("no fit")


@pytest.fixture
def unfitted(monkeypatch):
    """For tests of the calls alone: every fit fails at once."""
    monkeypatch.setattr(regulon_fit, "regulon_curves", failing)


def in_tens(data):
    return pd.DataFrame({"source": np.repeat(list("ABCD"), 10), "target": data.genes[:40]})


def first_ten_follow(curves, times=TIMES, **options):
    params = {"sensitivity": np.arange(200) < 10, "basal": 1.0, "decay": 0.7}
    return tfgp.simulate(
        curves, times, genes=200, replicates=1, noise=[0.1] * 200, params=params, seed=1, **options
    ).data


@pytest.fixture(scope="module")
def data():
    return genome(0)[0]


@pytest.fixture(scope="module")
def result(data):
    return tfgp.screen(data, network(0), seed=1, top=0)


def test_the_active_tfs_come_first_and_no_other_is_called(result):
    table = result.table.set_index("tf")
    assert sorted(table.index[:3]) == sorted(table.index[table["fdr"] <= 0.05]) == ACTIVE
    assert table["direction"][ACTIVE].tolist() == ["up", "down", "up"]
    assert table["targets"][ACTIVE].tolist() == [25, 20, 20]
    assert "2 rising and 1 falling" in repr(result)


def test_the_activity_is_that_of_the_tf_and_not_the_later_mrna(data, result):
    peaks = result.table.set_index("tf")["peak_time"]
    assert peaks["Early"] == pytest.approx(4.2, abs=0.6) and peaks["Late"] == pytest.approx(9, abs=0.75)
    truth, mrna = pulse(12)(TIMES), np.log(data.matrix.iloc[5:25]).mean().groupby(data.samples["time"]).mean()
    # These genes have no delay, which the model does not expect, so its curve is a little early.
    found = np.corrcoef(result.activity(wide=True).loc["Early"], truth)[0, 1]
    assert found > 0.9 > np.corrcoef(mrna, truth)[0, 1]
    assert list(result.activity().columns) == ["tf", "condition", "time", "median", "lower", "upper"]


def test_shuffled_networks_are_hardly_called(data, unfitted):
    rng = np.random.default_rng(0)
    tables = [tfgp.screen(data, shuffled(network(0), rng), seed=seed).table for seed in range(4)]
    assert (pd.concat(tables)["fdr"] <= 0.05).mean() <= 0.05


def test_a_regulon_that_shares_the_technical_factor_is_not_called(data, unfitted):
    logs = np.log(data.matrix.filter(like="flat", axis=0) + 1)
    loaded = (logs @ data.factors["factor_1"]).nlargest(150).index
    links = pd.concat([network(0), pd.DataFrame({"source": "Technical", "target": loaded, "weight": 1})])
    assert tfgp.screen(data, links, seed=1).table.set_index("tf")["fdr"]["Technical"] > 0.05


def test_tfs_that_cannot_be_judged_say_why_and_lose_no_other(data, unfitted):
    own = pd.DataFrame([[0.0], [100.0]] * np.ones(len(data.samples)), ["Early", "Late"], data.matrix.columns)
    links = pd.concat(
        [network(0), pd.DataFrame({"source": ["Small", "Lost"], "target": ["up1", "x"], "weight": 1})]
    )
    table = tfgp.screen(replace(data, matrix=pd.concat([data.matrix, own])), links, seed=1).table.set_index(
        "tf"
    )
    assert sorted(table.index[table["fdr"] <= 0.05]) == ["Falling", "Late"]
    assert table["expressed"][["Early", "Late"]].tolist() == [False, True]
    for tf, note in [
        ("Early", "not expressed"),
        ("Small", "too few"),
        ("Lost", "too few"),
    ]:
        assert table["note"][tf].startswith(note) and table["fdr"][tf] == 1
    assert table["note"]["Late"] == "its fit failed: no fit" and np.isnan(table["peak_time"]["Late"])


def test_a_seed_gives_one_result_whatever_the_order_of_rows(data, result):
    again = tfgp.screen(data.select(genes=data.genes[::-1]), network(0)[::-1], seed=1, top=0)
    pd.testing.assert_frame_equal(again.table, result.table)


def test_times_have_intervals_and_the_order_is_the_true_one(result):
    called = result.called
    for name in ("onset", "peak_time"):
        assert (called[f"{name}_lower"] < called[name]).all() and (
            called[name] < called[f"{name}_upper"]
        ).all()
    order = result.order().set_index("tf")
    assert order.loc["Late", ["place", "place_lower", "place_upper"]].tolist() == [3, 3, 3]
    # Early and Falling follow one curve, so their order is open.
    assert 0.05 < order["before_next"].iloc[0] < 0.95 < order["before_next"].iloc[1]


def test_the_effect_is_the_log2_fold_change_however_large(data, unfitted):
    risen = data.matrix.copy()
    genes = [f"flat{number}" for number in range(1100, 1110)]
    risen.loc[genes, data.samples["time"] >= 6] *= 32
    links = pd.concat([network(0), pd.DataFrame({"source": "Strong", "target": genes, "weight": 1})])
    table = tfgp.screen(replace(data, matrix=risen), links, seed=1).table.set_index("tf")
    assert table["effect"]["Strong"] == pytest.approx(5, abs=0.25)


def test_one_response_is_one_tf_though_many_share_its_targets():
    data, links, onsets = overlapping(0)
    table = tfgp.screen(data, links, seed=1).table.set_index("tf")
    assert sorted(table.index[table["fdr"] <= 0.05]) == onsets.index.tolist()
    found = table.loc[onsets.index]
    assert (found["onset"] - onsets).abs().max() < 0.75
    assert onsets.between(found["onset_lower"], found["onset_upper"]).sum() >= 4
    explained, targets = table["explained_by"].dropna(), links.groupby("source")["target"].agg(set)
    assert len(explained) >= 10
    assert all(other in onsets and targets[tf] & targets[other] for tf, other in explained.items())


def test_of_two_tfs_with_the_same_targets_one_is_called(data, unfitted):
    links = pd.concat([network(0), network(0).query("source == 'Late'").assign(source="Twin")])
    pair = tfgp.screen(data, links, seed=1).table.query("tf in ['Late', 'Twin']")
    assert (pair["fdr"] <= 0.05).tolist() == [True, False]
    assert pair["explained_by"].iloc[1] == pair["tf"].iloc[0]


def test_conditions_are_told_apart():
    data = first_ten_follow({"control": lambda t: 0 * t, "treated": pulse(12)})
    result = tfgp.screen(data, in_tens(data), seed=1, top=2)
    assert result.table.loc[0, ["tf", "direction", "condition"]].tolist() == ["A", "up", "treated"]
    assert result.activity(wide=True).shape == (2, 2 * len(TIMES))
    assert result.order()["condition"].tolist() == ["treated"]
    figure = result.plot()
    plt.close(figure)
    assert [ax.get_title() for ax in figure.axes[:2]] == ["control", "treated"]


def test_a_contrast_leaves_out_what_the_control_does_too(unfitted):
    data = first_ten_follow({"control": pulse(12), "treated": pulse(12)})
    assert tfgp.screen(data, in_tens(data), seed=1).called["tf"].tolist() == ["A"]
    assert tfgp.screen(data, in_tens(data), seed=1, contrast=("treated", "control")).called.empty


def test_a_contrast_takes_a_shared_start_and_times_that_do_not_match():
    data = first_ten_follow({"start": lambda t: 0 * t, "control": pulse(12), "treated": lambda t: 0 * t})
    samples = data.samples
    unused = (samples["condition"] == "start") != (samples["time"] == 0)
    unused |= (samples["condition"] == "control") & samples["time"].isin([3, 12])
    data = data.select(exclude=samples.index[unused])
    result = tfgp.screen(data, in_tens(data), seed=1, contrast=("treated", "control"), top=0)
    assert result.called[["tf", "direction", "condition"]].to_numpy().tolist() == [
        ["A", "down", "treated - control"]
    ]
    curve = result.activity()
    assert curve["time"].max() == 10 and np.corrcoef(curve["median"], pulse(12)(curve["time"]))[0, 1] < -0.9
    with pytest.raises(tfgp.InputError, match="start was sampled only at the start"):
        tfgp.screen(data, in_tens(data), contrast=("treated", "start"))


def test_a_rhythm_is_timed_across_midnight():
    data = first_ten_follow(
        lambda t: 0.6 * np.cos(2 * np.pi * (t - 23.5) / 24), np.arange(24, 72, 3), start=0
    )
    (row,) = tfgp.screen(data, in_tens(data), seed=1, period=24, top=0).called.to_dict("records")
    assert (row["tf"], row["direction"]) == ("A", "rhythmic")
    width = row["peak_time_upper"] - row["peak_time_lower"]
    assert (23.5 - row["peak_time_lower"]) % 24 < width < 10


def test_the_report_has_the_tfs_in_order_of_onset_and_names_as_text(result, tmp_path):
    name = "<script>$x$</script>"
    renamed = replace(
        result,
        table=result.table.replace({"tf": {"Late": name}}),
        targets=result.targets.replace({"tf": {"Late": name}}),
        fits={name if tf == "Late" else tf: fit for tf, fit in result.fits.items()},
    )
    page = renamed.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "://" not in page
    assert re.findall("<h3>(.*?)</h3>", page)[2:] == [f"{escape(name)} rises"]
    assert page.count("data:image/png") == 4 and "Benjamini" in page
    assert len(re.findall(r"Best targets:</strong> (up|down|other)\d+ \(", page)) == 3


def test_a_report_is_written_though_no_fit_succeeds(data, unfitted, tmp_path):
    page = tfgp.screen(data, network(0), seed=1).report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Called, but without times" in page and "<img" not in page


@pytest.mark.parametrize("top", [0, 2.5, None])
def test_top_must_be_a_count(result, top):
    with pytest.raises(tfgp.InputError, match="`top`"):
        result.plot(top=top)


def test_a_network_of_tiny_regulons_gives_a_table_but_no_plot(data):
    result = tfgp.screen(data, pd.DataFrame({"source": ["A"], "target": ["up1"]}), seed=1)
    assert result.activity().empty and "1 not tested" in repr(result)
    with pytest.raises(tfgp.InputError, match="No TF was fitted"):
        result.plot()


@pytest.mark.parametrize(
    ("selection", "options", "message"),
    [
        ({"genes": ["up1", "up2", "up3"]}, {}, "whole matrix"),
        ({"times": (0, 1)}, {}, "Too few times"),
        ({}, {"seed": -1}, "`seed`"),
        ({}, {"min_targets": 0}, "`min_targets`"),
        ({}, {"top": -1}, "`top`"),
        ({}, {"period": -24}, "`period`"),
        ({}, {"contrast": "all"}, "two different conditions"),
        ({}, {"contrast": ("all", "all")}, "two different conditions"),
        ({}, {"contrast": ("all", "control")}, "Unknown condition"),
        ({}, {"client": "an address"}, "Dask client"),
    ],
)
def test_mistakes_are_explained(data, selection, options, message):
    with pytest.raises(tfgp.InputError, match=message):
        tfgp.screen(data.select(**selection), network(0), **options)
