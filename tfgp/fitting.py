"""From a model and the name of a method to its draws."""

import inspect
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from tfgp.analysis.agreement import agreement
from tfgp.errors import InputError, unknown_name
from tfgp.inference.draws import Draws
from tfgp.inference.target import Target
from tfgp.models.parameters import by_entry
from tfgp.models.settings import is_number
from tfgp.models.specification import Specification
from tfgp.quadrature.approximation import Approximation
from tfgp.quadrature.regulon import applies, regulon_draws
from tfgp.results.assembly import assemble
from tfgp.results.posterior import Posterior

METHODS = ("nuts", "laplace", "map-laplace", "variational", "ml")
_FEWEST = {"draws": 4, "tune": 1, "chains": 1, "cores": 1, "starts": 1, "stages": 1}


def check_arguments(method: str, seed: int | None, options: Mapping[str, Any]) -> None:
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"`seed` must be a whole number, 0 or more, not {seed!r}.")
    known = [*inspect.getfullargspec(inspect.unwrap(_method(method))).args[3:], "progress", "pointwise"]
    for name, value in options.items():
        if name not in known:
            raise unknown_name(f"option of fit({method!r})", name, known)
        if value is None:
            continue
        if name in _FEWEST and not (isinstance(value, Integral) and int(value) >= _FEWEST[name]):
            raise InputError(f"`{name}` must be a whole number, {_FEWEST[name]} or more, not {value!r}.")
        if name == "target_accept" and not (is_number(value) and 0 < value < 1):
            raise InputError(f"`target_accept` must lie between 0 and 1, not {value!r}.")


def _method(name: str) -> Any:
    return import_module(f"tfgp.inference.{name.removeprefix('map-')}").fit


def run(
    spec: Specification,
    target: Target,
    method: str,
    seed: int | None,
    progress: bool | None = None,
    pointwise: bool | None = None,
    **options: Any,
) -> xr.DataTree:
    options = {name: value for name, value in options.items() if value is not None}
    if "start_from" in options:
        options["start_from"] = _as_theta(spec, target, options["start_from"])
    seed = int(np.random.default_rng().integers(2**31) if seed is None else seed)
    rng = np.random.default_rng(seed)
    facts = {"method": method, "seed": seed, "dimensions": len(target.position_genes)}
    on_grid = applies(spec) and not target.added
    if method == "laplace" and on_grid:
        # Leave-one-out densities rest on the worst few draws, and from these they would come out far too low.
        draws = _summed(spec, target, rng, options.get("draws", 1000))
        return assemble(spec, target, draws, facts, rng, bool(pointwise))
    if method == "nuts" and on_grid:
        options["approximate"] = partial(_summed, spec, target, rng)
    draws = _method(method)(target, rng, progress, **options)
    tree = assemble(spec, target, draws, facts, rng, pointwise)
    while draws.longer and (state := Posterior(spec, tree).convergence) and not state.mixed:
        draws = draws.longer(state.lengthening)
        tree = assemble(spec, target, draws, facts, rng, pointwise)
    switch = target.slices.get(target.model.named_vars.get("shared_sensitivity"))
    if method == "nuts" or switch is None or len(spec.design.layers) > 1 or not target.curves_independent:
        return tree
    if not agreement(Posterior(spec, tree), spec.design.mrna).is_flat:
        return tree
    return assemble(spec, target, _without_signal(target, draws, switch, rng), facts, rng, pointwise)


def _summed(spec: Specification, target: Target, rng: np.random.Generator, draws: int) -> Draws:
    """Draws with each gene summed over a grid."""
    found = regulon_draws(Approximation(spec, rng), draws)
    # For few genes it is cheap to draw the curve once more, given their parameters, from the exact model.
    again = target.collapsed and "effective_draws" in found.facts
    return Draws(target.theta_of(found.values), None if again else found.weights, facts=found.facts)


def _without_signal(target: Target, draws: Draws, switch: slice, rng: np.random.Generator) -> Draws:
    """The draws with the TF's effect turned down to nearly nothing, and the curve therefore from its prior.

    Where flat lines fit as well, that is where most of the posterior lies. Its peak, which is all that an
    approximation sees, is at whatever curve follows the noise.
    """
    theta = draws.theta.copy()
    theta[:, switch] = -6
    weights = rng.standard_normal(
        (len(theta if draws.weights is None else draws.weights), *target.weights_shape)
    )
    estimate = draws.estimate and draws.estimate._replace(weights=np.zeros(target.weights_shape))
    return Draws(theta, weights, facts=draws.facts, estimate=estimate)


def _as_theta(spec: Specification, target: Target, params: Mapping[str, Any]) -> np.ndarray:
    wanted = {name: np.full(len(parameter.labels), np.nan) for name, parameter in spec.defaults.items()}
    for parameter, entry, value in by_entry(spec.defaults, params):
        wanted[parameter.name][entry] = parameter.checked(entry, value)
    if spec.normalised.any():  # the search is at unit amplitude
        wanted["sensitivity"] *= np.nan_to_num(wanted.pop("amplitude"), nan=1.0)[spec.design.link_tf]
    return target.nearest({target.model[name]: x for name, x in wanted.items() if name in spec.parameters})
