"""A Gaussian about the mode of the marginal posterior, with the latent curve found again for each draw."""

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from tfgp.inference.draws import Draws
from tfgp.inference.hessians import power
from tfgp.inference.mode import find_mode
from tfgp.inference.target import Target
from tfgp.progress import bar


@np.errstate(all="ignore")
def fit(
    target: Target, rng: np.random.Generator, show: bool | None, draws: int = 1000, starts: int | None = None
) -> Draws:
    mode = find_mode(target, True, starts, rng, show)
    objective, normal = mode.objective, rng.standard_normal((draws, target.size))
    facts = {"optimiser_converged": mode.converged, "mode_trusted": mode.trusted}
    theta, log_proposal = mode.theta + normal, -np.sum(normal**2, axis=1) / 2
    if target.size:
        precision = objective.precision(mode.theta)
        try:
            theta = mode.theta + solve_triangular(cholesky(precision), normal.T).T
        except LinAlgError:
            theta = mode.theta + normal @ power(precision, -0.5, 1.0)
            facts["optimiser_converged"] = False

    positions, weights = theta, None
    if (laplace := objective.laplace) and (at_mode := objective.latent):
        weights, failures = rng.standard_normal((draws, *target.weights_shape)), 0
        log_proposal -= np.sum(weights**2, axis=(1, 2)) / 2
        for i in bar("Latent curves", range(draws), show=show):
            latent = laplace.conditional(theta[i], at_mode, tolerance=0.05) if target.size else at_mode
            failures += not latent.converged
            latent = latent if np.isfinite(latent.log_marginal) else at_mode
            weights[i] = latent.draw(weights[i])
            log_proposal[i] -= np.linalg.slogdet(latent.root)[1].sum()
        facts["newton_converged"] = failures <= draws / 100
        positions = target.joined(theta, weights)
    heights = np.array([target.density(x)[0] for x in positions])
    return Draws(theta, weights, stats={"lp": heights, "log_importance": heights - log_proposal}, facts=facts)
