"""Every gene's time course on one scale, with a weight for each value."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.genome.batches import split

_PSEUDOCOUNT = 0.5
_LEAST_MEAN_COUNT = 1.0
_LEAST_VALUES = 3
_LEAST_VARIANCE = 1e-4
_TREND_DEGREES = 4.0  # how many residuals the noise of similar genes is worth
_GENES_PER_BIN = 100
_OUTLIER = 3.0  # in SDs


@dataclass(frozen=True, eq=False)
class Profiles:
    """Genes × samples, centred by gene. A missing value, and every value of a silent gene, has weight 0."""

    values: np.ndarray
    weights: np.ndarray  # 1 / variance

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, genes: np.ndarray) -> Self:
        return type(self)(self.values[genes], self.weights[genes])

    def batches(self, genes: np.ndarray, size: int = 512) -> list[Self]:
        return [self[batch] for batch in split(genes, size)]


@dataclass(frozen=True, eq=False)
class Genome:
    """Counts and normalised values become log(value + `unit`), and Gaussian values value / `unit`."""

    genes: pd.Index
    profiles: Profiles
    logged: bool
    unit: np.ndarray
    centre: np.ndarray  # what centring took from each profile
    level: np.ndarray  # each gene's mean, in the data's units
    measured: np.ndarray  # whether the gene is expressed, and has enough values to say anything

    def in_data_units(self, gene: int, values: np.ndarray) -> np.ndarray:
        values = values + self.centre[gene]
        return np.maximum(np.exp(values) - self.unit[gene], 0) if self.logged else values * self.unit[gene]


def is_expressed(kind: str, level: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether genes with this mean `level`, over so many `values`, can say anything."""
    high = level >= _LEAST_MEAN_COUNT if kind == "counts" else level > 0
    return (high | (kind == "gaussian")) & (values >= _LEAST_VALUES)


def prepare_genome(data: TimeCourse, offsets: np.ndarray) -> Genome:
    """`offsets` is samples × effects: what moves a gene between samples without being noise."""
    size_factors = data.samples["size_factor"].to_numpy(float)
    values = data.matrix.to_numpy(float) / size_factors
    present = ~np.isnan(values)
    values = np.nan_to_num(values, copy=False)
    level = _mean(values, present)
    spread = np.sqrt(_mean((values - level[:, None]) ** 2, present))
    measured = is_expressed(data.kind, level, present.sum(axis=1)) & ((spread > 0) | (level != 0))
    known = np.zeros_like(values)
    if data.kind == "gaussian":
        # Changes are relative to the level, unless the values lie about zero and so have none.
        unit = np.where(measured, np.maximum(np.abs(level), 2 * spread), 1.0)
        if data.sd is not None:
            known = (np.nan_to_num(data.sd.to_numpy(float)) / unit[:, None]) ** 2
        values /= unit[:, None]
    else:
        unit = np.where(measured & (data.kind != "counts"), level / 20, _PSEUDOCOUNT)
        if data.kind == "counts":
            known = 1 / (size_factors * (_expected(values, present, level, data.samples) + _PSEUDOCOUNT))
        values = np.log(np.maximum(values, 0) + unit[:, None])
    centre = _mean(values, present)
    values = np.where(present, values - centre[:, None], 0.0)
    weights = np.zeros_like(values)
    if measured.any():
        signal = np.hstack([_signal_basis(data.samples), offsets])
        of_measured = values[measured], present[measured], known[measured], level[measured]
        weights[measured] = _weights(*of_measured, signal)
    profiles = Profiles(values, weights)
    return Genome(data.matrix.index, profiles, data.kind != "gaussian", unit, centre, level, measured)


def strata(level: np.ndarray, most: int, least_size: int) -> np.ndarray:
    """Numbers for groups of equal size, from the lowest `level` to the highest."""
    count = np.clip(len(level) // least_size, 1, most)
    return np.argsort(np.argsort(level, kind="stable")) * count // len(level)


def indicators(samples: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """Samples × groups."""
    groups = samples.groupby(columns, sort=False).ngroup().to_numpy()
    return np.eye(groups.max() + 1)[groups]


def averaging(samples: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """The symmetric matrix that replaces each sample's value by the mean of its group."""
    groups = indicators(samples, columns)
    return (groups / groups.sum(axis=0)) @ groups.T


def _mean(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    return np.sum(values, axis=1, where=present) / np.maximum(present.sum(axis=1), 1)


def _expected(
    values: np.ndarray, present: np.ndarray, level: np.ndarray, samples: pd.DataFrame
) -> np.ndarray:
    """A rough mean for each count. The count alone would give high values more weight than low ones."""
    cells = indicators(samples, ["condition", "time"])
    return ((values @ cells + level[:, None]) / (present @ cells + 1)) @ cells.T


def _signal_basis(samples: pd.DataFrame) -> np.ndarray:
    """What is not noise: all that replicates share, or where there are too few, a smooth curve."""
    cells = indicators(samples, ["condition", "time"])
    if cells.shape[1] <= 0.7 * len(samples):
        return cells
    parts = []
    for inside in indicators(samples, ["condition"]).T:
        times = np.unique(samples["time"].to_numpy()[inside > 0])
        position = (np.searchsorted(times, samples["time"]) + 0.5) / len(times)
        parts.append(inside[:, None] * np.cos(np.pi * np.outer(position, np.arange(len(times) // 2 + 1))))
    return np.hstack(parts)


def _weights(
    values: np.ndarray, present: np.ndarray, known: np.ndarray, level: np.ndarray, signal: np.ndarray
) -> np.ndarray:
    """From the known variance plus each gene's own, which is shrunk towards that of genes of like level."""
    residuals, freedom = _residuals(values, present, signal)
    degrees = freedom.sum(axis=1)
    informed = degrees > 0.5
    total = np.sum(residuals**2, axis=1) / np.maximum(degrees, 0.5)
    expected = np.where(informed, np.sum(known * freedom, axis=1) / np.maximum(degrees, 0.5), 0.0)
    # With no residual at all, a gene's whole variance is a cautious stand-in.
    excess = np.where(informed, total - expected, _mean(values**2, present))
    typical = pd.Series(excess).groupby(strata(level, 20, _GENES_PER_BIN)).transform("median").to_numpy()
    own = (degrees * excess + _TREND_DEGREES * typical) / (degrees + _TREND_DEGREES)
    variance = known + np.maximum(own, _LEAST_VARIANCE)[:, None]
    surprise = residuals**2 / (variance * np.maximum(freedom, 1e-6) * _OUTLIER**2)
    return present / (variance * np.maximum(surprise, 1) ** 2)


def _residuals(values: np.ndarray, present: np.ndarray, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares residuals, and each one's share of the degrees of freedom."""
    residuals, freedom = np.zeros_like(values), np.zeros_like(values)
    patterns = pd.Series([row.tobytes() for row in np.packbits(present, axis=1)])
    for genes in patterns.groupby(patterns).indices.values():
        seen = present[genes[0]]
        vectors, sizes, _ = np.linalg.svd(signal * seen[:, None], full_matrices=False)
        span = vectors[:, sizes > 1e-8 * sizes[0]]
        residuals[genes] = values[genes] - values[genes] @ span @ span.T
        freedom[genes] = np.maximum(seen - np.sum(span**2, axis=1), 0)
    return residuals, freedom
