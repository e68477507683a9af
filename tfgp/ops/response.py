"""The solution of dx/dt = u(t) - D x at any times, for an input u given at the nodes of a `Grid`.

The exponential is integrated exactly against each panel's polynomial, so no decay is too stiff. A delay is a
shift of the times at which the solution is read.
"""

import math

import numpy as np
from numba import uint64

from tfgp.ops.base import KernelOp, Tensor, disconnected, subroutine

_RECIPROCALS = 1 / np.arange(1.0, 65)  # a division in the recurrence would be most of its cost


def response(
    inputs: Tensor,
    decay: Tensor,
    times: Tensor,
    source: Tensor,
    at_rest: Tensor,
    edges: Tensor,
    polynomials: Tensor,
) -> Tensor:
    """x as (rows, times, columns), for `inputs` of (sources, nodes, columns).

    Row r decays at `decay[r]`, is driven by `inputs[source[r]]` and is read at `times[r]`. Up to time 0, x is
    u(0)/D if `at_rest` is [1], and 0 if it is [0]. `edges` and `polynomials` are the grid's.
    """
    (steps,) = Steps()(decay, times, edges, polynomials)
    return Response()(inputs, decay, times, source, at_rest, steps)[0]


def _steps(
    decay: np.ndarray, times: np.ndarray, edges: np.ndarray, polynomials: np.ndarray
) -> tuple[np.ndarray]:
    nodes, panels = len(polynomials), len(edges) - 1
    steps, moments = np.empty((len(decay), panels + times.shape[1], 3, nodes + 1)), np.empty(nodes + 1)
    for row in range(len(decay)):
        panel = 0
        for i in range(steps.shape[1]):
            if i < panels:
                panel, length = i, edges[i + 1] - edges[i]
            else:
                time, panel = times[row, i - panels], panel if i > panels else 0
                while panel > 0 and time < edges[panel]:
                    panel -= 1
                while panel < panels - 1 and time >= edges[panel + 1]:
                    panel += 1
                length = max(time - edges[panel], 0.0)
            z = decay[row] * length
            # moments[n] = ∫₀¹ exp(-z (1 - v)) vⁿ dv, by recurrence in the direction that is stable.
            if 0 <= z < 0.008 * (nodes - 1) ** 3:
                moment = 0.0
                for n in range(nodes + 7 + int(7 * z), 0, -1):
                    moment = _RECIPROCALS[uint64(n - 1)] - (z * _RECIPROCALS[uint64(n - 1)]) * moment
                    moments[uint64(min(n - 1, nodes))] = moment
                fade = 1 - z * moment
            else:
                fade, reciprocal = math.exp(-z), 1 / z
                moments[0] = moment = (1 - fade) * reciprocal
                for n in range(nodes):
                    moments[uint64(n + 1)] = moment = (1 - (n + 1) * moment) * reciprocal
            reach = length / (edges[panel + 1] - edges[panel])
            for k in range(nodes):
                weight = slope = share = 0.0
                for n in range(nodes - 1, -1, -1):
                    coefficient, moment = polynomials[k, uint64(n)], moments[uint64(n)]
                    weight = weight * reach + coefficient * moment
                    slope = slope * reach + coefficient * (moments[uint64(n + 1)] - moment)
                    share = share * reach + coefficient
                steps[row, i, 0, k], steps[row, i, 1, k] = length * weight, length * length * slope
                steps[row, i, 2, k] = share
            steps[row, i, 0, nodes], steps[row, i, 1, nodes], steps[row, i, 2, nodes] = (
                fade,
                -length * fade,
                panel,
            )
    return (steps,)


class Steps(KernelOp):
    """For each row, a step across each panel and then one from the edge before each time to that time.

    steps[row, i, 0] holds the weight of each node and then of the state at the edge; [1] their derivatives by
    the decay; [2] each node's share of the input at the step's end, and then the panel's number. It is an Op of
    its own so that all inputs to one set of ODEs share it.
    """

    takes, gives = "f1 f2 f1 f2", "f4"
    kernel = staticmethod(_steps)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return disconnected(4)  # `Response` accounts for the decay and the times


