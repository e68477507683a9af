"""Samples that are unlike all the others: another cell type, or a failed library."""

import numpy as np
import pandas as pd

_FEWEST_SAMPLES = 4
_BEST_CORRELATION = 0.9
_LEAST_SPREAD = np.log(1.3)
_TIMES_THE_USUAL_SPREAD = 2.75


def find_outliers(logs: pd.DataFrame) -> dict[str, str]:
    """Outlying columns of a log expression matrix, each with its evidence.

    A response, however sharp, moves a minority of genes. So a sample is outlying only if even the half of its
    genes that agree best with its nearest neighbour disagree far more than is usual.
    """
    if logs.shape[1] < _FEWEST_SAMPLES:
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
        logs.columns[sample]: f"its best correlation with another is {best[sample]:.2f}, where"
        f" {np.median(best):.2f} is usual"
        for sample in np.flatnonzero((spread > limit) & (best < _BEST_CORRELATION))
    }
