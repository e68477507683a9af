"""One transition of the No-U-Turn sampler (Hoffman and Gelman 2014; Betancourt 2017), with unit masses.

nutpie runs whole chains. This is for a chain that makes other moves between two trajectories. Where the posterior
is too narrow for a step, that step alone is divided (Bou-Rabee et al. 2025), and so seldom diverges.
"""

import math
from typing import NamedTuple

import numpy as np

from tfgp.inference.target import Density

_MOST_ERROR = 2.0  # in the energy, over one step
_MOST_HALVINGS = 6


class Point(NamedTuple):
    position: np.ndarray
    momentum: np.ndarray
    energy: float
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
    acceptance: the mean over all steps, by which the step size is tuned. One that was divided counts as refused.
    """

    def __init__(
        self, density: Density, start: np.ndarray, step: float, rng: np.random.Generator, most_depth: int
    ) -> None:
        self._density, self._rng = density, rng
        momentum, (height, gradient) = rng.standard_normal(len(start)), density(start)
        self.energy = float(momentum @ momentum) / 2 - height
        self.end = point = Point(start, momentum, self.energy, height, gradient)
        self.steps, self.depth, self.diverging, self._accepted, self._tried = 0, 0, False, 0.0, 0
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
        return self._accepted / self._tried

    def _grown(self, point: Point, step: float, depth: int) -> _Tree | None:
        """2^depth more points. None if they diverge or turn back."""
        if depth:
            near = self._grown(point, step, depth - 1)
            far = near and self._grown(near.last, step, depth - 1)
            return self._joined(near, far) if near and far else None
        for halvings in range(_MOST_HALVINGS + 1):
            if end := self._stepped(point, step, halvings):
                break
        else:
            self._tried, self.diverging = self._tried + 1, True
            return None
        error = end.energy - self.energy
        self._tried += 1
        self._accepted += 0.0 if halvings else math.exp(min(-error, 0.0))
        # The way back must need as many halvings, or the chain would not be reversible.
        if any(self._stepped(end, -step, fewer) for fewer in range(halvings)):
            return None
        return _Tree(end, end, end, -error, end.momentum)

    def _stepped(self, start: Point, step: float, halvings: int) -> Point | None:
        """After a `step` in 2^halvings leapfrogs. None unless they keep the energy."""
        position, momentum, gradient, step = (
            start.position,
            start.momentum,
            start.gradient,
            step / 2**halvings,
        )
        for _ in range(2**halvings):
            momentum = momentum + step / 2 * gradient
            position = position + step * momentum
            height, gradient = self._density(position)
            momentum += step / 2 * gradient
            self.steps += 1
            if height == -math.inf:
                return None
        end = Point(position, momentum, momentum @ momentum / 2 - height, height, gradient)
        return end if abs(end.energy - start.energy) < _MOST_ERROR else None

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
