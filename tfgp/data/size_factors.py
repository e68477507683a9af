"""How deeply each sample was sequenced."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfgp.data.columns import columns_call
from tfgp.data.measurements import Measurements
from tfgp.data.sample_sheet import match_names, name_column
from tfgp.data.sources import load_table
from tfgp.errors import InputError, known_names
from tfgp.wording import listed

type MeanSquare = tuple[Any, int]  # with its degrees of freedom

_MOST_GENES = 4000
_USUAL_CV = 0.15
_LEAST_SHIFT = np.log(1.5)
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


def may_show_depth(counts: pd.DataFrame, samples: pd.DataFrame) -> bool:
    """Whether unequal depths could explain how a few genes move, by an analysis of variance of their log counts.

    Depth shifts all genes alike, and only replicates can tell that from a response. So they must agree, and the
    genes must differ from each other over time, as targets do. Without replicates any common shift counts.
    """
    counts = counts.loc[counts.any(axis=1), samples.index]
    groups = replicate_groups(samples)
    if len(counts) < 2 or len(samples) < 2:
        return False
    logs = np.log(counts + 0.5)
    weights = 1 / (1 / counts.mean(axis=1) + _USUAL_CV**2)  # low counts are noisy, and would hide a shift

    def mean_squares(deviations: pd.DataFrame, freedom: int) -> tuple[MeanSquare, MeanSquare]:
        """Of the shift that all genes share, and of what it leaves."""
        shift = deviations.mul(weights, axis=0).sum() / (weights @ deviations.notna())
        rest = weights @ ((deviations - shift) ** 2).sum(axis=1)
        others = freedom * (len(counts) - 1)
        return (weights.sum() * (shift**2).sum() / freedom, freedom), (rest / others, others)

    centred = logs.sub(logs.mean(axis=1), axis=0)
    if groups is None:
        return bool(p_value(*mean_squares(centred, len(samples) - 1)) < 0.001)
    means = centred.T.groupby(groups).transform("mean").T
    shift, noise = mean_squares(centred - means, len(samples) - groups.nunique())
    common, own = mean_squares(means, max(groups.nunique() - 1, 1))
    return bool(
        p_value(shift, noise) < 0.001 or (p_value(common, noise) < 0.001 and p_value(own, noise) > 0.05)
    )


def is_selection(logs: pd.DataFrame, depths: pd.Series, samples: pd.DataFrame) -> bool:
    """Whether the genes are a list of responders, whose median rises and falls with the response.

    Then the `depths` estimated from them follow the time, and so do most genes' corrected `logs` even so.
    """
    rows = pd.concat([np.log(depths), logs.T], axis=1, ignore_index=True)
    if (groups := replicate_groups(samples)) is None:
        likeness = _serial_correlation(rows, samples)
        return bool(np.ptp(rows[0]) > _LEAST_SHIFT and likeness[0] > 0 and likeness[1:].median() > 0.1)
    if (between := groups.nunique() - 1) == 0:
        return False
    means, within = rows.groupby(groups).transform("mean"), len(rows) - groups.nunique()
    chances = p_value(
        (((means - rows.mean()) ** 2).sum().to_numpy() / between, between),
        (((rows - means) ** 2).sum().to_numpy() / within, within),
    )
    return bool(np.ptp(means[0]) > _LEAST_SHIFT and chances[0] < 0.01 and np.median(chances[1:]) < 0.05)


def _serial_correlation(rows: pd.DataFrame, samples: pd.DataFrame) -> pd.Series:
    """For each column, between one time and the next. Noise alone makes it a little negative."""
    ordered = samples.sort_values("time")
    centred = (rows - rows.mean()).loc[ordered.index]
    return (centred * centred.groupby(ordered["condition"]).shift()).sum() / (centred**2).sum()


def replicate_groups(samples: pd.DataFrame) -> pd.Series | None:
    """Numbers each condition and time. None unless most samples have a replicate."""
    groups = samples.groupby(["condition", "time"]).ngroup()
    return groups if groups.duplicated(keep=False).mean() > 0.5 else None


def p_value(effect: MeanSquare, noise: MeanSquare) -> Any:
    """Of an F-test."""
    from scipy.special import fdtrc

    return fdtrc(effect[1], noise[1], effect[0] / (noise[0] + 1e-12))


def given_size_factors(given: Any, data: Measurements) -> pd.Series:
    """The user's size factors: a table, by sample name, in the data's order, one for all, or control genes."""
    samples = data.matrix.columns
    if isinstance(given, list | tuple) and given and all(str(name)[:1].isalpha() for name in given):
        names = known_names("control gene", given, set(data.names.to_numpy().ravel()))
        controls = data.matrix.loc[data.names.isin(names).any(axis=1)]
        return median_of_ratios(controls[controls.any(axis=1)])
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
