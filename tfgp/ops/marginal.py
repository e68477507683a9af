"""The Gaussian likelihood with the weights of a low-rank covariance integrated out (Woodbury)."""

import math

import numba
import numpy as np

from tfgp.ops.base import NUMBA_OPTIONS, KernelOp, Tensor, disconnected


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **NUMBA_OPTIONS)
def fill_inverse_root(root: np.ndarray, gram: np.ndarray, free: np.ndarray) -> float:
    """Make `root`, which is zero, upper triangular with root·rootᵀ = (I + gram)⁻¹; return its log determinant.

    Rows and columns of `gram` count only where `free` is 1. Its Cholesky factor overwrites it.
    """
    log_volume = 0.0
    for j in range(len(gram)):
        for k in range(j + 1):
            entry = gram[j, k] * free[j] * free[k]
            for i in range(k):
                entry -= gram[j, i] * gram[k, i]
            gram[j, k] = entry * root[k, k] if k < j else math.sqrt(entry + 1)
        root[j, j] = 1 / gram[j, j]
        log_volume += math.log(root[j, j])
        for k in range(j):
            entry = 0.0
            for i in range(j):
                entry += gram[j, i] * root[k, i]
            root[k, j] = -entry * root[j, j]
    return log_volume


def _marginal(
    design: np.ndarray,
    residual: np.ndarray,
    variance: np.ndarray,
    row: np.ndarray,
    curve: np.ndarray,
    free: np.ndarray,
) -> tuple[np.ndarray, ...]:
    rows, rank = design.shape
    log_density = np.zeros(1)
    by_design = np.zeros((rows, rank))
    by_residual, by_variance, explained = np.zeros(len(row)), np.zeros(len(row)), np.zeros(len(row))
    mean, root = np.zeros((len(free), rank)), np.zeros((len(free), rank, rank))
    weighted, solved = np.zeros((rows, rank)), np.zeros((rows, rank))
    lower, covariance = np.zeros((rank, rank)), np.zeros((rank, rank))
    last = 0
    for c in range(len(free)):
        first = last
        # Per row of the design: total precision, weighted residual, fitted value, its variance, misfit.
        sums = np.zeros((5, rows))
        while last < len(row) and curve[last] == c:
            sums[0, row[last]] += 1 / variance[last]
            sums[1, row[last]] += residual[last] / variance[last]
            last += 1
        for r in range(rows):
            for k in range(rank):
                weighted[r, k] = design[r, k] * sums[0, r]
        np.dot(design.T, weighted, lower)

        log_density[0] += fill_inverse_root(root[c], lower, free[c])
        for k in range(rank):
            for j in range(rank):
                lower[k, j] = root[c, k, j] * free[c, k]
        np.dot(lower, lower.T, covariance)
        np.dot(design, covariance, solved)

        for r in range(rows):
            for k in range(rank):
                mean[c, k] += sums[1, r] * solved[r, k]
        for k in range(rank):
            log_density[0] -= mean[c, k] ** 2 / 2
        for r in range(rows):
            fitted = spread = 0.0
            for k in range(rank):
                fitted += design[r, k] * mean[c, k]
                spread += design[r, k] * solved[r, k]
            sums[2, r], sums[3, r] = fitted, spread
        for i in range(first, last):
            misfit = (residual[i] - sums[2, row[i]]) / variance[i]
            sums[4, row[i]] += misfit
            explained[i] = sums[3, row[i]] / variance[i]
            by_residual[i] = -misfit
            by_variance[i] = (misfit**2 - (1 - explained[i]) / variance[i]) / 2
            log_density[0] -= (misfit**2 * variance[i] + math.log(2 * math.pi * variance[i])) / 2
        for r in range(rows):
            for k in range(rank):
                by_design[r, k] += sums[4, r] * mean[c, k] - sums[0, r] * solved[r, k]
    if math.isnan(log_density[0]):
        log_density[0] = -math.inf
    return log_density, by_design, by_residual, by_variance, mean, root, explained


class LowRankMarginal(KernelOp):
    """The log density of residual[i] = design[row[i]] · w[curve[i]] + N(0, variance[i]).

    Takes (design, residual, variance, row, curve, free), sorted by curve. Each curve's weights are
    standard normal where `free` is 1, and zero where it is 0. Gives the log density (length 1, -inf if the
    factorisation fails), its gradients for the first three inputs, the weights' posterior mean, a root R of
    their posterior covariance RRᵀ, and each observation's leverage.
    """

    takes, gives, differentiable = "f2 f1 f1 i1 i1 f2", "f1 f2 f1 f1 f2 f3 f1", 3
    kernel = staticmethod(_marginal)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return [*(cotangents[0][0] * gradient for gradient in outputs[1:4]), *disconnected(3)]
