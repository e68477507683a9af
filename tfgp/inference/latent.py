"""MAP-Laplace: the curve's mode at fixed parameters, and the Gaussian integral about it.

Only gradients of the joint density are used, so it serves any model. Higher derivatives are their differences;
where the curves are independent, one step moves a weight of every curve.
"""

import math
from typing import NamedTuple

import numpy as np

from tfgp.inference.hessians import power
from tfgp.inference.target import Density, Target

_MOST_HESSIANS = 20
_LONGEST_STEP = 5.0  # in prior SDs
_SMALL, _MEDIUM = 1e-5, 1e-2  # steps for a second derivative, and in posterior SDs for a third


class Conditional(NamedTuple):
    """The Gaussian over the weights, in independent groups, and the log marginal density that is its integral."""

    log_marginal: float
    mean: np.ndarray  # (groups, weights)
    root: np.ndarray  # symmetric, with covariance root · root
    smallest_eigenvalue: float  # of the precision; the prior's is 1
    converged: bool

    def draw(self, normal: np.ndarray) -> np.ndarray:
        shaped = normal.reshape(-1, *self.mean.shape)
        return (self.mean + np.einsum("cjk,dck->dcj", self.root, shaped)).reshape(normal.shape)


class MapLaplace:
    def __init__(self, target: Target, density: Density | None = None) -> None:
        self._density, self._size = density or target.density, target.size
        self.shape = (
            target.weights_shape if target.curves_independent else (1, math.prod(target.weights_shape))
        )

    def _at(self, theta: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        return self._density(np.concatenate([theta, weights.ravel()]))

    def _by_weights(self, gradient: np.ndarray) -> np.ndarray:
        return gradient[self._size :].reshape(self.shape)

    def _precision(self, theta: np.ndarray, weights: np.ndarray) -> np.ndarray:
        steps = _SMALL * np.eye(self.shape[1])
        changes = [
            self._by_weights(self._at(theta, weights - h)[1] - self._at(theta, weights + h)[1]) for h in steps
        ]
        precision = np.stack(changes, axis=1) / (2 * _SMALL)
        return (precision + precision.mT) / 2

    def climb(
        self, theta: np.ndarray, weights: np.ndarray, root: np.ndarray, tolerance: float, steps: int
    ) -> tuple[np.ndarray, float, float]:
        """BFGS from the covariance root·root. Gives the weights, the density, and the distance left in SDs²."""
        covariance, (height, gradient) = root @ root, self._at(theta, weights)
        slope, distance = self._by_weights(gradient), np.inf
        for _ in range(steps):
            step = (covariance @ slope[:, :, None])[:, :, 0]
            if (distance := float(np.sum(step * slope))) < tolerance or not np.isfinite(height):
                break
            step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
            for _ in range(30):
                trial, gradient = self._at(theta, weights + step)
                if trial >= height - 1e-11 * (1 + abs(height)):
                    break
                step /= 3
            else:
                break
            change = slope - self._by_weights(gradient)
            weights, height, slope = weights + step, trial, slope - change
            curvature = np.sum(step * change, axis=1)[:, None, None]
            rate = np.where(curvature > 1e-14, 1 / np.maximum(curvature, 1e-14), 0)
            projector = np.eye(self.shape[1]) - rate * step[:, :, None] * change[:, None]
            covariance = projector @ covariance @ projector.mT + rate * step[:, :, None] * step[:, None]
        return weights, height, distance

    def conditional(
        self, theta: np.ndarray, near: Conditional | None = None, tolerance: float = 1e-10
    ) -> Conditional:
        """Newton's method, with cheaper quasi-Newton steps between two Hessians.

        It stops once the squared distance from the last Hessian, in posterior SDs, is below `tolerance`.
        """
        closer = tolerance / 1000
        weights = (
            np.zeros(self.shape) if near is None else self.climb(theta, near.mean, near.root, closer, 25)[0]
        )
        for _ in range(_MOST_HESSIANS):
            precision = self._precision(theta, weights)
            eigenvalues, vectors = np.linalg.eigh(precision)
            lowest, before = eigenvalues[:, 0], weights
            root = power(precision, -0.5, 1e-3 if lowest.min() > 0 else 1.0)
            weights, height, distance = self.climb(theta, weights, root, closer, 25)
            if not np.isfinite(height):
                break
            if np.sum((np.linalg.solve(root, (weights - before)[:, :, None])) ** 2) < tolerance:
                if lowest.min() > 0:
                    volume = (weights.size * math.log(2 * math.pi) - np.log(eigenvalues).sum()) / 2
                    return Conditional(
                        height + volume, weights, root, lowest.min(), distance < max(tolerance, 1e-6)
                    )
                # At a saddle the gradient says nothing: leave along the direction that curves upwards.
                weights = weights + vectors[:, :, 0] * (lowest < 0)[:, None]
        return Conditional(-np.inf, weights, root, 0.0, False)

    def marginal_gradient(self, theta: np.ndarray, latent: Conditional) -> np.ndarray:
        """By θ. The log determinant changes with θ itself, and also because θ moves the mode."""
        mean, here = latent.mean, self._at(theta, latent.mean)[1]
        steps = _MEDIUM * latent.root.swapaxes(0, 1)
        bend = sum(self._at(theta, mean + h)[1] + self._at(theta, mean - h)[1] - 2 * here for h in steps)
        of_determinant = np.asarray(bend) / (2 * _MEDIUM**2)
        shift = 1e-4 * (latent.root @ latent.root @ self._by_weights(of_determinant)[:, :, None])[:, :, 0]
        through_mode = (self._at(theta, mean + shift)[1] - self._at(theta, mean - shift)[1]) / 2e-4
        return (here + of_determinant + through_mode)[: self._size]
