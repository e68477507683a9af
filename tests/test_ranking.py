"""Ranking, against simulated genomes and a direct calculation."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from genomes import KNOWN, TIMES, batched_and_direct_scores, discoveries, genome, late_pulse

import tfgp
from tfgp.genome.ranking import Ranker
from tfgp.plots.genome import plot_ranked_gene
from tfgp.simulation import pulse, step

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
COLUMNS = [
    "gene",
    "score",
    "direction",
    "effect",
    "half_life",
    "half_life_lower",
    "half_life_upper",
    "fdr",
    "used",
]


def fitted(data, targets=KNOWN, **settings):
    return tfgp.Linear(data, targets=targets, **settings).fit("laplace", seed=1, draws=200)


@pytest.fixture(scope="module")
def hard():
    data, half_lives = genome(0)
    fit = fitted(data)
    return data, fit, fit.rank(data), half_lives


@pytest.fixture(scope="module")
def small(hard):
    return hard[0].select(genes=KNOWN + hard[0].genes[5::20])


def with_flat_genes(data, count=30):
    flat = 1 + 0.03 * np.random.default_rng(0).standard_normal((count, len(data.samples)))
    flat = pd.DataFrame(flat, [f"flat{n}" for n in range(count)], data.matrix.columns)
    return replace(data, matrix=pd.concat([data.matrix, flat]))


def test_the_table_has_every_gene_best_first(hard):
    data, _, table, _ = hard
    assert list(table.columns) == COLUMNS
    assert sorted(table["gene"]) == sorted(data.genes)
    assert table.notna().all().all()
    assert (
        table["score"].is_monotonic_decreasing
        and table.groupby("direction")["fdr"].is_monotonic_increasing.all()
    )
    assert set(table["gene"][table["used"]]) == set(KNOWN)


def test_most_targets_are_found_among_genes_that_change_for_other_reasons(hard):
    false, found = discoveries(hard[2])
    assert false <= 0.05 and found >= 0.8
    assert discoveries(hard[2], "down")[1] >= 0.5


@pytest.mark.parametrize("values", ["counts", "normalised", "gaussian"])
def test_targets_are_found_in_both_directions(values):
    data, _ = genome(1, 600, values, hard=False)
    table = fitted(data).rank(data)
    false, found = discoveries(table)
    assert false <= 0.05 and found >= 0.8 and discoveries(table, "down")[1] >= 0.8
    for direction in ("up", "down"):
        assert (table["direction"][table["gene"].str.match(direction)] == direction).all()


def test_a_genome_without_targets_has_no_discoveries(hard):
    data, fit, *_ = hard
    table = fit.rank(data.select(genes=[g for g in data.genes if g.startswith(("flat", "drift", "other"))]))
    assert (table["fdr"] <= 0.05).sum() <= 2


def test_effects_and_half_lives_are_recovered(hard):
    *_, table, truth = hard
    table = table.set_index("gene").loc[truth.index]
    assert truth.between(table["half_life_lower"], table["half_life_upper"]).mean() >= 0.9
    assert np.corrcoef(np.log(truth), np.log(table["half_life"]))[0, 1] > 0.85
    assert table["effect"].median() == pytest.approx(1, abs=0.15)


def test_half_lives_of_precise_genes_are_covered_after_a_fit_to_a_network():
    """A network's prior spaces the grid of decay rates unevenly."""
    truth = pd.Series(np.geomspace(0.7, 3, 40), [f"G{n}" for n in range(1, 41)])
    params = {"decay": np.log(2) / truth.to_numpy(), "basal": 1.0, "sensitivity": 1.0}
    data = with_flat_genes(tfgp.simulate(pulse(12), TIMES, genes=40, params=params, seed=1).data, 300)
    network = pd.DataFrame({"source": "TF", "target": truth.index[::8]})
    table = fitted(data, network).rank(data).set_index("gene").loc[truth.index]
    assert truth.between(table["half_life_lower"], table["half_life_upper"]).mean() >= 0.8


def test_batched_scores_equal_a_direct_calculation(hard, small):
    matrix = small.matrix.copy()
    matrix.iloc[::2, 3] = np.nan
    batched, direct = batched_and_direct_scores(
        Ranker(hard[1], replace(small, matrix=matrix)), small.genes[::7]
    )
    np.testing.assert_allclose(batched, direct, atol=1e-6)


def test_a_used_gene_is_no_evidence_for_itself(small):
    """Alone in a fit, a gene shapes the activity to itself. Its twin then matches it; the gene must not."""
    data = replace(small, matrix=pd.concat([small.matrix, small.matrix.loc[["known0"]].set_axis(["twin"])]))
    score = fitted(data, ["known0"]).rank(data).set_index("gene")["score"]
    assert score["known0"] < 2 < 4 < score["twin"]


