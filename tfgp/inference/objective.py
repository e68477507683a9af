"""The marginal likelihood or marginal posterior as a function of θ, and its curvature."""

import numpy as np

from tfgp.inference.hessians import blocks, precision_at
from tfgp.inference.latent import conditional, marginal_gradient
from tfgp.models import programs
from tfgp.models.problem import Problem

_WALL = 1e3
_NEARLY_SINGULAR = 0.02
_MOST_DIFFERENCED = 150


class Objective:
    """With `priors` off, only random effects keep theirs, and stiff walls hold θ within its bounds."""

    def __init__(self, problem: Problem, priors: bool, weights: np.ndarray | None = None) -> None:
        self.problem, self.priors = problem, priors
        self.weights = weights  # the mode at the best θ so far, from which Newton's method starts
        self._best = -np.inf
        self._random = np.array([c.is_random_effect for c in problem.table.coordinates])
        self._bounds = problem.table.bounds
        self._parameters = problem.function_of_theta(programs.parameters)

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        problem = self.problem
        values, log_prior, *_ = self._parameters(theta)
        if problem.conjugate:
            height, by_values = problem.function(programs.marginal)(values)
            return self._with_prior(theta, height, by_values, log_prior)
        mode = conditional(problem, values, self.weights)
        if len(theta) == 0:
            return mode.log_marginal, theta  # nothing to steer away; the fit reports a doubtful mode
        # Where the mode is about to split, the Laplace integral grows without bound and is no evidence.
        if not mode.converged or np.square(mode.root).sum(axis=1).max() > 1 / _NEARLY_SINGULAR:
            return -np.inf, np.zeros_like(theta)
        by_values = marginal_gradient(problem, values, mode)
        height, gradient = self._with_prior(theta, mode.log_marginal, by_values, log_prior)
        if height > self._best:
            self._best, self.weights = height, mode.mean
        return height, gradient

    def _with_prior(
        self, theta: np.ndarray, height: float, by_values: np.ndarray, log_prior: float
    ) -> tuple[float, np.ndarray]:
        gradient, prior_gradient = self.problem.function_of_theta(programs.parameter_slopes)(theta, by_values)
        if not self.priors:
            excess, effects = theta - np.clip(theta, *self._bounds), theta * self._random
            log_prior, prior_gradient = (
                -(_WALL * excess @ excess + effects @ effects) / 2,
                -_WALL * excess - effects,
            )
        if not np.isfinite(height + log_prior + gradient.sum()):
            return -np.inf, np.zeros_like(theta)
        return float(height + log_prior), gradient + prior_gradient

    def joint(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """With the weights not integrated out: `point` is θ and then they."""
        theta, weights = np.split(point, [len(self.problem.theta_genes)])
        values, log_prior, *_ = self._parameters(theta)
        joint = self.problem.function(programs.joint)
        height, by_values, by_weights = joint(values, weights.reshape(self.problem.weights_shape))
        height, by_theta = self._with_prior(theta, height, by_values, log_prior)
        return height, np.append(by_theta, by_weights)

    def mode_weights(self, theta: np.ndarray) -> np.ndarray:
        return conditional(self.problem, self.problem.values(theta), self.weights).mean.ravel()

    @property
    def is_small(self) -> bool:
        return len(self.problem.theta_genes) <= _MOST_DIFFERENCED

    def rough_precision(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """A cheap guide for the optimiser, and the genes by which it is an arrow, if it is one."""
        if self.problem.conjugate and self.is_small:
            return self.precision(theta), None
        if self.is_small:
            return self._with_weights_eliminated(theta), None
        weights, genes = self.mode_weights(theta), self.problem.theta_genes
        return precision_at(lambda x: self.joint(np.append(x, weights))[1][: len(x)], theta, genes), genes

    def precision(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian.

        With many genes, the curvature of the log determinant is left out between genes' own parameters, where
        it is small: each gene then holds little of what is known about the curve.
        """
        if self.is_small:
            return precision_at(lambda x: self(x)[1], theta)
        precision, at_theta = self._with_weights_eliminated(theta), self(theta)[1]
        for i in np.flatnonzero(self.problem.theta_genes < 0):
            ahead = theta + 1e-4 * (np.arange(len(theta)) == i)
            precision[i] = precision[:, i] = (at_theta - self(ahead)[1]) / 1e-4
        # A long-tailed prior can leave a gene nearly flat at its mode, and its draws would be absurd.
        for block in blocks(self.problem.theta_genes):
            eigenvalues, vectors = np.linalg.eigh(precision[np.ix_(block, block)])
            precision[np.ix_(block, block)] += (
                vectors * np.maximum(self.priors - eigenvalues, 0)
            ) @ vectors.T
        return precision

    def joint_precision(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian in θ and the weights, at the weights' mode."""
        weights = self.mode_weights(theta)
        genes = np.append(self.problem.theta_genes, np.full(len(weights), -1))
        return precision_at(lambda x: self.joint(x)[1], np.append(theta, weights), genes)

    def _with_weights_eliminated(self, theta: np.ndarray) -> np.ndarray:
        joint, n = self.joint_precision(theta), len(theta)
        return joint[:n, :n] - joint[:n, n:] @ np.linalg.lstsq(joint[n:, n:], joint[n:, :n])[0]
