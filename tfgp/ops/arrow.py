"""A linear change of coordinates that costs little when most of them move few others."""

from typing import Any, NamedTuple, Self

import numba
import numpy as np
from scipy import sparse

from tfgp.ops.base import NUMBA_OPTIONS


class Arrow(NamedTuple):
    """A square matrix: dense `columns` at the indices `shared`, plus a sparse `rest`."""

    columns: np.ndarray
    shared: np.ndarray
    rest: sparse.csr_array

    @classmethod
    def dense(cls, matrix: np.ndarray) -> Self:
        return cls(matrix, np.arange(len(matrix)), sparse.csr_array(matrix.shape))

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(np.empty((size, 0)), np.arange(0), sparse.eye_array(size, format="csr"))

    @property
    def log_volume(self) -> float:
        whole = self.rest.toarray()
        whole[:, self.shared] += self.columns
        return float(np.linalg.slogdet(whole)[1])

    def apply(self, y: np.ndarray) -> np.ndarray:
        dense = self.columns @ y[self.shared]
        return dense + self.rest @ y if self.rest.nnz else dense

    def transposed(self, x: np.ndarray) -> np.ndarray:
        y = self.rest.T @ x if self.rest.nnz else np.zeros_like(x)
        y[self.shared] += self.columns.T @ x
        return y

    def arrays(self) -> list[np.ndarray]:
        """What `set_product` and `set_transposed_product` take."""
        indices = (index.astype(np.uint32) for index in (self.rest.indptr, self.rest.indices))
        return [self.columns.T, self.shared, *indices, self.rest.data]


_compiled = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **NUMBA_OPTIONS)


@_compiled
def set_product(
    x: Any, y: Any, centre: Any, dense: Any, shared: Any, ends: Any, at: Any, entries: Any
) -> None:
    """x = centre + matrix · y"""
    for i in range(len(x)):
        total = centre[i]
        for k in range(ends[i], ends[i + 1]):
            total += entries[k] * y[at[k]]
        x[i] = total
    for j in range(len(shared)):
        moved = y[shared[j]]
        for i in range(len(x)):
            x[i] += dense[j, i] * moved


@_compiled
def set_transposed_product(
    y: Any, x: Any, dense: Any, shared: Any, ends: Any, at: Any, entries: Any
) -> float:
    """y = matrixᵀ · x. Returns the sum of x, which shows whether all of it is finite."""
    total = 0.0
    for i in range(len(y)):
        y[i] = 0.0
        total += x[i]
    for j in range(len(shared)):
        slope = 0.0
        for i in range(len(x)):
            slope += dense[j, i] * x[i]
        y[shared[j]] = slope
    for i in range(len(x)):
        slope = x[i]
        for k in range(ends[i], ends[i + 1]):
            y[at[k]] += entries[k] * slope
    return total
