"""What the whole matrix says about its samples: outliers, size factors and technical factors."""

import warnings
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from tfgp.data.factors import technical_factors
from tfgp.data.outliers import find_empty, find_outliers
from tfgp.data.size_factors import (
    as_size_factors,
    expressed_genes,
    is_selection,
    may_show_depth,
    median_of_ratios,
    replicate_groups,
)
from tfgp.data.values import FEWEST_SAMPLES, MANY_GENES
from tfgp.errors import FitWarning, InputError, known_names
from tfgp.wording import counted, listed

_GENOME_SIZED = 500  # well-expressed genes
_LONGEST_SELECTION = 2000  # a bacterium expresses more
_LEAST_MEAN = {"counts": 10, "normalised": 1}
_GIVE_DEPTHS = (
    "Read the whole matrix, or give `size_factors`: the library sizes, the names of control genes, or 1 if the"
    " depths are equal or the values are normalised already."
)
UNKNOWN_DEPTHS = (
    f"These counts may rise and fall with sequencing depth, which cannot be estimated from fewer than {MANY_GENES}"
    f" expressed genes. {_GIVE_DEPTHS}"
)


def assess_samples(
    matrix: pd.DataFrame, samples: pd.DataFrame, kind: str, keep: Iterable[str] | bool, notes: list[str]
) -> pd.DataFrame:
    """The samples that are not left out, with their size factors and technical factors."""
    kept = _names_to_keep(keep, samples.index)
    if kind == "gaussian":
        return samples.drop(columns="library_size", errors="ignore").assign(size_factor=1.0)
    samples = _without(samples, find_empty(matrix, samples), kept, notes)
    overview = _Overview(matrix, kind, samples.index)
    if overview.is_genome_sized and (outliers := find_outliers(overview.logs)):
        samples = _without(samples, outliers, kept, notes)
        # Starting again gives the same result as a file that never had them.
        overview = _Overview(matrix, kind, samples.index)
    size_factors = _size_factors(matrix, samples, overview, notes) if kind == "counts" else 1.0
    samples = samples.drop(columns="library_size", errors="ignore").assign(size_factor=size_factors)
    if not overview.is_genome_sized:
        return samples
    factors = technical_factors(overview.logs, samples)
    if factors is None:
        notes.append("Technical factors were not estimated: that needs replicates at two or more times.")
        return samples
    if not factors.empty:
        notes.append(
            f"Found {counted(factors.shape[1], 'technical factor')} in the differences between replicates;"
            f" sample {factors['factor_1'].idxmax()} is the most affected."
        )
    return samples.join(factors)


def _without(
    samples: pd.DataFrame, findings: dict[str, str], kept: list[str], notes: list[str]
) -> pd.DataFrame:
    for name, finding in findings.items():
        if name in kept:
            notes.append(f"Sample {name} {finding}, but was kept as asked.")
        else:
            notes.append(f"Sample {name} {finding} and was left out. To keep it, name it in `keep`.")
            warnings.warn(notes[-1], FitWarning, stacklevel=4)
    return samples.drop([name for name in findings if name not in kept])


def _size_factors(
    counts: pd.DataFrame, samples: pd.DataFrame, overview: "_Overview", notes: list[str]
) -> pd.Series | float:
    if "size_factor" in samples:
        return as_size_factors(samples["size_factor"], notes)
    has_enough = len(overview.expressed) >= MANY_GENES
    # Ratios are the better guide only if the matrix holds the libraries, and not a selection of genes.
    if "library_size" in samples and not (
        has_enough and (counts.sum() / samples["library_size"]).median() > 0.5
    ):
        return as_size_factors(samples["library_size"], notes)
    if has_enough:
        if len(empty := overview.depths.index[overview.depths.isna()]):
            raise InputError(f"No expressed gene has a read in {listed(empty)}. Remove that from the data.")
        may_be_selected = "library_size" not in samples and len(overview.expressed) < _LONGEST_SELECTION
        if may_be_selected and is_selection(overview.logs, overview.depths, samples):
            raise InputError(
                "Most of these genes respond, so size factors estimated from them would remove the response."
                f" {_GIVE_DEPTHS}"
            )
        low, high = overview.depths.min(), overview.depths.max()
        notes.append(f"Size factors, estimated by median of ratios, run from {low:.2g} to {high:.2g}.")
        return overview.depths
    is_shown, is_course = may_show_depth(counts, samples), len(samples) >= FEWEST_SAMPLES
    if is_shown and is_course:
        raise InputError(UNKNOWN_DEPTHS)
    if is_shown or (is_course and replicate_groups(samples) is None):
        notes.append(UNKNOWN_DEPTHS)
        return np.nan  # such data can be looked at, and `read` refuses to hand them to an analysis
    notes.append(f"The depths are taken as equal, since the genes show no sign of others. {_GIVE_DEPTHS}")
    warnings.warn(notes[-1], FitWarning, stacklevel=4)
    return 1.0


class _Overview:
    """A few thousand well-expressed genes, which say as much about the samples as the whole matrix does."""

    def __init__(self, matrix: pd.DataFrame, kind: str, samples: pd.Index) -> None:
        matrix = matrix if len(samples) == matrix.shape[1] else matrix[samples]
        self.expressed = expressed_genes(matrix, _LEAST_MEAN[kind])[samples]
        self.is_genome_sized = len(self.expressed) >= _GENOME_SIZED

    @cached_property
    def depths(self) -> pd.Series:
        return median_of_ratios(self.expressed)

    @cached_property
    def logs(self) -> pd.DataFrame:
        """Logs of depth-corrected values, damped at low levels. A missing value becomes its gene's mean."""
        level = self.expressed.to_numpy() / self.depths.fillna(1).to_numpy()
        logs = np.log(level + 0.02 * np.median(np.nanmean(level, axis=1)))
        logs = np.where(np.isnan(logs), np.nanmean(logs, axis=1, keepdims=True), logs)
        return pd.DataFrame(logs, self.expressed.index, self.expressed.columns, copy=False)


def _names_to_keep(keep: Iterable[str] | bool, samples: pd.Index) -> list[str]:
    if keep is None or isinstance(keep, bool):
        return list(samples) if keep else []
    return known_names("sample", keep, samples)
