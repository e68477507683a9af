"""The latent curve at fixed parameters: exact if the model is conjugate, else MAP-Laplace."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tfgp.models import programs
from tfgp.models.problem import Problem

_MOST_STEPS = 100
_TOLERANCE = 1e-13
_LONGEST_STEP = 5.0  # in prior SDs


class Conditional(NamedTuple):
    """The Gaussian over the weights, by curve, and the marginal likelihood that is its integral."""

    log_marginal: float
    mean: np.ndarray
    root: np.ndarray  # upper triangular, with covariance root · rootᵀ
    converged: bool = True

    @property
    def smallest_eigenvalue(self) -> float:
        """Of the precision. The prior alone gives 1, so far less means that the mode is about to split."""
        return float(1 / np.linalg.norm(self.root, ord=2, axis=(1, 2)).max() ** 2)

    def draw(self, normal: np.ndarray) -> np.ndarray:
        """Weights from standard normal numbers, (curves, features) or with draws in front."""
        return self.mean + np.einsum("cjk,...ck->...cj", self.root, normal, optimize=normal.ndim > 2)

    @property
    def log_volume(self) -> float:
        return float(np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum())


def conditional(
    problem: Problem, values: np.ndarray, start: np.ndarray | None = None, tolerance: float = _TOLERANCE
) -> Conditional:
    return conditionals(problem, values[None], start, tolerance)[0]


def conditionals(
    problem: Problem, values: np.ndarray, start: np.ndarray | None = None, tolerance: float = _TOLERANCE
) -> list[Conditional]:
    """For each row of `values`. Newton's method begins at `start`: one set of weights, or one for each row."""
    if problem.conjugate:
        found = problem.function(programs.conditional)(values)
        return [Conditional(float(height), mean, root) for height, mean, root in zip(*found, strict=True)]
    starts = np.full((len(values), *problem.weights_shape), 0.0 if start is None else start)
    expand, searches = problem.function(programs.expansion), [_newton(x, tolerance) for x in starts]
    asked, results = dict(enumerate(map(next, searches))), {}
    # The searches go in step, because expanding at many points together costs far less for each.
    with np.errstate(all="ignore"):
        while rows := list(asked):
            for row, *expansion in zip(rows, *expand(values[rows], np.array([*asked.values()])), strict=True):
                try:
                    asked[row] = searches[row].send(expansion)
                except StopIteration as end:
                    results[row] = end.value
                    del asked[row]
    return [results[row] for row in range(len(values))]


def _inverse_root(precision: np.ndarray) -> np.ndarray | None:
    roots = np.empty_like(precision)
    for curve, matrix in enumerate(precision):
        upper, failed = lapack.dpotrf(matrix)
        if failed:
            return None
        roots[curve] = lapack.dtrtri(upper)[0]
    return roots if np.isfinite(roots).all() else None


def _newton(weights: np.ndarray, tolerance: float) -> Generator[np.ndarray, Sequence, Conditional]:
    """Yields weights, and is sent the `Expansion` there.

    It stops when the squared length of the step, in posterior SDs, is below `tolerance`.
    """
    height, gradient, precision, gauss_newton = yield weights
    for _ in range(_MOST_STEPS):
        exact = _inverse_root(precision)
        root = _inverse_root(gauss_newton) if exact is None else exact
        if root is None or not np.isfinite(height):
            return Conditional(-np.inf, weights, np.zeros_like(precision), converged=False)
        whitened = root.mT @ gradient[:, :, None]
        step, distance = (root @ whitened)[:, :, 0], np.sum(whitened**2)
        result = Conditional(height, weights + step, root, converged=False)
        if exact is not None and distance < tolerance:
            return result._replace(log_marginal=float(height + result.log_volume), converged=True)
        if exact is None and distance < 1e-3:
            # Near a saddle the gradient says nothing: leave along the direction that curves upwards.
            eigenvalues, vectors = np.linalg.eigh(precision)
            uphill = np.where(np.sum(vectors[:, :, 0] * gradient, axis=1) < 0, -1, 1)
            step += vectors[:, :, 0] * (uphill * (eigenvalues[:, 0] < 0))[:, None]
        step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
        for _ in range(30):
            trial = yield weights + step
            if trial[0] >= height - 1e-11 * (1 + abs(height)):
                break
            step /= 3
        else:
            break
        weights, (height, gradient, precision, gauss_newton) = weights + step, trial
    # Rounding can keep a sharp posterior from reaching the tolerance.
    settled = exact is not None and distance < 1e-6
    return result._replace(log_marginal=float(height + result.log_volume), converged=bool(settled))


def marginal_gradients(problem: Problem, values: np.ndarray, modes: list[Conditional]) -> np.ndarray:
    """The exact gradient of the MAP-Laplace marginal likelihood, at each row of `values`.

    The mode moves with the parameters, and the log determinant with the mode. By the implicit function
    theorem that part is the change of the log joint's slope along covariance · ∂(log det term)/∂w.
    """
    mean, covariance = np.array([m.mean for m in modes]), np.array([m.root @ m.root.mT for m in modes])
    direct, by_weights = problem.function(programs.laplace_slopes)(values, mean, covariance)
    direction = (covariance @ by_weights[..., None])[..., 0]
    return direct + problem.function(programs.mode_slopes)(values, mean, direction)[0]
