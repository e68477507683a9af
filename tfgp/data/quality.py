"""What the whole matrix says about its samples: outliers, size factors and technical factors."""

import warnings
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from tfgp.data.factors import technical_factors
from tfgp.data.outliers import find_outliers
from tfgp.data.size_factors import expressed_genes, median_of_ratios, require_positive
from tfgp.data.values import MANY_GENES
from tfgp.errors import FitWarning, InputError, known_names
from tfgp.wording import counted, listed

_GENOME_SIZED = 500  # well-expressed genes
_LEAST_MEAN = {"counts": 10, "normalised": 1}


def assess_samples(
    matrix: pd.DataFrame, samples: pd.DataFrame, kind: str, keep: Iterable[str] | bool, notes: list[str]
) -> pd.DataFrame:
    """The samples that are not left out, with their size factors and technical factors."""
    kept = _names_to_keep(keep, samples.index)
    if kind == "gaussian":
        return samples.assign(size_factor=1.0)
    overview = _Overview(matrix, kind, samples.index)
    outliers = find_outliers(overview.logs) if overview.is_genome_sized else {}
    for name, evidence in outliers.items():
        finding = f"Sample {name} is unlike all the others ({evidence})"
        if name in kept:
            notes.append(f"{finding}, but was kept as asked.")
        else:
            notes.append(f"{finding} and was left out. To keep it, name it in `keep`.")
            warnings.warn(notes[-1], FitWarning, stacklevel=3)
    if left_out := [name for name in outliers if name not in kept]:
        # Starting again gives the same result as a file that never had them.
        samples = samples.drop(left_out)
        overview = _Overview(matrix.drop(columns=left_out), kind, samples.index)

    if "size_factor" in samples:
        require_positive(samples["size_factor"])
    else:
        samples = samples.assign(size_factor=overview.size_factors(notes) if kind == "counts" else 1.0)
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


class _Overview:
    """A few thousand well-expressed genes, which say as much about the samples as the whole matrix does."""

    def __init__(self, matrix: pd.DataFrame, kind: str, samples: pd.Index) -> None:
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

    def size_factors(self, notes: list[str]) -> pd.Series | float:
        if len(self.expressed) < MANY_GENES:
            notes.append(
                f"Size factors are all 1: with fewer than {MANY_GENES} expressed genes, estimating them would"
                " remove the response itself. Read the whole matrix, or give `size_factors`."
            )
            return 1.0
        if len(empty := self.depths.index[self.depths.isna()]):
            raise InputError(f"No expressed gene has a read in {listed(empty)}. Remove that from the data.")
        low, high = self.depths.min(), self.depths.max()
        notes.append(f"Size factors, estimated by median of ratios, run from {low:.2g} to {high:.2g}.")
        return self.depths


def _names_to_keep(keep: Iterable[str] | bool, samples: pd.Index) -> list[str]:
    if keep is None or isinstance(keep, bool):
        return list(samples) if keep else []
    return known_names("sample", keep, samples)
