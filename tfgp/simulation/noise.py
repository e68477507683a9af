"""Measurement noise for each kind of values."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tfgp.simulation.parameters import by_gene


def noise_by_gene(noise: ArrayLike, mean: pd.DataFrame, values: str) -> pd.Series:
    """Each gene's SD for Gaussian values, else its biological CV."""
    given = by_gene("noise", noise, pd.Series(0.1, mean.index))
    if values != "gaussian" or not np.isscalar(noise):
        return given
    spread, level = mean.std(axis=1, ddof=0), mean.mean(axis=1).abs()
    return given * spread.where(spread > 1e-8 * level, level)


def add_noise(mean: pd.DataFrame, noise: np.ndarray, values: str, rng: np.random.Generator) -> pd.DataFrame:
    if values == "gaussian":
        return mean + noise * rng.standard_normal(mean.shape)
    if values == "normalised":
        variance = np.log1p(noise**2)
        return mean * rng.lognormal(-variance / 2, np.sqrt(variance), mean.shape)
    dispersion = np.maximum(noise**2, 1e-12)
    rate = mean * rng.gamma(1 / dispersion, dispersion, mean.shape)
    return pd.DataFrame(rng.poisson(rate), mean.index, mean.columns, dtype=float)
