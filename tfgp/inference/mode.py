"""The highest point of an `Objective`, from several starts, at a resolution that is fine enough there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from tfgp.errors import InputError
from tfgp.inference.hessians import precision_at, whitening
from tfgp.inference.latent import Conditional, conditional
from tfgp.inference.objective import Objective
from tfgp.inference.resolution import TAIL_TOLERANCE, carried_over, refined
from tfgp.models import programs
from tfgp.models.problem import Problem
from tfgp.ops.arrow import Arrow
from tfgp.progress import bar

_MOST_STEPS = 600
ROUGH_TOLERANCE = 3e-2  # enough to tell which start is the best, and to guide a sampler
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
    problem: Problem,
    priors: bool,
    starts: int | None,
    rng: np.random.Generator,
    show: bool | None,
    first: np.ndarray | None = None,
    tolerance: float = 1e-2,
) -> Mode:
    """`first` replaces the first start. The search stops about `tolerance` posterior SDs from the top."""
    objective = Objective(problem, priors)
    if starts is None:
        starts = (2 if priors else 4) if objective.is_small and len(problem.theta_genes) else 1
    points = programs.prior_draws(problem.form, problem.table, problem.arrays, starts + 100, rng)
    middle = np.where(
        np.arange(points.shape[1]) < len(problem.table.coordinates), 0, np.median(points, axis=0)
    )
    points = middle + (points[:starts] - middle) * 0.5 * (np.arange(starts) > 0)[:, None]
    if first is not None:
        points[0] = first
    with np.errstate(all="ignore"):
        found = []
        for theta in bar("Optimising", points, show=show):
            objective = Objective(problem, priors)
            start = theta if objective.is_small else _warmed_up(objective, theta)
            found.append(_climb(objective, start, max(tolerance, ROUGH_TOLERANCE)))
        best = max(found, key=lambda mode: (mode.trusted, mode.height))
        if not np.isfinite(best.height):
            raise InputError(
                "The likelihood cannot be calculated at any starting point. Check that `fixed` and `priors` "
                "are in the units of the data, and that a response of your own is finite for every f."
            )
        if tolerance < ROUGH_TOLERANCE:
            best = _climb(best.objective, best.theta, tolerance)
        while True:
            values = best.problem.values(best.theta)
            finer = refined(best.problem, values, best.latent.mean).problem
            if finer is best.problem and priors and objective.is_small:
                # Few data leave the lengthscale loose, and the posterior holds far shorter ones than the mode's.
                rough = _with_shorter_lengthscale(finer, values)
                finer = refined(finer, rough, best.latent.mean, TAIL_TOLERANCE / 2).problem
            if finer is best.problem:
                return best
            weights = carried_over(best.problem, finer, values, best.latent.mean)
            best = _climb(Objective(finer, priors, weights), best.theta, tolerance)


def _with_shorter_lengthscale(problem: Problem, values: np.ndarray) -> np.ndarray:
    shorter = [e.parameter.name == "lengthscale" and not e.is_fixed for e in problem.table.entries]
    return values * np.where(shorter, 0.5, 1)


def _ascend(
    function: Callable, x: np.ndarray, guide: Callable, floor: float, tolerance: float, steps: int
) -> tuple[np.ndarray, float, bool]:
    """Rounds of L-BFGS, each in the coordinates that whiten `guide`'s precision where the round begins."""
    height, converged = function(x[None])[0][0], len(x) == 0
    for _ in range(_MOST_STEPS // steps):
        if converged or not np.isfinite(height):
            break
        precision, genes = guide(x)
        root = whitening(precision, floor, genes)

        def depth(y: np.ndarray, origin: np.ndarray = x, root: Arrow = root, top: float = height) -> tuple:
            (value,), (gradient,) = function((origin + root.apply(y))[None])
            # The line search needs a finite value to step back from.
            return (
                (top - value, -root.transposed(gradient)) if np.isfinite(value) else (100.0, np.zeros_like(y))
            )

        options = {"maxiter": steps, "maxcor": 30, "gtol": tolerance, "ftol": 0.0}
        result = minimize(depth, np.zeros(len(x)), jac=True, method="L-BFGS-B", options=options)
        if result.fun < 0:
            x, height = x + root.apply(result.x), height - result.fun
        converged = np.abs(result.jac).max() <= tolerance or -result.fun < tolerance / 10
    return x, height, bool(converged)


def _warmed_up(objective: Objective, theta: np.ndarray) -> np.ndarray:
    """With many genes, first fit them and the curve jointly, which costs far less a step. The kernel is held."""
    problem = objective.problem
    point = np.append(theta, objective.mode_weights(theta))
    genes = np.append(problem.theta_genes, np.full(len(point) - len(theta), -1))
    moves = np.ones(len(point), dtype=bool)
    moves[: len(theta)] = problem.theta_genes >= 0
    moves[problem.table.arrays["shared_coordinate"][problem.table.arrays["prior_shared_spread"] != 0]] = True

    def joint(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.tile(point, (len(rows), 1))
        points[:, moves] = rows
        heights, gradients = objective.joint(points)
        return heights, gradients[:, moves]

    def guide(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return precision_at(lambda at: joint(at)[1], x, genes[moves]), genes[moves]

    point[moves] = _ascend(joint, point[moves], guide, 1.0, 0.3, 60)[0]
    objective.weights = point[len(theta) :].reshape(problem.weights_shape)
    return point[: len(theta)]


def _climb(objective: Objective, theta: np.ndarray, tolerance: float) -> Mode:
    floor = 1.0 if objective.priors else 0.2
    # Rounds are longer where a new guide is dear, or where there are flat ridges to follow to their end.
    steps = 15 if objective.is_small and objective.priors else 50
    theta, height, converged = _ascend(objective, theta, objective.rough_precision, floor, tolerance, steps)
    problem, values = objective.problem, objective.problem.values(theta)
    latent = conditional(problem, values, objective.weights)
    trusted = problem.conjugate or (
        latent.converged
        and latent.smallest_eigenvalue > _TRUSTED_EIGENVALUE
        and abs(conditional(problem, values).log_marginal - latent.log_marginal) < 0.01
    )
    return Mode(objective, theta, height, converged, latent, bool(trusted))
