"""The paper's estimator: the parameters that maximise the marginal likelihood."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from tfgp.inference.draws import Draws
from tfgp.inference.hessians import inverse_root
from tfgp.inference.latent import conditional
from tfgp.inference.mode import Mode, find_mode
from tfgp.models.problem import Problem

# A standard error of 1.5 in the logarithm makes a 95% interval that spans a factor of 360.
_UNBOUNDED_ERROR = 1.5


def fit(
    problem: Problem,
    rng: np.random.Generator,
    show: bool | None,
    draws: int = 4000,
    starts: int | None = None,
    start_from: Mapping[str, Any] | None = None,
) -> Draws:
    """`draws` are of the latent curve alone. `start_from` is like `fixed`, and is by default the only start."""
    problem = problem.without_priors()
    first = None if start_from is None else _nearest_theta(problem, start_from)
    mode = find_mode(
        problem, False, starts if first is None else starts or 1, rng, show, first, tolerance=1e-4
    )
    problem, theta = mode.problem, np.clip(mode.theta, *problem.table.bounds)
    latent = conditional(problem, problem.values(theta), mode.latent.mean)
    facts = {
        "optimiser_converged": mode.converged,
        "newton_converged": latent.converged,
        "mode_trusted": mode.trusted,
        "limits": _limits(mode, theta),
    }
    weights = latent.draw(_balanced_normal(draws, problem.weights_shape))
    return Draws(problem, theta[None], weights, facts=facts, mode_weights=latent.mean)


def _nearest_theta(problem: Problem, params: Mapping[str, Any]) -> np.ndarray:
    """θ that gives these values, with the others at their priors' medians."""
    table, origin = problem.table, np.zeros(len(problem.theta_genes))
    middle = problem.values(origin)
    wanted = table.flatten(params, middle)
    given, size = wanted != middle, np.abs(wanted) + 1e-6 * np.abs(middle) + 1e-300

    def misses(theta: np.ndarray) -> np.ndarray:
        return np.append(np.arcsinh((problem.values(theta) - wanted) / size)[given], 1e-4 * theta)

    return least_squares(misses, origin).x if len(origin) else origin


def _balanced_normal(draws: int, shape: tuple[int, int]) -> np.ndarray:
    """The same numbers for every seed, since a point estimate's band is not random; symmetric about zero."""
    half = np.random.default_rng(0).standard_normal((shape[0], (draws + 1) // 2, shape[1]))
    if half.shape[1] > 2 * shape[1]:
        half = half @ np.linalg.inv(np.linalg.cholesky(half.mT @ half / half.shape[1])).mT
    return np.stack([half, -half], axis=2).reshape(shape[0], -1, shape[1])[:, :draws].swapaxes(0, 1)


def _limits(mode: Mode, theta: np.ndarray) -> dict[str, str]:
    """ "bound" or "ridge", for each entry of the table that the data do not hold in place."""
    problem, table = mode.problem, mode.problem.table
    if len(theta) == 0:
        return {}
    values = problem.values(theta)
    slopes = (problem.values(theta + 1e-6 * np.eye(len(theta))) - values).T / 1e-6
    with np.errstate(all="ignore"):
        errors = np.linalg.norm(slopes @ inverse_root(mode.objective.precision(mode.theta), 1e-8), axis=1)
    lowest, highest = table.bounds
    at_bound = (theta < lowest + 1e-3) | (theta > highest - 1e-3)
    limits = {}
    for i, entry in enumerate(table.entries):
        if entry.is_fixed or entry.parameter.name == "offset":
            continue
        own = [table.arrays["own_coordinate"][i]] * bool(entry.prior.spread)
        own += [table.arrays["shared_coordinate"][i]] * bool(entry.prior.shared_spread)
        # A value that may have either sign is judged against a unit change of its coordinate.
        size = max(abs(values[i]), abs(slopes[i, own[0]]) / (entry.prior.spread or entry.prior.shared_spread))
        if at_bound[own].any():
            limits[entry.name] = "bound"
        elif errors[i] > _UNBOUNDED_ERROR * size:
            limits[entry.name] = "ridge"
    return limits