@subroutine
def _fill_states(states: np.ndarray, steps: np.ndarray, inputs: np.ndarray, first: float) -> None:
    """The state at time 0, which is `first` times the input there, and then after each step."""
    nodes, columns = steps.shape[2] - 1, states.shape[1]
    for c in range(columns):
        states[0, c] = first * inputs[0, c]
    for i in range(len(steps)):
        # Unsigned indices spare Numba its checks for negative ones, and let it vectorise.
        panel, after, fade = uint64(steps[i, 2, nodes]), uint64(i + 1), steps[i, 0, nodes]
        node = panel * uint64(nodes - 1)
        if nodes == 3:  # the default grid, in one pass
            a, b, d, middle, last = (
                steps[i, 0, 0],
                steps[i, 0, 1],
                steps[i, 0, 2],
                node + uint64(1),
                node + uint64(2),
            )
            for c in range(columns):
                added = a * inputs[node, c] + b * inputs[middle, c] + d * inputs[last, c]
                states[after, c] = fade * states[panel, c] + added
            continue
        for c in range(columns):
            states[after, c] = fade * states[panel, c]
        for k in range(nodes):
            weight, own = steps[i, 0, k], node + uint64(k)
            for c in range(columns):
                states[after, c] += weight * inputs[own, c]


def _forward(
    inputs: np.ndarray,
    decay: np.ndarray,
    times: np.ndarray,
    source: np.ndarray,
    at_rest: np.ndarray,
    steps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    wanted, columns = times.shape[1], inputs.shape[2]
    result, states = (
        np.empty((len(decay), wanted, columns)),
        np.empty((len(decay), steps.shape[1] + 1, columns)),
    )
    for row in range(len(decay)):
        _fill_states(states[row], steps[row], inputs[source[row]], at_rest[0] / decay[row])
        for t in range(wanted):
            for c in range(columns):
                result[row, t, c] = states[row, uint64(states.shape[1] - wanted + t), c]
    return result, states


def _pullback(
    cotangent: np.ndarray,
    states: np.ndarray,
    inputs: np.ndarray,
    decay: np.ndarray,
    times: np.ndarray,
    source: np.ndarray,
    at_rest: np.ndarray,
    steps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    wanted, columns, nodes = times.shape[1], inputs.shape[2], steps.shape[3] - 1
    by_inputs, by_decay, by_times = np.zeros(inputs.shape), np.zeros(len(decay)), np.zeros(times.shape)
    panels, adjoint = steps.shape[1] - wanted, np.empty((steps.shape[1] + 1, columns))
    for row in range(len(decay)):
        own, first = uint64(source[row]), at_rest[0] / decay[row]
        for i in range(panels + 1):
            for c in range(columns):
                adjoint[i, c] = 0.0
        for t in range(wanted):
            for c in range(columns):
                adjoint[uint64(panels + 1 + t), c] = cotangent[row, t, c]
        for step in range(steps.shape[1] - 1, -1, -1):
            i, after = uint64(step), uint64(step + 1)
            panel, fade = uint64(steps[row, i, 2, nodes]), steps[row, i, 0, nodes]
            before = level = 0.0
            for c in range(columns):
                before += adjoint[after, c] * states[row, panel, c]
                level += adjoint[after, c] * states[row, after, c]
                adjoint[panel, c] += fade * adjoint[after, c]
            slope, rate = steps[row, i, 1, nodes] * before, -decay[row] * level
            for k in range(nodes):
                weight, node, overlap = steps[row, i, 0, k], panel * uint64(nodes - 1) + uint64(k), 0.0
                for c in range(columns):
                    overlap += adjoint[after, c] * inputs[own, node, c]
                    by_inputs[own, node, c] += weight * adjoint[after, c]
                slope, rate = slope + steps[row, i, 1, k] * overlap, rate + steps[row, i, 2, k] * overlap
            by_decay[row] += slope
            if step >= panels and times[row, step - panels] > 0:
                by_times[row, step - panels] = rate
        for c in range(columns):
            by_inputs[own, 0, c] += first * adjoint[0, c]
            by_decay[row] -= adjoint[0, c] * states[row, 0, c] / decay[row]
    return by_inputs, by_decay, by_times


class Response(KernelOp):
    """(inputs, decay, times, source, at_rest, steps) → what `response` returns, and the state after each step."""

    takes, gives, differentiable = "f3 f1 f2 i1 f1 f4", "f3 f3", 3
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return self.gradients(inputs, ResponsePullback()(cotangents[0], outputs[1], *inputs))


class ResponsePullback(KernelOp):
    takes, gives = "f3 f3 " + Response.takes, "f3 f1 f2"
    kernel = staticmethod(_pullback)
