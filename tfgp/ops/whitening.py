"""A linear change of coordinates that is cheap in thousands of dimensions: sparse, plus a few dense directions."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from tfgp.ops.base import KernelOp, Tensor


class Whitening(NamedTuple):
    """x = centre + blocks·y + leftᵀ·right·y, under which a distribution of x is nearly standard normal in y."""

    centre: np.ndarray
    blocks: sparse.csr_array
    left: np.ndarray  # (directions, size)
    right: np.ndarray

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(np.zeros(size), sparse.eye_array(size, format="csr"), *np.empty((2, 0, size)))

    def position(self, y: np.ndarray) -> np.ndarray:
        """For each row of y."""
        return self.centre + y @ self.blocks.T + (y @ self.right.T) @ self.left

    def inverse(self) -> Callable[[np.ndarray], np.ndarray]:
        """The function from one position to its y, by Woodbury's identity."""
        undo = sparse.csr_array(sparse.linalg.inv(self.blocks.tocsc()))
        left = self.left @ undo
        right = np.linalg.solve(np.eye(len(left)) + self.right @ left.T, self.right)

        def whitened(position: np.ndarray) -> np.ndarray:
            y = undo @ (position - self.centre)
            return y - (right @ y) @ left

        return whitened

    def gradient(self, by_position: np.ndarray) -> np.ndarray:
        """By y, from a gradient by x."""
        return by_position @ self.blocks + (by_position @ self.left.T) @ self.right

    def arrays(self) -> list[np.ndarray]:
        """What `Whiten` takes after y."""
        indices = (index.astype(np.int64) for index in (self.blocks.indptr, self.blocks.indices))
        return [self.centre, *indices, self.blocks.data, self.left, self.right]


def _forward(
    y: np.ndarray,
    centre: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> tuple[np.ndarray]:
    x = np.empty(len(y))
    for i in range(len(y)):
        total = centre[i]
        for k in range(np.uint64(ends[i]), np.uint64(ends[i + 1])):
            total += entries[k] * y[np.uint64(columns[k])]
        x[i] = total
    for j in range(len(left)):
        along = 0.0
        for i in range(len(y)):
            along += right[j, i] * y[i]
        for i in range(len(y)):
            x[i] += left[j, i] * along
    return (x,)


class Whiten(KernelOp):
    """(y, *Whitening.arrays()) → x. The blocks must be symmetric, so that the pullback is the same Op."""

    takes, gives, differentiable = "f1 f1 i1 i1 f1 f2 f2", "f1", 1
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        _, centre, *blocks, left, right = inputs
        return self.gradients(inputs, self(cotangents[0], 0 * centre, *blocks, right, left))
