"""The draws of a fit that genes are ranked against."""

from typing import TYPE_CHECKING

import numpy as np

from tfgp.curves import Curves
from tfgp.inference.latent import conditional

if TYPE_CHECKING:
    from tfgp.fit import Fit

_DRAWS = 96
_REFITS = 6  # draws of the parameters at which the activity is inferred again without some genes


def posterior_draws(fit: "Fit") -> Curves:
    curves = fit.curves
    kept = curves.thinned(_DRAWS)
    values = np.array([curves.values_of(draw) for draw in kept])
    return Curves(curves.problem, values, curves.weights[kept], curves.scale[kept])


def draws_without(draws: Curves, genes: np.ndarray, seed: int) -> Curves:
    """The activity inferred again, with these targets of the fit given no say in it."""
    problem, rng, kept = draws.problem, np.random.default_rng(seed), draws.thinned(_REFITS)
    values, copies = draws.values[kept], _DRAWS // _REFITS
    sensitivity = values[:, problem.table.slices["sensitivity"]]
    sensitivity[:, np.isin(problem.design.link_gene, genes)] = 0
    weights = [
        conditional(problem, own, start, 1e-4).draw(rng.standard_normal((copies, *problem.weights_shape)))
        for own, start in zip(values, draws.weights[kept], strict=True)
    ]
    scale = draws.scale[kept].repeat(copies, 0)
    return Curves(problem, values.repeat(copies, 0), np.concatenate(weights), scale)
