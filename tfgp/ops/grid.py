"""Panels of time on which curves are polynomials."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.polynomial import legendre


@cache
def _lobatto(order: int) -> np.ndarray:
    """Nodes on [0, 1] that include both ends, where a stiff ODE takes all of its input."""
    inner = np.sort(legendre.Legendre.basis(order).deriv().roots().real)
    return (np.concatenate([[-1], inner, [1]]) + 1) / 2


@dataclass(frozen=True, eq=False)
class Grid:
    """A curve is given by its values at `nodes`. Between two `edges` it is a polynomial of degree `order`."""

    edges: np.ndarray
    order: int

    @classmethod
    def through(cls, times: np.ndarray, width: float, order: int, graded: bool = False) -> Self:
        """Panels from 0, at most `width` wide, with an edge at each of `times`.

        `graded` narrows them towards 0, for a curve that starts with a fast transient.
        """
        marks = np.unique(np.append(times, 0.0))
        counts = np.maximum(np.ceil(np.diff(marks) / width - 1e-9).astype(int), 1)
        parts = [np.linspace(marks[i], marks[i + 1], n, endpoint=False) for i, n in enumerate(counts)]
        edges = np.concatenate([*parts, marks[-1:]])
        if graded:
            edges = np.union1d(edges, edges[1] / 3.0 ** np.arange(1, 4))
        return cls(edges, order)

    def split(self, parts: int) -> Self:
        """The same grid with each panel cut into equal parts."""
        inner = self.edges[:-1, None] + np.diff(self.edges)[:, None] * np.arange(parts) / parts
        return type(self)(np.append(inner, self.edges[-1]), self.order)

    @cached_property
    def nodes(self) -> np.ndarray:
        inner = self.edges[:-1, None] + np.diff(self.edges)[:, None] * _lobatto(self.order)[:-1]
        return np.append(inner, self.edges[-1])

    @cached_property
    def polynomials(self) -> np.ndarray:
        """(nodes of a panel, powers): the Lagrange polynomials of the position in a panel, from 0 to 1."""
        return np.linalg.inv(np.vander(_lobatto(self.order), increasing=True)).T.copy()

    def interpolation(self, times: np.ndarray) -> np.ndarray:
        """The matrix that takes a curve from the nodes to `times`."""
        panel = np.clip(np.searchsorted(self.edges, times, side="right") - 1, 0, len(self.edges) - 2)
        position = (times - self.edges[panel]) / np.diff(self.edges)[panel]
        matrix = np.zeros((len(times), len(self.nodes)))
        for k, node in enumerate(_lobatto(self.order)):
            rest = np.delete(_lobatto(self.order), k)
            weight = np.prod((position[:, None] - rest) / (node - rest), axis=1)
            matrix[np.arange(len(times)), panel * self.order + k] = weight
        return matrix
