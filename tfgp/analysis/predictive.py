"""Replicated data from the prior or the posterior."""

import numpy as np
import pymc as pm
import xarray as xr

from tfgp.models.distributions import as_observed, count_shape
from tfgp.models.specification import Specification
from tfgp.ops.graphs import double_precision
from tfgp.results.assembly import observed_data
from tfgp.results.posterior import Posterior


def posterior_predictive(fit: Posterior, seed: int) -> xr.Dataset:
    """Each gene keeps the departure that the data show. PyMC's own sampling would draw a new one."""
    rng, curves, sizes, variables = np.random.default_rng(seed), fit.curves, fit.idata["posterior"].sizes, {}
    for layer in fit.design.layers:
        mean, variance, noise = curves.moments(layer, curves.departure_effects(layer))
        if layer.kind == "counts" and fit.spec.settings.paper:
            draws = rng.poisson(rng.gamma(count_shape(noise), mean / count_shape(noise))).astype(float)
        else:
            draws = as_observed(layer.kind, rng.normal(mean, np.sqrt(variance)))
        dims = "chain", "draw", f"{layer.assay.prefix}observation"
        variables[layer.assay.name] = dims, draws.reshape(sizes["chain"], sizes["draw"], -1)
    return xr.Dataset(variables, {**fit.idata["curves"].coords, **fit.idata["observed_data"].coords})


@double_precision()
def prior_predictive(spec: Specification, model: pm.Model, draws: int, seed: int | None) -> xr.DataTree:
    names = [variable.name for variable in (*model.basic_RVs, *model.deterministics)]
    options = {"random_seed": seed, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with np.errstate(all="ignore"):
        tree = pm.sample_prior_predictive(draws, model, var_names=names, **options)
    for name in model.data_vars:  # what is fixed is listed as it is in a posterior
        tree["prior"][name.name] = tree["constant_data"][name.name].expand_dims(
            chain=[0], draw=np.arange(draws)
        )
    tree["observed_data"] = observed_data(spec.design)
    return tree
