"""Hessians from gradients, and their square roots as coordinates in which a posterior is nearly round.

Given what all genes share, each gene's parameters are independent of the others'. The Hessian is then an
arrow, and the cost of finding and using it grows with the genes and not with their square.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from tfgp.ops.arrow import Arrow

_STEP = 1e-5
_MOST_DENSE = 200
_WEAK_PULL = 0.2  # in SDs of the genes' parameters, for one SD of what they share


def blocks(genes: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(genes == gene) for gene in np.unique(genes[genes >= 0])]


def precision_at(gradients: Callable, x: np.ndarray, genes: np.ndarray | None = None) -> np.ndarray:
    """Minus the Hessian, from a function that gives the gradient at each row of a matrix.

    `genes` gives each coordinate's gene, or -1; without it no structure is assumed.
    """
    genes = np.full(len(x), -1) if genes is None else genes
    shared, by_gene = np.flatnonzero(genes < 0), blocks(genes)
    # One step moves a shared coordinate, or one coordinate of every gene.
    steps = np.zeros((1 + len(shared) + max(map(len, by_gene), default=0), len(x)))
    steps[1 + np.arange(len(shared)), shared] = _STEP
    for block in by_gene:
        steps[1 + len(shared) + np.arange(len(block)), block] = _STEP
    found = gradients(x + steps)
    changes = np.nan_to_num((found[0] - found[1:]) / _STEP, posinf=0, neginf=0)

    result = np.zeros((len(x), len(x)))
    result[shared], result[:, shared] = changes[: len(shared)], changes[: len(shared)].T
    for block, first in [(shared, 0), *((block, len(shared)) for block in by_gene)]:
        square = changes[first : first + len(block), block]
        result[np.ix_(block, block)] = (square + square.T) / 2
    return result


def inverse_root(precision: np.ndarray, floor: float) -> np.ndarray:
    """The symmetric root of the inverse, taking each eigenvalue to be its size, and at least `floor`."""
    eigenvalues, vectors = np.linalg.eigh(precision)
    return (vectors / np.sqrt(np.maximum(np.abs(eigenvalues), floor))) @ vectors.T


def whitening(precision: np.ndarray, floor: float, genes: np.ndarray | None = None) -> Arrow:
    """A with A Aᵀ = precision⁻¹, or nearly so if it is large."""
    size = len(precision)
    if genes is None or size <= _MOST_DENSE or np.all(genes < 0):
        return Arrow.dense(inverse_root(precision, floor))
    shared, by_gene = np.flatnonzero(genes < 0), blocks(genes)
    roots = [inverse_root(precision[np.ix_(block, block)], floor) for block in by_gene]
    packed = sparse.block_diag([sparse.coo_array(root) for root in roots], format="coo")
    own = np.concatenate(by_gene)
    own_root = sparse.csr_array((packed.data, (own[packed.row], own[packed.col])), shape=(size, size))
    coupling = own_root @ precision[:, shared]
    shared_root = inverse_root(precision[np.ix_(shared, shared)] - coupling.T @ coupling, floor)
    # Few combinations of the shared coordinates move the genes at all, and only those need a dense column.
    pull = coupling @ shared_root
    strength, axes = np.linalg.eigh(pull.T @ pull)
    shared_root, strong = shared_root @ axes, strength > _WEAK_PULL**2
    columns = -own_root @ (pull @ axes[:, strong])
    columns[shared] = shared_root[:, strong]
    weak = sparse.coo_array(shared_root * ~strong)
    rest = own_root + sparse.csr_array((weak.data, (shared[weak.row], shared[weak.col])), shape=(size, size))
    return Arrow(columns, shared[strong], rest)


def learnt_root(draws: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """A root of the covariance of a roughly whitened distribution, from few draws and its score at them.

    The geometric mean of the draws' covariance and the inverse of the gradients' is exact for a Gaussian
    (nutpie adapts by it too). It takes a curved ridge to be too short, so directions in which
    the draws reach clearly further are stretched.
    """

    def power(matrix: np.ndarray, exponent: float) -> np.ndarray:
        eigenvalues, vectors = np.linalg.eigh(matrix)
        return (vectors * np.maximum(eigenvalues, 1e-12) ** exponent) @ vectors.T

    # The ridge keeps the present scales in any direction that stuck chains did not move in.
    spread, steepness = (np.atleast_2d(np.cov(x.T)) + 1e-3 * np.eye(x.shape[1]) for x in (draws, gradients))
    outer, inner = power(steepness, -0.5), power(steepness, 0.5)
    covariance = outer @ power(inner @ spread @ inner, 0.5) @ outer
    to_white = power(covariance, -0.5)
    reach, axes = np.linalg.eigh(to_white @ spread @ to_white)
    return power(covariance, 0.5) @ axes * np.sqrt(np.maximum(reach / 1.5, np.median(reach)))
