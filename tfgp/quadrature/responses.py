"""What a curve adds to a gene at each node of the grid, with its first and second derivatives."""

import numpy as np
from scipy.linalg import block_diag

from tfgp.models.priors import Prior
from tfgp.quadrature.grid import GeneGrid

_STEP = 1e-3


class Responses:
    """Of a *drive*: the curves after the shared delay, in the coordinates of `basis`, and last a factor on all gains.

    That factor is in SDs of its prior, `size`. `spread` takes the columns of a `design`, for one curve after another,
    to the entries of a drive.
    """

    def __init__(self, grid: GeneGrid, basis: np.ndarray, size: Prior) -> None:
        self._grid, self._basis, self._size = grid, basis, size
        self._operator = grid.solve(np.eye(len(basis)), grid.lags)
        curves, rank = grid.on_curve.shape[1], basis.shape[1]
        entries = np.column_stack([np.arange(curves * rank).reshape(curves, rank), np.full(curves, -1)])
        self.spread = np.eye(curves * rank + 1)[entries.ravel()]

    def curves(self, drives: np.ndarray) -> np.ndarray:
        """(..., nodes, curves)"""
        return self._basis @ drives[..., :-1].reshape(*drives.shape[:-1], -1, self._basis.shape[1]).mT

    def _production(self, drives: np.ndarray, shift: float = 0.0) -> np.ndarray:
        return self._size.at(drives[:, -1, None, None, None]) * self._grid.production(
            self.curves(drives) + shift
        )

    def __call__(self, drives: np.ndarray) -> np.ndarray:
        """(drives, decays, variants, cells)"""
        return self._grid.responses(self._operator, self._production(drives))

    def _by_node(self, drive: np.ndarray, differences: list[float]) -> np.ndarray:
        """(decays, variants, cells, nodes): each node's part in a response, with g differentiated by f."""
        three = [self._production(drive[None], shift)[0] for shift in (-_STEP, 0, _STEP)]
        production = np.tensordot(differences, three, 1).mT[:, self._grid.curve]
        product = self._operator[:, :, None, self._grid.time] * production
        return product.reshape(len(product), -1, *product.shape[3:])

    def design(self, drive: np.ndarray) -> np.ndarray:
        """(decays, variants, cells, coordinates + 1): the derivatives by the cell's own curve, and by the factor."""
        by_curve = self._by_node(drive, [-0.5 / _STEP, 0, 0.5 / _STEP]) @ self._basis
        return np.concatenate([by_curve, self._size.spread * self(drive[None])[0, ..., None]], axis=3)

    def bend(self, drive: np.ndarray, design: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """The Hessian of the sum of the responses times `pull`."""

        def by_curve(terms: np.ndarray) -> np.ndarray:
            return self._grid.on_curve.T @ np.einsum("dvc,dvcn->cn", pull, terms)

        bends = by_curve(self._by_node(drive, [_STEP**-2, -2 * _STEP**-2, _STEP**-2]))
        hessian = block_diag(*(self._basis.T * own @ self._basis for own in bends), 0.0)
        hessian[-1] = hessian[:, -1] = self._size.spread * by_curve(design).ravel() @ self.spread
        return hessian
