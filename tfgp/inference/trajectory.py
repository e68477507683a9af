"""One transition of the No-U-Turn sampler (Hoffman and Gelman 2014; Betancourt 2017), with unit masses.

nutpie runs whole chains. This is for a chain that makes other moves between two trajectories.
"""

import math
from typing import NamedTuple

import numpy as np

from tfgp.inference.target import Density

_DIVERGENT = 1000.0  # an error in the energy, as in Stan and PyMC


class Point(NamedTuple):
    position: np.ndarray
    momentum: np.ndarray
    height: float
    gradient: np.ndarray


class _Tree(NamedTuple):
    first: Point
    last: Point
    chosen: Point
    log_weight: float
    momentum: np.ndarray  # summed over its points


class Trajectory:
    """Attributes:
    end: the new point.
    acceptance: the mean over all steps, by which the step size is tuned.
    """

    def __init__(
        self, density: Density, start: np.ndarray, step: float, rng: np.random.Generator, most_depth: int
    ) -> None:
        self._density, self._rng = density, rng
        point = Point(start, rng.standard_normal(len(start)), *density(start))
        self.energy = point.momentum @ point.momentum / 2 - point.height
        self.steps, self.depth, self.diverging, self._accepted, self.end = 0, 0, False, 0.0, point
        tree: _Tree | None = _Tree(point, point, point, 0.0, point.momentum)
        while tree and self.depth < most_depth:
            if rng.random() < 0.5:
                tree, step = tree._replace(first=tree.last, last=tree.first), -step
            if (more := self._grown(tree.last, step, self.depth)) is None:
                return
            self.depth += 1
            if rng.exponential() > tree.log_weight - more.log_weight:
                self.end = more.chosen
            tree = self._joined(tree, more)

    @property
    def acceptance(self) -> float:
        return self._accepted / self.steps

    def _grown(self, point: Point, step: float, depth: int) -> _Tree | None:
        """2^depth more points. None if they diverge or turn back."""
        if depth:
            near = self._grown(point, step, depth - 1)
            far = near and self._grown(near.last, step, depth - 1)
            return self._joined(near, far) if near and far else None
        momentum = point.momentum + step / 2 * point.gradient
        position = point.position + step * momentum
        height, gradient = self._density(position)
        momentum += step / 2 * gradient
        error = momentum @ momentum / 2 - height - self.energy
        self.steps += 1
        if not error < _DIVERGENT:
            self.diverging = True
            return None
        self._accepted += math.exp(min(-error, 0.0))
        point = Point(position, momentum, height, gradient)
        return _Tree(point, point, point, -error, momentum)

    def _joined(self, near: _Tree, far: _Tree) -> _Tree | None:
        total = near.momentum + far.momentum
        spans = [(total, near.first, far.last)]
        if near.first is not near.last:  # a turn can hide at the seam
            spans += [
                (near.momentum + far.first.momentum, near.first, far.first),
                (far.momentum + near.last.momentum, near.last, far.last),
            ]
        if any(along @ a.momentum <= 0 or along @ b.momentum <= 0 for along, a, b in spans):
            return None
        log_weight = max(near.log_weight, far.log_weight) + math.log1p(
            math.exp(-abs(near.log_weight - far.log_weight))
        )
        chosen = far.chosen if self._rng.exponential() > log_weight - far.log_weight else near.chosen
        return _Tree(near.first, far.last, chosen, log_weight, total)
