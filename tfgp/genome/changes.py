"""Every expressed gene's fold changes, without technical offsets. The screen's test is made on these."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.errors import InputError
from tfgp.genome.comparison import Comparison
from tfgp.genome.profiles import is_expressed
from tfgp.models.offsets import offset_design
from tfgp.wording import counted

_LEAST_GENES = 20
_ZERO_COUNT, _ZERO_SHARE = 0.5, 0.01  # what stands in for zero: reads, or a share of the gene's mean


class Changes(NamedTuple):
    """The genes are in order of expression."""

    table: pd.DataFrame  # genes × (condition, time): log2 folds, or for Gaussian values shares of the level
    loadings: np.ndarray  # genes × technical factors


def expressed_genes(data: TimeCourse) -> pd.DataFrame:
    """The values over the size factors of genes that can say anything, from the lowest mean to the highest."""
    values = data.matrix / data.samples["size_factor"]
    level = values.mean(axis=1)
    varies = data.matrix.max(axis=1) > data.matrix.min(axis=1)
    enough = varies & is_expressed(data.kind, level.to_numpy(), values.count(axis=1).to_numpy())
    return values.loc[level[enough].sort_index().sort_values(kind="stable").index]


def fold_changes(comparison: Comparison) -> Changes:
    data, cells = comparison.data, comparison.cells
    values = expressed_genes(data)
    if len(values) < _LEAST_GENES:
        raise InputError(
            f"The data have {counted(len(values), 'expressed gene')}, and a screen compares each regulon with "
            "the rest of the genome. Give the whole matrix, or fit these genes with tfgp.Linear."
        )
    keys = [cells["condition"], cells["time"]]
    scaled = _on_one_scale(values, data.kind).T
    means = scaled.groupby(keys).transform("mean")
    # Offsets are estimated from differences between replicates alone, which hold no response.
    offsets = offset_design(data, [], None).matrix
    within = offsets - offsets.groupby(keys).transform("mean") if offsets.shape[1] else offsets
    inverse = np.linalg.pinv(within.to_numpy(float).round(9), 1e-6)
    coefficients = inverse @ (scaled - means).fillna(0).to_numpy()
    corrected = scaled - offsets.to_numpy(float) @ coefficients
    by_cell = corrected.groupby(keys).mean()
    by_cell[:] = np.where(by_cell.isna(), by_cell.mean(), by_cell)
    return Changes(comparison.changes(by_cell).T, coefficients[offsets.columns.isin(data.factors.columns)].T)


def _on_one_scale(values: pd.DataFrame, kind: str) -> pd.DataFrame:
    level = values.mean(axis=1).to_numpy()[:, None]
    if kind == "gaussian":  # values that lie about zero have no level, and their spread stands in for it
        return values / np.maximum(np.abs(level), 2 * values.std(axis=1).to_numpy()[:, None])
    return np.log2(np.maximum(values, _ZERO_COUNT if kind == "counts" else _ZERO_SHARE * level))
