"""Fits that released versions saved, beside the curves and tables that they gave. Never remake these."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfgp

SAVED = sorted(Path(__file__).with_name("saved").glob("*.nc"))


def of_the_model(table):
    """Without the verdicts on an approximation, which are not saved, and whose rules have changed."""
    if "code" not in table:
        return table
    return table[~table["code"].isin(["approximation", "unverified", "rough_method"])].reset_index(drop=True)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_an_old_fit_gives_the_same_curves(path):
    fit, expected = tfgp.load(path), pd.read_csv(path.with_suffix(".csv"))
    found = pd.concat([fit.activity([3, 10]), fit.expression([3, 10])])[expected.columns]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert len(fit.summary()) > 10


def test_a_file_that_is_not_a_fit_is_named(tmp_path):
    (tmp_path / "table.nc").write_text("gene,time,value\n")
    with pytest.raises(ValueError, match="not a saved fit"):
        tfgp.load(tmp_path / "table.nc")


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_an_old_fit_has_the_same_tables_also_after_it_is_saved_again(path, tmp_path):
    fit, expected = tfgp.load(path), json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    for own in (fit, tfgp.load(fit.save(tmp_path / "again.nc"))):
        for name, table in expected.items():
            found = pd.DataFrame(
                **json.loads(getattr(own, name)().to_json(orient="split", double_precision=12))
            )
            pd.testing.assert_frame_equal(*map(of_the_model, [found, pd.DataFrame(**table)]), rtol=1e-6)
    assert "Peaks" in fit.report(tmp_path / "report.html").read_text(encoding="utf-8")
