"""The migration of format 1, whose fits are of the paper's model and hold weights in place of curves.

The basis that those weights belong to is therefore fixed here, and must not follow changes in `models`.
"""

import json
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import xarray as xr

from tfgp.errors import InputError
from tfgp.models.latent import KERNEL_PARAMETERS, Basis, FourierBasis, NodeBasis
from tfgp.models.specification import Specification
from tfgp.ops.fourier import frequencies_needed
from tfgp.ops.graphs import double_precision, for_draws
from tfgp.ops.grid import Grid
from tfgp.results.assembly import LATENT_DIMS, by_chain, curves_group

_NOT_PARAMETERS = ("activity", "effect", "standardised", "weights")
_ALTERED = "The draws in this file do not belong to its model, so it was altered. Fit again."


def settings(saved: dict[str, Any]) -> dict[str, Any]:
    """A network's targets could drift, unless offsets were turned off."""
    drifts = isinstance(saved["targets"], dict) and saved["offsets"] is not False
    offsets = ("drift" if saved["offsets"] is None else "all and drift") if drifts else saved["offsets"]
    return saved | {"paper": True, "period": None, "offsets": offsets}


def migrate(tree: xr.DataTree, spec: Specification) -> xr.DataTree:
    old, posterior = tree["latent"], tree["posterior"].to_dataset()
    names = [str(n) for n in posterior.data_vars if n not in _NOT_PARAMETERS and "_prior_" not in str(n)]
    sizes = [posterior[name][0, 0].size for name in names]
    if sum(sizes) != old.sizes["entry"]:
        raise InputError(_ALTERED)
    values = dict(zip(names, np.split(old["values"].to_numpy(), np.cumsum(sizes)[:-1], axis=1), strict=True))
    weights, scale = (np.concatenate(old[name].to_numpy()) for name in ("weights", "scale"))
    resolution, chains = json.loads(tree.attrs["facts"])["resolution"], old.sizes["chain"]
    grid, latent = _latent(spec, resolution, values, weights)
    groups = {name: node.to_dataset() for name, node in tree.children.items() if name != "latent"}
    groups["curves"] = curves_group(chains, grid, latent / scale[:, :, None, None], None)

    for name in ("decay", *spec.motif.rates):
        posterior[name.replace("decay", "half_life")] = np.log(2) / posterior[name]
    if "mode" in groups:
        weights, own_scale = (groups["mode"][name].to_numpy()[None] for name in ("weights", "scale"))
        at_mode = _latent(spec, resolution, values, weights)[1][0] / own_scale[0, :, None, None]
        mode = posterior[[*names, "effect"]].isel(chain=0, draw=0, drop=True)
        groups["mode"] = mode.assign(latent=(LATENT_DIMS, at_mode))
        # Each curve is at unit RMS, so each has its own sensitivities.
        gains = values["sensitivity"] * scale[:, spec.design.link_tf]
        posterior["sensitivity"] = posterior["sensitivity"].dims, gains[None]
    elif priors := _log_priors(tree, spec):
        groups["log_prior"] = by_chain(chains, {name: ((), x) for name, x in priors.items()}, {})
    unwanted = ["standardised", "standardised_of", "weights", *(n for n in posterior if "_prior_" in str(n))]
    groups["posterior"] = posterior.drop_vars(unwanted, errors="ignore")
    sampled = 0 if spec.conjugate else weights[0].size - int((spec.feature_scales == 0).sum())
    own = sum(
        x[0, 0].size for name, x in posterior.items() if name == "standardised" or "_prior_" in str(name)
    )
    facts = json.loads(tree.attrs["facts"]) | {"dimensions": own + sampled}
    return xr.DataTree.from_dict(groups | {"/": xr.Dataset(attrs={"facts": json.dumps(facts)})})


def _basis(spec: Specification, resolution: dict[str, Any]) -> tuple[Basis, Grid]:
    """The basis, and a grid that holds its curves to eight digits."""
    design, kernel, linear = spec.design, spec.settings.kernel, spec.motif.response is None
    shortest, graded = (
        max(resolution["shortest"], design.span / 200),
        bool(spec.motif.rates) or kernel == "mlp",
    )
    width, order = (shortest * (1.6 if linear else 0.9), 6) if kernel == "se" else (shortest * 0.6, 3)
    grid = Grid.through(design.mrna.elapsed, width, order, graded).split(resolution["panels"])
    fine = Grid(grid.split(4 if kernel == "se" else 2).edges, 6)
    if kernel != "se":
        return NodeBasis(grid, kernel, design.start), fine
    reach = 0.0 if linear else 2.5 * shortest
    return FourierBasis(
        fine, frequencies_needed(design.span, shortest, 7.0 * resolution["features"], reach), reach
    ), fine


@double_precision()
def _latent(
    spec: Specification, resolution: dict[str, Any], values: dict[str, np.ndarray], weights: np.ndarray
) -> tuple[Grid, np.ndarray]:
    (basis, fine), free = _basis(spec, resolution), spec.feature_scales[:, 0]
    scales, w = {name: pt.dvector() for name in KERNEL_PARAMETERS if name in values}, pt.dmatrix()
    features = basis.grid.interpolation(fine.nodes) @ basis.features(scales)
    own_weights = weights.reshape(len(weights), len(free), len(spec.design.tfs), -1).copy()
    if own_weights.shape[3] != basis.rank:
        raise InputError(_ALTERED)
    own_weights[:, :, :, 0] *= free[:, None]
    curves = []
    for tf in range(len(spec.design.tfs)):
        draws = {scales[name]: values[name][:, [tf]] for name in scales} | {w: own_weights[:, :, tf]}
        unit, from_start = for_draws([features @ w.T, features[:, 0] / features[0, 0]], draws)
        pinned = from_start[:, :, None] * (1 - free) * (spec.settings.latent_start or 0)
        curves.append(values["amplitude"][:, tf, None, None] * unit + pinned)
    return fine, np.stack(curves, axis=1)


def _log_priors(tree: xr.DataTree, spec: Specification) -> dict[str, np.ndarray]:
    """By parameter. The user's own distributions share one term."""
    posterior, total = tree["posterior"], tree["sample_stats"].get("log_prior")
    priors, squares = {}, np.zeros((posterior.sizes["chain"] * posterior.sizes["draw"], 0))
    if "standardised" in posterior:
        squares = np.concatenate(posterior["standardised"].to_numpy()) ** 2
        owner = pd.Index(posterior["standardised_of"].to_numpy()).str.split("[").str[0]
        priors = {
            name: -squares[:, owner == name].sum(axis=1) / 2 for name in spec.parameters if name in owner
        }
    for name in posterior.data_vars:
        if "_prior_" in str(name) and total is not None:
            priors[str(name).partition("_prior_")[0]] = total.to_numpy().ravel() + squares.sum(axis=1) / 2
    return priors
