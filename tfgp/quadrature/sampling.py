"""Draws of a point and of each gene's node, from an `Approximation`.

The posterior of a few genes is far from Gaussian, but their exact likelihood is cheap. So their draws are corrected
by Metropolis steps that leave the approximation unchanged (Cotter et al. 2013). Many genes need none, and afford none.
"""

from typing import NamedTuple

import numpy as np

from tfgp.quadrature.approximation import Approximation

# Each is counted once for every gene.
_STEPS, _POSTERIORS, _AT_ONCE = 60, 6000, 150
_FEWEST_STEPS, _MOST_STEPS = 4, 8  # for each draw; fewer than that add as much noise as they remove
_CHAINS, _WARM_UP = 40, 6  # the warm-up is in draws


class Sample(NamedTuple):
    """Arrays have a row for each draw."""

    shape: np.ndarray  # with `normal`, as `CurvePosterior.at` takes them
    normal: np.ndarray
    nodes: np.ndarray  # (draws, 3, genes)
    log_ratio: np.ndarray  # of the exact likelihood to the Gaussian one

    def where(self, rows: np.ndarray) -> "Sample":
        return Sample(*(x[rows] for x in self))


def sample(fit: Approximation, draws: int) -> tuple[Sample, dict[str, float]]:
    """With the SD of the log ratio, as `mismatch`, and if the draws were corrected their `effective_draws`."""
    work = len(fit.genes) * -(-len(fit.grid.links.nodes) // 2)
    if (steps := min(_STEPS // work, _MOST_STEPS)) < _FEWEST_STEPS:
        found = _uncorrected(fit, draws)
        return found, {"mismatch": _spread(np.unique(found.log_ratio))}
    rng, first = fit.rng, _weighed(fit, *fit.posterior.pick(5 * _CHAINS, fit.rng))
    # The chains start from distinct draws, with a leaning to those that the approximation underrates.
    state = first.where(np.argsort(first.log_ratio / 2 + rng.gumbel(size=len(first.shape)))[-_CHAINS:])
    kept = []
    for _ in range(_WARM_UP + -(-draws // _CHAINS)):
        for _ in range(steps):
            state = _moved(fit, state)
        kept.append(state)
    found = Sample(*map(np.concatenate, zip(*kept[_WARM_UP:], strict=True)))
    curves = fit.marginal.responses.curves(fit.posterior.at(*found[:2])[1][:, fit.marginal.drive])
    curves = curves.reshape(-1, _CHAINS, curves[0].size)
    if fit.spec.normalised.any():
        curves = curves / (np.linalg.norm(curves, axis=2, keepdims=True) + 1e-9)
    effective = _CHAINS * curves.var(axis=(0, 1)).sum() / curves.mean(axis=0).var(axis=0).sum()
    facts = {"mismatch": _spread(first.log_ratio), "effective_draws": min(effective, draws)}
    return found.where(np.arange(-draws, 0)), facts


def _spread(values: np.ndarray) -> float:
    """An SD that a few wild draws do not decide."""
    return float(np.ptp(np.quantile(values, [0.16, 0.84])) / 2)


def _weighed(fit: Approximation, shape: np.ndarray, normal: np.ndarray) -> Sample:
    points, genes, nodes, heights = fit.posterior.at(shape, normal)[1], len(fit.genes), [], []
    for some in np.array_split(points, min(len(points), 1 + len(points) * genes // _AT_ONCE)):
        posterior = fit.marginal.posterior(fit.likelihood, some)
        nodes.append(np.array(posterior.at(fit.rng.random((len(some), genes, 1))))[..., 0].swapaxes(0, 1))
        heights.append(posterior.log_evidence.sum(axis=1))
    return Sample(shape, normal, np.concatenate(nodes), np.concatenate(heights) - fit.gaussian(points))


def _moved(fit: Approximation, state: Sample) -> Sample:
    rng, count = fit.rng, len(state.shape)
    (shape, normal), angle = fit.posterior.pick(count, rng), rng.choice([0.25, 0.5, 1.1], (count, 1))
    shape = np.where(rng.random(count) < 0.5, shape, state.shape)
    trial = _weighed(fit, shape, np.cos(angle) * state.normal + np.sin(angle) * normal)
    accepted = trial.log_ratio - state.log_ratio > -rng.exponential(size=count)
    both = Sample(*map(np.concatenate, zip(state, trial, strict=True)))
    return both.where(np.arange(count) + count * accepted)


def _uncorrected(fit: Approximation, draws: int) -> Sample:
    """Many genes hold the curve so tightly that draws may share one posterior over the nodes."""
    (shape, normal), genes = fit.posterior.pick(draws, fit.rng), len(fit.genes)
    points, nodes, log_ratio = (
        fit.posterior.at(shape, normal)[1],
        np.empty((draws, 3, genes), int),
        np.empty(draws),
    )
    # They are grouped by the decays' shared factor, which most changes the curve and the nodes together.
    for group in np.array_split(
        np.argsort(points[:, fit.marginal.drive.stop]), min(draws, _POSTERIORS // genes)
    ):
        point = points[group[len(group) // 2]]
        posterior = fit.marginal.posterior(fit.likelihood, point[None])
        nodes[group] = np.transpose(posterior.of_first(fit.rng.random((genes, len(group)))), (2, 0, 1))
        log_ratio[group] = posterior.log_evidence.sum() - fit.gaussian(point)
    return Sample(shape, normal, nodes, log_ratio)
