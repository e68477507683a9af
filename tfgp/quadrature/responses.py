"""What a curve adds to a gene at each node of the grid, with its first and second derivatives."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from tfgp.models.priors import Prior
from tfgp.quadrature.grid import GeneGrid

_STEP = 0.1  # in prior SDs of the lag


class Drive(NamedTuple):
    """The curves after the shared delay, as (curves, coordinates), and two shared parameters in prior SDs."""

    curves: np.ndarray
    lag: float
    size: float


class Responses:
    """`basis` is (nodes, coordinates). `lag` and `size` are the priors of `shared_lag` and of a factor on all gains."""

    def __init__(self, grid: GeneGrid, basis: np.ndarray, lag: Prior, size: Prior) -> None:
        self.grid, self.basis, self.lag, self.size = grid, basis, lag, size

    def __call__(self, drive: Drive) -> np.ndarray:
        """(decays, variants, cells)"""
        production = self.size.at(drive.size) * self.grid.production(self.basis @ drive.curves.T)
        return self.grid.responses(production, 0.0, self.lag.at(drive.lag))


class Derivatives:
    """By the entries of a `Drive`.

    Attributes:
        design: (decays, variants, cells, coordinates + 2), by the cell's own curve and then by the rest.
        spread: takes those columns, for one curve after another, to the entries.
    """

    def __init__(self, responses: Responses, drive: Drive) -> None:
        grid, self._basis, self._growth = responses.grid, responses.basis, responses.size.spread
        self._on_curve, size = grid.on_curve, responses.size.at(drive.size)
        lags, unit = responses.lag.at(drive.lag + _STEP * np.array([-1, 0, 1])), np.eye(len(self._basis))
        # Operators are (decays, lags, cells, nodes), and productions (links, cells, nodes).
        self._operators = _differences([grid.solve(unit, 0.0, lag)[:, :, grid.time] for lag in lags], _STEP)
        productions = [
            size * grid.production(self._basis @ drive.curves.T + shift) for shift in (-1e-3, 0, 1e-3)
        ]
        self._productions = _differences([x.transpose(1, 2, 0)[:, grid.curve] for x in productions], 1e-3)
        value, by_lag = (
            self._term(0, 0).sum(axis=3, keepdims=True),
            self._term(1, 0).sum(axis=3, keepdims=True),
        )
        self.design = np.concatenate([self._term(0, 1) @ self._basis, by_lag, self._growth * value], axis=3)
        curves, rank = drive.curves.shape
        entries = np.hstack([np.arange(curves * rank).reshape(curves, rank), np.tile([-2, -1], (curves, 1))])
        self.spread = np.eye(curves * rank + 2)[entries.ravel()]

    def _term(self, by_lag: int, by_curve: int) -> np.ndarray:
        """(decays, variants, cells, nodes): each node's part in a derivative of these orders."""
        product = self._operators[by_lag][:, :, None] * self._productions[by_curve]
        return product.reshape(len(product), -1, *product.shape[3:])

    def bend(self, pull: np.ndarray) -> np.ndarray:
        """The Hessian of the sum of the responses times `pull`."""

        def by_node(by_lag: int, by_curve: int) -> np.ndarray:
            return self._on_curve.T @ np.einsum("dvc,dvcn->cn", pull, self._term(by_lag, by_curve))

        hessian = block_diag(*(self._basis.T * own @ self._basis for own in by_node(0, 2)), np.zeros((2, 2)))
        hessian[-2, :-1] = hessian[:-1, -2] = np.append(by_node(1, 1) @ self._basis, by_node(2, 0).sum())
        slope = (self._on_curve.T @ np.einsum("dvc,dvck->ck", pull, self.design)).ravel() @ self.spread
        hessian[-1] = hessian[:, -1] = self._growth * slope
        return hessian


def _differences(three: list[np.ndarray], step: float) -> list[np.ndarray]:
    """The value, slope and curvature at the middle one."""
    low, middle, high = three
    return [middle, (high - low) / (2 * step), (high + low - 2 * middle) / step**2]
