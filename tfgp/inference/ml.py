"""The paper's estimator: the parameters that maximise the marginal likelihood."""

import numpy as np

from tfgp.inference.draws import Draws, Estimate
from tfgp.inference.hessians import power
from tfgp.inference.mode import find_mode
from tfgp.inference.target import Target


@np.errstate(all="ignore")
def fit(
    target: Target,
    rng: np.random.Generator,
    show: bool | None,
    draws: int = 4000,
    starts: int | None = None,
    start_from: np.ndarray | None = None,
) -> Draws:
    """`draws` are of the latent curve alone. `start_from` is by default the only start."""
    starts = starts if start_from is None else starts or 1
    mode = find_mode(target, False, starts, rng, show, start_from, tolerance=1e-4)
    objective = mode.objective
    theta = np.clip(mode.theta, objective.lowest, objective.highest)
    facts = {"optimiser_converged": mode.converged, "mode_trusted": mode.trusted}
    normal = np.concatenate(
        [np.zeros((1, *target.weights_shape)), _balanced_normal(draws, target.weights_shape)]
    )
    if objective.laplace is None:
        weights = target.conditional_weights(theta[None], normal)[0]
    else:
        latent = objective.laplace.conditional(theta, objective.latent)
        weights, facts["newton_converged"] = latent.draw(normal), latent.converged
    root = power(objective.precision(mode.theta), -0.5, 1e-8) if objective.flat.any() else None
    at_bound = (theta < objective.lowest + 1e-3) | (theta > objective.highest - 1e-3)
    return Draws(theta[None], weights[1:], facts=facts, estimate=Estimate(weights[0], root, at_bound))


def _balanced_normal(draws: int, shape: tuple[int, ...]) -> np.ndarray:
    """The same numbers for every seed, since a point estimate's band is not random; symmetric about zero."""
    half = np.random.default_rng(0).standard_normal((shape[0], (draws + 1) // 2, shape[1]))
    if half.shape[1] > 2 * shape[1]:
        half = half @ np.linalg.inv(np.linalg.cholesky(half.mT @ half / half.shape[1])).mT
    return np.stack([half, -half], axis=2).reshape(shape[0], -1, shape[1])[:, :draws].swapaxes(0, 1)