def test_silent_genes_have_no_evidence(hard, small):
    matrix = small.matrix.copy()
    matrix.iloc[-1], matrix.iloc[-2], matrix.iloc[-3] = 0.0, np.nan, 100.0
    table = hard[1].rank(replace(small, matrix=matrix)).set_index("gene")
    assert table.notna().all().all()
    assert (table["score"][matrix.index[-2:]] == 0).all() and (table["fdr"][matrix.index[-2:]] > 0.5).all()
    assert table["score"][matrix.index[-3]] < 0
    assert hard[1].rank(replace(small, matrix=matrix.iloc[-1:]))["score"].tolist() == [0]


def test_a_tiny_effect_ranks_below_a_doubling_however_precise(hard, small):
    shape = small.matrix.loc["known0"] / small.matrix.loc["known0"].max()
    tiny = (1e6 * (1 + 0.03 * shape)).round().to_frame("tiny").T
    score = hard[1].rank(replace(small, matrix=pd.concat([small.matrix, tiny]))).set_index("gene")["score"]
    assert score["tiny"] < score.filter(like="up").min()


def test_the_order_of_genes_changes_nothing(hard, small):
    pd.testing.assert_frame_equal(hard[1].rank(small), hard[1].rank(small.select(genes=small.genes[::-1])))


def test_only_samples_that_the_fit_covers_are_used():
    data = with_flat_genes(tfgp.simulate({"a": pulse(12), "b": step(12)}, TIMES, genes=6, seed=1).data)
    part = data.select(conditions=["b"], times=(0, 8))
    fit = fitted(part, ["G1", "G2", "G3"])
    pd.testing.assert_frame_equal(fit.rank(data), fit.rank(part))
    with pytest.raises(tfgp.InputError, match="The fit describes b from time 0 to 8"):
        fit.rank(data.select(conditions=["a"]))


def hill(data, **settings):
    def response(f, power, half):
        return pt.sigmoid(power * (f - half))

    return tfgp.Nonlinear(data, response=response, parameters={"power": (1, 4), "half": (-1, 2)}, **settings)


@pytest.mark.parametrize(
    ("motif", "model", "method", "settings"),
    [
        ("linear", tfgp.Linear, "ml", {"replicates": "separate"}),
        ("linear", tfgp.Linear, "laplace", {"initial": "free", "kernel": "matern52"}),
        ("cascade", tfgp.Cascade, "laplace", {"tf": "TF"}),
        ("michaelis_menten", tfgp.MichaelisMenten, "laplace", {}),
        ("repression", tfgp.Repression, "laplace", {}),
        ("michaelis_menten", hill, "laplace", {}),
    ],
)
def test_every_motif_finds_its_other_targets(motif, model, method, settings):
    data = with_flat_genes(tfgp.simulate(pulse(12), TIMES, motif=motif, genes=8, replicates=2, seed=2).data)
    fit = model(data, targets=["G1", "G2", "G3", "G4"], **settings).fit(method, seed=1, draws=200)
    best = fit.rank(data).head(8)
    assert sorted(best["gene"]) == [f"G{n}" for n in range(1, 9)]
    assert (best["direction"] == ("down" if motif == "repression" else "up")).all()


def test_each_of_several_tfs_finds_its_own_targets():
    params = {"sensitivity": np.repeat(np.eye(2), 6, axis=0)}
    both = tfgp.simulate(
        lambda t: np.array([pulse(12)(t), 2 * late_pulse(t)]), TIMES, genes=12, params=params, seed=1
    )
    data = with_flat_genes(both.data)
    network = pd.DataFrame({"source": list("AAABBB"), "target": ["G1", "G2", "G3", "G7", "G8", "G9"]})
    fit = fitted(data, network, paper=True)  # with free delays, pulses an hour apart cannot be told apart
    for tf, first in [("A", 1), ("B", 7)]:
        assert set(fit.rank(data, tf=tf)["gene"][:6]) == {f"G{n}" for n in range(first, first + 6)}
    with pytest.raises(tfgp.InputError, match="Choose one"):
        fit.rank(data)
    with pytest.raises(tfgp.InputError, match="Unknown TF"):
        fit.rank(data, tf="C")


@pytest.mark.parametrize("gene", ["known1", "up0"])
def test_any_gene_is_plotted_with_a_curve_through_its_data(hard, small, gene):
    ax = plot_ranked_gene(hard[1], small, gene)
    curve, points = ax.lines[0].get_xydata(), ax.lines[1].get_xydata()
    plt.close(ax.figure)
    assert np.median(np.abs(np.interp(points[:, 0], *curve.T) / points[:, 1] - 1)) < 0.15
    with pytest.raises(tfgp.InputError, match="Unknown gene"):
        plot_ranked_gene(hard[1], small, "absent")


def test_a_ranked_gene_is_labelled_like_a_fitted_one(hard, small):
    ranked, own = plot_ranked_gene(hard[1], small, "known1"), hard[1].plot_gene("known1")
    plt.close("all")
    assert ranked.get_ylabel() == own.get_ylabel() == "Normalised counts"
