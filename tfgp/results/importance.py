"""Judging and correcting an approximation by its importance weights (Yao et al. 2018; Vehtari et al. 2024)."""

import json

import numpy as np
import xarray as xr
from scipy.special import logsumexp, softmax

from tfgp.errors import InputError

USABLE_K = 0.7
_FEWEST_EFFECTIVE = 100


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


def activity_shift(idata: xr.DataTree, logged: bool) -> float | None:
    """The most that the weights move the activity's mean, in its SDs.

    They are first flattened until they are worth a hundred draws, so that chance moves it little. The shift is then
    less than the approximation's true error, but it can be read even where Pareto k is high.
    """
    if (smoothed := _smoothed(idata)) is None or len(smoothed[0]) < 2 * _FEWEST_EFFECTIVE:
        return None
    log_weights, draws = smoothed[0], idata["posterior"]["activity"].to_numpy().reshape(len(smoothed[0]), -1)
    log_weights = np.maximum(log_weights, log_weights.max() - 1e6)
    while (weights := softmax(log_weights)) @ weights > 1 / _FEWEST_EFFECTIVE:
        log_weights = 0.8 * log_weights
    draws = np.log(draws) if logged else draws
    sd = draws.std(axis=0)
    return float(np.max(np.abs(weights @ draws - draws.mean(axis=0)) / (sd + 1e-6 * sd.max() + 1e-300)))


def leave_one_out(log_likelihood: np.ndarray) -> float:
    """The log density of each observation given the others, summed, from (chains, draws, observations)."""
    from arviz_stats.base import array_stats

    terms = log_likelihood.reshape(-1, log_likelihood.shape[2]).T
    log_weights, varies = np.full(terms.shape, -np.log(terms.shape[1])), np.ptp(terms, axis=1) > 1e-9
    if varies.any():
        log_weights[varies] = array_stats.psislw(terms[varies])[0]
    return float(logsumexp(log_weights + terms, axis=1).sum())


def resample(idata: xr.DataTree, seed: int) -> xr.DataTree:
    smoothed = _smoothed(idata)
    if smoothed is None:
        raise InputError(
            "Only a Laplace or variational fit that has a `pareto_k` can be resampled, and only once. "
            "The default model's 'laplace' has none, since it corrects its own draws."
        )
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
