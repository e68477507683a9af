"""Weights in terms of coordinates that stay standard normal while the kernel's parameters move.

With informative data, a change of lengthscale forces every weight to change, and a sampler crawls. Here the
weights are whitened by their posterior under fixed surrogate data that stand in for the real ones, as in
Murray and Adams (2010). Any surrogate leaves the true posterior as it is; a good one makes it easy.
"""

import numpy as np
import pytensor.tensor as pt

from tfgp.ops.base import KernelOp, Tensor, disconnected
from tfgp.ops.marginal import fill_inverse_root


def _forward(
    basis: np.ndarray, white: np.ndarray, probes: np.ndarray, values: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, ...]:
    (tfs, _, features), (curves, rank), count = basis.shape, free.shape, values.shape[1]
    result = np.zeros(len(white) + 1)
    design, root = np.zeros((curves, count, rank)), np.zeros((curves, rank, rank))
    centre = np.zeros((curves, rank))
    for f in range(tfs):
        seen = np.dot(probes[f], basis[f])
        for c in range(curves):
            for r in range(count):
                for m in range(features):
                    design[c, r, f * features + m] = seen[c * count + r, m] * free[c, f * features + m]
    for c in range(curves):
        result[-1] += fill_inverse_root(root[c], np.dot(design[c].T, design[c]), free[c])
        for j in range(rank):
            information = 0.0
            for r in range(count):
                information += design[c, r, j] * values[c, r]
            for k in range(rank):
                centre[c, k] += root[c, j, k] * information
        for j in range(rank):
            weight = 0.0
            for k in range(rank):
                weight += root[c, j, k] * (centre[c, k] + white[c * rank + k])
            result[c * rank + j] = weight
    return result, design, root, centre


def _pullback(
    cotangent: np.ndarray,
    design: np.ndarray,
    root: np.ndarray,
    centre: np.ndarray,
    white: np.ndarray,
    probes: np.ndarray,
    values: np.ndarray,
    free: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    (curves, count, rank), tfs = design.shape, len(probes)
    features = rank // tfs
    by_white, by_seen = np.zeros(len(white)), np.zeros((tfs, curves * count, features))
    inner = np.zeros((rank, rank))
    for c in range(curves):
        first = c * rank
        for j in range(rank):
            for k in range(rank):
                by_white[first + k] += root[c, j, k] * cotangent[first + j]
        # The pullback through the Cholesky factor, in whitened coordinates.
        for j in range(rank):
            for k in range(j, rank):
                entry = (
                    by_white[first + j] * (centre[c, k] + white[first + k])
                    + centre[c, j] * by_white[first + k]
                )
                inner[j, k] = inner[k, j] = -entry
            inner[j, j] -= cotangent[-1]
        whitened = np.dot(np.dot(design[c], root[c]), inner)
        for r in range(count):
            for k in range(rank):
                whitened[r, k] += values[c, r] * by_white[first + k]
        by_design = np.dot(whitened, root[c].T)
        for r in range(count):
            for k in range(rank):
                by_seen[k // features, c * count + r, k % features] = by_design[r, k] * free[c, k]
    by_basis = np.zeros((tfs, probes.shape[2], features))
    for f in range(tfs):
        for r in range(curves * count):
            for n in range(probes.shape[2]):
                for m in range(features):
                    by_basis[f, n, m] += probes[f, r, n] * by_seen[f, r, m]
    return by_basis, by_white


class Transport(KernelOp):
    """(basis, white, probes, values, free) → the flat weights followed by the log Jacobian, and work arrays.

    `basis` is (TFs, nodes, features). The surrogate says that probes · f = values, with unit noise: `probes`
    is (TFs, curves·count, nodes), and `values` is (curves, count). `free` is as in `LowRankMarginal`.
    """

    takes, gives, differentiable = "f3 f1 f3 f2 f2", "f1 f3 f3 f2", 2
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        by_basis, by_white = _TransportPullback()(cotangents[0], *outputs[1:], *inputs[1:])
        return [pt.specify_shape(by_basis, inputs[0].type.shape), by_white, *disconnected(3)]


class _TransportPullback(KernelOp):
    takes, gives, differentiable = "f1 f3 f3 f2 f1 f3 f2 f2", "f3 f1", 0
    kernel = staticmethod(_pullback)
