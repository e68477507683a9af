"""How deeply each sample was sequenced."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfgp.errors import InputError
from tfgp.wording import listed

_MOST_GENES = 4000


def expressed_genes(matrix: pd.DataFrame, least_mean: float) -> pd.DataFrame:
    """Up to a few thousand of the genes seen in most samples, evenly spread over their levels."""
    values = matrix.to_numpy()
    times_seen, total = np.zeros(len(values), np.int32), np.zeros(len(values))
    for sample in values.T:  # one sample at a time stays in the processor's cache
        times_seen += sample > 0
        total += np.fmax(sample, 0)
    level = total / np.maximum(times_seen, 1)
    eligible = np.flatnonzero((times_seen > 0.6 * values.shape[1]) & (level >= least_mean))
    # Ties go by name, so that the order of the rows does not matter.
    by_level = eligible[np.lexsort((matrix.index[eligible], level[eligible].astype(np.float32)))]
    spread = np.linspace(0, len(by_level) - 1, min(len(by_level), _MOST_GENES)).astype(int)
    return matrix.iloc[by_level[spread]]


def median_of_ratios(genes: pd.DataFrame) -> pd.Series:
    """Each sample's median ratio to the genes' geometric means, as in DESeq, scaled to geometric mean 1.

    Zeros stay out of the geometric means but count as ratios. A sample of mostly zeros gets its mean ratio,
    and one with no reads at all gets NaN.
    """
    values = genes.to_numpy()
    reference = np.exp(np.nanmean(np.log(np.where(values > 0, values, np.nan)), axis=1))
    ratios = pd.DataFrame(values / reference[:, None], columns=genes.columns, copy=False)
    factors = ratios.median()
    factors = factors.where(factors > 0, ratios.mean())
    factors = factors.where(factors > 0)
    return factors / np.exp(np.log(factors).mean())


def given_size_factors(given: Any, samples: pd.Index) -> pd.Series:
    """The user's size factors, by sample name or in the order of `samples`."""
    try:
        factors = pd.Series(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError("`size_factors` must be numbers, by sample name or in the data's order.") from None
    if isinstance(given, Mapping | pd.Series) and not isinstance(factors.index, pd.RangeIndex):
        factors = factors.rename(index=str)
        if factors.index.has_duplicates:
            raise InputError("`size_factors` names a sample twice. Give one for each.")
        return factors.reindex(samples)
    if len(factors) != len(samples):
        raise InputError(f"There are {len(factors)} size factors for {len(samples)} samples. Give each one.")
    return factors.set_axis(samples)


def require_positive(factors: pd.Series) -> None:
    if len(wrong := factors.index[~(np.isfinite(factors) & (factors > 0))]):
        raise InputError(f"The size factor of {listed(wrong)} is missing or not positive. Correct it.")
