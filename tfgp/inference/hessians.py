"""Hessians from gradients, and their square roots as coordinates in which a posterior is nearly round.

Given what all genes share, each gene's parameters are independent of the others'. The Hessian is then an
arrow, and the cost of finding and using it grows with the genes and not with their square.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from tfgp.ops.native import Arrow

_STEP = 1e-5
_MOST_DENSE = 200


def blocks(genes: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(genes == gene) for gene in np.unique(genes[genes >= 0])]


def precision_at(gradient: Callable, x: np.ndarray, genes: np.ndarray | None = None) -> np.ndarray:
    """Minus the Hessian. `genes` gives each coordinate's gene, or -1; without it no structure is assumed."""
    genes = np.full(len(x), -1) if genes is None else genes
    at_x, result = gradient(x), np.zeros((len(x), len(x)))

    def change(moved: np.ndarray | list) -> np.ndarray:
        ahead = x.copy()
        ahead[moved] += _STEP
        return (at_x - gradient(ahead)) / _STEP

    shared, by_gene = np.flatnonzero(genes < 0), blocks(genes)
    for i in shared:
        result[:, i] = change([i])
    own = np.flatnonzero(genes >= 0)
    result[np.ix_(shared, own)] = result[np.ix_(own, shared)].T
    for position in range(max(map(len, by_gene), default=0)):
        long_enough = [block for block in by_gene if position < len(block)]
        column = change([block[position] for block in long_enough])
        for block in long_enough:
            result[block, block[position]] = column[block]
    return np.nan_to_num((result + result.T) / 2, posinf=0, neginf=0)


def inverse_root(precision: np.ndarray, floor: float) -> np.ndarray:
    """The symmetric root of the inverse, taking each eigenvalue to be its size, and at least `floor`."""
    eigenvalues, vectors = np.linalg.eigh(precision)
    return (vectors / np.sqrt(np.maximum(np.abs(eigenvalues), floor))) @ vectors.T


def whitening(precision: np.ndarray, floor: float, genes: np.ndarray | None = None) -> Arrow:
    """A with A Aᵀ = precision⁻¹."""
    size = len(precision)
    if genes is None or size <= _MOST_DENSE or np.all(genes < 0):
        return Arrow(inverse_root(precision, floor), np.arange(size), sparse.csr_array((size, size)))
    shared, by_gene = np.flatnonzero(genes < 0), blocks(genes)
    roots = [inverse_root(precision[np.ix_(block, block)], floor) for block in by_gene]
    packed = sparse.block_diag([sparse.coo_array(root) for root in roots], format="coo")
    own = np.concatenate(by_gene)
    own_root = sparse.csr_array((packed.data, (own[packed.row], own[packed.col])), shape=(size, size))
    coupling = own_root @ precision[:, shared]
    shared_root = inverse_root(precision[np.ix_(shared, shared)] - coupling.T @ coupling, floor)
    columns = -own_root @ (coupling @ shared_root)
    columns[shared] = shared_root
    return Arrow(columns, shared, own_root)
