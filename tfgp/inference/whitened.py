"""The posterior in the coordinates that NUTS and the variational method move in.

A conjugate model's position is θ. Any other's is θ and the weights, after the changes of variable in
`models.shear` and `ops.transport`. Either way it is then centred on the mode and whitened by the Hessian.
"""

from collections.abc import Callable

import numpy as np

from tfgp.inference.hessians import learnt_root, precision_at, whitening
from tfgp.inference.mode import Mode
from tfgp.models import programs
from tfgp.models.shear import choose_shear
from tfgp.ops.arrow import Arrow

# No direction is wider than the prior, whose precision in these coordinates is about 1.
_PRIOR_PRECISION = 1.0


class Whitened:
    def __init__(self, mode: Mode) -> None:
        problem = self.problem = mode.problem
        self._shear, self._arrays, self.centre, genes = None, problem.arrays, mode.theta, None
        if not problem.conjugate:
            self._shear, for_shear = choose_shear(problem.table, problem.design, _clarity(mode))
            for_transport, white = _surrogate(mode)
            self._arrays = problem.arrays | for_shear | for_transport
            if self._shear:
                sheared = programs.bound(programs.sheared, problem.form, self._arrays, None, self._shear)
                (self.centre,) = sheared(mode.theta, problem.values(mode.theta), mode.latent.mean)
            self.centre = np.append(self.centre, white)
            genes = np.append(problem.theta_genes, np.full(white.size, -1))
        self._density, size = self._function(programs.log_density), len(self.centre)
        self.move_to(self.centre, Arrow.identity(size))
        precision = precision_at(self.gradients, np.zeros(size), genes)
        self.move_to(self.centre, whitening(precision, _PRIOR_PRECISION, genes))

    def move_to(self, centre: np.ndarray, root: Arrow) -> None:
        """From now on `log_density` is of y, where the position is centre + root · y."""
        self.centre, self.root, self.log_density = centre, root, self._density(centre, root)

    def gradients(self, draws: np.ndarray) -> np.ndarray:
        return np.array([self.log_density(y)[1] for y in draws])

    def learn_from(self, draws: np.ndarray) -> None:
        """Centre and whiten by draws of y, of which there must be more than it has dimensions."""
        root = self.root.apply(learnt_root(draws, self.gradients(draws)))
        self.move_to(self.centre + self.root.apply(draws.mean(axis=0)), Arrow.dense(root))

    def _function(self, builder: Callable) -> Callable:
        return programs.bound(builder, self.problem.form, self._arrays, self.problem.table, self._shear)

    def to_model(self, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """θ and the weights, for each row of whitened coordinates."""
        positions = np.ascontiguousarray(self.centre + self.root.apply(draws.T).T)
        if self.problem.conjugate:
            return positions, None
        (points,) = self._function(programs.from_position)(positions)
        theta, weights = np.split(points, [len(self.problem.theta_genes)], axis=1)
        return theta, weights.reshape(-1, *self.problem.weights_shape)


def _clarity(mode: Mode) -> np.ndarray:
    """The basal share of each gene's level, over the relative standard error of how far the gene varies."""
    problem, values = mode.problem, mode.problem.values(mode.theta)
    gene, slices = problem.design.gene, problem.table.slices
    mean, *_, variance = problem.function(programs.observation_moments)(values, mode.latent.mean)
    level = np.bincount(gene, mean / variance) / np.bincount(gene, 1 / variance)
    signal = np.sqrt(np.bincount(gene, (mean - level[gene]) ** 2 / variance))
    basal = values[slices["basal"]] / values[slices["decay"]]
    return np.minimum(basal / np.abs(level[: len(basal)]), 1) * signal[: len(basal)]


def _surrogate(mode: Mode) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Gaussian data that say about each curve what the real ones do, and the mode in the coordinates they give."""
    problem, weights = mode.problem, mode.latent.mean
    (curves, rank), tfs = weights.shape, problem.form.tfs
    joint = mode.objective.joint_precision(mode.theta)
    own, curve = np.flatnonzero(problem.theta_genes >= 0), np.arange(len(mode.theta), len(joint))
    information = joint[np.ix_(curve, curve)] - np.eye(len(curve))
    if len(own):
        root = whitening(joint[np.ix_(own, own)], _PRIOR_PRECISION, problem.theta_genes[own])
        coupling = root.transposed(joint[np.ix_(own, curve)])
        information -= coupling.T @ coupling
    blocks = information.reshape(curves, rank, curves, rank)[np.arange(curves), :, np.arange(curves)]
    strengths, directions = np.linalg.eigh(blocks)
    count = max(1, int((strengths > 0.1).sum(axis=1).max()))
    strengths, directions = np.maximum(strengths[:, -count:], 0.01), directions[:, :, -count:].mT
    wanted = np.sqrt(strengths)[:, :, None] * directions

    _, basis = problem.function(programs.latent)(problem.values(mode.theta), weights)
    by_tf = wanted.reshape(curves * count, tfs, -1).swapaxes(0, 1)
    probes = by_tf @ np.linalg.pinv(basis, rcond=1e-4)
    design = (probes @ basis).swapaxes(0, 1).reshape(curves, count, rank) * problem.arrays["free"][:, None]
    values = (1 + 1 / np.maximum(strengths, 0.1)) * (design @ weights[:, :, None])[:, :, 0]
    coefficients = np.linalg.solve(np.eye(count) + design @ design.mT, values[:, :, None])
    noise = values[:, :, None] - design @ weights[:, :, None] - coefficients
    white = np.hstack([weights[:, :, None] - design.mT @ coefficients, noise]).ravel()
    return {
        "surrogate_probes": probes,
        "surrogate_free": np.repeat(problem.arrays["free"], count, axis=0),
        "surrogate_value": values,
        "position_sizes": np.array([len(mode.theta), len(white)]),
    }, white
