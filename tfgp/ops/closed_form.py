"""The exact covariance of a GP, k = exp(-(t - t')²/l²), and of chains of linear ODEs that it drives.

A *mode* is x(t) = ∫₀ᵗ exp(-z (t - u)) f(u) du, and the covariance of two modes is known in erfcx. It divides
by z + z', and a chain of two ODEs, (x_δ - x_D)/(D - δ), divides by D - δ. Near these removable singularities
a row is written instead as Cauchy's integral over modes with complex z, which keeps away from them.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify
from scipy.special import erfcx

from tfgp.ops.base import Tensor, disconnected

type Scalar = float | np.ndarray  # NumPy's scalars give infinity where Python's raise an error

# An odd count, so that no two points of circles about zero add up to zero.
_CIRCLE = np.exp(2j * np.pi * np.arange(15) / 15)


class _Mode(NamedTuple):
    rate: complex
    weight: complex
    weight_slopes: tuple[complex, complex]  # by the row's first and second rate
    rate_slopes: tuple[float, float]


def _circle(centre: float, radius: float, rates: dict[int, float]) -> list[_Mode]:
    """Exact to 1e-15 for rates within a tenth of the radius from the centre."""
    modes = []
    for z in centre + radius * _CIRCLE:
        weight = -(z - centre) / len(_CIRCLE)
        slopes = [0j, 0j]
        for which, rate in rates.items():
            weight /= rate - z
            slopes[which] = 1 / (z - rate)
        modes.append(_Mode(z, weight, (weight * slopes[0], weight * slopes[1]), (0, 0)))
    return modes


def _one_ode(rate: float, which: int, time: float) -> list[_Mode]:
    if rate * time < 0.01:
        return _circle(0, 1 / time, {which: rate})
    return [_Mode(rate, 1, (0, 0), (1 - which, which))]


def _two_odes(first: float, second: float, time: float) -> list[_Mode]:
    middle, gap = (first + second) / 2, first - second
    if max(first, second) * time < 0.1:
        return _circle(0, 1 / time, {0: first, 1: second})
    if abs(gap) < middle / 40:
        return _circle(middle, middle / 8, {0: first, 1: second})
    modes = []
    for factor, part in [(-1 / gap, _one_ode(first, 0, time)), (1 / gap, _one_ode(second, 1, time))]:
        for rate, weight, (by_first, by_second), rate_slopes in part:
            slopes = (factor * (by_first - weight / gap), factor * (by_second + weight / gap))
            modes.append(_Mode(rate, factor * weight, slopes, rate_slopes))
    return modes


def _expand(rates: np.ndarray, time: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each mode's row, and the fields of `_Mode` as arrays. The GP itself stands as a mode of rate 1."""
    rows, modes = [], []
    for row, ((first, second), t, odes) in enumerate(zip(rates.tolist(), time.tolist(), depth, strict=True)):
        if odes == 0 or t <= 0:
            own = [_Mode(1, odes == 0, (0, 0), (0, 0))]
        else:
            own = _one_ode(first, 0, t) if odes == 1 else _two_odes(first, second, t)
        rows += [row] * len(own)
        modes += own
    return np.array(rows), *(np.array(field) * 1.0 for field in zip(*modes, strict=True))


def _with_gp(z: np.ndarray, t: np.ndarray, s: np.ndarray, scale: Scalar) -> np.ndarray:
    """cov(mode z at t, f(s)), then its derivatives by z and by the lengthscale."""
    lag = t - s
    near, far = np.exp(-((lag / scale) ** 2)), np.exp(-z * t - (s / scale) ** 2)
    low, high = z * scale / 2 - lag / scale, z * scale / 2 + s / scale
    # erfcx overflows in the left half-plane, so reflect there: erfc(x) = 2 - erfc(-x).
    low_side, high_side = np.where(low.real < 0, -1, 1), np.where(high.real < 0, -1, 1)
    reflected = np.exp(np.where(low_side < high_side, (z * scale / 2) ** 2 - z * lag, -np.inf))
    difference = low_side * near * erfcx(low_side * low) - high_side * far * erfcx(high_side * high)
    value = np.sqrt(np.pi) * scale / 2 * (difference + 2 * reflected)
    edge = near - far - z * value
    by_rate = -lag * value - scale**2 / 2 * edge
    by_scale = (value - lag * near - s * far) / scale - scale * z / 2 * edge
    return np.array([value, by_rate, by_scale])


