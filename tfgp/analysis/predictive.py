"""Replicated data from the prior or the posterior, and the real data with the offsets taken out."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from tfgp.curves import Curves
from tfgp.data.timecourse import replicate_labels
from tfgp.inference.draws import Draws
from tfgp.models import programs
from tfgp.models.observation import OBSERVATIONS
from tfgp.models.problem import Problem
from tfgp.models.pymc_model import OBSERVED
from tfgp.results import assemble, curves_of

if TYPE_CHECKING:
    from tfgp.fit import Fit

_NUMBERS_AT_ONCE = 1_000_000


def _replicated(curves: Curves, like: xr.DataTree, rng: np.random.Generator) -> xr.Dataset:
    problem, count = curves.problem, len(curves.weights)
    moments, random = problem.function(programs.observation_moments), OBSERVATIONS[problem.form.kind].random
    draws = np.empty((count, len(problem.design.value)))
    for some in np.array_split(np.arange(count), 1 + draws.size // _NUMBERS_AT_ONCE):
        draws[some] = random(*curves.subset(some).evaluate(moments)[:3], rng=rng, size=None)
    sizes, coords = like["latent"].sizes, {**like["latent"].coords, **like["observed_data"].coords}
    shaped = np.reshape(draws, (sizes["chain"], sizes["draw"], -1))
    return xr.Dataset({OBSERVED: (("chain", "draw", "observation"), shaped)}, coords)


def posterior_predictive(fit: "Fit", seed: int) -> xr.Dataset:
    return _replicated(fit.curves, fit.idata, np.random.default_rng(seed))


def prior_predictive(problem: Problem, draws: int, seed: int | None) -> xr.DataTree:
    rng = np.random.default_rng(seed)
    theta = programs.prior_draws(problem.form, problem.table, problem.arrays, draws, rng)
    weights = rng.standard_normal((draws, *problem.weights_shape))
    tree = assemble(Draws(problem, theta, weights), {}, rng, pointwise=False)
    groups = {"prior": tree["posterior"].to_dataset(), "observed_data": tree["observed_data"].to_dataset()}
    return xr.DataTree.from_dict(
        groups | {"prior_predictive": _replicated(curves_of(tree, problem), tree, rng)}
    )


def corrected_observations(fit: "Fit") -> pd.DataFrame:
    design = fit.model.problem.design
    samples, values = design.data.samples.iloc[design.sample], design.normalised
    if "offset" in fit.model.problem.table.parameters:
        unwanted = design.offsets.nuisances
        coefficients = fit.params["offset"].to_numpy().reshape(len(design.genes), -1)
        offset = coefficients[:, unwanted] @ design.offsets.matrix.to_numpy()[:, unwanted].T
        values = values - offset if design.data.kind == "gaussian" else values / np.exp(offset)
    table = {
        "gene": np.array(design.genes)[design.gene],
        "condition": samples["condition"].to_numpy(),
        "replicate": replicate_labels(samples["replicate"]),
        "time": samples["time"].to_numpy(),
        "value": values[design.gene, design.sample],
        "sd": np.where(design.sd > 0, design.sd, np.nan),
    }
    return pd.DataFrame(table).iloc[np.lexsort([design.sample, design.gene])].reset_index(drop=True)
