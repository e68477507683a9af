"""Screening a network, on a simulated genome."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genomes import TIMES, genome, network, shuffled

import tfgp
from tfgp.genome.regulons import Contest
from tfgp.simulation import pulse

ACTIVE = ["Early", "Falling", "Late"]


@pytest.fixture(scope="module")
def data():
    return genome(0)[0]


@pytest.fixture(scope="module")
def result(data):
    return tfgp.screen(data, network(0), seed=1)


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
    assert (
        np.corrcoef(result.activity(wide=True).loc["Early"], truth)[0, 1]
        > 0.95
        > np.corrcoef(mrna, truth)[0, 1]
    )
    assert list(result.activity().columns) == ["tf", "condition", "time", "median", "lower", "upper"]


def test_shuffled_networks_are_hardly_called(data):
    rng = np.random.default_rng(0)
    tables = [tfgp.screen(data, shuffled(network(0), rng), seed=seed).table for seed in range(4)]
    assert (pd.concat(tables)["fdr"] <= 0.05).mean() <= 0.05


def test_a_regulon_that_shares_the_technical_factor_is_not_called(data):
    logs = np.log(data.matrix.filter(like="flat", axis=0) + 1)
    loaded = (logs @ data.factors["factor_1"]).nlargest(150).index
    links = pd.concat([network(0), pd.DataFrame({"source": "Technical", "target": loaded, "weight": 1})])
    assert tfgp.screen(data, links, seed=1).table.set_index("tf")["fdr"]["Technical"] > 0.05


def test_tfs_that_cannot_be_judged_say_why_and_lose_no_other(data, monkeypatch):
    own = pd.DataFrame([[0.0], [100.0]] * np.ones(len(data.samples)), ["Early", "Late"], data.matrix.columns)
    links = pd.concat(
        [network(0), pd.DataFrame({"source": ["Small", "Lost"], "target": ["up1", "x"], "weight": 1})]
    )
    judge = Contest.judge
    monkeypatch.setattr(Contest, "judge", lambda self, one: 1 / 0 if one.tf == "Idle3" else judge(self, one))
    table = tfgp.screen(replace(data, matrix=pd.concat([data.matrix, own])), links, seed=1).table.set_index(
        "tf"
    )
    assert sorted(table.index[table["fdr"] <= 0.05]) == ["Falling", "Late"]
    assert table["expressed"][["Early", "Late"]].tolist() == [False, True]
    for tf, note in [
        ("Early", "not expressed"),
        ("Small", "too few"),
        ("Lost", "too few"),
        ("Idle3", "failed"),
    ]:
        assert table["note"][tf].startswith(note) and table["fdr"][tf] == 1


def test_a_seed_gives_one_result_whatever_the_order_of_rows(data, result):
    again = tfgp.screen(data.select(genes=data.genes[::-1]), network(0)[::-1], seed=1)
    pd.testing.assert_frame_equal(again.table, result.table)


def test_conditions_are_told_apart():
    curves = {"control": lambda t: 0 * t, "treated": pulse(12)}
    params = {"sensitivity": np.arange(200) < 10, "basal": 1.0}
    data = tfgp.simulate(
        curves, TIMES, genes=200, replicates=1, noise=[0.1] * 200, params=params, seed=1
    ).data
    result = tfgp.screen(
        data, pd.DataFrame({"source": np.repeat(list("ABCD"), 10), "target": data.genes[:40]}), seed=1
    )
    assert result.table.loc[0, ["tf", "direction", "condition"]].tolist() == ["A", "up", "treated"]
    assert result.activity(wide=True).shape == (4, 2 * len(TIMES))
    figure = result.plot()
    plt.close(figure)
    assert [ax.get_title() for ax in figure.axes[:2]] == list(curves)


@pytest.mark.parametrize("top", [0, 2.5, None])
def test_top_must_be_a_count(result, top):
    with pytest.raises(tfgp.InputError, match="`top`"):
        result.plot(top=top)


def test_a_network_of_tiny_regulons_gives_a_table_but_no_plot(data):
    result = tfgp.screen(data, pd.DataFrame({"source": ["A"], "target": ["up1"]}), seed=1)
    assert result.activity().empty and "1 not tested" in repr(result)
    with pytest.raises(tfgp.InputError, match="No TF could be tested"):
        result.plot()


@pytest.mark.parametrize(
    ("selection", "options", "message"),
    [
        ({"genes": ["up1", "up2", "up3"]}, {}, "whole matrix"),
        ({"times": (0, 1)}, {}, "Too few times"),
        ({}, {"seed": -1}, "`seed`"),
        ({}, {"min_targets": 0}, "`min_targets`"),
        ({}, {"client": "an address"}, "Dask client"),
    ],
)
def test_mistakes_are_explained(data, selection, options, message):
    with pytest.raises(tfgp.InputError, match=message):
        tfgp.screen(data.select(**selection), network(0), **options)
