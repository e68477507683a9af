"""A gene's gain, integrated over its prior.

The likelihood of a gain g is exp(pull·g - precision·g²/2), relative to that of no gain. The sinh-normal prior is
taken as a mixture of normals, against which that has a closed integral.
"""

from functools import cache
from typing import Any

import numpy as np

_COMPONENTS = 6


@cache
def _mixture(up: float, down: float, spread: float) -> np.ndarray:
    """The weights, means and variances that are closest to the prior, by expectation-maximisation."""
    z = np.linspace(-5, 5, 301)
    gain, mass = up * np.exp(spread * z) - down * np.exp(-spread * z), np.exp(-z * z / 2)
    share = np.exp(-2 * (z - np.linspace(-2.2, 3, _COMPONENTS)[:, None]) ** 2)
    for _ in range(150):
        share *= mass / share.sum(axis=0)
        weight = share.sum(axis=1, keepdims=True)
        mean = share @ gain[:, None] / weight
        variance = np.sum(share * (gain - mean) ** 2, axis=1, keepdims=True) / weight
        share = weight / np.sqrt(variance) * np.exp(-((gain - mean) ** 2) / (2 * variance)) + 1e-300
    return np.hstack([weight / weight.sum(), mean, variance])


class GainPrior:
    """Of `size` × (up·exp(spread·z) - down·exp(-spread·z)). A negative size gives a falling target's."""

    def __init__(self, up: float, down: float, spread: float) -> None:
        self._components = _mixture(*(float(f"{x:.9g}") for x in (up, down, spread)))

    def _terms(self, precision: np.ndarray, pull: np.ndarray, size: Any) -> np.ndarray:
        """(components, ...): each one's integral, relative to the highest likelihood of any gain."""
        root = np.sqrt(precision)
        score, reach = (pull / root).astype(np.float32), (root * size).astype(np.float32)
        weight, mean, variance = self._components.T.astype(np.float32).reshape(3, -1, *[1] * reach.ndim)
        inverse, terms = variance * (reach * reach), mean * reach
        inverse += 1
        np.reciprocal(inverse, out=inverse)
        terms -= score
        terms *= terms
        terms *= inverse
        np.minimum(
            terms, 100, out=terms
        )  # beyond single precision, and the tails are heavier than a normal's
        terms *= -0.5
        np.exp(terms, out=terms)
        terms *= np.sqrt(inverse, out=inverse)
        terms *= weight
        return terms

    def log_evidence(self, precision: np.ndarray, pull: np.ndarray, size: Any) -> np.ndarray:
        """The log Bayes factor against no gain."""
        return np.log(self._terms(precision, pull, size).sum(axis=0)) + pull * pull / (2 * precision)

    def _posterior(self, precision: np.ndarray, pull: np.ndarray, size: Any) -> tuple[np.ndarray, ...]:
        terms = self._terms(precision, pull, size)
        _, mean, variance = self._components.T.reshape(3, -1, *[1] * (terms.ndim - 1))
        left = 1 / (precision + 1 / (variance * size * size))
        return terms / terms.sum(axis=0), left * (pull + mean / (variance * size)), left

    def moments(self, precision: np.ndarray, pull: np.ndarray, size: Any) -> list[np.ndarray]:
        """The posterior mean of the gain, and its second, third and fourth central moments."""
        share, means, variance = self._posterior(precision, pull, size)
        mean = np.sum(share * means, axis=0)
        off, square = means - mean, (means - mean) ** 2
        powers = (
            square + variance,
            off * (square + 3 * variance),
            (square + 3 * variance) ** 2 - 6 * variance**2,
        )
        return [mean, *(np.sum(share * x, axis=0) for x in powers)]

    def draw(
        self, precision: np.ndarray, pull: np.ndarray, size: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """From the posterior."""
        share, means, variances = self._posterior(precision, pull, size)
        chosen = np.sum(share.cumsum(axis=0)[:-1] < rng.random(pull.shape), axis=0)[None]
        mean, variance = (np.take_along_axis(x, chosen, axis=0)[0] for x in (means, variances))
        return mean + np.sqrt(variance) * rng.standard_normal(pull.shape)
