"""What shifts a gene's level in a sample apart from the TF: conditions, series, batches, technical factors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from tfgp.data import TimeCourse

# Prior SDs: in gene SDs for Gaussian values, else in natural logarithms.
_CONDITION_SD, _SERIES_SD, _FACTOR_SD, _DRIFT_SD = 0.5, 0.3, 0.2, 0.15


@dataclass(frozen=True, eq=False)
class OffsetDesign:
    """Each gene has one coefficient for each column of `matrix`, which is samples × effects.

    The first columns are the gene's own biology, and are part of its fitted expression: the baselines of
    `conditions`, then the drift in each of `drifting`. The rest are nuisances.
    """

    matrix: pd.DataFrame
    prior_sd: np.ndarray  # for a gene of unit scale
    conditions: list[str]
    drifting: list[str]

    @property
    def nuisances(self) -> slice:
        return slice(len(self.conditions) + 2 * len(self.drifting), None)

    def biology(self, conditions: np.ndarray, progress: np.ndarray) -> np.ndarray:
        """The first columns, as (effects, points), at points given by condition and share of the time span."""
        return np.reshape(
            list(_biology(self.conditions, self.drifting, conditions, progress).values()), (-1, len(progress))
        )


def _biology(
    others: list[str], drifting: list[str], conditions: np.ndarray, progress: np.ndarray
) -> dict[str, np.ndarray]:
    columns = {f"condition {name}": (conditions == name) * 1.0 for name in others}
    for name in drifting:
        columns[f"{name} trend"] = (conditions == name) * progress
        columns[f"{name} bend"] = (conditions == name) * progress * (1 - progress) * 2
    return columns


def offset_design(
    data: TimeCourse, baselines: list[str], wanted: bool | str | None, progress: np.ndarray | None = None
) -> OffsetDesign:
    """By default, Gaussian values get no offsets by series: they are taken to be normalised already.

    `baselines` names the conditions with a level of their own. "drift" adds a trend and a bend in each
    condition, along each sample's `progress` through the time span.
    """
    samples, drifting = data.samples, data.conditions if isinstance(wanted, str) else []
    progress = np.zeros(len(samples)) if progress is None else progress
    columns = _biology(baselines, drifting, samples["condition"].to_numpy(), progress)
    sds = [_CONDITION_SD] * len(baselines) + [_DRIFT_SD] * 2 * len(drifting)
    if wanted in (True, "all and drift") or (wanted is not False and data.kind != "gaussian"):
        for condition in data.conditions:
            series = samples["replicate"].where(samples["condition"] == condition)
            columns |= _contrasts(series, f"{condition} replicate")
    if wanted is not False and "batch" in samples:
        columns |= _contrasts(samples["batch"], "batch")
    sds += [_SERIES_SD] * (len(columns) - len(sds))
    if wanted is not False:
        columns |= {str(name): score.to_numpy() for name, score in data.factors.items()}
    sds += [_FACTOR_SD] * (len(columns) - len(sds))
    return OffsetDesign(pd.DataFrame(columns, index=samples.index), np.array(sds), baselines, drifting)


def _contrasts(labels: pd.Series, name: str) -> dict[str, np.ndarray]:
    """Offsets that sum to zero, so that they do not compete with the basal level."""
    codes, levels = pd.factorize(labels)
    return {
        f"{name} {level}": np.where(codes < 0, 0.0, -contrast[codes])
        for level, contrast in zip(levels[1:], helmert(len(levels)), strict=True)
    }
