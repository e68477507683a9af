"""Each `Parameter` as a named variable of the current PyMC model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size

from tfgp.models.johnson import quantile, random_variable
from tfgp.models.parameters import Parameter
from tfgp.models.priors import NotLoaded, Prior
from tfgp.models.structure import Standardised
from tfgp.ops.base import Tensor
from tfgp.ops.graphs import as_data

REACH = 9.0  # maximum likelihood stays within this many prior SDs


class Variables:
    """`values` holds each parameter so far, as a vector."""

    def __init__(self, keep_priors: bool) -> None:
        self.values: dict[str, Tensor] = {}
        self.standardised: dict[Tensor, Standardised] = {}
        self.genes: dict[Tensor, np.ndarray] = {}
        self._keep_priors = keep_priors

    def add(self, parameter: Parameter) -> None:
        """A free variable if one kind of prior covers all entries; else they are assembled from several."""
        name, dim, priors = parameter.name, parameter.dim, parameter.priors
        if dim:
            pm.modelcontext(None).add_coord(dim, parameter.labels)
        groups: dict[Any, list[int]] = {}
        for entry, prior in enumerate(priors):
            if not isinstance(prior, Prior) or prior.spread:
                groups.setdefault("free" if isinstance(prior, Prior) else id(prior), []).append(entry)
        if [len(entries) for entries in groups.values()] == [len(priors)]:
            variable = self._free(parameter, name, dim, np.arange(len(priors)))
        elif parameter.is_fixed.all():
            fixed = np.array([prior.shift for prior in priors], float)
            variable = pm.Data(name, fixed if dim else fixed[0], dims=dim)
        else:
            vector = quantile(
                as_data(np.zeros(len(priors))), *self._arguments(parameter, np.arange(len(priors)))
            )
            for number, entries in enumerate(groups.values()):
                part = f"{name}_free{number or ''}"
                pm.modelcontext(None).add_coord(f"{part}_entry", [parameter.labels[i] for i in entries])
                vector = vector[as_data(entries)].set(
                    self._free(parameter, part, f"{part}_entry", np.array(entries))
                )
            variable = pm.Deterministic(name, vector if dim else vector[0], dims=dim)
        self.values[name] = variable if dim else variable[None]

    def _free(self, parameter: Parameter, name: str, dim: str | None, entries: np.ndarray) -> Tensor:
        priors = [parameter.priors[entry] for entry in entries]
        if not isinstance(priors[0], Prior):
            if isinstance(priors[0], NotLoaded):
                priors[0]()
            resized = change_dist_size(priors[0], (len(entries),) if dim else ())
            variable = pm.modelcontext(None).register_rv(resized, name, dims=(dim,) if dim else None)
            self.genes[variable] = parameter.genes[entries]
            return variable
        arguments = self._arguments(parameter, entries)
        family = priors[0].family if len({prior.family for prior in priors}) == 1 else "Johnson"
        variable = random_variable(name, family, arguments if dim else [x[0] for x in arguments], dim)
        lowest = [math.log(parameter.floor) / prior.spread if parameter.floor else -REACH for prior in priors]
        keeps_prior = self._keep_priors or parameter.random_effect
        self.standardised[variable] = Standardised(
            parameter.genes[entries], np.array(lowest), REACH, keeps_prior
        )
        return variable

    def _arguments(self, parameter: Parameter, entries: np.ndarray) -> list[Tensor]:
        """The location, the scale and the coefficients of some entries."""
        priors = [p if isinstance(p, Prior) else Prior.fixed(0) for p in parameter.priors]
        coefficients = np.column_stack(
            [[(p.shift, p.up, p.down, p.spread, p.saturation) for p in priors], parameter.is_default]
        )
        scale, location = scale_of(parameter, self.values), as_data(np.zeros(len(entries)))
        return [
            location + self.values[parameter.location] if parameter.location in self.values else location,
            scale if len(entries) == len(priors) else scale[as_data(entries)],
            as_data(coefficients[entries]),
        ]


def scale_of(parameter: Parameter, values: Mapping[str, Tensor]) -> Tensor:
    """The product of the factors in a parameter's default prior, for each entry."""
    scale = as_data(np.ones(len(parameter.labels)))
    for factor in parameter.factors:
        if factor.name not in values or not parameter.uses(factor).any():
            continue
        term = values[factor.name] if factor.entries is None else values[factor.name][as_data(factor.entries)]
        term = term + as_data(factor.shift) if factor.shift else term
        term = term if factor.power == 1 else 1 / term
        scale *= (
            term if factor.where is None or factor.where.all() else pt.where(as_data(factor.where), term, 1.0)
        )
    return scale
