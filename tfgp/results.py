"""From a method's draws to an ArviZ `DataTree` in the user's units.

Groups: `posterior`, `sample_stats`, `log_likelihood` and `observed_data` are as ArviZ expects. `latent` holds
the draws as the equations use them, before the activity is normalised, and `mode` a point estimate's.
"""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from tfgp.curves import Curves
from tfgp.inference.draws import Draws
from tfgp.models import programs
from tfgp.models.design import Design
from tfgp.models.problem import Problem
from tfgp.models.pymc_model import OBSERVED, STANDARDISED, WEIGHTS

_MOST_POINTWISE = 5_000_000
_BY_CURVE = ("latent_curve", "feature")

type _Variables = dict[
    str, tuple[tuple[str, ...], np.ndarray]
]  # dimensions, and an array with draws in front


class _Summary(NamedTuple):
    """By draw, before the activity is normalised. A point estimate has one row of effects."""

    weights: np.ndarray
    activity: np.ndarray  # (draws, TFs, times, curves)
    effect: np.ndarray
    scale: np.ndarray
    parameter_scale: np.ndarray  # for each row of the parameters
    groups: dict[str, xr.Dataset]  # those that only this kind of fit has


def assemble(
    draws: Draws, facts: dict[str, Any], rng: np.random.Generator, pointwise: bool | None
) -> xr.DataTree:
    problem = draws.problem
    values, log_prior, *free = problem.function_of_theta(programs.parameters)(draws.theta)
    if draws.mode_weights is None:
        summary = _of_draws(draws, values, log_prior, rng, pointwise)
    else:
        summary = _of_estimate(problem, values, draws.mode_weights, draws.weights)
    latent = {WEIGHTS: (_BY_CURVE, summary.weights), "scale": (("source",), summary.scale)}
    groups = {
        "posterior": _by_chain(draws.chains, *_posterior(problem, summary, values, free)),
        "latent": _by_chain(draws.chains, latent).assign(values=(("sample", "entry"), values)),
        "observed_data": observed_data(problem.design),
    }
    tree = xr.DataTree.from_dict(groups | summary.groups)
    facts = facts | draws.facts | {"resolution": asdict(problem.resolution)}
    tree.attrs["facts"] = json.dumps(facts, default=lambda x: x.item())
    return tree


def _of_draws(
    draws: Draws, values: np.ndarray, log_prior: np.ndarray, rng: np.random.Generator, pointwise: bool | None
) -> _Summary:
    problem, weights, builder = draws.problem, draws.weights, programs.summarise
    if weights is None:
        weights, builder = (
            rng.standard_normal((len(values), *problem.weights_shape)),
            programs.draw_and_summarise,
        )
    observations = len(problem.design.value)
    pointwise = len(values) * observations <= _MOST_POINTWISE if pointwise is None else pointwise
    outputs = problem.function(builder)(values, weights, keep=5 if pointwise else 4)
    weights, activity, effect, total, *terms = outputs
    stats = {"log_prior": log_prior, **_densities(draws, total + log_prior, weights), **draws.stats}
    groups = {"sample_stats": _by_chain(draws.chains, {name: ((), x) for name, x in stats.items()})}
    if pointwise:
        labels = {"observation": np.arange(observations)}
        groups["log_likelihood"] = _by_chain(draws.chains, {OBSERVED: (("observation",), terms[0])}, labels)
    scale = _scale(problem, activity, effect)
    return _Summary(weights, activity, effect, scale, scale, groups)


def _of_estimate(problem: Problem, values: np.ndarray, mode: np.ndarray, weights: Any) -> _Summary:
    """The parameters are reported at the scale of the most probable curve."""
    (activity,) = problem.function(programs.activity)(values[0], np.concatenate([mode[None], weights]))
    effect = problem.function(programs.summarise)(values, mode)[2]
    scale = _scale(problem, activity, effect)
    group = xr.Dataset({WEIGHTS: (_BY_CURVE, mode), "scale": ("source", scale[0])})
    return _Summary(weights, activity[1:], effect, scale[1:], scale[:1], {"mode": group})


def _posterior(
    problem: Problem, summary: _Summary, values: np.ndarray, free: list[np.ndarray]
) -> tuple[_Variables, dict[str, Any]]:
    """The group's variables and coordinates."""
    design, table = problem.design, problem.table
    variables, coords = _named_parameters(problem, _rescaled(problem, values, summary.parameter_scale))
    axes = {"tf": design.tfs, **curve_labels(design)}
    several = {dim: labels for dim, labels in axes.items() if len(labels) > 1}
    sampled = np.searchsorted(design.elapsed, design.since_start(design.times))
    shown = (summary.activity / summary.scale[:, :, None, None]).swapaxes(2, 3)[..., sampled]
    variables["activity"] = (*several, "time"), shown.reshape(len(shown), *map(len, several.values()), -1)
    signs = np.sign(summary.parameter_scale[:, design.link_tf])
    variables["effect"] = variables["sensitivity"][0], summary.effect * signs

    # The PyMC model's own free variables, so that its predictive sampling works from this trace.
    names = [own.name for own in table.own_distributions]
    if table.coordinates:
        names.insert(0, STANDARDISED)
        coords[f"{STANDARDISED}_of"] = [coordinate.name for coordinate in table.coordinates]
    variables |= {name: ((f"{name}_of",), x) for name, x in zip(names, free, strict=True)}
    if not problem.conjugate:
        variables[WEIGHTS] = _BY_CURVE, summary.weights
    return variables, coords | several | {"time": design.times}