def _between_modes(z: np.ndarray, time: np.ndarray, is_gp: np.ndarray, scale: Scalar) -> np.ndarray:
    """The covariance of all modes, then its derivatives by the row's rate and by the lengthscale."""
    distinct, position = np.unique(np.append(time, 0.0), return_inverse=True)
    elapsed = np.maximum(time, 0)
    cross = _with_gp(z[:, None], elapsed[:, None], distinct, scale)
    at_start, cross = cross[:, :, position[-1]], cross[:, :, position[:-1]]
    fade = np.exp(-z * elapsed)
    half = cross - at_start[:, :, None] * fade
    total = z[:, None] + z
    result = (half + half.transpose(0, 2, 1)) / total
    result[1] = (half[1] + np.outer(elapsed * fade, at_start[0]) - result[0]) / total

    result[:, :, is_gp] = cross[:, :, is_gp]
    result[:, is_gp, :] = cross[:, :, is_gp].transpose(0, 2, 1)
    squared = ((time[is_gp, None] - time[is_gp]) / scale) ** 2
    result[0][np.ix_(is_gp, is_gp)] = np.exp(-squared)
    result[2][np.ix_(is_gp, is_gp)] = np.exp(-squared) * 2 * squared / scale
    return result


class _NumPyOp(Op):
    __props__ = ()

    @staticmethod
    def _checked(lengthscale: Tensor, rates: Tensor, time: Tensor, depth: Tensor) -> list[Tensor]:
        floats = [pt.as_tensor_variable(x).astype("float64") for x in (lengthscale, rates, time)]
        return [*floats, pt.as_tensor_variable(depth).astype("int64")]


class ClosedForm(_NumPyOp):
    """(lengthscale, rates, time, depth) → the covariance of the rows, at unit sensitivity.

    Row i is the GP after `depth[i]` ODEs (0, 1 or 2) that start from zero at time 0 and decay at the first
    `depth[i]` entries of `rates[i]`, which is (rows, 2).
    """

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, self._checked(*inputs), [pt.dmatrix()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: Sequence[list]) -> None:
        scale, rates, time, depth = inputs
        with np.errstate(all="ignore"):
            row, z, weight, *_ = _expand(rates, time, depth)
            modes = _between_modes(z, time[row], depth[row] == 0, scale[()])[0] * weight * weight[:, None]
        first = np.searchsorted(row, np.arange(len(time)))
        storage[0][0] = np.add.reduceat(np.add.reduceat(modes.real, first), first, axis=1)

    def infer_shape(self, *args: Tensor) -> list[tuple]:
        return [args[-1][2] * 2]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [True], [False], [False]]

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return [*ClosedFormPullback()(*inputs, cotangents[0]), *disconnected(2)]


class ClosedFormPullback(_NumPyOp):
    def make_node(self, *inputs: Tensor) -> Apply:
        checked = [*self._checked(*inputs[:4]), inputs[4]]
        return Apply(self, checked, [checked[0].type(), checked[1].type()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: Sequence[list]) -> None:
        scale, rates, time, depth, cotangent = inputs
        with np.errstate(all="ignore"):
            row, z, weight, weight_slopes, rate_slopes = _expand(rates, time, depth)
            pull = (cotangent + cotangent.T)[np.ix_(row, row)] * weight
            value, by_rate, by_scale = (_between_modes(z, time[row], depth[row] == 0, scale[()]) * pull).sum(
                2
            )
            by_mode = weight_slopes * value[:, None] + rate_slopes * (weight * by_rate)[:, None]
        storage[0][0] = np.asarray((weight @ by_scale).real / 2)
        storage[1][0] = np.add.reduceat(by_mode.real, np.searchsorted(row, np.arange(len(time))))


@numba_funcify.register(_NumPyOp)
def _numba_body(op: _NumPyOp, node: Apply, **_: object) -> Callable:
    # Complex erfcx is SciPy's. Calling back into Python is intended, so PyTensor need not warn of it.
    with warnings.catch_warnings(action="ignore"):
        return generate_fallback_impl(op, node)
