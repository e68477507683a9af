"""The model's parameters: defaults overlaid with the user's fixed values and priors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tfgp.errors import InputError, unknown_name
from tfgp.models.priors import Prior, read_prior
from tfgp.models.settings import Settings, is_number

MOST_PARAMETERS = 8000


class Factor(NamedTuple):
    """(another parameter + shift) ** power, by which a default prior is multiplied."""

    name: str
    shift: float = 0.0
    power: int = 1
    entries: np.ndarray | None = (
        None  # which of its entries each of ours takes; by default all, or its only one
    )
    where: np.ndarray | None = None  # which of our entries have this factor; by default all

    def __str__(self) -> str:
        term = f"({self.name} + {self.shift:.3g})" if self.shift else self.name
        return term if self.power == 1 else f"1/{term}"


@dataclass(frozen=True, eq=False)
class Parameter:
    """A number, or a vector along `dim`.

    Attributes:
        priors: for each entry a `Prior`, which may be fixed, or the user's PyMC distribution.
        genes: the gene that each entry belongs to, or -1.
        given: which entries have the user's value or prior, to which `factors` and `location` do not apply.
        location: another parameter, of one entry, that is added to the default prior.
        floor: maximum likelihood stays above this fraction of the prior's median.
        random_effect: it keeps its prior under maximum likelihood.
        neutral: the value that `log_marginal_likelihood` takes if it is given none.
        hyper: it acts only in other priors.
    """

    name: str
    unit: str
    priors: list
    dim: str | None = None
    labels: list[str] = field(default_factory=lambda: [""])
    genes: np.ndarray = field(default_factory=lambda: np.array([-1]))
    factors: tuple[Factor, ...] = ()
    location: str = ""
    positive: bool = True
    may_be_zero: bool = False
    floor: float = 0.0
    random_effect: bool = False
    neutral: float | None = None
    hyper: bool = False
    given: frozenset[int] = frozenset()

    @cached_property
    def entry_names(self) -> list[str]:
        return [f"{self.name}[{label}]" if label else self.name for label in self.labels]

    @cached_property
    def is_default(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.labels)), list(self.given))

    @cached_property
    def is_fixed(self) -> np.ndarray:
        return np.array([isinstance(prior, Prior) and prior.family == "fixed" for prior in self.priors])

    def uses(self, factor: Factor) -> np.ndarray:
        return self.is_default if factor.where is None else self.is_default & factor.where

    @property
    def parents(self) -> list[str]:
        """The parameters that its prior depends on."""
        factors = [factor.name for factor in self.factors if self.uses(factor).any()]
        return factors + [self.location] * bool(self.location and self.is_default.any())

    def checked(self, entry: int, value: Any) -> float:
        name = self.entry_names[entry]
        if not is_number(value):
            raise InputError(f"{name} must be a finite number, not {value!r}. For several genes use a dict.")
        if self.positive and (value < 0 or (value == 0 and not self.may_be_zero)):
            raise InputError(f"{name} must be positive, not {value:g}.")
        return float(value)


type Parameters = dict[str, Parameter]


def by_entry(parameters: Parameters, given: Mapping[str, Any]) -> Iterator[tuple[Parameter, int, Any]]:
    """The items of a dict that is written like `fixed`."""
    for name, value in given.items():
        if name not in parameters:
            raise unknown_name("parameter", name, parameters)
        parameter = parameters[name]
        position = {label: i for i, label in enumerate(parameter.labels)}
        if not isinstance(value, Mapping | pd.Series):
            yield from ((parameter, entry, value) for entry in position.values())
            continue
        if parameter.dim is None:
            raise InputError(f"{name} is one number for all genes, so give one value for it.")
        for label, item in value.items():
            if str(label) not in position:
                raise unknown_name(f"{parameter.dim.replace('_', ' ')} for {name}:", label, position)
            yield parameter, position[str(label)], item


def overlaid(defaults: list[Parameter], settings: Settings) -> Parameters:
    parameters = {parameter.name: parameter for parameter in defaults}
    chosen: dict[str, dict[int, Any]] = {name: {} for name in parameters}
    for parameter, entry, given in by_entry(parameters, settings.priors):
        chosen[parameter.name][entry] = read_prior(given, parameter.entry_names[entry], parameter.positive)
    for parameter, entry, given in by_entry(parameters, settings.fixed):
        chosen[parameter.name][entry] = Prior.fixed(parameter.checked(entry, given))
    for name, own in chosen.items():
        priors = [own.get(entry, prior) for entry, prior in enumerate(parameters[name].priors)]
        parameters[name] = replace(parameters[name], priors=priors, given=frozenset(own))

    for name in reversed(list(parameters)):  # a factor comes before the parameters that use it
        if parameters[name].hyper and not any(name in p.parents for p in parameters.values()):
            del parameters[name]
    if (count := sum(int((~p.is_fixed).sum()) for p in parameters.values())) > MOST_PARAMETERS:
        raise InputError(
            f"The model would have {count:,} parameters and the limit is {MOST_PARAMETERS:,}. "
            "Fit fewer targets or conditions, or use offsets=False."
        )
    return parameters
