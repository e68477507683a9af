"""Judging and correcting an approximation by its importance weights (Yao et al. 2018; Vehtari et al. 2024)."""

import json

import numpy as np
import xarray as xr

from tfgp.errors import InputError

USABLE_K = 0.7


def _smoothed(idata: xr.DataTree) -> tuple[np.ndarray, float] | None:
    if "sample_stats" not in idata.children or "log_importance" not in idata["sample_stats"]:
        return None
    log_ratios = np.nan_to_num(
        idata["sample_stats"]["log_importance"].to_numpy().ravel(), nan=-np.inf, neginf=-1e300
    )
    if np.ptp(log_ratios) < 1e-3:
        return np.zeros_like(log_ratios), 0.0  # exact: the weights have no tail to fit
    if len(log_ratios) < 100:
        return log_ratios, np.inf
    from arviz_stats.base import array_stats  # slow to import, and maximum likelihood never needs it

    with np.errstate(over="ignore"):
        log_weights, k = array_stats.psislw(-log_ratios)  # it negates its input
    return log_weights, float(k)


def pareto_k(idata: xr.DataTree) -> float | None:
    smoothed = _smoothed(idata)
    return None if smoothed is None else smoothed[1]


def resample(idata: xr.DataTree, seed: int) -> xr.DataTree:
    smoothed = _smoothed(idata)
    if smoothed is None:
        raise InputError("Only a Laplace or variational fit can be resampled, and only once.")
    log_weights, k = smoothed
    if not k <= USABLE_K:
        raise InputError(
            f"Pareto k is {k:.2f}, above {USABLE_K}, so a few draws would take all the weight. Use fit('nuts')."
        )
    weights = np.exp(log_weights - log_weights.max())
    chosen = np.random.default_rng(seed).choice(len(weights), len(weights), p=weights / weights.sum())
    groups = {}
    for name, node in idata.children.items():
        group = node.to_dataset().drop_vars("log_importance", errors="ignore")
        group = group.isel(draw=chosen, missing_dims="ignore")
        groups[name] = group.assign_coords(draw=np.arange(len(chosen))) if "draw" in group.dims else group
    tree = xr.DataTree.from_dict(groups)
    effective = weights.sum() ** 2 / np.sum(weights**2)
    tree.attrs["facts"] = json.dumps(json.loads(idata.attrs["facts"]) | {"resampled_ess": effective})
    return tree
