"""How deeply each sample was sequenced."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfgp.data.columns import columns_call
from tfgp.data.sample_sheet import match_names, name_column
from tfgp.data.sources import load_table
from tfgp.data.values import FEWEST_SAMPLES
from tfgp.errors import InputError
from tfgp.wording import listed

_MOST_GENES = 4000
_LARGEST_SIZE_FACTOR = 100  # typically; larger numbers are library sizes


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


def show_depth(counts: pd.DataFrame, samples: pd.DataFrame) -> bool:
    """Whether a few genes rise and fall together in a way that depth could explain.

    That is an F-test for a shift of all log counts between replicates or, without those, between any samples.
    """
    from scipy.special import fdtrc

    logs = np.log(counts.dropna()[samples.index] + 0.5).T
    groups = samples.groupby(["condition", "time"]).ngroup()
    if groups.duplicated(keep=False).mean() <= 0.5:
        groups[:] = 0
    if logs.shape[1] < 2 or len(logs) < FEWEST_SAMPLES:
        return False
    residuals = (logs - logs.groupby(groups).transform("mean")).to_numpy()
    shift = residuals.mean(axis=1, keepdims=True)
    freedom, others = len(logs) - groups.nunique(), logs.shape[1] - 1
    ratio = others * logs.shape[1] * np.sum(shift**2) / (np.sum((residuals - shift) ** 2) + 1e-12)
    return bool(fdtrc(freedom, freedom * others, ratio) < 0.001)


def given_size_factors(given: Any, samples: pd.Index) -> pd.Series:
    """The user's size factors: a table, by sample name, in the order of `samples`, or one for all."""
    if isinstance(given, str | os.PathLike | pd.DataFrame):
        given = _from_table(given, samples)
    try:
        factors = pd.Series(given, samples if np.isscalar(given) else None, dtype=float)
    except (TypeError, ValueError):
        raise InputError("`size_factors` must be numbers, by sample name or in the data's order.") from None
    if isinstance(given, Mapping | pd.Series) and not isinstance(factors.index, pd.RangeIndex):
        factors = factors.rename(index=str)
        if factors.index.has_duplicates:
            raise InputError("`size_factors` names a sample twice. Give one for each.")
        matched = match_names(factors.index.tolist(), samples.tolist())
        return factors.rename(index=matched).reindex(samples)
    if len(factors) != len(samples):
        raise InputError(f"There are {len(factors)} size factors for {len(samples)} samples. Give each one.")
    return factors.set_axis(samples)


def _from_table(source: Any, samples: pd.Index) -> pd.Series:
    table = load_table(source, "size factors", as_text=True)
    names = name_column(table, samples.tolist())[0]
    others = [column for column in range(len(table.headers)) if column != names]
    found = table.candidates("size_factor") or table.candidates("library_size")[:1] or others
    if len(found) != 1 or found == table.candidates("norm_factor"):
        raise InputError(
            f"{table.name} must have a column of samples, and one called size_factor or library_size. Or put it"
            f" in the sample sheet and give {columns_call('size_factor', '...')}."
        )
    factors = table.numbers(found[0])
    if found != table.candidates("size_factor") and (column := table.find("norm_factor")) is not None:
        factors *= table.numbers(column)
    return factors.set_axis(table.labels(names))


def as_size_factors(depths: pd.Series, notes: list[str]) -> pd.Series:
    """Size factors as they are given, or library sizes relative to their geometric mean."""
    if len(wrong := depths.index[~(np.isfinite(depths) & (depths > 0))]):
        raise InputError(f"The size factor of {listed(wrong)} is missing or not positive. Correct it.")
    typical = np.exp(np.log(depths).mean())
    if depths.name != "library_size" and typical <= _LARGEST_SIZE_FACTOR:
        return depths
    notes.append("The size factors are the library sizes, divided by their geometric mean.")
    return depths / typical
