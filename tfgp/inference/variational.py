"""The Gaussian that maximises the evidence lower bound, by natural gradients from the Laplace approximation.

It lives in coordinates whitened at the mode, so it starts close to its optimum and needs no tuning. Gradients
use the path derivative (Roeder, Wu and Duvenaud 2017), whose noise vanishes as the fit becomes exact.
"""

import numpy as np

from tfgp.inference.draws import Draws
from tfgp.inference.mode import find_mode
from tfgp.inference.target import Density, Target
from tfgp.progress import bar

_PAIRS = 16
_STEPS_PER_STAGE = 50
_TEST_DRAWS = 400
# Beyond this, the noise in a full covariance outweighs the gain: the Hessian's correlations are kept.
_MOST_FULL_RANK = 200
_LONGEST_GRADIENT = 10.0


def fit(
    target: Target,
    rng: np.random.Generator,
    show: bool | None,
    draws: int = 1000,
    stages: int = 20,
    starts: int | None = None,
) -> Draws:
    mode, size = find_mode(target, True, starts, rng, show), len(target.position_genes)
    if size == 0:
        facts = {"elbo": mode.height, "elbo_error": 0.0, "optimiser_converged": True}
        return Draws(
            np.empty((draws, 0)), None, stats={"log_importance": np.full(draws, mode.height)}, facts=facts
        )
    whitening = mode.whitening()
    density = target.whitened(whitening)
    gaussian = _Gaussian(np.zeros(size), np.eye(size) if size <= _MOST_FULL_RANK else np.ones(size))
    test = rng.standard_normal((_TEST_DRAWS, size))
    best, stalls, rate = gaussian.log_ratios(density, test), 0, 0.1
    for _ in bar("Maximising the bound", range(stages), show=show):
        trial = gaussian.improved(density, rate, rng)
        ratios = trial.log_ratios(density, test)
        # The same test draws for both, so that their difference has little noise.
        gains = np.maximum(ratios, -1e12) - np.maximum(best, -1e12)
        if gains.mean() > 0:
            gaussian, best = trial, ratios
        if gains.mean() < 0.02 + 2 * gains.std() / np.sqrt(_TEST_DRAWS):
            rate, stalls = rate / 2.5, stalls + 1
            if stalls == 3:
                break

    normal = rng.standard_normal((draws, size))
    ratios = gaussian.log_ratios(density, normal) + np.linalg.slogdet(whitening.gradient(np.eye(size)))[1]
    facts = {
        "elbo": ratios.mean(),
        "elbo_error": ratios.std() / np.sqrt(draws),
        "optimiser_converged": stalls == 3,
    }
    return Draws(
        *target.split(whitening.position(gaussian.at(normal))), stats={"log_importance": ratios}, facts=facts
    )


class _Gaussian:
    """mean + root · normal, where `root` is a matrix, or a vector that stands for a diagonal one."""

    def __init__(self, mean: np.ndarray, root: np.ndarray) -> None:
        self.mean, self.root, self.full = mean, root, root.ndim == 2

    def _times(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.root.T if self.full else rows * self.root

    def at(self, normal: np.ndarray) -> np.ndarray:
        return self.mean + self._times(normal)

    def log_ratios(self, density: Density, normal: np.ndarray) -> np.ndarray:
        """log p - log q at each draw; their mean is the lower bound."""
        log_volume = np.linalg.slogdet(self.root)[1] if self.full else np.log(self.root).sum()
        log_q = -np.sum(normal**2 + np.log(2 * np.pi), axis=1) / 2 - log_volume
        return np.array([density(y)[0] for y in self.at(normal)]) - log_q

    def improved(self, density: Density, rate: float, rng: np.random.Generator) -> "_Gaussian":
        """The average of the later iterates of one stage."""
        current, size, kept = self, len(self.mean), []
        for step in range(_STEPS_PER_STAGE):
            half = rng.standard_normal((_PAIRS, size))
            normal = np.concatenate([half, -half])
            gradients = np.array([density(y)[1] for y in current.at(normal)])
            excess = (gradients @ current.root if self.full else gradients * current.root) + normal
            # One draw far out in a steep tail must not throw the whole Gaussian.
            excess /= np.maximum(1, np.sqrt(np.mean(excess**2, axis=1)) / _LONGEST_GRADIENT)[:, None]
            if self.full:
                stretch, axes = np.linalg.eigh((excess.T @ normal + normal.T @ excess) / (2 * len(normal)))
                root = current.root @ (axes * np.exp(np.clip(rate * stretch / 2, -0.2, 0.2))) @ axes.T
            else:
                root = current.root * np.exp(np.clip(rate * np.mean(excess * normal, axis=0) / 2, -0.2, 0.2))
            current = _Gaussian(
                current.mean + current._times(np.clip(rate * excess.mean(axis=0), -0.3, 0.3)), root
            )
            if step >= _STEPS_PER_STAGE // 2:
                kept.append(current)
        return _Gaussian(np.mean([g.mean for g in kept], axis=0), np.mean([g.root for g in kept], axis=0))
