"""Panels of time on which curves are polynomials, and the steps that carry an ODE across them."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import legendre


class Steps(NamedTuple):
    """What `Response` needs to know of time. State 0 is at time 0; step i gives state i + 1."""

    table: np.ndarray  # (steps, 3): the state it starts from, its panel's first node, its kind
    lengths: np.ndarray  # (kinds,)
    polynomials: np.ndarray  # (kinds, nodes, powers): Lagrange polynomials of the way back from its end
    wanted: np.ndarray  # the states to return


@cache
def _lobatto(order: int) -> np.ndarray:
    """Nodes on [0, 1] that include both ends, where a stiff ODE takes all of its input."""
    inner = np.sort(legendre.Legendre.basis(order).deriv().roots().real)
    return (np.concatenate([[-1], inner, [1]]) + 1) / 2


@cache
def _lagrange(order: int, reach: float) -> np.ndarray:
    """Coefficients in s of each node's polynomial at position reach·(1 - s)."""
    back = 1 - _lobatto(order) / reach
    others = [np.delete(back, k) for k in range(order + 1)]
    return np.array(
        [np.poly(rest)[::-1] / np.prod(own - rest) for own, rest in zip(back, others, strict=True)]
    )


@dataclass(frozen=True, eq=False)
class Grid:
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

    def node_at(self, times: np.ndarray) -> np.ndarray:
        """The index among the nodes of times that are edges."""
        return np.searchsorted(self.edges, times) * self.order

    def steps_to(self, times: np.ndarray) -> Steps:
        """Steps that give the solution at times that are edges."""
        return self._steps(np.ones(1), np.searchsorted(self.edges, times))

    def steps_to_nodes(self) -> Steps:
        """Steps that give the solution at every node, so that it can drive another ODE."""
        return self._steps(_lobatto(self.order)[1:], np.arange(len(self.nodes)))

    def _steps(self, reaches: np.ndarray, wanted: np.ndarray) -> Steps:
        widths = np.diff(self.edges)
        # Panels of one width share their weights.
        _, first, width_kind = np.unique(np.log(widths).round(12), return_index=True, return_inverse=True)
        panel, reach = np.divmod(np.arange(len(widths) * len(reaches)), len(reaches))
        table = np.column_stack(
            [panel * len(reaches), panel * self.order, width_kind[panel] * len(reaches) + reach]
        )
        polynomials = np.tile([_lagrange(self.order, r) for r in reaches], (len(first), 1, 1))
        return Steps(table, np.outer(widths[first], reaches).ravel(), polynomials, wanted)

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
