"""A small run of benchmarks/calibration.py."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

STUDY = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "calibration.py"))


@pytest.fixture(scope="module")
def ranks():
    return pd.DataFrame(
        [STUDY["sbc_ranks"]("linear", seed, ("gaussian", "counts")[seed % 2]) for seed in range(40)]
    )


def test_the_truth_ranks_uniformly_among_the_draws(ranks):
    assert ranks.apply(STUDY["uniformity"]).min() > 0.01 / ranks.shape[1]


def test_the_rank_test_notices_a_bias(ranks):
    assert (ranks // 2).apply(STUDY["uniformity"]).max() < 0.01 / ranks.shape[1]


def test_bands_cover_curves_that_no_gp_made():
    results = pd.DataFrame([STUDY["recovery"]("linear", "nuts", seed) for seed in range(15)])
    assert results["coverage"].mean() >= 0.9 and results["band width"].mean() < 1.1
