"""Weights in terms of coordinates that stay standard normal while the kernel's parameters move.

With informative data, a change of lengthscale forces every weight to change, and a sampler crawls. Here fixed
surrogate data v = A w + noise stand in for the real ones, as in Murray and Adams (2010). The coordinates are a
prior draw z and a draw ε of that noise, which Matheron's rule turns into a draw given the surrogate:

    w = z + Aᵀ S⁻¹ (v - A z - ε),   S = I + A Aᵀ.

Where data are strong, ε moves the curve in the same way at every lengthscale. There are more coordinates than
weights; the spare ones, S⁻¹ (A z + ε), are given the density N(0, S⁻¹), which integrates to one. So any
surrogate leaves the true posterior as it is, and a good one makes it easy.
"""

import math

import numpy as np

from tfgp.ops.base import KernelOp, Tensor, disconnected
from tfgp.ops.marginal import fill_inverse_root


def _forward(design: np.ndarray, white: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    (curves, count), rank = values.shape, design.shape[1]
    result, inverse = np.zeros(curves * rank + 1), np.zeros((curves, count, count))
    solved = np.zeros((curves, 3, count))  # A z + ε, S⁻¹ times it, and w's coefficients on the rows of A
    for c in range(curves):
        rows, first = design[c * count : (c + 1) * count], c * (rank + count)
        root, gram = np.zeros((count, count)), np.zeros((count, count))
        np.dot(rows, rows.T, gram)
        result[-1] += fill_inverse_root(root, gram, np.ones(count))
        for r in range(count):
            drawn = white[first + rank + r]
            for k in range(rank):
                drawn += rows[r, k] * white[np.uint64(first + k)]
            solved[c, 0, r] = drawn
        for k in range(rank):
            result[c * rank + k] = white[first + k]
        for r in range(count):
            for s in range(count):
                for k in range(max(r, s), count):
                    inverse[c, r, s] += root[r, k] * root[s, k]
                solved[c, 1, r] += inverse[c, r, s] * solved[c, 0, s]
                solved[c, 2, r] += inverse[c, r, s] * (values[c, s] - solved[c, 0, s])
            result[-1] -= (solved[c, 0, r] * solved[c, 1, r] + math.log(2 * math.pi)) / 2
            coefficient = solved[c, 2, r]
            for k in range(rank):
                result[np.uint64(c * rank + k)] += coefficient * rows[r, k]
    return result, inverse, solved


def _pullback(
    cotangent: np.ndarray, inverse: np.ndarray, solved: np.ndarray, design: np.ndarray, white: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    (curves, count, _), rank, by_density = inverse.shape, design.shape[1], cotangent[-1]
    by_design, by_white = np.zeros(design.shape), np.zeros(len(white))
    for c in range(curves):
        first, by_weights, z = c * (rank + count), cotangent[c * rank :], white[c * (rank + count) :]
        spare, coefficients, pulled = solved[c, 1], solved[c, 2], np.zeros(count)
        for s in range(count):
            by_coefficient = 0.0
            for k in range(rank):
                by_coefficient += design[c * count + s, k] * by_weights[k]
            for r in range(count):
                pulled[r] += inverse[c, r, s] * by_coefficient
        for k in range(rank):
            by_white[first + k] = by_weights[k]
        for r in range(count):
            row, coefficient = c * count + r, coefficients[r]
            by_white[first + rank + r] = by_noise = -pulled[r] - by_density * spare[r]
            for k in range(rank):
                by_white[np.uint64(first + k)] += by_noise * design[row, k]
                by_design[row, k] = coefficient * by_weights[k] + by_noise * z[k]
            for s in range(count):
                by_gram = by_density * (spare[r] * spare[s] - inverse[c, r, s])
                by_gram -= pulled[r] * coefficients[s] + coefficient * pulled[s]
                for k in range(rank):
                    by_design[row, k] += by_gram * design[c * count + s, k]
    return by_design, by_white


class Transport(KernelOp):
    """(A, white, v) → the flat weights followed by what they add to the log density, and work arrays.

    A is (curves·count, features) and v is (curves, count). `white` is z and then ε, for each curve in turn.
    """

    takes, gives, differentiable = "f2 f1 f2", "f1 f3 f3", 2
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return [*_TransportPullback()(cotangents[0], *outputs[1:], *inputs[:2]), *disconnected(1)]


class _TransportPullback(KernelOp):
    takes, gives, differentiable = "f1 f3 f3 f2 f1", "f2 f1", 0
    kernel = staticmethod(_pullback)
