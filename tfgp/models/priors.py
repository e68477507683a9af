"""Priors, as increasing functions of a standard normal. Every method works in that coordinate."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from tfgp.errors import InputError
from tfgp.models.settings import is_number

Z95 = 1.959963984540054
_NEARLY_LINEAR = 1e-4  # sinh of so small a multiple of z is z, to seven digits


@dataclass(frozen=True)
class Prior:
    """shift + up·g / (1 + saturation·g) - down/g, where g = exp(spread·z) for a standard normal z.

    One formula serves fixed values and every family, so changing a prior changes only data and compiles nothing.
    """

    family: str
    shift: float = 0.0
    up: float = 0.0
    down: float = 0.0
    spread: float = 0.0
    saturation: float = 0.0

    @classmethod
    def fixed(cls, value: float) -> Self:
        return cls("fixed", shift=value)

    @classmethod
    def normal(cls, mean: float, sd: float) -> Self:
        return cls("Normal", mean, sd / (2 * _NEARLY_LINEAR), sd / (2 * _NEARLY_LINEAR), _NEARLY_LINEAR)

    @classmethod
    def log_normal(cls, median: float, spread: float, shift: float = 0.0) -> Self:
        if median < 0:
            return cls("LogNormal", shift, down=-median, spread=spread)
        return cls("LogNormal", shift, up=median, spread=spread)

    @classmethod
    def below(cls, highest: float, median: float, spread: float) -> Self:
        """From 0 to `highest`, and normal in the logit of its share of that."""
        odds = median / (highest - median)
        return cls("LogitNormal", up=highest * odds, spread=spread, saturation=odds)

    @classmethod
    def signed(cls, small: float, centre: float, spread: float) -> Self:
        """small·sinh(Normal(centre, spread)): a peak of width `small` at zero, with log-normal tails."""
        return cls("SinhNormal", 0.0, small * math.exp(centre) / 2, small * math.exp(-centre) / 2, spread)

    @classmethod
    def between(cls, low: float, high: float) -> Self:
        """The prior with this central 95%: log-normal if both ends have one sign, else normal."""
        if low * high > 0:
            median = math.copysign(math.sqrt(low * high), low)
            return cls.log_normal(median, abs(math.log(high / low)) / (2 * Z95))
        return cls.normal((low + high) / 2, (high - low) / (2 * Z95))

    def times(self, factor: Any) -> Self:
        """A bound stays where it is: below one, the factor multiplies the odds."""
        scaled = {name: getattr(self, name) * factor for name in ("shift", "up", "down", "saturation")}
        return replace(self, **scaled)

    def at(self, z: Any) -> Any:
        """The value z standard deviations from the median. z may be an array."""
        growth = math.e ** (self.spread * z)
        return self.shift + self.up * growth / (1 + self.saturation * growth) - self.down / growth

    def __str__(self) -> str:
        if not self.spread:
            return f"{self.at(0):.4g}"
        return f"{self.family}(95% in {self.at(-Z95):.3g} to {self.at(Z95):.3g})"


@dataclass(frozen=True)
class NotLoaded:
    """Stands in a loaded fit for the user's own code, which a file does not hold."""

    what: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError(
            f"This needs your own {self.what}, which is not saved in the file. Build the model again and "
            "use tfgp.load(path, model=model)."
        )


def central_pair(given: Any) -> Any:
    """A distribution's central 95%; a pair as it is."""
    if not isinstance(given, Variable):
        return given
    return tuple(np.quantile(pm.draw(given, 400, random_seed=0, mode="FAST_COMPILE"), [0.025, 0.975]))


def read_prior(given: Any, where: str, positive: bool) -> Any:
    """A `Prior` from the user's pair, or their own PyMC distribution as it is."""
    if isinstance(given, NotLoaded):
        return given
    if isinstance(given, Variable) and given.owner is not None and given.ndim == 0 and given.name is None:
        if not given.dtype.startswith("float"):
            raise InputError(f"The prior of {where} must be a continuous distribution.")
        return given
    if not (isinstance(given, tuple | list) and len(given) == 2 and all(map(is_number, given))):
        raise InputError(
            f"The prior of {where} must be a pair (low, high) or a scalar distribution such as "
            f"pm.Gamma.dist(2, 4), not {given!r}."
        )
    low, high = map(float, given)
    if low >= high or (positive and low <= 0):
        need = "0 < low < high" if positive else "low < high"
        raise InputError(f"The prior of {where} is its central 95%, so it needs {need}, not {tuple(given)}.")
    return Prior.between(low, high)
