"""Hessians from gradients, and coordinates in which a posterior is nearly round.

Given what all genes share, each gene's parameters are independent of the others'. A Hessian is then an arrow,
and so takes no more gradients for hundreds of genes than for one.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from tfgp.ops.whitening import Whitening

_STEP = 1e-5
_MOST_DIRECTIONS = 64  # dense ones, beside the genes' blocks


def blocks(genes: np.ndarray) -> list[np.ndarray]:
    """The coordinates of each gene, and those that all share."""
    return [np.flatnonzero(genes == gene) for gene in np.unique(genes)]


def precision_at(gradient: Callable, x: np.ndarray, genes: np.ndarray | None = None) -> np.ndarray:
    """Minus the Hessian. `genes` gives each coordinate's gene, or -1; without it no structure is assumed."""
    genes = np.full(len(x), -1) if genes is None else genes
    shared, by_gene = np.flatnonzero(genes < 0), [block for block in blocks(genes) if genes[block[0]] >= 0]
    here, result = gradient(x), np.zeros((len(x), len(x)))

    def change(coordinates: np.ndarray, signs: np.ndarray) -> np.ndarray:
        there = x.copy()
        there[coordinates] += _STEP * signs
        return np.nan_to_num((here - gradient(there)) / _STEP, posinf=0, neginf=0)

    for i in shared:
        result[i] = change(np.array([i]), np.ones(1))
    own = np.flatnonzero(genes >= 0)
    result[own[:, None], shared] = result[shared[:, None], own].T
    # One step moves a coordinate of every gene. Where genes do interact a little, mixed signs cancel that.
    rng = np.random.default_rng(0)
    for k in range(max(map(len, by_gene), default=0)):
        moved = [block for block in by_gene if k < len(block)]
        signs = rng.choice([-1, 1], len(moved))
        found = change(np.array([block[k] for block in moved]), signs)
        for block, sign in zip(moved, signs, strict=True):
            result[block[k], block] = sign * found[block]
    return (result + result.T) / 2


def power(matrix: np.ndarray, exponent: float, floor: float = 1e-12) -> np.ndarray:
    """Of a symmetric matrix, taking each eigenvalue to be its size, and at least `floor`."""
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(np.abs(eigenvalues), floor)[..., None, :] ** exponent) @ vectors.mT


def _block_diagonal(members: list[np.ndarray], squares: list[np.ndarray]) -> sparse.csr_array:
    packed, order = (
        sparse.block_diag([sparse.coo_array(x) for x in squares], format="coo"),
        np.concatenate(members),
    )
    return sparse.csr_array((packed.data, (order[packed.row], order[packed.col])), shape=packed.shape)


def block_whitening(centre: np.ndarray, precision: np.ndarray, genes: np.ndarray, floor: float) -> Whitening:
    """By each block alone. No direction has a precision below `floor`."""
    members = blocks(genes)
    roots = [power(precision[np.ix_(block, block)], -0.5, floor) for block in members]
    return Whitening(centre, _block_diagonal(members, roots), *np.empty((2, 0, len(centre))))


def _with_directions(base: Whitening, directions: np.ndarray, sds: np.ndarray) -> Whitening:
    """Stretch those of the orthonormal rows of `directions` that are furthest from unit SD."""
    kept = np.argsort(-np.abs(np.log(sds)))[:_MOST_DIRECTIONS]
    kept = kept[np.abs(np.log(sds[kept])) > 0.15]
    return base._replace(
        left=(directions[kept] * (sds[kept, None] - 1)) @ base.blocks, right=directions[kept]
    )


def whitening(centre: np.ndarray, precision: np.ndarray, genes: np.ndarray, floor: float) -> Whitening:
    """By the blocks, and then along the directions in which many genes move together."""
    base = block_whitening(centre, precision, genes, floor)
    eigenvalues, vectors = np.linalg.eigh(base.blocks @ (base.blocks @ precision).T)
    lowest = floor * np.sum((base.blocks @ vectors) ** 2, axis=0)
    return _with_directions(base, vectors.T, np.maximum(np.abs(eigenvalues), lowest) ** -0.5)


def _learnt_covariance(draws: np.ndarray, gradients: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The geometric mean of the draws' covariance and the inverse of the gradients', which is exact for a Gaussian.

    `guess` counts as a few draws, and keeps its scale in any direction that the chains did not move in.
    """
    share = min(0.5, draws.shape[1] / len(draws) / 5 + 0.01)
    spread = (1 - share) * np.atleast_2d(np.cov(draws.T, ddof=0)) + share * guess
    steepness = (1 - share) * np.atleast_2d(np.cov(gradients.T, ddof=0)) + share * power(guess, -1)
    outer, inner = power(steepness, -0.5), power(steepness, 0.5)
    return outer @ power(inner @ spread @ inner, 0.5) @ outer


def learnt_whitening(old: Whitening, density: Callable, chains: np.ndarray, genes: np.ndarray) -> Whitening:
    """Better coordinates, from (chains, draws, coordinates) and the log density's gradients there."""
    positions = np.concatenate(chains)
    positions = positions[:: 1 + len(positions) // 2001]
    gradients = np.array([density(x)[1] for x in positions])
    members, centre = blocks(genes), positions.mean(axis=0)
    roots = []
    for block in members:
        guess = power(old.blocks[block][:, block].toarray(), 2, 0)
        roots.append(power(_learnt_covariance(positions[:, block], gradients[:, block], guess), 0.5, 0))
    base = Whitening(centre, _block_diagonal(members, roots), *np.empty((2, 0, len(centre))))
    inverse = _block_diagonal(members, [np.linalg.inv(root) for root in roots])
    white, slopes = (positions - centre) @ inverse, gradients @ base.blocks
    # Draws cannot fill thousands of dimensions, so dense directions are sought among those already known.
    known = np.vstack(
        [old.left @ inverse, (old.right @ old.blocks) @ inverse, np.eye(len(centre))[genes < 0]]
    )
    span = (
        np.eye(len(centre))
        if 4 * len(centre) <= len(positions)
        else np.linalg.svd(known, full_matrices=False)[2]
    )
    before = old.gradient(span @ inverse)
    variances, axes = np.linalg.eigh(_learnt_covariance(white @ span.T, slopes @ span.T, before @ before.T))
    return _with_directions(base, axes.T @ span, np.sqrt(variances))
