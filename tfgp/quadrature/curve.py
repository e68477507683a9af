"""The posterior of a `Marginal`'s point, once its likelihood is replaced by a Gaussian.

Given the few parameters that shape and shift the curve, the prior is Gaussian too, and the integral is exact.
Those parameters are skewed, so they are integrated over a weighted set of points.
"""

from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from scipy.special import ndtri, softmax
from scipy.stats.qmc import Sobol

from tfgp.models.latent import KERNEL_PARAMETERS
from tfgp.models.specification import Specification
from tfgp.ops.graphs import double_precision, interpreted


class Shapes(NamedTuple):
    """Points of the parameters that shape and shift the curve. Arrays have a row for each."""

    z: np.ndarray  # in prior SDs
    log_weights: np.ndarray  # under the prior
    values: dict[str, np.ndarray]
    features: np.ndarray  # (points, nodes, features)
    delayed: np.ndarray  # the same, as the genes see them


class CurvePrior:
    """`basis`, of (nodes, coordinates), holds nearly any delayed curve, in coordinates of about unit variance."""

    @double_precision()
    def __init__(self, spec: Specification, rng: np.random.Generator) -> None:
        self.spec, self._rng = spec, rng
        names = [
            *KERNEL_PARAMETERS,
            "amplitude",
            "shared_delay",
            *["shared_sensitivity"] * (spec.motif.response is None),
        ]
        self.priors = {name: spec.parameters[name].priors[0] for name in names if name in spec.parameters}
        self._scales = [name for name in KERNEL_PARAMETERS if name in self.priors]
        one, rows = ({name: kind() for name in self._scales} for kind in (pt.dvector, pt.dmatrix))
        features = vectorize_graph(spec.basis.features(one), {one[name]: rows[name] for name in one})
        self._features = interpreted([*rows.values()], [features])
        self.first = self.shapes(128)
        delayed = self.first.delayed * spec.feature_scales.max(axis=0)
        delayed /= self.first.values.get("shared_sensitivity", np.ones((1, 1)))[:, None]
        variances, axes = np.linalg.eigh(np.mean(delayed @ delayed.mT, axis=0))
        kept = variances > 1e-8 * variances[-1]  # precise data feel even a faint direction that is left out
        self.basis = axes[:, kept] * np.sqrt(variances[kept])
        self.coordinates = np.linalg.pinv(self.basis)

    def shapes(self, count: int, near: tuple[np.ndarray, np.ndarray] | None = None) -> Shapes:
        """From the prior, or from a normal that is wider than the rows of z and their weights in `near`."""
        size, grid, period = len(self.priors), self.spec.basis.grid, self.spec.settings.period
        z = normal = ndtri(Sobol(size, seed=self._rng).random(count).clip(1e-6, 1 - 1e-6))
        if near is not None:
            rows, weights = near
            while weights @ weights > 1 / 12:  # a few rows say little of where the rest of the mass is
                weights = softmax(0.7 * np.log(weights + 1e-300))
            mean = weights @ rows
            covariance = 1.3 * (rows - mean).T * weights @ (rows - mean) + 0.2 * np.eye(size)
            z = mean + normal @ np.linalg.cholesky(covariance).T
        values = {name: prior.at(z[:, i : i + 1]) for i, (name, prior) in enumerate(self.priors.items())}
        features = self._features(*map(values.get, self._scales))[0]
        scaled, times = values["amplitude"][:, None] * features, grid.nodes - values["shared_delay"]
        shift = grid.interpolation((times % period if period else times.clip(0)).ravel())
        delayed = shift.reshape(count, len(grid.nodes), -1) @ scaled
        delayed *= values.get("shared_sensitivity", np.ones((1, 1)))[:, None]
        return Shapes(z, np.sum(normal**2 - z**2, axis=1) / 2, values, scaled, delayed)


class Gaussian(NamedTuple):
    """The log likelihood pullᵀx - xᵀ·precision·x/2."""

    pull: np.ndarray
    precision: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.vecdot(points, self.pull - points @ self.precision / 2)


class CurvePosterior:
    """`rest` is a root of the prior covariance of what follows the curves in a point.

    `weights` is the posterior over `shapes`.
    """

    def __init__(self, prior: CurvePrior, shapes: Shapes, likelihood: Gaussian, rest: np.ndarray) -> None:
        self.shapes, self._free, self._rest = shapes, prior.spec.feature_scales, rest
        self._designs = prior.coordinates @ shapes.delayed
        (count, size, rank), curves = self._designs.shape, len(self._free)
        # The rest has the same prior at all shapes, so it is integrated out once.
        end, pull, precision = curves * size, *likelihood
        self._root = np.linalg.inv(
            np.linalg.cholesky(rest.T @ precision[end:, end:] @ rest + np.eye(len(rest)))
        )
        self._coupling, self._pull = (self._root @ rest.T @ x for x in (precision[end:, :end], pull[end:]))
        pull = (pull[:end] - self._pull @ self._coupling).reshape(curves, size)
        precision = precision[:end, :end] - self._coupling.T @ self._coupling

        half = (precision.reshape(-1, size) @ self._designs).reshape(count, curves, size, curves * rank)
        gram, free = (self._designs.mT[:, None] @ half).reshape(count, curves * rank, -1), self._free.ravel()
        self._roots = np.linalg.cholesky(gram * free * free[:, None] + np.eye(len(free)))
        pulls = (pull @ self._designs).reshape(count, -1) * free
        self._means = np.linalg.solve(self._roots, pulls[..., None])[..., 0]
        volume = np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1)
        self.weights = softmax(shapes.log_weights + np.sum(self._means**2, axis=1) / 2 - volume)

    def pick(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Indices among the shapes, and standard normal numbers, for `at`."""
        quantiles = rng.permutation(np.arange(count) + rng.random()) / count
        normal = rng.standard_normal((count, self._free.size + len(self._pull)))
        return np.searchsorted(self.weights.cumsum()[:-1], quantiles), normal

    def at(self, index: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curves' weights, (draws, curves, features), and the points."""
        white = self._means[index] + normal[:, : self._free.size]
        weights = np.linalg.solve(self._roots[index].mT, white[..., None])
        weights = weights.reshape(-1, *self._free.shape)
        curves = (weights * self._free @ self._designs[index].mT).reshape(len(index), -1)
        rest = self._pull - curves @ self._coupling.T + normal[:, self._free.size :]
        return weights, np.hstack([curves, rest @ self._root @ self._rest.T])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points."""
        return self.at(*self.pick(count, rng))[1]

    def mean(self) -> np.ndarray:
        """Of the point."""
        index = np.flatnonzero(self.weights > 1e-6)
        return (
            self.weights[index] @ self.at(index, np.zeros((len(index), self._free.size + len(self._pull))))[1]
        )
