"""Fits that released versions saved, beside the curves that those versions drew from them. Never remake these."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfgp


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("saved").glob("*.nc")), ids=lambda path: path.stem
)
def test_an_old_fit_gives_the_same_curves(path):
    fit, expected = tfgp.load(path), pd.read_csv(path.with_suffix(".csv"))
    found = pd.concat([fit.activity([3, 10]), fit.expression([3, 10])])[expected.columns]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert len(fit.summary()) > 10


def test_a_file_that_is_not_a_fit_is_named(tmp_path):
    (tmp_path / "table.nc").write_text("gene,time,value\n")
    with pytest.raises(ValueError, match="not a saved fit"):
        tfgp.load(tmp_path / "table.nc")
