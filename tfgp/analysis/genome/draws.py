"""The draws of a fit that genes are ranked against."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tfgp.curves import Curves
from tfgp.inference.latent import conditionals

if TYPE_CHECKING:
    from tfgp.fit import Fit

_DRAWS = 96
_REFITS = 6  # draws of the parameters at which the activity is inferred again without some genes


def posterior_draws(fit: "Fit") -> Curves:
    """With a row of values for each draw, also if they are a point estimate."""
    draws = fit.curves.thinned(_DRAWS)
    return replace(
        draws, values=np.broadcast_to(draws.values, (len(draws.weights), draws.values.shape[1])), mode=None
    )


def draws_without(draws: Curves, genes: np.ndarray, seed: int) -> Curves:
    """The activity inferred again, with these targets of the fit given no say in it."""
    problem, rng, kept = draws.problem, np.random.default_rng(seed), draws.thinned(_REFITS)
    values, copies = kept.values.copy(), _DRAWS // _REFITS
    sensitivity = values[:, problem.table.slices["sensitivity"]]
    sensitivity[:, np.isin(problem.design.link_gene, genes)] = 0
    latents = conditionals(problem, values, kept.weights, 1e-4)
    weights = [latent.draw(rng.standard_normal((copies, *problem.weights_shape))) for latent in latents]
    scale = kept.scale.repeat(copies, 0)
    return Curves(problem, values.repeat(copies, 0), np.concatenate(weights), scale)
