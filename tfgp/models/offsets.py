"""What shifts a gene's level in a sample apart from the TF: conditions, series, batches, technical factors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from tfgp.data import TimeCourse

# Prior SDs: in gene SDs for Gaussian values, else in natural logarithms.
_CONDITION_SD, _SERIES_SD, _FACTOR_SD = 0.5, 0.3, 0.2


@dataclass(frozen=True, eq=False)
class OffsetDesign:
    """Each gene has one coefficient for each column of `matrix`, which is samples × effects."""

    matrix: pd.DataFrame
    prior_sd: np.ndarray
    conditions: list[str]  # the first columns are these conditions' baselines; the rest are nuisances


def offset_design(data: TimeCourse, reference: str, wanted: bool | None) -> OffsetDesign:
    """By default, Gaussian values get no offsets by series: they are taken to be normalised already."""
    samples = data.samples
    others = [condition for condition in data.conditions if condition != reference]
    columns = {f"condition {c}": ((samples["condition"] == c).to_numpy(float), _CONDITION_SD) for c in others}
    if wanted or (wanted is None and data.kind != "gaussian"):
        for condition in data.conditions:
            series = samples["replicate"].where(samples["condition"] == condition)
            columns |= _contrasts(series, f"{condition} replicate")
    if wanted is not False:
        if "batch" in samples:
            columns |= _contrasts(samples["batch"], "batch")
        columns |= {str(name): (score.to_numpy(), _FACTOR_SD) for name, score in data.factors.items()}
    matrix = pd.DataFrame({name: column for name, (column, _) in columns.items()}, index=samples.index)
    return OffsetDesign(matrix, np.array([sd for _, sd in columns.values()]), others)


def _contrasts(labels: pd.Series, name: str) -> dict[str, tuple[np.ndarray, float]]:
    """Offsets that sum to zero, so that they do not compete with the basal level."""
    codes, levels = pd.factorize(labels)
    return {
        f"{name} {level}": (np.where(codes < 0, 0.0, -contrast[codes]), _SERIES_SD)
        for level, contrast in zip(levels[1:], helmert(len(levels)), strict=True)
    }
