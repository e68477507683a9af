"""Kinds of values, size factors, outlying samples and technical factors, on genome-sized data."""

import numpy as np
import pandas as pd
import pytest

from tfgp.data import read
from tfgp.errors import FitWarning, InputError

pytestmark = pytest.mark.filterwarnings("error")
GENES = 3000


class Experiment:
    """Negative binomial counts at 8 times, whose log means a test may change before drawing them."""

    def __init__(self, replicates=2, seed=0):
        self.rng = np.random.default_rng(seed)
        self.time = np.tile(np.arange(8), replicates)
        self.replicate = np.repeat(np.arange(replicates), 8)
        names = [f"s{number}" for number in range(len(self.time))]
        self.sheet = pd.DataFrame({"replicate": self.replicate, "time": self.time}, names)
        self.depth = np.exp(self.rng.normal(0, 0.4, len(names)))
        self.logs = np.repeat(self.rng.normal(4.5, 1.8, (GENES, 1)), len(names), axis=1)
        self.activity = np.exp(-(((self.time - 3) / 1.5) ** 2))

    def respond(self, activity, genes=300):
        self.logs[:genes] += self.rng.uniform(1, 2.5, (genes, 1)) * activity

    def counts(self):
        counts = self.rng.poisson(
            np.exp(self.logs) * self.depth * self.rng.gamma(50, 1 / 50, self.logs.shape)
        )
        return pd.DataFrame(counts, [f"G{number}" for number in range(GENES)], self.sheet.index)

    def read(self, **options):
        return read(self.counts(), self.sheet, **options)


def test_size_factors_are_the_depths_despite_a_response_and_zeros():
    experiment = Experiment()
    experiment.respond(experiment.activity, genes=150)
    experiment.logs[np.arange(GENES), np.arange(GENES) % 16] = -50  # no gene is free of zeros
    factors = experiment.read().samples["size_factor"]
    np.testing.assert_allclose(factors, experiment.depth / np.exp(np.log(experiment.depth).mean()), rtol=0.03)
    assert np.log(factors).mean() == pytest.approx(0, abs=1e-12)


def test_size_factors_are_medians_of_ratios():
    experiment = Experiment()
    counts = experiment.counts() + 10
    expected = counts.div(np.exp(np.log(counts).mean(axis=1)), axis=0).median()
    factors = read(counts, experiment.sheet).samples["size_factor"]
    np.testing.assert_allclose(factors, expected / np.exp(np.log(expected).mean()))


def test_a_few_targets_are_not_normalised():
    experiment = Experiment()
    with pytest.raises(InputError, match="`size_factors`"):
        read(experiment.counts().head(50), experiment.sheet)


def test_the_users_size_factors_follow_their_samples():
    experiment = Experiment()
    counts, sheet = experiment.counts().iloc[:20, ::-1], experiment.sheet
    given = pd.Series(experiment.depth, sheet.index)
    for data in (
        read(counts, sheet, size_factors=given.to_dict()),
        read(counts, sheet, size_factors=given[counts.columns].tolist()),
        read(counts, sheet.assign(sizeFactor=given)),
    ):
        np.testing.assert_array_equal(data.samples["size_factor"], experiment.depth)


def test_kinds_that_are_safe_to_infer():
    experiment = Experiment()
    counts, sheet = experiment.counts(), experiment.sheet
    salmon = counts + (np.arange(GENES) % 2)[:, None] * experiment.rng.random(counts.shape)
    assert read(salmon, sheet).kind == "counts"
    tpm = read(counts / counts.sum() * 1e6, sheet)
    assert tpm.kind == "normalised"
    assert (tpm.samples["size_factor"] == 1).all()


def test_kinds_that_must_be_declared():
    experiment = Experiment()
    counts, sheet = experiment.counts(), experiment.sheet
    with pytest.raises(InputError, match="look log-transformed"):
        read(np.log2(counts + 1), sheet)
    with pytest.raises(InputError, match="Set `values`"):
        read(counts / experiment.depth, sheet)
    with pytest.raises(InputError, match="look log-transformed"):
        read(np.log2(counts + 1).head(20), sheet)


@pytest.mark.parametrize(("added", "remaining"), [(1, 0), (0.5, 0.5)])
def test_log2_is_undone(added, remaining):
    experiment = Experiment()
    counts = experiment.counts()
    data = read(np.log2(counts + added), experiment.sheet, values="log2")
    assert data.kind == "normalised"
    np.testing.assert_allclose(data.matrix, counts + remaining)


@pytest.mark.parametrize("replicates", [1, 2])
def test_another_cell_type_is_named_and_left_out(replicates):
    experiment = Experiment(replicates)
    experiment.logs[:, 5] += experiment.rng.normal(0, 1.3, GENES)
    counts, sheet = experiment.counts(), experiment.sheet
    with pytest.warns(FitWarning, match="s5 is unlike"):
        data = read(counts, sheet)
    assert "s5 is unlike" in data.describe()
    pd.testing.assert_frame_equal(data.samples, read(counts.drop(columns="s5"), sheet.drop("s5")).samples)
    for keep in (["s5"], True):
        assert "s5" in read(counts, sheet, keep=keep).matrix


def test_an_empty_library_is_left_out():
    experiment = Experiment()
    with pytest.warns(FitWarning, match="s2"):
        assert "s2" not in read(experiment.counts().assign(s2=0), experiment.sheet).matrix


@pytest.mark.parametrize("replicates", [1, 2])
@pytest.mark.parametrize("genes", [300, 1200])
def test_a_sharp_response_of_many_genes_is_no_outlier(replicates, genes):
    experiment = Experiment(replicates)
    experiment.respond(2 * (experiment.time == 3), genes)
    assert len(experiment.read().samples) == 8 * replicates


@pytest.mark.parametrize("replicates", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_no_factor_in_offsets_shallow_libraries_or_a_response_of_varying_strength(replicates, seed):
    experiment = Experiment(replicates, seed)
    experiment.respond(experiment.activity * (1 + 0.5 * experiment.replicate))
    experiment.logs += experiment.rng.normal(0, 0.2, (GENES, replicates))[:, experiment.replicate]
    experiment.depth[4] = 0.15
    data = experiment.read()
    assert data.factors.shape == (8 * replicates, 0)


def test_a_technical_factor_is_recovered_without_the_response():
    experiment = Experiment()
    score, loading = experiment.rng.normal(size=16), experiment.rng.normal(0, 0.15, GENES)
    loading[:300] = np.abs(loading[:300])  # so that plain least squares would mistake the response for it
    experiment.logs += np.outer(loading, score)
    experiment.respond(experiment.activity)
    counts = experiment.counts().astype(float)
    counts.iloc[::7, 3] = np.nan
    factors = read(counts, experiment.sheet).factors
    assert list(factors) == ["factor_1"]
    found = factors["factor_1"].to_numpy()
    assert (found.mean(), found.std()) == pytest.approx((0, 1))
    assert abs(np.corrcoef(found, score)[0, 1]) > 0.99
    leak = np.linalg.lstsq(np.column_stack([experiment.activity, score, np.ones(16)]), found)[0][0]
    assert abs(leak) < 0.15

    shuffled = counts.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    pd.testing.assert_frame_equal(read(shuffled, experiment.sheet[::-1]).factors, factors)


def test_factors_need_replicates():
    data = Experiment(replicates=1).read()
    assert data.factors.shape == (8, 0)
    assert "needs replicates" in data.describe()