def _by_chain(chains: int, variables: _Variables, coords: dict[str, Any] | None = None) -> xr.Dataset:
    """An array with one row holds for every draw."""
    total = max(len(x) for _, x in variables.values())
    shape = chains, total // chains
    shaped = {
        name: (
            ("chain", "draw", *dims),
            np.broadcast_to(x, (total, *x.shape[1:])).reshape(shape + x.shape[1:]),
        )
        for name, (dims, x) in variables.items()
    }
    return xr.Dataset(shaped, {"chain": np.arange(chains), "draw": np.arange(shape[1]), **(coords or {})})


def curves_of(idata: xr.DataTree, problem: Problem) -> Curves:
    """The reverse of `assemble`, for what prediction needs."""
    latent, mode = idata["latent"], None
    values = latent["values"].to_numpy()
    if "mode" in idata.children:
        weights, scale = (idata["mode"][name].to_numpy()[None] for name in (WEIGHTS, "scale"))
        mode = Curves(problem, values, weights, scale)
    weights, scale = (np.concatenate(latent[name].to_numpy()) for name in (WEIGHTS, "scale"))
    return Curves(problem, values, weights, scale, mode)


def curve_labels(design: Design) -> dict[str, list]:
    """The dimension that tells curves apart, with its labels."""
    curves = design.curves
    if "replicate" not in curves:
        return {"condition": curves["condition"].tolist()}
    if curves["condition"].nunique() == 1:
        return {"replicate": curves["replicate"].tolist()}
    return {"curve": (curves["condition"] + " " + curves["replicate"].astype(str)).tolist()}


def observed_data(design: Design) -> xr.Dataset:
    samples = design.data.samples.iloc[design.sample]
    labels = {"gene": np.array(design.genes)[design.gene], "time": samples["time"].to_numpy()}
    labels |= {name: samples[name].to_numpy(str) for name in ("condition", "replicate")}
    coords = {f"observed_{name}": ("observation", x) for name, x in labels.items()}
    return xr.Dataset(
        {OBSERVED: ("observation", design.value)},
        coords | {"observation": np.arange(len(design.value))},
        {"time_unit": design.data.time_unit or ""},
    )


def _densities(draws: Draws, log_density: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    if not draws.problem.conjugate:
        log_density = log_density - np.sum(weights**2, axis=(1, 2)) / 2
    stats = {"lp": log_density}
    if draws.log_proposal is not None:
        stats["log_importance"] = log_density - draws.log_proposal
    return stats


def normalised_tfs(problem: Problem) -> np.ndarray:
    """Which TFs have an activity whose scale nothing pins."""
    design, gains = problem.design, problem.table.of("sensitivity")
    pins = np.array([gain.is_fixed and gain.prior.offset != 0 for gain in gains])
    pinned = np.bincount(design.link_tf, pins) > 0
    return ~pinned & problem.motif.scale_free & (not problem.form.shifted)


def _scale(problem: Problem, activity: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """What each draw's activity is divided by, (draws, TFs), for unit RMS and the stated sign."""
    design = problem.design
    scale = np.ones(activity.shape[:2])
    has_own_prior = np.array([not (e.is_default or e.is_fixed) for e in problem.table.of("sensitivity")])
    for tf in np.flatnonzero(normalised_tfs(problem)):
        scale[:, tf] = np.sqrt(np.mean(activity[:, tf, design.sampled] ** 2, axis=1))
        links = design.link_tf == tf
        if not has_own_prior[links].any():
            # f and -f fit alike. Turn all draws one way, then the way in which most targets move as listed.
            own = np.tanh(effect[:, links])  # so that no one wild draw or gene decides
            pattern = np.linalg.eigh(own.T @ own)[1][:, -1]
            sign = np.where(own @ pattern < 0, -1, 1)
            typical = np.median(own * sign[:, None], axis=0)
            vote = design.link_sign[links] @ (typical * np.abs(typical))
            scale[:, tf] *= sign * (-1 if vote < 0 else 1)
    return np.where(scale == 0, 1, scale)


def _rescaled(problem: Problem, values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    reported, slices = values.copy(), problem.table.slices
    reported[:, slices["sensitivity"]] *= scale[:, problem.design.link_tf]
    reported[:, slices["amplitude"]] /= np.abs(scale)
    return reported


def _named_parameters(problem: Problem, values: np.ndarray) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays, coords = {}, {}
    for name, parameter in problem.table.parameters.items():
        own = values[:, problem.table.slices[name]]
        arrays[name] = ((parameter.dim,), own) if parameter.dim else ((), own[:, 0])
        if parameter.dim:
            coords[parameter.dim] = pd.Index(parameter.labels, dtype=object)
    return arrays, coords
