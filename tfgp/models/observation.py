"""How a value scatters about its mean: a pointwise log density and a random method for each kind of data.

Every kind takes the same three arguments, by observation: the mean, the `noise` parameter, and a known
quantity, which is the measured SD, or for normalised values the level below which noise stops shrinking.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt

from tfgp.ops.base import Tensor

_LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


class Observation(NamedTuple):
    description: str
    logp: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
    random: Callable[..., np.ndarray]
    variance: Callable[[Tensor, Tensor, Tensor], Tensor]


def _gaussian(description: str, variance: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Observation:
    def logp(value: Tensor, mean: Tensor, noise: Tensor, known: Tensor) -> Tensor:
        spread = variance(mean, noise, known)
        return -0.5 * (pt.square(value - mean) / spread + pt.log(spread)) - _LOG_ROOT_2PI

    def random(
        mean: np.ndarray, noise: np.ndarray, known: np.ndarray, rng: np.random.Generator, size: Tensor
    ) -> np.ndarray:
        return rng.normal(mean, np.sqrt(variance(mean, noise, known)), size)

    return Observation(description, logp, random, variance)


def _count_logp(value: Tensor, mean: Tensor, noise: Tensor, known: Tensor) -> Tensor:
    shape = 1 / (pt.square(noise) + 1e-8)  # finite at noise = 0, which is Poisson
    normaliser = pt.gammaln(value + shape) - pt.gammaln(shape) - pt.gammaln(value + 1.0)
    ratio = mean / shape
    return normaliser + value * pt.log(ratio) - (value + shape) * pt.log1p(ratio)


def _count_random(
    mean: np.ndarray, noise: np.ndarray, known: np.ndarray, rng: np.random.Generator, size: Tensor
) -> np.ndarray:
    dispersion = noise**2 + 1e-8
    return rng.poisson(np.minimum(rng.gamma(1 / dispersion, mean * dispersion, size), 1e15)).astype(float)


OBSERVATIONS = {
    "gaussian": _gaussian("Normal(x, √(sd² + noise²))", lambda mean, noise, sd: sd * sd + noise * noise),
    "normalised": _gaussian(
        "Normal(x, noise·(x + a tenth of the gene's mean))",
        lambda mean, noise, low: (noise * (mean + low)) ** 2,
    ),
    "counts": Observation(
        "NegativeBinomial(mean size_factor·x, dispersion noise²)",
        _count_logp,
        _count_random,
        lambda mean, noise, _: mean + (noise * mean) ** 2,
    ),
}


def kept_positive(mean: Tensor, softness: Tensor) -> Tensor:
    """A smooth floor. A linear mean can go below zero, and a hard bound would stall the optimiser."""
    return (mean + pt.sqrt(mean * mean + softness * softness)) / 2
