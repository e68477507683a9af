"""The parameter table: defaults overlaid with the user's fixed values and priors, as one flat vector.

`values` is that vector, in the user's units. Methods move in θ: a standard normal coordinate for each free
`Prior`, followed by the unconstrained values of the user's own distributions.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from tfgp.errors import InputError, unknown_name
from tfgp.models.defaults import Parameter
from tfgp.models.priors import Prior, read_prior
from tfgp.models.settings import Settings, is_number
from tfgp.ops.base import Tensor

MOST_COORDINATES = 8000
_REACH = 9.0  # maximum likelihood stays within this many prior SDs


class Entry(NamedTuple):
    """One number in `values`."""

    parameter: Parameter
    label: str
    gene: int
    prior: Any
    is_default: bool

    @property
    def name(self) -> str:
        return f"{self.parameter.name}[{self.label}]" if self.label else self.parameter.name

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.prior, Prior) and self.prior.family == "fixed"


class Coordinate(NamedTuple):
    name: str
    gene: int  # -1 if several genes depend on it
    lowest: float
    is_random_effect: bool  # it keeps its prior under maximum likelihood


class OwnDistribution(NamedTuple):
    name: str
    distribution: Any
    entries: tuple[int, ...]
    size: int  # 1 if the entries share one value


class Table:
    def __init__(self, parameters: list[Parameter], settings: Settings) -> None:
        self.parameters = {parameter.name: parameter for parameter in parameters}
        if len(self.parameters) < len(parameters):
            raise InputError("A parameter of the response has the name of one of the model's own. Rename it.")
        sizes = [len(parameter.labels) for parameter in parameters]
        self.slices = {
            p.name: slice(end - n, end)
            for p, n, end in zip(parameters, sizes, accumulate(sizes), strict=True)
        }
        self._one_noise = settings.noise_model == "shared"
        self.entries = [
            Entry(parameter, *row, True)
            for parameter in parameters
            for row in zip(parameter.labels, parameter.genes, parameter.priors, strict=True)
        ]
        self._overlay(settings)
        self.coordinates: list[Coordinate] = []
        self.arrays = self._coefficients() | self._rate_products() | {"sizes": np.array(sizes)}
        self.own_distributions = self._own_distributions()
        if len(self.coordinates) > MOST_COORDINATES:
            raise InputError(
                f"The model would have {len(self.coordinates):,} parameters and the limit is "
                f"{MOST_COORDINATES:,}. Fit fewer targets or conditions, or use offsets=False."
            )

    def of(self, name: str) -> list[Entry]:
        return self.entries[self.slices[name]]

    def flatten(self, params: Mapping[str, Any], otherwise: np.ndarray | None = None) -> np.ndarray:
        """`values` from a dict like `fit.params`. What it lacks comes from `otherwise`, or the fixed values."""
        # These two need not be given: no offset is zero offset, and the scale acts only through the prior.
        optional = {"offset": 0.0, "half_life_scale": 1.0}
        values = np.array(
            [e.prior.offset if e.is_fixed else optional.get(e.parameter.name, np.nan) for e in self.entries],
            float,
        )
        values = values if otherwise is None else otherwise.copy()
        for index, value in self._by_entry(params):
            values[index] = self._checked_value(index, value)
        if np.isnan(values).any():
            missing = self.entries[np.isnan(values).argmax()].name
            raise InputError(f"No value is given for {missing}. Add it to the parameters, or to `fixed`.")
        return values

    def as_params(self, values: np.ndarray) -> dict[str, Any]:
        """The reverse of `flatten`."""
        return {
            name: float(values[self.slices[name]][0])
            if p.dim is None
            else pd.Series(values[self.slices[name]], pd.Index(p.labels, name=p.dim), name=name)
            for name, p in self.parameters.items()
        }

    def _by_entry(self, given: Mapping[str, Any]) -> Iterator[tuple[int, Any]]:
        for name, value in given.items():
            if name not in self.parameters:
                raise unknown_name("parameter", name, self.parameters)
            parameter = self.parameters[name]
            position = {label: self.slices[name].start + i for i, label in enumerate(parameter.labels)}
            if not isinstance(value, Mapping | pd.Series):
                yield from ((index, value) for index in position.values())
                continue
            if parameter.dim is None:
                raise InputError(f"{name} is one number for all genes, so give one value for it.")
            for label, item in value.items():
                if str(label) not in position:
                    raise unknown_name(f"{parameter.dim.replace('_', ' ')} for {name}:", label, position)
                yield position[str(label)], item

    def _checked_value(self, index: int, value: Any) -> float:
        entry = self.entries[index]
        if not is_number(value):
            raise InputError(
                f"{entry.name} must be a finite number, not {value!r}. For several genes use a dict."
            )
        if entry.parameter.positive and (value < 0 or (value == 0 and entry.parameter.name != "noise")):
            raise InputError(f"{entry.name} must be positive, not {value:g}.")
        return float(value)

    def _overlay(self, settings: Settings) -> None:
        for index, given in self._by_entry(settings.priors):
            entry = self.entries[index]
            prior = read_prior(given, entry.name, entry.parameter.positive)
            if entry.parameter.name == "noise" and self._one_noise and isinstance(prior, Prior):
                prior = replace(prior, spread=0.0, shared="given noise", shared_spread=prior.spread)
            self.entries[index] = entry._replace(prior=prior, is_default=False)
        for index, given in self._by_entry(settings.fixed):
            prior = Prior.fixed(self._checked_value(index, given))
            self.entries[index] = self.entries[index]._replace(prior=prior, is_default=False)
        if "half_life_scale" in self.parameters:
            self._follow_half_life_scale()

    def _follow_half_life_scale(self) -> None:
        """Make the measured decays depend on the scale as the user has set it."""
        index = self.slices["half_life_scale"].start
        scale = self.entries[index].prior
        if not isinstance(scale, Prior):
            raise InputError("The prior of half_life_scale must be a pair (low, high).")
        spread = math.hypot(scale.spread, scale.shared_spread)
        for i, entry in enumerate(self.entries):
            if isinstance(entry.prior, Prior) and (i == index or entry.prior.shared == "half_life_scale"):
                if i == index:
                    prior = replace(scale, spread=0.0, shared="half_life_scale", shared_spread=spread)
                else:
                    prior = replace(entry.prior, up=entry.prior.up / scale.at(0), shared_spread=-spread)
                self.entries[i] = entry._replace(prior=prior)

    def _coefficients(self) -> dict[str, np.ndarray]:
        priors = [e.prior if isinstance(e.prior, Prior) else Prior.fixed(0) for e in self.entries]
        own, shared = np.zeros((2, len(priors)), dtype=np.int64)
        shared_by_name: dict[str | None, int] = {}
        for i, (entry, prior) in enumerate(zip(self.entries, priors, strict=True)):
            log_floor = math.log(entry.parameter.floor) if entry.parameter.floor else None
            if prior.shared_spread:
                if prior.shared not in shared_by_name:
                    shared_by_name[prior.shared] = len(self.coordinates)
                    lowest = log_floor / prior.shared_spread if log_floor else -_REACH
                    self.coordinates.append(Coordinate(f"shared {prior.shared}", -1, lowest, False))
                shared[i] = shared_by_name[prior.shared]
            if prior.spread:
                own[i] = len(self.coordinates)
                random = prior.shared == "noise" or entry.parameter.name == "offset"
                lowest = log_floor / prior.spread if log_floor and not random else -_REACH
                self.coordinates.append(Coordinate(entry.name, entry.gene, lowest, random))
        names = ("offset", "slope", "up", "down", "spread", "shared_spread")
        coefficients = {f"prior_{n}": np.array([getattr(p, n) for p in priors], float) for n in names}
        return coefficients | {"own_coordinate": own, "shared_coordinate": shared}

    def _rate_products(self) -> dict[str, np.ndarray]:
        """Entry i is multiplied by weight[i]·values[index[i]] + shift[i], once for each rate."""
        arrays: dict[str, np.ndarray] = {}
        count = len(self.entries)
        for rate in {"decay", "protein_decay"} & set(self.parameters):
            index, weight, shift = np.zeros(count, dtype=np.int64), np.zeros(count), np.ones(count)
            for i, entry in enumerate(self.entries):
                if entry.is_default and rate in (rates := dict(entry.parameter.times_rates)):
                    index[i] = self.slices[rate].start + (entry.gene if rate == "decay" else 0)
                    weight[i], shift[i] = 1.0, rates[rate]
            arrays |= {f"{rate}_index": index, f"{rate}_weight": weight, f"{rate}_shift": shift}
        return arrays

    def _own_distributions(self) -> tuple[OwnDistribution, ...]:
        groups: dict[tuple[str, int], list[int]] = {}
        for i, entry in enumerate(self.entries):
            if not isinstance(entry.prior, Prior):
                groups.setdefault((entry.parameter.name, id(entry.prior)), []).append(i)
        return tuple(
            OwnDistribution(
                f"{name}_prior_{number}",
                self.entries[members[0]].prior,
                tuple(members),
                1 if name == "noise" and self._one_noise else len(members),
            )
            for number, ((name, _), members) in enumerate(groups.items())
        )

    @property
    def coordinate_genes(self) -> np.ndarray:
        """The gene that each entry of θ belongs to, or -1."""
        genes = [coordinate.gene for coordinate in self.coordinates]
        for own in self.own_distributions:
            genes += [self.entries[i].gene for i in own.entries] if own.size == len(own.entries) else [-1]
        return np.array(genes, dtype=int)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array([c.lowest for c in self.coordinates]), np.full(len(self.coordinates), _REACH)


def values_graph(
    standardised: Tensor | None, own: Mapping[tuple[int, ...], Tensor], names: tuple[str, ...], data: Mapping
) -> Tensor:
    """`values`, from the standard normal coordinates and the user's own variables by their entries."""
    values = data["prior_offset"]
    if standardised is not None:
        u = data["prior_spread"] * standardised[data["own_coordinate"]]
        u += data["prior_shared_spread"] * standardised[data["shared_coordinate"]]
        growth = pt.exp(u)
        values += data["prior_slope"] * u + data["prior_up"] * growth - data["prior_down"] / growth
    for entries, variable in own.items():
        values = values[list(entries)].set(variable)
    for rate in ("decay", "protein_decay"):
        if rate in names:
            values *= data[f"{rate}_weight"] * values[data[f"{rate}_index"]] + data[f"{rate}_shift"]
    return values
