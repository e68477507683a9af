"""Single cells are summed into samples."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tfgp.data import cells, read
from tfgp.errors import InputError

RNG = np.random.default_rng(0)
OBS = pd.DataFrame(
    {"time": RNG.choice([0, 2, 8], 600), "donor": RNG.choice(["a", "b"], 600), "cluster": RNG.choice(3, 600)},
    [f"cell{number}" for number in range(600)],
)
COUNTS = pd.DataFrame(RNG.poisson(0.5, (600, 220)), OBS.index, [f"G{number}" for number in range(220)])


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("stored", ["memory", "path", "backed"])
def test_cells_are_summed_by_sample_and_time(tmp_path, monkeypatch, form, stored):
    anndata = pytest.importorskip("anndata")
    monkeypatch.setattr(cells, "_CHUNK", 250)
    source = anndata.AnnData(
        form(COUNTS.to_numpy(np.float32)), OBS.copy(), pd.DataFrame(index=COUNTS.columns)
    )
    if stored != "memory":
        source.write_h5ad(path := tmp_path / "cells.h5ad")
        source = path if stored == "path" else anndata.read_h5ad(path, backed="r")
    data = read(source)
    np.testing.assert_array_equal(data.matrix.T, COUNTS.groupby([OBS["donor"], OBS["time"]]).sum())
    assert data.samples["replicate"].tolist() == list("aaabbb")
    assert "whatever their cluster" in data.describe()


def test_bins_of_pseudotime_within_each_lineage():
    obs = pd.DataFrame({"lineage": ["ery", "myeloid"] * 300, "dpt_pseudotime": np.arange(600.0)}, OBS.index)
    obs.iloc[-2:, 1] = [np.inf, np.nan]
    data = read(COUNTS.T, obs, bins=13).select(conditions="ery")
    ery = COUNTS.iloc[:598:2]
    np.testing.assert_array_equal(data.matrix.T, ery.groupby(np.arange(299) // 23).sum())
    np.testing.assert_allclose(data.samples["time"], 22 + 46 * np.arange(13))
    assert data.time_unit == "pseudotime"
    assert "not hours" in data.describe()
    assert "Left out 2 cells" in data.describe()


def test_samples_are_the_replicates_of_bins():
    obs = pd.DataFrame({"sample": OBS["donor"], "pseudotime": np.arange(600)})
    data = read(COUNTS.T, obs, bins=3)
    np.testing.assert_array_equal(data.matrix.T, COUNTS.groupby([obs["sample"], np.arange(600) // 200]).sum())
    assert data.samples["replicate"].tolist() == list("aaabbb")


def test_a_few_genes_take_their_depth_from_the_cells_totals():
    data = read(COUNTS.T.head(3), OBS.assign(total_counts=1000))
    sizes = OBS.groupby(["donor", "time"]).size()
    np.testing.assert_allclose(data.samples["size_factor"], sizes / np.exp(np.log(sizes).mean()))


def test_cells_of_an_unknown_grouping_are_not_summed_unasked():
    obs = OBS.assign(stim=["ctrl", "IFN"] * 300)
    with pytest.raises(InputError, match='"condition": "stim"'):
        read(COUNTS.T, obs)
    assert read(COUNTS.T, obs, columns={"condition": "stim"}).conditions == ["ctrl", "IFN"]
    assert read(COUNTS.T, obs, columns={"condition": None}).conditions == ["all"]


def test_pooling_can_be_asked_for_or_declined():
    assert len(read(COUNTS.T, OBS[["time"]], pool=False, size_factors=1).samples) == 600
    few = read(COUNTS.T.iloc[:, :12], OBS[["time"]].head(12), pool=True)
    np.testing.assert_array_equal(few.matrix.T, COUNTS.head(12).groupby(OBS["time"]).sum())


@pytest.mark.parametrize(
    ("counts", "obs", "options", "message"),
    [
        (np.log1p(COUNTS), OBS, {}, "raw counts"),
        (COUNTS.iloc[1:], OBS, {}, "cell0 .*not in the data"),
        (COUNTS, OBS, {"bins": 5}, "needs a pseudotime"),
        (COUNTS, OBS.rename(columns={"time": "pseudotime"}), {"bins": 1}, "at least 2"),
        (COUNTS, OBS.rename(columns={"time": "pseudotime"}), {"time_unit": "h"}, "not real time"),
    ],
)
def test_mistakes(counts, obs, options, message):
    with pytest.raises(InputError, match=message):
        read(counts.T, obs, **options)
