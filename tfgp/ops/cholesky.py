"""The Cholesky factor of a small matrix. PyTensor's own takes Numba several seconds more to compile."""

import math

import numpy as np

from tfgp.ops.base import KernelOp, Tensor, subroutine


@subroutine
def factorise(matrix: np.ndarray) -> None:
    """Overwrite the lower triangle with the Cholesky factor; NaN if the matrix is not positive definite."""
    for j in range(len(matrix)):
        for k in range(j + 1):
            entry = matrix[j, k]
            for i in range(k):
                entry -= matrix[j, i] * matrix[k, i]
            matrix[j, k] = entry / matrix[k, k] if k < j else math.sqrt(entry)


def _forward(matrix: np.ndarray) -> tuple[np.ndarray]:
    lower = np.zeros(matrix.shape)
    for j in range(len(matrix)):
        for k in range(j + 1):
            lower[j, k] = matrix[j, k]
    factorise(lower)
    return (lower,)


def _pullback(cotangent: np.ndarray, lower: np.ndarray) -> tuple[np.ndarray]:
    result = np.zeros(lower.shape)
    for j in range(len(lower)):
        for k in range(j + 1):
            result[j, k] = cotangent[j, k]
    for j in range(len(lower) - 1, -1, -1):  # the steps of `factorise`, backwards
        for k in range(j, -1, -1):
            by_entry = result[j, k] / lower[k, k] * (1.0 if k < j else 0.5)
            if k < j:
                result[k, k] -= by_entry * lower[j, k]
            result[j, k] = by_entry
            for i in range(k):
                result[j, i] -= by_entry * lower[k, i]
            for i in range(k):
                result[k, i] -= by_entry * lower[j, i]
    return (result,)


class Cholesky(KernelOp):
    """K → lower triangular L with K = LLᵀ. Only the lower triangle of K is read."""

    takes, gives, differentiable = "f2", "f2", 1
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return self.gradients(inputs, CholeskyPullback()(cotangents[0], outputs[0]))


class CholeskyPullback(KernelOp):
    takes, gives = "f2 f2", "f2"
    kernel = staticmethod(_pullback)
