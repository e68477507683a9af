"""The marginal likelihood or marginal posterior as a function of θ, and its curvature."""

import numpy as np

from tfgp.inference.hessians import blocks, precision_at
from tfgp.inference.latent import conditional, conditionals, marginal_gradients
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

    @np.errstate(all="ignore")
    def __call__(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height and the gradient at each row."""
        problem = self.problem
        values, log_prior, *_ = self._parameters(thetas)
        if problem.conjugate:
            heights, by_values = problem.function(programs.marginal)(values)
            return self._with_prior(thetas, heights, by_values, log_prior)
        modes = conditionals(problem, values, self.weights)
        heights = np.array([mode.log_marginal for mode in modes])
        if thetas.size == 0:
            return heights, thetas  # nothing to steer away; the fit reports a doubtful mode
        # Where the mode is about to split, the Laplace integral grows without bound and is no evidence.
        sound = [m.converged and np.square(m.root).sum(axis=1).max() < 1 / _NEARLY_SINGULAR for m in modes]
        by_values = marginal_gradients(problem, values, modes)
        heights, gradients = self._with_prior(thetas, np.where(sound, heights, -np.inf), by_values, log_prior)
        if heights.max() > self._best:
            self._best, self.weights = heights.max(), modes[heights.argmax()].mean
        return heights, gradients

    def _with_prior(
        self, thetas: np.ndarray, heights: np.ndarray, by_values: np.ndarray, log_prior: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        gradients, of_prior = self.problem.function_of_theta(programs.parameter_slopes)(thetas, by_values)
        if not self.priors:
            excess, effects = thetas - np.clip(thetas, *self._bounds), thetas * self._random
            log_prior = -np.sum(_WALL * excess**2 + effects**2, axis=1) / 2
            of_prior = -_WALL * excess - effects
        heights = heights + log_prior
        finite = np.isfinite(heights + gradients.sum(axis=1))
        return np.where(finite, heights, -np.inf), np.where(finite[:, None], gradients + of_prior, 0)

    def joint(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the weights not integrated out: each row is θ and then they."""
        problem = self.problem
        thetas, weights = np.split(points, [len(problem.theta_genes)], axis=1)
        values, log_prior, *_ = self._parameters(thetas)
        joint = problem.function(programs.joint)
        heights, by_values, by_weights = joint(values, weights.reshape(-1, *problem.weights_shape))
        heights, by_theta = self._with_prior(thetas, heights, by_values, log_prior)
        return heights, np.hstack([by_theta, by_weights.reshape(weights.shape)])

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

        def at_these_weights(thetas: np.ndarray) -> np.ndarray:
            return self.joint(np.hstack([thetas, np.tile(weights, (len(thetas), 1))]))[1][:, : len(theta)]

        return precision_at(at_these_weights, theta, genes), genes

    def precision(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian.

        With many genes, the curvature of the log determinant is left out between genes' own parameters, where
        it is small: each gene then holds little of what is known about the curve.
        """
        if self.is_small:
            return precision_at(lambda x: self(x)[1], theta)
        precision, shared = self._with_weights_eliminated(theta), np.flatnonzero(self.problem.theta_genes < 0)
        gradients = self(theta + 1e-4 * (np.append(-1, shared)[:, None] == np.arange(len(theta))))[1]
        precision[shared] = (gradients[0] - gradients[1:]) / 1e-4
        precision[:, shared] = precision[shared].T
        # A long-tailed prior can leave a gene nearly flat at its mode, and its draws would be absurd.
        for block in blocks(self.problem.theta_genes):
            eigenvalues, vectors = np.linalg.eigh(precision[np.ix_(block, block)])
            lacking = np.maximum(self.priors - eigenvalues, 0)
            precision[np.ix_(block, block)] += (vectors * lacking) @ vectors.T
        return precision

    def joint_precision(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian in θ and the weights, at the weights' mode."""
        weights = self.mode_weights(theta)
        genes = np.append(self.problem.theta_genes, np.full(len(weights), -1))
        return precision_at(lambda x: self.joint(x)[1], np.append(theta, weights), genes)

    def _with_weights_eliminated(self, theta: np.ndarray) -> np.ndarray:
        joint, n = self.joint_precision(theta), len(theta)
        return joint[:n, :n] - joint[:n, n:] @ np.linalg.lstsq(joint[n:, n:], joint[n:, :n])[0]
