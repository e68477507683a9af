"""The highest point of an `Objective`, from several starts, at a resolution that is fine enough there."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from tfgp.errors import InputError
from tfgp.inference.hessians import whitening
from tfgp.inference.latent import Conditional, conditional
from tfgp.inference.objective import Objective
from tfgp.inference.resolution import carried_over, refined
from tfgp.models import programs
from tfgp.models.problem import Problem
from tfgp.ops.native import Arrow
from tfgp.progress import bar

_MOST_ROUNDS = 12
_TRUSTED_EIGENVALUE = 0.15


class Mode(NamedTuple):
    objective: Objective
    theta: np.ndarray
    height: float
    converged: bool
    latent: Conditional
    trusted: bool  # the latent mode is well curved, and Newton's method finds it from a cold start too

    @property
    def problem(self) -> Problem:
        return self.objective.problem


def find_mode(
    problem: Problem, priors: bool, starts: int | None, rng: np.random.Generator, show: bool | None
) -> Mode:
    objective = Objective(problem, priors)
    if starts is None:
        starts = (2 if priors else 4) if objective.is_small and len(problem.theta_genes) else 1
    points = programs.prior_draws(problem.form, problem.table, problem.arrays, starts + 100, rng)
    middle = np.where(
        np.arange(points.shape[1]) < len(problem.table.coordinates), 0, np.median(points, axis=0)
    )
    points = middle + (points[:starts] - middle) * 0.5 * (np.arange(starts) > 0)[:, None]
    with np.errstate(all="ignore"):
        found = [_climb(Objective(problem, priors), x, 3e-2) for x in bar("Optimising", points, show=show)]
        best = max(found, key=lambda mode: (mode.trusted, mode.height))
        if not np.isfinite(best.height):
            raise InputError(
                "The likelihood cannot be calculated at any starting point. Check that `fixed` and `priors` "
                "are in the units of the data, and that a response of your own is finite for every f."
            )
        while True:
            best = _climb(best.objective, best.theta, 1e-2 if priors else 1e-4)
            values = best.problem.values(best.theta)
            # A posterior also holds shorter lengthscales than its mode's.
            probe = _with_shorter_lengthscale(best.problem, values) if priors else values
            finer = refined(best.problem, probe, best.latent.mean).problem
            if finer is best.problem:
                return best
            weights = carried_over(best.problem, finer, values, best.latent.mean)
            best = best._replace(objective=Objective(finer, priors, weights))


def _with_shorter_lengthscale(problem: Problem, values: np.ndarray) -> np.ndarray:
    shorter = [e.parameter.name == "lengthscale" and not e.is_fixed for e in problem.table.entries]
    return values * np.where(shorter, 0.8, 1)


def _climb(objective: Objective, theta: np.ndarray, tolerance: float) -> Mode:
    """Rounds of L-BFGS, each in the coordinates that whiten the Hessian where it begins."""
    height, converged = objective(theta)[0], len(theta) == 0
    for _ in range(_MOST_ROUNDS):
        if converged or not np.isfinite(height):
            break
        precision, genes = objective.rough_precision(theta)
        root = whitening(precision, 1.0 if objective.priors else 0.2, genes)

        def depth(y: np.ndarray, origin: np.ndarray = theta, a: Arrow = root, top: float = height) -> tuple:
            value, gradient = objective(origin + a.apply(y))
            # The line search needs a finite value to step back from.
            return (top - value, -a.transposed(gradient)) if np.isfinite(value) else (100.0, gradient)

        options = {"maxiter": 50, "maxcor": 30, "gtol": tolerance, "ftol": 0.0}
        result = minimize(depth, np.zeros(len(theta)), jac=True, method="L-BFGS-B", options=options)
        if result.fun < 0:
            theta, height = theta + root.apply(result.x), height - result.fun
        converged = np.abs(result.jac).max() <= tolerance or -result.fun < tolerance / 10
    problem, values = objective.problem, objective.problem.values(theta)
    latent = conditional(problem, values, objective.weights)
    trusted = problem.conjugate or (
        latent.converged
        and latent.smallest_eigenvalue > _TRUSTED_EIGENVALUE
        and abs(conditional(problem, values).log_marginal - latent.log_marginal) < 0.01
    )
    return Mode(objective, theta, height, bool(converged), latent, bool(trusted))
