"""The Gaussian process as features on a grid of its own: f(nodes) = Φw, with w standard normal.

In every basis only the first feature is non-zero at the start, so leaving it out pins the curve there.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import numpy as np
import pytensor.tensor as pt
from scipy.interpolate import CubicSpline

from tfgp.models.design import Design
from tfgp.ops.base import Tensor
from tfgp.ops.cholesky import Cholesky
from tfgp.ops.fourier import FourierFeatures, frequencies_needed
from tfgp.ops.graphs import as_data
from tfgp.ops.grid import Grid
from tfgp.timescales import Clock, typical_lengthscale

KERNEL_PARAMETERS = ("lengthscale", "weight_variance", "bias_variance", "centre", "latency")
_JITTER = 1e-9
_SWITCH_SD = 0.7  # of the jump at the stimulus, in amplitudes
_DEPARTURE_RANK = 6


class Basis(Protocol):
    grid: Grid
    rank: int

    def features(self, scales: Mapping[str, Tensor]) -> Tensor:
        """Φ at unit amplitude, (nodes, rank). Each of the kernel's `scales` is a vector of length 1."""


def _factor(kernel: str, scales: Mapping[str, Tensor], times: np.ndarray, distance: np.ndarray) -> Tensor:
    if kernel == "mlp":
        centred, weight = as_data(times) - scales["centre"][0], scales["weight_variance"][0]
        inner = weight * centred * centred[:, None] + scales["bias_variance"][0]
        norm = pt.sqrt(weight * centred**2 + scales["bias_variance"][0] + 1)
        covariance = pt.arcsin(inner / (norm * norm[:, None]))
    else:
        r = (
            as_data(distance * np.sqrt({"se": 1, "matern32": 3, "matern52": 5}[kernel]))
            / scales["lengthscale"][0]
        )
        polynomial = {"se": 1.0, "matern32": 1 + r, "matern52": 1 + r + r * r / 3}[kernel]
        covariance = polynomial * pt.exp(-r * r if kernel == "se" else -r)
    return Cholesky()(covariance + as_data(_JITTER * np.eye(len(times))))[0]


class FourierBasis:
    """The squared exponential on plain time, to nearly machine precision for lengthscales down to `shortest`."""

    def __init__(self, grid: Grid, frequencies: int, shortest_reach: float) -> None:
        self.grid, self.rank = grid, 2 * frequencies + 1
        self._arrays = grid.nodes, [grid.edges[-1], shortest_reach], [frequencies]

    def features(self, scales: Mapping[str, Tensor]) -> Tensor:
        return FourierFeatures()([1.0], scales["lengthscale"], *map(as_data, self._arrays))[0]


class NodeBasis:
    """Any kernel on plain time, factored at the nodes."""

    def __init__(self, grid: Grid, kernel: str, start: float) -> None:
        self.grid, self.rank, self._kernel, self._times = grid, len(grid.nodes), kernel, start + grid.nodes

    def features(self, scales: Mapping[str, Tensor]) -> Tensor:
        return _factor(self._kernel, scales, self._times, np.abs(self._times - self._times[:, None]))


def paper_basis(design: Design, kernel: str, shortest: float, linear: bool, graded: bool) -> Basis:
    """Fine enough that the discretisation does not show, for lengthscales down to `shortest`."""
    span, shortest = design.span, max(shortest, design.span / 200)
    if kernel != "se":
        grid = Grid.through(np.array([span]), max(shortest / 2, span / 150), 3, graded or kernel == "mlp")
        return NodeBasis(grid, kernel, design.start)
    reach = 0.0 if linear else 2.5 * shortest
    grid = Grid.through(np.array([span]), shortest * (0.7 if linear else 0.6), 6, graded)
    return FourierBasis(grid, frequencies_needed(span, shortest, 8.5, reach), reach)


class SplineBasis:
    """The default curve: a GP at knots on the design's clock, a spline between them, and a switch at the start.

    The first feature is a constant. So is the switch, but with the rest of the curve it fades in over the `latency`.
    With a period the knots lie on a circle. There is then no switch, and the other features have mean zero.
    """

    def __init__(self, design: Design, kernel: str) -> None:
        self._kernel, self._start, span, period = kernel, design.start, design.span, design.timeline.period
        elapsed = np.unique(np.concatenate([[0, span], *(layer.elapsed for layer in design.layers)]))
        clock = Clock(np.array([0, 0.5, 1]) * span if period else design.mrna.elapsed, span)
        self.clock = clock
        self.gap = float(np.median(np.diff(clock(np.union1d([0, span], design.mrna.elapsed)))))
        self.halfway = float(clock.elapsed(np.array(span / 2)))
        # Knots are half even on the clock, and half even among the samples, so that any dense stretch has many.
        position = (clock(elapsed) / span + np.linspace(0, 1, len(elapsed))) / 2
        panels = int(np.clip(1.5 * (len(elapsed) - 1), 14, 48))
        knots = np.interp(np.linspace(0, 1, panels + 1), position, clock(elapsed))
        self.grid = Grid(np.append(clock.elapsed(knots[:-1]), span), order=2)
        readings = clock(self.grid.nodes)
        if period:
            self._knots = knots[:-1]
            self._distance = (
                period / np.pi * np.abs(np.sin(np.pi * (self._knots - self._knots[:, None]) / period))
            )
            spline = CubicSpline(knots, np.eye(panels)[np.arange(panels + 1) % panels], bc_type="periodic")
            self._spline = spline(readings) - spline.integrate(0, knots[-1]) / knots[-1]
            self._columns, self._extra = (
                np.eye(panels, panels + 1, 1),
                np.eye(1, panels + 1) + 0 * readings[:, None],
            )
        else:
            self._knots, self._distance = knots, np.abs(knots - knots[:, None])
            self._spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(readings)
            start, *_, switch = np.eye(len(knots) + 1)
            self._columns = np.eye(len(knots), len(knots) + 1) * (1 - start)
            self._extra = np.tile(start + _SWITCH_SD * switch, (len(readings), 1))
        self.rank = self._extra.shape[1]
        self._trend = (0.0 if period else 1.0) * readings[:, None] / span
        self._departure_lengthscale = typical_lengthscale(self.gap, span, "matern32")

    def features(self, scales: Mapping[str, Tensor]) -> Tensor:
        factor = _factor(self._kernel, scales, self._start + self._knots, self._distance)
        features = as_data(self._spline) @ (factor @ as_data(self._columns)) + as_data(self._extra)
        if "latency" not in scales:
            return features
        started = -pt.expm1(-as_data(self.grid.nodes**4) / pt.square(pt.square(scales["latency"][0])))
        return features * pt.maximum(started[:, None], as_data(np.eye(1, self.rank)[0]))

    @cached_property
    def departures(self) -> np.ndarray:
        """(nodes, shapes), at unit RMS: the main ways of a pinned Matérn curve and, outside a cycle, a trend.

        The last is a constant input from the start on, which is how a gene that was not at rest behaves.
        """
        r = np.sqrt(3) * self._distance / self._departure_lengthscale
        factor = np.linalg.cholesky((1 + r) * np.exp(-r))
        features = np.hstack([(self._spline @ factor @ self._columns)[:, 1:], self._trend])
        shapes = features @ np.linalg.svd(features, full_matrices=False)[2][:_DEPARTURE_RANK].T
        shapes *= np.sign(shapes[1]) / np.sqrt(np.mean(np.sum(shapes**2, axis=1)))
        return np.hstack([shapes, self._trend > 0])
