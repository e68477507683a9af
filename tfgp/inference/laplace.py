"""A Gaussian about the mode of the marginal posterior, with the latent curve found again for each draw."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from tfgp.inference.draws import Draws
from tfgp.inference.hessians import inverse_root
from tfgp.inference.latent import Conditional, conditionals
from tfgp.inference.mode import Mode, find_mode
from tfgp.models.problem import Problem
from tfgp.progress import bar

_NUMBERS_AT_ONCE = 400_000  # in the Hessians of the draws whose modes are sought together


def fit(
    problem: Problem,
    rng: np.random.Generator,
    show: bool | None,
    draws: int | None = None,
    starts: int | None = None,
) -> Draws:
    mode = find_mode(problem, True, starts, rng, show)
    draws = draws or (1000 if mode.objective.is_small or problem.conjugate else 500)
    problem, normal = mode.problem, rng.standard_normal((draws, len(mode.theta)))
    facts = {"optimiser_converged": mode.converged, "mode_trusted": mode.trusted}
    theta, log_proposal = mode.theta + normal, -np.sum(normal**2, axis=1) / 2
    if len(mode.theta):
        precision = mode.objective.precision(mode.theta)
        try:
            theta = mode.theta + solve_triangular(cholesky(precision), normal.T).T
        except LinAlgError:
            theta = mode.theta + normal @ inverse_root(precision, 1.0)
            facts["optimiser_converged"] = False
    if problem.conjugate:
        return Draws(problem, theta, None, facts=facts, log_proposal=log_proposal)

    weights, failures = rng.standard_normal((draws, *problem.weights_shape)), 0
    log_proposal -= np.sum(weights**2, axis=(1, 2)) / 2
    for i, latent in enumerate(bar("Latent curves", _latents(mode, theta), draws, show)):
        failures += not latent.converged
        latent = latent if np.isfinite(latent.log_marginal) else mode.latent
        weights[i] = latent.draw(weights[i])
        log_proposal[i] -= latent.log_volume
    facts["newton_converged"] = failures <= draws / 100
    return Draws(problem, theta, weights, facts=facts, log_proposal=log_proposal)


def _latents(mode: Mode, theta: np.ndarray) -> Iterator[Conditional]:
    if len(mode.theta) == 0:
        yield from [mode.latent] * len(theta)
        return
    values, guesses = mode.problem.values(theta), _predicted_modes(mode, theta)
    at_once = 1 + _NUMBERS_AT_ONCE // mode.latent.root.size
    for start in range(0, len(theta), at_once):
        some = slice(start, start + at_once)
        # Newton's method converges quadratically, so its last step ends far closer than this.
        yield from conditionals(mode.problem, values[some], guesses[some], tolerance=0.05)


def _predicted_modes(mode: Mode, theta: np.ndarray) -> np.ndarray:
    """The weights' mode at each θ to first order, for Newton's method to start from."""
    size, weights = len(mode.theta), mode.latent.mean
    pull = (theta - mode.theta) @ mode.objective.joint_precision(mode.theta)[:size, size:]
    covariance = mode.latent.root @ mode.latent.root.mT
    return weights - np.einsum("cjk,dck->dcj", covariance, pull.reshape(-1, *weights.shape), order="C")
