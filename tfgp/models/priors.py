"""Priors as transforms of a standard normal, which is the coordinate that every method works in."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from tfgp.errors import InputError
from tfgp.models.settings import is_number

Z95 = 1.959963984540054


@dataclass(frozen=True)
class Prior:
    """value = offset + slope·u + up·exp(u) - down·exp(-u), where u = spread·z + shared_spread·z_shared.

    Priors with the same `shared` name share z_shared. One formula serves fixed values and every family, so
    changing a prior changes only data and compiles nothing.
    """

    family: str
    offset: float = 0.0
    slope: float = 0.0
    up: float = 0.0
    down: float = 0.0
    spread: float = 0.0
    shared: str | None = None
    shared_spread: float = 0.0

    @classmethod
    def fixed(cls, value: float) -> Self:
        return cls("fixed", offset=value)

    @classmethod
    def normal(cls, mean: float, sd: float) -> Self:
        return cls("Normal", offset=mean, slope=sd, spread=1.0)

    @classmethod
    def log_normal(
        cls, median: float, spread: float, shared: str | None = None, shared_spread: float = 0
    ) -> Self:
        return cls("LogNormal", up=median, spread=spread, shared=shared, shared_spread=shared_spread)

    @classmethod
    def signed(cls, small: float, centre: float, spread: float) -> Self:
        """small·sinh(Normal(centre, spread)): a peak of width `small` at zero, with log-normal tails."""
        return cls(
            "SinhNormal", up=small * math.exp(centre) / 2, down=small * math.exp(-centre) / 2, spread=spread
        )

    @classmethod
    def between(cls, low: float, high: float) -> Self:
        """The prior with this central 95%: log-normal if both ends have one sign, else normal."""
        if low * high > 0:
            return cls.log_normal(
                math.copysign(math.sqrt(low * high), low), abs(math.log(high / low)) / (2 * Z95)
            )
        return cls.normal((low + high) / 2, (high - low) / (2 * Z95))

    def times(self, factor: float) -> Self:
        return replace(
            self,
            offset=self.offset * factor,
            slope=self.slope * factor,
            up=self.up * factor,
            down=self.down * factor,
        )

    def at(self, z: float) -> float:
        """The value z standard deviations from the median."""
        u = z * math.hypot(self.spread, self.shared_spread)
        return self.offset + self.slope * u + self.up * math.exp(u) - self.down * math.exp(-u)

    def __str__(self) -> str:
        if self.family == "fixed":
            return f"{self.offset:.4g}"
        low, high = sorted([self.at(-Z95), self.at(Z95)])
        return f"{self.family}(95% in {low:.3g} to {high:.3g})"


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
