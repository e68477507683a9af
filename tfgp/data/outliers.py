"""Samples that are unlike all the others: another cell type, or a failed library."""

import numpy as np
import pandas as pd

from tfgp.data.values import FEWEST_SAMPLES, MANY_GENES

_EMPTY_SHARE = 0.001
_FEWEST_READS = 20
_BEST_CORRELATION = 0.9
_LEAST_SPREAD = np.log(1.3)
_TIMES_THE_USUAL_SPREAD = 2.75


def find_empty(matrix: pd.DataFrame, samples: pd.DataFrame) -> dict[str, str]:
    """Samples with next to no reads where the others have many, each with its evidence."""
    totals = matrix.sum()[samples.index]
    usual = totals[totals > 0].median()
    # A sample that lacks most genes has a small total for that reason.
    empty = (matrix.mean()[samples.index] * len(matrix) <= _EMPTY_SHARE * usual) & (usual >= _FEWEST_READS)
    if len(matrix) < MANY_GENES:  # a few genes may be silent, if replicates agree on it
        groups = empty.groupby([samples["condition"], samples["time"]])
        empty &= ~(groups.transform("all") & (groups.transform("size") > 1))
    return {
        name: f"is empty (its total is {total:g}, where {usual:,.0f} is usual)"
        for name, total in totals[empty].items()
    }


def find_outliers(logs: pd.DataFrame) -> dict[str, str]:
    """Outlying columns of a log expression matrix, each with its evidence.

    A response, however sharp, moves a minority of genes. So a sample is outlying only if even the half of its
    genes that agree best with its nearest neighbour disagree far more than is usual.
    """
    if logs.shape[1] < FEWEST_SAMPLES:
        return {}
    values = logs.to_numpy()
    with np.errstate(invalid="ignore"):  # a sample with no reads is constant
        correlations = np.nan_to_num(np.corrcoef(values.T))
    np.fill_diagonal(correlations, -1)
    best = correlations.max(axis=1)
    differences = np.sort(values - values[:, correlations.argmax(axis=1)], axis=0)
    half = len(values) // 2
    spread = (differences[half:] - differences[:-half]).min(axis=0) / 2
    limit = max(_LEAST_SPREAD, _TIMES_THE_USUAL_SPREAD * np.median(spread))
    return {
        logs.columns[sample]: f"is unlike all the others (its best correlation with another is"
        f" {best[sample]:.2f}, where {np.median(best):.2f} is usual)"
        for sample in np.flatnonzero((spread > limit) & (best < _BEST_CORRELATION))
    }
