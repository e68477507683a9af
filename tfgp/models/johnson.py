"""The PyMC distribution of a `Prior`, whose transform is to its standard normal coordinate."""

import math
from typing import Any

import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.distributions.transforms import Transform
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param

from tfgp.ops.base import Tensor
from tfgp.ops.johnson import Johnson


def quantile(z: Tensor, location: Tensor, scale: Tensor, coefficients: Tensor) -> Tensor:
    """For a number or a vector, with one `location`, `scale` and row of `coefficients` for each entry."""
    if z.ndim == 1:
        return Johnson()(z, location, scale, coefficients)[0]
    return Johnson()(z[None], location[None], scale[None], coefficients[None])[0][0]


def _parts(location: Tensor, scale: Tensor, coefficients: Tensor) -> list[Tensor]:
    shift, up, down, spread, saturation, weight = (coefficients[..., i] for i in range(6))
    factor = weight * scale + 1 - weight
    return [weight * location + factor * shift, factor * up, factor * down, spread, factor * saturation]


def _at(z: Tensor, *parameters: Tensor) -> Tensor:
    shift, up, down, spread, saturation = _parts(*parameters)
    return shift + up / (pt.exp(-spread * z) + saturation) - down * pt.exp(-spread * z)


def _standardised(value: Tensor, *parameters: Tensor) -> Tensor:
    """The inverse of `quantile`."""
    shift, up, down, spread, saturation = _parts(*parameters)
    # As it would be without the bound, beyond which it is infinite.
    excess = (value - shift) / pt.maximum(1 - saturation * (value - shift) / (up + down), 0)
    # The root of a quadratic in exp(spread·z), in the form that does not cancel.
    total = pt.abs(excess) + pt.sqrt(excess**2 + 4 * up * down)
    return pt.switch(excess > 0, 1, -1) * pt.log(total / (2 * pt.switch(excess > 0, up, down))) / spread


def _log_slope(z: Tensor, *parameters: Tensor) -> Tensor:
    _, up, down, spread, saturation = _parts(*parameters)
    growth = pt.exp(spread * z)
    return pt.log(spread * (up * growth / (1 + saturation * growth) ** 2 + down / growth))


class Standardise(Transform):
    """Given its parents, the transformed variable is standard normal: the non-centred parameterisation."""

    name, ndim_supp = "z", 0

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return _standardised(value, *inputs[-3:])

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return quantile(value, *inputs[-3:])

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return _log_slope(value, *inputs[-3:])


class _JohnsonRV(SymbolicRandomVariable):
    name, _print_name = "johnson", ("Johnson", r"\operatorname{Johnson}")
    extended_signature = "[rng],[size],(),(),(k)->[rng],()"

    @classmethod
    def rv_op(
        cls, location: Tensor, scale: Tensor, coefficients: Tensor, *, size: Any = None, rng: Any = None
    ) -> Tensor:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        shape = scale.shape if rv_size_is_none(size) else size
        next_rng, z = pt.random.normal(size=shape, rng=rng, dtype="float64", return_next_rng=True)
        inputs = [rng, size, location, scale, coefficients]
        return cls(inputs=inputs, outputs=[next_rng, _at(z, location, scale, coefficients)])(*inputs)


class JohnsonDistribution(Continuous):
    """Of (location, scale, coefficients), which `tfgp.ops.johnson` describes."""

    rv_type, rv_op = _JohnsonRV, _JohnsonRV.rv_op

    @classmethod
    def dist(cls, *parameters: Tensor, **kwargs: Any) -> Tensor:
        return super().dist(list(parameters), **kwargs)

    def support_point(rv: Tensor, size: Tensor, *parameters: Tensor) -> Tensor:
        return _at(pt.zeros_like(rv), *parameters)

    def logp(value: Tensor, *parameters: Tensor) -> Tensor:
        z = _standardised(value, *parameters)
        density = -(z * z + math.log(2 * math.pi)) / 2 - _log_slope(z, *parameters)
        return pt.switch(pt.isinf(z) | pt.isnan(z), -math.inf, density)


def random_variable(name: str, family: str, parameters: list[Tensor], dim: str | None) -> Tensor:
    """A variable of the current model. PyMC prints and draws it as its `family`."""
    variable = JohnsonDistribution(name, *parameters, dims=dim, default_transform=Standardise())
    variable.owner.op.name = family
    variable.owner.op._print_name = family, rf"\operatorname{{{family}}}"
    return variable
