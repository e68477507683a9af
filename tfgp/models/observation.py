"""How a value scatters about its mean: a pointwise log density and a random method for each kind of data.

Every kind takes the same three arguments, by observation: the mean, the `noise` parameter, and a third: the
measured SD; for normalised values the level below which noise stops shrinking; for counts `count_normaliser`, which
is dear and the same for all of a gene's observations.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt

from tfgp.ops.base import Tensor
from tfgp.ops.gamma import LogGamma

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


def count_shape(noise: Tensor) -> Tensor:
    return 1 / (noise * noise + 1e-8)  # finite at noise = 0, which is Poisson


def count_normaliser(noise: Tensor) -> Tensor:
    shape = count_shape(noise)
    return shape * pt.log(shape) - pt.gammaln(shape)


def _count_logp(value: Tensor, mean: Tensor, noise: Tensor, normaliser: Tensor) -> Tensor:
    shape = count_shape(noise)
    ways = LogGamma()(value + shape)[0] - pt.gammaln(value + 1.0)
    return ways + normaliser + value * pt.log(mean) - (value + shape) * pt.log(mean + shape)


def _count_random(
    mean: np.ndarray, noise: np.ndarray, known: np.ndarray, rng: np.random.Generator, size: Tensor
) -> np.ndarray:
    shape = count_shape(noise)
    return rng.poisson(np.minimum(rng.gamma(shape, mean / shape, size), 1e15)).astype(float)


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
