"""The solution of dx/dt = u(t) - D x, for an input u given at the nodes of a `Grid`.

The exponential is integrated exactly against each panel's polynomial, so no decay is too stiff.
"""

import math

import numba
import numpy as np
import pytensor.tensor as pt

from tfgp.ops.base import NUMBA_OPTIONS, KernelOp, Tensor, disconnected

_RECIPROCALS = 1 / np.arange(1.0, 65)  # a division in the recurrence would be most of its cost


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **NUMBA_OPTIONS)
def _fill_weights(weights: np.ndarray, decay: float, lengths: np.ndarray, polynomials: np.ndarray) -> None:
    """weights[kind, 0]: each node's weight, then the previous state's. weights[kind, 1]: their ∂/∂D."""
    nodes = polynomials.shape[1]
    for kind in range(len(lengths)):
        length = lengths[kind]
        z = decay * length
        fade = math.exp(-z)
        # weights[kind, 2, n] = ∫₀¹ exp(-z s) sⁿ ds, by recurrence in the direction that is stable.
        if z < 7:
            moment = 0.0
            for n in range(nodes + 12 + int(3.5 * max(z, 0.0)), 0, -1):
                reciprocal = _RECIPROCALS[n - 1]
                moment = (z * reciprocal) * moment + fade * reciprocal
                weights[kind, 2, min(n - 1, nodes)] = moment
        else:
            weights[kind, 2, 0] = (1 - fade) / z
            for n in range(1, nodes + 1):
                weights[kind, 2, n] = (n * weights[kind, 2, n - 1] - fade) / z
        for k in range(nodes):
            weight = slope = 0.0
            for n in range(nodes):
                weight += polynomials[kind, k, n] * weights[kind, 2, n]
                slope += polynomials[kind, k, n] * weights[kind, 2, n + 1]
            weights[kind, 0, k], weights[kind, 1, k] = length * weight, -length * length * slope
        weights[kind, 0, nodes], weights[kind, 1, nodes] = fade, -length * fade


def _forward(
    inputs: np.ndarray,
    decay: np.ndarray,
    source: np.ndarray,
    at_rest: np.ndarray,
    steps: np.ndarray,
    lengths: np.ndarray,
    polynomials: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    nodes, columns = polynomials.shape[1], inputs.shape[2]
    value, slope = np.empty((len(decay), len(wanted), columns)), np.empty((len(decay), len(wanted), columns))
    weights = np.empty((len(lengths), 3, nodes + 1))
    state = np.empty((len(steps) + 1, 2, columns))
    wide = columns >= 16  # then the loop over columns goes innermost, where it is vectorised
    for row in range(len(decay)):
        _fill_weights(weights, decay[row], lengths, polynomials)
        own = np.uint64(source[row])  # unsigned indices spare Numba its checks for negative ones
        for c in range(columns):
            state[0, 0, c] = at_rest[0] * inputs[own, 0, c] / decay[row]
            state[0, 1, c] = -state[0, 0, c] / decay[row]
        for i in range(len(steps)):
            before, first, kind = np.uint64(steps[i, 0]), steps[i, 1], np.uint64(steps[i, 2])
            fade, fade_slope = weights[kind, 0, nodes], weights[kind, 1, nodes]
            for c in range(columns):
                x = fade * state[before, 0, c]
                dx = fade * state[before, 1, c] + fade_slope * state[before, 0, c]
                for k in range(0 if wide else nodes):
                    u = inputs[own, np.uint64(first + k), c]
                    x += weights[kind, 0, k] * u
                    dx += weights[kind, 1, k] * u
                state[i + 1, 0, c], state[i + 1, 1, c] = x, dx
            for k in range(nodes if wide else 0):
                weight, weight_slope, node = weights[kind, 0, k], weights[kind, 1, k], np.uint64(first + k)
                for c in range(columns):
                    state[i + 1, 0, c] += weight * inputs[own, node, c]
                    state[i + 1, 1, c] += weight_slope * inputs[own, node, c]
        for t in range(len(wanted)):
            for c in range(columns):
                value[row, t, c], slope[row, t, c] = state[wanted[t], 0, c], state[wanted[t], 1, c]
    return value, slope


def _transposed(
    cotangent: np.ndarray,
    decay: np.ndarray,
    source: np.ndarray,
    at_rest: np.ndarray,
    steps: np.ndarray,
    lengths: np.ndarray,
    polynomials: np.ndarray,
    wanted: np.ndarray,
    like: np.ndarray,
) -> tuple[np.ndarray]:
    nodes, columns = polynomials.shape[1], cotangent.shape[2]
    result = np.zeros(like.shape)
    weights = np.empty((len(lengths), 3, nodes + 1))
    state = np.zeros((len(steps) + 1, 1, columns))
    for row in range(len(decay)):
        _fill_weights(weights, decay[row], lengths, polynomials)
        own = np.uint64(source[row])
        for t in range(len(wanted)):
            for c in range(columns):
                state[wanted[t], 0, c] += cotangent[row, t, c]
        for i in range(len(steps) - 1, -1, -1):
            before, first, kind = np.uint64(steps[i, 0]), steps[i, 1], np.uint64(steps[i, 2])
            for c in range(columns):
                x, state[i + 1, 0, c] = state[i + 1, 0, c], 0.0
                state[before, 0, c] += weights[kind, 0, nodes] * x
                for k in range(nodes):
                    result[own, np.uint64(first + k), c] += weights[kind, 0, k] * x
        for c in range(columns):
            result[own, 0, c] += at_rest[0] * state[0, 0, c] / decay[row]
            state[0, 0, c] = 0.0
    return (result,)


class Response(KernelOp):
    """(inputs, decay, source, at_rest, *steps) → x and ∂x/∂decay, each (rows, wanted times, columns).

    `inputs` is (sources, nodes, columns); row r decays at `decay[r]` and is driven by `inputs[source[r]]`.
    x(0) is u(0)/D if `at_rest` is [1], and 0 if it is [0].
    """

    takes, gives, differentiable = "f3 f1 i1 f1 i2 f1 f3 i1", "f3 f3", 2
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        (by_inputs,) = ResponseTransposed()(cotangents[0], *inputs[1:], inputs[0])
        by_inputs = pt.specify_shape(by_inputs, inputs[0].type.shape)
        return [by_inputs, pt.sum(cotangents[0] * outputs[1], axis=(1, 2)), *disconnected(6)]


class ResponseTransposed(KernelOp):
    """The transpose of `Response` as a linear map of its inputs, whose shape the last argument gives.

    It has a pullback of its own, because the gradient of a Laplace approximation runs through it.
    """

    takes, gives, differentiable = Response.takes + " f3", "f3", 2
    kernel = staticmethod(_transposed)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        value, slope = Response()(cotangents[0], *inputs[1:-1])
        return [value, pt.sum(inputs[0] * slope, axis=(1, 2)), *disconnected(7)]
