"""Features φ with f(t) = φ(t)ᵀw and w ~ N(0, I), and the resolution that they and the quadrature need.

In every basis only the first feature is non-zero at the start, so fixing the first weight pins the curve.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt

from tfgp.ops.base import Tensor
from tfgp.ops.fourier import FourierFeatures, frequencies_needed
from tfgp.ops.grid import Grid

_JITTER = 1e-9
_MOST_FEATURES = 600
_MOST_NODES = 5000


@dataclass(frozen=True)
class Resolution:
    shortest: float  # the shortest time scale that the first choice is made for
    features: float = 1  # the first choice's frequencies are multiplied by this,
    panels: int = 1  # and its panels by this


class Discretisation:
    """The grid and the number of features for one model at one `Resolution`."""

    def __init__(
        self, kernel: str, elapsed: np.ndarray, resolution: Resolution, linear: bool, cascade: bool
    ) -> None:
        self.is_fourier, self.span = kernel == "se", elapsed[-1]
        shortest = max(resolution.shortest, self.span / 200)
        if self.is_fourier:
            grid = Grid.through(elapsed, shortest * (1.6 if linear else 0.9), order=6, graded=cascade)
        else:
            grid = Grid.through(elapsed, shortest * 0.6, order=3, graded=cascade or kernel == "mlp")
        self.grid = grid.split(resolution.panels)
        self.still = 0.0 if linear else 2.5 * shortest
        self.frequencies = frequencies_needed(self.span, shortest, 7.0 * resolution.features, self.still)
        self.rank = 2 * self.frequencies + 1 if self.is_fourier else len(self.grid.nodes)

    @property
    def is_affordable(self) -> bool:
        return self.rank <= _MOST_FEATURES and len(self.grid.nodes) <= _MOST_NODES

    def arrays(self, grid: Grid) -> dict[str, np.ndarray]:
        """What `features` needs to give the basis at the nodes of `grid`."""
        arrays = {
            "nodes": grid.nodes,
            "span": np.array([self.span, self.still]),
            "frequencies": np.array([self.frequencies]),
        }
        if not self.is_fourier:
            arrays["kernel_nodes"] = self.grid.nodes
            if grid is not self.grid:
                arrays["interpolation"] = self.grid.interpolation(grid.nodes)
        return arrays


def features(kernel: str, scales: Mapping[str, Tensor], data: Mapping, interpolated: bool) -> Tensor:
    """Φ as (nodes, features). Each of `scales` is a vector of length 1."""
    if kernel == "se":
        grid = data["nodes"], data["span"], data["frequencies"]
        return FourierFeatures()(scales["amplitude"], scales["lengthscale"], *grid)[0]
    # The other kernels have heavy spectra or none, so they are factored at the nodes.
    times = data["kernel_nodes"]
    if kernel == "mlp":
        centred = times + data["start"] - scales["centre"][0]
        inner = scales["weight_variance"][0] * centred * centred[:, None] + scales["bias_variance"][0]
        norm = pt.sqrt(scales["weight_variance"][0] * centred**2 + scales["bias_variance"][0] + 1)
        covariance = pt.arcsin(inner / (norm * norm[:, None]))
    else:
        r = pt.abs(times - times[:, None]) * (
            np.sqrt(3 if kernel == "matern32" else 5) / scales["lengthscale"][0]
        )
        covariance = (1 + r if kernel == "matern32" else 1 + r + r**2 / 3) * pt.exp(-r)
    factor = scales["amplitude"][0] * pt.linalg.cholesky(covariance + _JITTER * pt.eye(times.shape[0]))
    return data["interpolation"] @ factor if interpolated else factor
