"""From a method's draws to an ArviZ `DataTree` in the user's units.

Groups: `posterior`, `sample_stats`, `log_likelihood` and `observed_data` are as ArviZ expects. `latent` holds
the draws as the equations use them, before the activity is normalised, and `mode` a point estimate's.
"""

import json
from dataclasses import asdict
from typing import Any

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


def assemble(
    draws: Draws, facts: dict[str, Any], rng: np.random.Generator, pointwise: bool | None
) -> xr.DataTree:
    problem, design = draws.problem, draws.problem.design
    of_theta = problem.function_of_theta(programs.parameters)
    values, log_prior, *free = map(
        np.array, zip(*map(of_theta, np.ascontiguousarray(draws.theta)), strict=True)
    )
    if draws.mode_weights is None:
        pointwise = len(values) * len(design.value) <= _MOST_POINTWISE if pointwise is None else pointwise
        weights, activity, effect, total, terms = _summarise_draws(
            problem, values, draws.weights, rng, pointwise
        )
        scale = _scale(problem, activity, effect)
        reported, effect = _rescaled(problem, values, scale), effect * np.sign(scale[:, design.link_tf])
        stats = {"log_prior": log_prior, **_densities(draws, total + log_prior, weights), **draws.stats}
        extra: dict[str, xr.Dataset] = {}
    else:
        weights, terms, stats = draws.weights, None, {}  # type: ignore[assignment]
        unscaled = Curves(
            problem, values, np.concatenate([draws.mode_weights[None], weights]), np.ones((1, 1))
        )
        activity = unscaled.activity(design.start + design.elapsed).swapaxes(2, 3)
        effect = _summarise_draws(problem, values, draws.mode_weights[None], rng, False)[2]
        scale = _scale(problem, activity, effect)
        reported = _rescaled(problem, values, scale[:1])
        extra = {
            "mode": xr.Dataset(
                {WEIGHTS: (("latent_curve", "feature"), draws.mode_weights), "scale": ("source", scale[0])}
            )
        }
        effect, activity, scale = effect * np.sign(scale[:1, design.link_tf]), activity[1:], scale[1:]

    shape = (draws.chains, len(weights) // draws.chains)

    def dataset(
        arrays: dict[str, tuple[tuple[str, ...], np.ndarray]], coords: dict | None = None
    ) -> xr.Dataset:
        variables = {
            name: (
                ("chain", "draw", *dims),
                np.broadcast_to(x, (len(weights), *x.shape[1:])).reshape(*shape, *x.shape[1:]),
            )
            for name, (dims, x) in arrays.items()
        }
        return xr.Dataset(
            variables, {"chain": np.arange(shape[0]), "draw": np.arange(shape[1]), **(coords or {})}
        )

    posterior, coords = _named_parameters(problem, reported)
    shown = (activity / scale[:, :, None, None]).swapaxes(2, 3)[
        ..., np.searchsorted(design.elapsed, design.since_start(design.times))
    ]
    axes = {"tf": design.tfs, **curve_labels(design)}
    several = {dim: labels for dim, labels in axes.items() if len(labels) > 1}
    posterior["activity"] = (*several, "time"), shown.reshape(len(shown), *map(len, several.values()), -1)
    posterior["effect"] = posterior["sensitivity"][0], effect
    # The PyMC model's own free variables, so that its predictive sampling works from this trace.
    names = [STANDARDISED] * bool(problem.table.coordinates) + [
        own.name for own in problem.table.own_distributions
    ]
    posterior |= {name: ((f"{name}_of",), x) for name, x in zip(names, free, strict=True)}
    if problem.table.coordinates:
        coords[f"{STANDARDISED}_of"] = [coordinate.name for coordinate in problem.table.coordinates]
    by_curve = ("latent_curve", "feature"), weights
    if not problem.conjugate:
        posterior[WEIGHTS] = by_curve

    latent = dataset({WEIGHTS: by_curve, "scale": (("source",), scale)})
    groups = {
        "posterior": dataset(posterior, coords | several | {"time": design.times}),
        "latent": latent.assign(values=(("sample", "entry"), values)),
        "observed_data": observed_data(design),
        **extra,
    }
    if stats:
        groups["sample_stats"] = dataset({name: ((), x) for name, x in stats.items()})
    if terms is not None:
        groups["log_likelihood"] = dataset(
            {OBSERVED: (("observation",), terms)}, {"observation": np.arange(terms.shape[1])}
        )
    tree = xr.DataTree.from_dict(groups)
    tree.attrs["facts"] = json.dumps(
        facts | draws.facts | {"resolution": asdict(problem.resolution)}, default=lambda x: x.item()
    )
    return tree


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


def _summarise_draws(
    problem: Problem,
    values: np.ndarray,
    weights: np.ndarray | None,
    rng: np.random.Generator,
    pointwise: bool,
) -> list:
    summarise = problem.function(programs.draw_and_summarise if weights is None else programs.summarise)
    weights = rng.standard_normal((len(values), *problem.weights_shape)) if weights is None else weights
    with np.errstate(all="ignore"):
        rows = [summarise(v, w)[: 5 if pointwise else 4] for v, w in zip(values, weights, strict=True)]
    return [*map(np.array, zip(*rows, strict=True)), *[None] * (not pointwise)]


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
