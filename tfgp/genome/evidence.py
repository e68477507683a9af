"""The linear algebra that ranking and screening do for every gene, a batch at a time.

A profile is y = template + nuisances·b + size·curves·u + noise, where b and u are standard normal. All of that
is scaled by one unknown factor, so y is Student-t. One eigendecomposition for each gene serves every size.
Shapes: G genes, S samples, K templates, Q nuisances, R curves.
"""

import numpy as np

from tfgp.genome.profiles import Profiles

DEGREES = 4.0
# The SDs that a gene's smooth curve may have, relative to its level: from flat to tenfold either way.
SIZES = np.append(0.0, np.geomspace(0.02, 2.0, 10))
_LEVEL_SD = 10.0
_KEPT_VARIANCE = 0.999


def with_level(effects: np.ndarray) -> np.ndarray:
    """Nuisances, (S, Q), from effects scaled by their prior SDs. The gene's own level comes first."""
    return np.column_stack([np.full(len(effects), _LEVEL_SD), effects])


def leading_factor(covariance: np.ndarray, most: int) -> np.ndarray:
    """The fewest columns F for which F·Fᵀ holds nearly all of the variance, up to `most`."""
    sizes, vectors = np.linalg.eigh(covariance)
    sizes, vectors = np.maximum(sizes[::-1], 0), vectors[:, ::-1]
    count = min(most, int(np.searchsorted(np.cumsum(sizes), _KEPT_VARIANCE * sizes.sum())) + 1)
    return vectors[:, :count] * np.sqrt(sizes[:count])


class Evidence:
    """A batch of profiles with b and u integrated out, for `nuisances` (S, Q) and `curves` (S, R)."""

    def __init__(self, profiles: Profiles, nuisances: np.ndarray, curves: np.ndarray) -> None:
        self.values, self.weights, self.curves = profiles.values, profiles.weights, curves
        weighted = nuisances.T * self.weights[:, None, :]
        self._whiten = np.linalg.inv(np.linalg.cholesky(np.eye(nuisances.shape[1]) + weighted @ nuisances))
        self._by_nuisance = self._whiten @ weighted  # (G, Q, S)
        by_curve = curves.T * self.weights[:, None, :] - (self._by_nuisance @ curves).mT @ self._by_nuisance
        precision, self._rotation = np.linalg.eigh(by_curve @ curves)
        self._by_curve = self._rotation.mT @ by_curve  # (G, R, S)
        self._inflation = 1 + SIZES[:, None] ** 2 * np.maximum(precision, 0)[:, None, :]  # (G, sizes, R)

    def log_likelihood(self, templates: np.ndarray) -> np.ndarray:
        """(G, sizes, K) for templates (K, S), up to a constant for each gene that `curves` do not affect."""
        weighted = self.weights * self.values
        distance = self.weights @ (templates**2).T - 2 * weighted @ templates.T
        distance += np.sum(weighted * self.values, axis=1, keepdims=True)
        distance -= self._squares(self._by_nuisance, templates).sum(axis=1)
        result = (SIZES[:, None] ** 2 / self._inflation) @ self._squares(self._by_curve, templates)
        # In place, because this is the largest array.
        np.subtract(distance[:, None, :] + DEGREES, result, out=result)
        np.log(np.maximum(result, DEGREES, out=result), out=result)
        result *= -(DEGREES + np.count_nonzero(self.weights, axis=1))[:, None, None] / 2
        result -= np.log(self._inflation).sum(axis=2, keepdims=True) / 2
        return result

    def without_template(self) -> np.ndarray:
        """The log likelihood of the smooth curve alone, (G, sizes)."""
        return self.log_likelihood(np.zeros((1, len(self.curves))))[:, :, 0]

    def coefficients(self) -> np.ndarray:
        """The posterior mean of u without a template, (G, sizes, R)."""
        rotated = (self._by_curve @ self.values[:, :, None]).mT * SIZES[:, None] / self._inflation
        return rotated @ self._rotation.mT

    def nuisance_coefficients(self, explained: np.ndarray) -> np.ndarray:
        """The posterior mean of b, (G, Q), once `explained` is taken from the values."""
        return (self._whiten.mT @ self._by_nuisance @ (self.values - explained)[:, :, None])[:, :, 0]

    def _squares(self, rows: np.ndarray, templates: np.ndarray) -> np.ndarray:
        projected = (rows.reshape(-1, rows.shape[2]) @ templates.T).reshape(*rows.shape[:2], -1)
        projected -= rows @ self.values[:, :, None]
        return np.square(projected, out=projected)
