"""The highest point of the marginal posterior or likelihood of θ, with the curve integrated out."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from tfgp.errors import InputError
from tfgp.inference.hessians import block_whitening, power, precision_at, whitening
from tfgp.inference.latent import Conditional, MapLaplace
from tfgp.inference.target import Target
from tfgp.ops.whitening import Whitening
from tfgp.progress import bar

ROUGH_TOLERANCE = 3e-2  # enough to tell which start is the best, and to guide a sampler
_MOST_STEPS, _STEPS_PER_ROUND = 1200, 40
_WALL = 1e3
_NEARLY_SINGULAR, _TRUSTED_EIGENVALUE = 0.02, 0.15
_FEW_PARAMETERS = 150  # up to here, a gradient for each of them costs little


class Objective:
    """With `priors` off, only the entries that keep their prior have one, and stiff walls hold the others in."""

    def __init__(self, target: Target, priors: bool) -> None:
        self.target, self.laplace = target, None if target.collapsed else MapLaplace(target)
        self.latent: Conditional | None = None  # at the best θ so far, from which Newton's method starts
        self._best, self.flat = -np.inf, np.zeros(target.size, bool)
        self.lowest, self.highest = np.full((2, target.size), [[-np.inf], [np.inf]])
        for variable, own in target.structure.standardised.items():
            if not (priors or own.keeps_prior):
                where = target.slices[variable]
                self.flat[where], self.lowest[where], self.highest[where] = True, own.lowest, own.highest
        self.floor = 0.2 if self.flat.any() else 1.0  # the least precision that guides a search

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        if self.laplace is None:
            return self._adjusted(theta, *self.target.density(theta))
        latent = self.laplace.conditional(theta, self.latent)
        # Where the mode is about to split, the Laplace integral grows without bound and is no evidence.
        if not (latent.converged and latent.smallest_eigenvalue > _NEARLY_SINGULAR):
            return -np.inf, np.zeros(len(theta))
        height, gradient = self._adjusted(
            theta, latent.log_marginal, self.laplace.marginal_gradient(theta, latent)
        )
        if height > self._best:
            self._best, self.latent = height, latent
        return height, gradient

    def _adjusted(self, theta: np.ndarray, height: float, gradient: np.ndarray) -> tuple[float, np.ndarray]:
        excess, freed = theta - np.clip(theta, self.lowest, self.highest), theta * self.flat
        return height + (freed @ freed - _WALL * excess @ excess) / 2, gradient + freed - _WALL * excess

    def position(self, theta: np.ndarray) -> np.ndarray:
        """θ, and the weights' mode unless they are integrated out."""
        return (
            theta
            if self.laplace is None
            else np.append(theta, self.laplace.conditional(theta, self.latent).mean)
        )

    def position_precision(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian of the target's density. Integrating the curve out couples all the genes."""
        target = self.target
        genes = None if target.collapsed or target.added else target.position_genes
        return precision_at(lambda x: target.density(x)[1], self.position(theta), genes)

    def _with_weights_eliminated(self, theta: np.ndarray) -> np.ndarray:
        """The precision without the curvature of the log determinant."""
        joint, n = self.position_precision(theta), len(theta)
        walls = _WALL * (theta != np.clip(theta, self.lowest, self.highest)) - self.flat
        return joint[:n, :n] - joint[:n, n:] @ power(joint[n:, n:], -1) @ joint[n:, :n] + np.diag(walls)

    def precision(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian.

        With many genes and a curve that is not Gaussian, the log determinant's curvature is left out between
        the genes' own parameters. It is small there, as each gene holds little of what is known of the curve.
        """
        if self.laplace is None or len(theta) <= _FEW_PARAMETERS:
            return precision_at(lambda x: self(x)[1], theta)
        precision, shared = self._with_weights_eliminated(theta), self.target.genes < 0
        exact = precision_at(lambda x: self(x)[1], theta, np.where(shared, -1, np.arange(len(theta))))
        return np.where(shared | shared[:, None], exact, precision)

    def guide(self, theta: np.ndarray) -> Whitening:
        """Cheap coordinates for the optimiser."""
        genes, few = self.target.genes, len(theta) <= _FEW_PARAMETERS
        if self.laplace is None:
            precision = precision_at(lambda x: self(x)[1], theta, None if few else genes)
        else:
            precision = self._with_weights_eliminated(theta)
        return block_whitening(theta, precision, 0 * genes if few else genes, self.floor)


class Mode(NamedTuple):
    objective: Objective
    theta: np.ndarray
    height: float
    converged: bool
    trusted: bool  # the curve's mode is well curved, and Newton's method finds it from a cold start too

    def whitening(self) -> Whitening:
        """For the target's position. No direction is wider than the prior, whose precision is about 1."""
        objective = self.objective
        precision = objective.position_precision(self.theta)
        return whitening(objective.position(self.theta), precision, objective.target.position_genes, 1.0)


@np.errstate(all="ignore")
def find_mode(
    target: Target,
    priors: bool,
    starts: int | None,
    rng: np.random.Generator,
    show: bool | None,
    first: np.ndarray | None = None,
    tolerance: float = 1e-2,
) -> Mode:
    """`first` replaces the first start. The search stops about `tolerance` posterior SDs from the top."""
    if starts is None:
        starts = (
            (4 if Objective(target, priors).flat.any() else 2) if 0 < target.size <= _FEW_PARAMETERS else 1
        )
    points = target.start + 0.5 * rng.standard_normal((starts, target.size))
    points[0] = target.start if first is None else first
    rough = max(tolerance, ROUGH_TOLERANCE)
    found = [
        _climb(Objective(target, priors), theta, rough) for theta in bar("Optimising", points, show=show)
    ]
    best = max(found, key=lambda mode: (mode.trusted, mode.height))
    if not np.isfinite(best.height):
        raise InputError(
            "The likelihood cannot be calculated at any starting point. Check that `fixed` and `priors` "
            "are in the units of the data, and that a response of your own is finite for every f."
        )
    return _climb(best.objective, best.theta, tolerance) if tolerance < rough else best


def _climb(objective: Objective, theta: np.ndarray, tolerance: float) -> Mode:
    """Rounds of L-BFGS, each in coordinates that whiten the objective where the round begins."""
    height, converged = objective(theta)[0], len(theta) == 0
    for _ in range(_MOST_STEPS // _STEPS_PER_ROUND):
        if converged or not np.isfinite(height):
            break
        guide = objective.guide(theta)

        def depth(y: np.ndarray, guide: Whitening = guide, top: float = height) -> tuple:
            value, gradient = objective(guide.centre + guide.blocks @ y)
            # The line search needs a finite value to step back from.
            return (top - value, -(guide.blocks @ gradient)) if np.isfinite(value) else (100.0, 0 * y)

        options = {"maxiter": _STEPS_PER_ROUND, "maxcor": 30, "gtol": tolerance, "ftol": 0.0}
        result = minimize(depth, np.zeros(len(theta)), jac=True, method="L-BFGS-B", options=options)
        if result.fun < 0:
            theta, height = guide.position(result.x), height - result.fun
        converged = np.abs(result.jac).max() <= tolerance or -result.fun < tolerance / 10
    if objective.laplace is None:
        return Mode(objective, theta, height, bool(converged), True)
    latent, cold = (objective.laplace.conditional(theta, near) for near in (objective.latent, None))
    if len(theta) == 0:
        height, objective.latent = latent.log_marginal, latent  # nothing to steer away from a doubtful mode
    trusted = (
        latent.smallest_eigenvalue > _TRUSTED_EIGENVALUE
        and abs(cold.log_marginal - latent.log_marginal) < 0.01
    )
    return Mode(objective, theta, height, bool(converged), bool(trusted))
