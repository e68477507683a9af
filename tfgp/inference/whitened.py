"""The posterior in the coordinates that NUTS and the variational method move in.

A conjugate model's position is θ. Any other's is θ and the weights, after the changes of variable in
`models.shear` and `ops.transport`. Either way it is then centred on the mode and whitened by the Hessian.
"""

from collections.abc import Callable

import numpy as np

from tfgp.inference.hessians import precision_at, whitening
from tfgp.inference.mode import Mode
from tfgp.models import programs
from tfgp.models.shear import choose_shear
from tfgp.ops.native import Arrow

# No direction is wider than the prior, whose precision in these coordinates is about 1.
_PRIOR_PRECISION = 1.0
_POOR_FIT = 4.0


class Whitened:
    def __init__(self, mode: Mode, may_stay_upright: bool = False) -> None:
        problem = self.problem = mode.problem
        self._shear, self._arrays, self.centre, genes = None, problem.arrays, mode.theta, None
        if not problem.conjugate:
            self._shear, for_shear = choose_shear(problem.table, problem.design)
            for_transport, white = _surrogate(mode)
            self._arrays = problem.arrays | for_shear | for_transport
            if self._shear:
                sheared = programs.bound(programs.sheared, problem.form, self._arrays, None, self._shear)
                (self.centre,) = sheared(mode.theta, problem.values(mode.theta), mode.latent.mean)
            self.centre = np.append(self.centre, white)
            genes = np.append(problem.theta_genes, np.full(white.size, -1))
        density, size = self._function(programs.log_density), len(self.centre)
        plain = density(self.centre, Arrow.diagonal(np.ones(size)))
        precision = precision_at(lambda x: plain(x)[1], np.zeros(size), genes)
        self.root = whitening(precision, _PRIOR_PRECISION, genes)
        self.log_density = density(self.centre, self.root)
        may_stay_upright &= not problem.conjugate and mode.objective.is_small
        self.upright = may_stay_upright and self._misfit() > _POOR_FIT
        if self.upright:
            # Far from Gaussian, the mode's correlations mislead a sampler more than they help it.
            self.root = Arrow.diagonal(np.maximum(np.diag(precision), _PRIOR_PRECISION) ** -0.5)
            self.log_density = density(self.centre, self.root)

    def _misfit(self) -> float:
        """How far the log density usually falls below a standard normal's, at that normal's draws."""
        draws = np.random.default_rng(0).standard_normal((50, len(self.centre)))
        top = self.log_density(np.zeros(len(self.centre)))[0]
        return float(np.median([top - y @ y / 2 - self.log_density(y)[0] for y in draws]))

    def _function(self, builder: Callable) -> Callable:
        return programs.bound(builder, self.problem.form, self._arrays, self.problem.table, self._shear)

    def to_model(self, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """θ and the weights, for each row of whitened coordinates."""
        positions = np.ascontiguousarray(self.centre + self.root.apply(draws.T).T)
        if self.problem.conjugate:
            return positions, None
        convert = self._function(programs.from_position)
        theta, weights = np.split(
            np.array([convert(x)[0] for x in positions]), [len(self.problem.theta_genes)], axis=1
        )
        return theta, weights.reshape(-1, *self.problem.weights_shape)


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
    lower = np.linalg.cholesky(np.eye(rank) + design.mT @ design)
    white = lower.mT @ weights[:, :, None] - np.linalg.solve(lower, design.mT @ values[:, :, None])
    return {"surrogate_design": probes, "surrogate_value": values}, white.ravel()
