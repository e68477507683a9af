"""From a method's draws to an ArviZ `DataTree`, by evaluating the PyMC model's own variables."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from tfgp.inference.draws import Draws, Estimate
from tfgp.inference.target import Target
from tfgp.models.design import Design
from tfgp.models.layer import MRNA
from tfgp.models.specification import Specification
from tfgp.ops.grid import Grid

LATENT_DIMS = ("latent_tf", "node", "latent_curve")
_MOST_POINTWISE = 5_000_000
# A standard error of 1.5 in the logarithm makes a 95% interval that spans a factor of 360.
_UNBOUNDED_ERROR = 1.5


def assemble(
    spec: Specification,
    target: Target,
    draws: Draws,
    facts: dict[str, Any],
    rng: np.random.Generator,
    pointwise: bool | None,
) -> xr.DataTree:
    model, structure, theta, weights, terms = target.model, target.structure, draws.theta, draws.weights, None
    if pointwise is None:
        pointwise = len(theta) * len(spec.design.mrna.value) <= _MOST_POINTWISE
    if weights is None:
        weights, terms = target.conditional_weights(
            theta, rng.standard_normal((len(theta), *target.weights_shape))
        )
    fixed = [variable for variable in model.data_vars if variable.name in spec.parameters]
    rank = {name: i for i, name in enumerate(spec.parameters)}
    named = sorted(
        [*model.free_RVs, *model.deterministics, *fixed], key=lambda v: rank.get(v.name, len(rank))
    )
    *values, latent = target.evaluate([*named, structure.latent], theta, weights)

    def group(arrays: Mapping[str, np.ndarray]) -> xr.Dataset:
        return by_chain(
            draws.chains,
            {name: (_dims(model, name, x.ndim - 1), x) for name, x in arrays.items()},
            model.coords,
        )

    groups = {
        "posterior": group({variable.name: x for variable, x in zip(named, values, strict=True)}),
        "curves": curves_group(
            draws.chains, spec.basis.grid, latent, spec.spline.departures if spec.spline else None
        ),
        "observed_data": observed_data(spec.design),
    }
    if model.data_vars:
        data = {v.name: np.asarray(v.get_value())[None] for v in model.data_vars}
        groups["constant_data"] = by_chain(
            1, {n: (_dims(model, n, x.ndim - 1), x) for n, x in data.items()}, model.coords
        ).squeeze(["chain", "draw"], drop=True)
    facts = facts | draws.facts | {"added": target.added}
    if draws.estimate:
        *values, latent = target.evaluate([*named, structure.latent], theta, draws.estimate.weights[None])
        at_mode = {
            v.name: (_dims(model, v.name, x.ndim - 1), x[0]) for v, x in zip(named, values, strict=True)
        }
        groups["mode"] = xr.Dataset(at_mode | {"latent": (LATENT_DIMS, latent[0])})
        facts["limits"] = _limits(spec, target, theta[0], draws.estimate)
    else:
        if draws.stats:
            groups["sample_stats"] = group(draws.stats)
        if target.size:
            groups["log_prior"] = group(target.log_priors(theta, weights))
        if pointwise:
            terms = target.evaluate([structure.pointwise], theta, weights)[0] if terms is None else terms
            groups["log_likelihood"] = group({MRNA.name: terms})
    tree = xr.DataTree.from_dict(groups)
    tree.attrs["facts"] = json.dumps(facts, default=lambda x: x.item())
    return tree


def _dims(model: pm.Model, name: str, count: int) -> tuple[str, ...]:
    given = [*model.named_vars_to_dims.get(name, ()), *[None] * count][:count]
    return tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given))


def by_chain(
    chains: int, variables: Mapping[str, tuple[tuple[str, ...], np.ndarray]], coords: Mapping
) -> xr.Dataset:
    """Each variable is its dimensions and an array with the draws in front."""
    shaped = {
        name: (("chain", "draw", *dims), x.reshape(chains, len(x) // chains, *x.shape[1:]))
        for name, (dims, x) in variables.items()
    }
    dataset = xr.Dataset(shaped)
    labels = {dim: list(coords[dim]) for dim in dataset.dims if coords.get(dim) is not None}
    return dataset.assign_coords(labels | {dim: np.arange(dataset.sizes[dim]) for dim in ("chain", "draw")})


def curves_group(chains: int, grid: Grid, latent: np.ndarray, shapes: np.ndarray | None) -> xr.Dataset:
    group = by_chain(chains, {"latent": (LATENT_DIMS, latent)}, {}).assign(edges=("edge", grid.edges))
    if shapes is not None:
        group["departure_shapes"] = ("node", "departure_shape"), shapes
    return group.assign_attrs(order=grid.order)


def observed_data(design: Design) -> xr.Dataset:
    variables: dict[str, tuple] = {}
    coords: dict[str, tuple] = {}
    for layer in design.layers:
        samples, prefix = layer.data.samples.iloc[layer.sample], layer.assay.prefix
        labels = {"gene": np.array(layer.rows)[layer.row], "time": samples["time"].to_numpy()}
        labels |= {name: samples[name].to_numpy(str) for name in ("condition", "replicate")}
        dim = f"{prefix}observation"
        coords |= {f"{prefix}observed_{name}": (dim, x) for name, x in labels.items()}
        variables[layer.assay.name], coords[dim] = (dim, layer.value), (dim, np.arange(len(layer.value)))
    return xr.Dataset(variables, coords, {"time_unit": design.data.time_unit or ""})


def _limits(spec: Specification, target: Target, theta: np.ndarray, estimate: Estimate) -> dict[str, str]:
    """Says "bound" or "ridge" of each entry that the data do not hold in place."""
    if estimate.root is None:
        return {}
    parameters = [p for p in spec.parameters.values() if p.neutral is None]
    steps = theta + 1e-6 * np.eye(len(theta) + 1, len(theta), -1)
    found = target.evaluate([target.model[p.name].ravel() for p in parameters], steps, estimate.weights[None])
    coordinates = {rv.name: np.arange(len(theta))[where] for rv, where in target.slices.items()}
    limits = {}
    for parameter, values in zip(parameters, found, strict=True):
        slopes = (values[1:] - values[0]).T / 1e-6
        errors = np.linalg.norm(slopes @ estimate.root, axis=1)
        names = [parameter.name, f"{parameter.name}_free"]
        names += [
            f.name for f in parameter.factors if f.name in spec.parameters and spec.parameters[f.name].hyper
        ]
        own = np.concatenate(
            [np.empty(0, int), *(coordinates[name] for name in names if name in coordinates)]
        )
        for i in np.flatnonzero(~parameter.is_fixed & ~np.array(parameter.hyper)):
            moving = own[slopes[i, own] != 0]
            # A value that may have either sign is judged against a unit change of its coordinate.
            unit = (
                0.0
                if parameter.positive
                else np.abs(slopes[i, moving]).max() / max(parameter.priors[i].spread, 1)
            )
            if estimate.at_bound[moving].any():
                limits[parameter.entry_names[i]] = "bound"
            elif errors[i] > _UNBOUNDED_ERROR * max(abs(values[0, i]), unit):
                limits[parameter.entry_names[i]] = "ridge"
    return limits
