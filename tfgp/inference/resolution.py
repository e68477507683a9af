"""No silent approximation: add features and panels until the likelihood stops moving."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfgp.errors import FitWarning
from tfgp.inference.draws import Draws, evenly_thinned
from tfgp.inference.latent import Conditional, conditional
from tfgp.models import programs
from tfgp.models.problem import Problem

# Enough for a draw in the tail: it changes the weight of a fortieth of the posterior by 5%.
TAIL_TOLERANCE = 0.05


def tolerance_of(problem: Problem) -> float:
    """The log likelihood is a sum over observations, so beyond a few hundred its allowed error grows with them."""
    return (1e-4 if problem.space.is_fourier else 1e-2) * max(1, len(problem.design.value) / 300)


class Refined(NamedTuple):
    problem: Problem
    latent: Conditional
    error: float  # how far refining still moves the log likelihood


def refined(
    problem: Problem, values: np.ndarray, weights: np.ndarray | None, tolerance: float | None = None
) -> Refined:
    """`problem` itself if it is fine enough at these values, else the first finer one that is, or can be had."""
    tolerance = tolerance or tolerance_of(problem)
    latent = conditional(problem, values, weights)
    while True:
        trials = []
        # The spectrum is Gaussian, so half as many frequencies again more than square its error.
        for knob, factor in [("panels", 2), ("features", 1.5)][: 1 + problem.space.is_fourier]:
            finer = problem.at(
                replace(problem.resolution, **{knob: factor * getattr(problem.resolution, knob)})
            )
            there = conditional(finer, values, carried_over(problem, finer, values, latent.mean))
            trials.append(Refined(finer, there, abs(there.log_marginal - latent.log_marginal)))
        worst = max(trials, key=lambda trial: trial.error)
        if not (worst.error > tolerance and worst.problem.space.is_affordable and worst.latent.converged):
            return Refined(problem, latent, worst.error)
        problem, latent = worst.problem, worst.latent


def carried_over(
    problem: Problem, finer: Problem, values: np.ndarray, weights: np.ndarray
) -> np.ndarray | None:
    """Weights that give about the same curve in the finer basis, so that both find the same mode."""
    if problem.conjugate:
        return None
    by_tf = weights.reshape(len(weights), problem.form.tfs, -1)
    if problem.space.is_fourier:
        padding = [(0, 0), (0, 0), (0, finer.space.rank - problem.space.rank)]
        return np.pad(by_tf, padding).reshape(finer.weights_shape)
    latent, _ = problem.function(programs.latent)(values, weights)
    pinned, basis = finer.function(programs.latent)(values, np.zeros(finer.weights_shape))
    wanted = problem.space.grid.interpolation(finer.space.grid.nodes) @ latent - pinned
    # Ridge regression: an interpolated curve has kinks that the kernel could only follow with huge weights.
    ridge = 1e-4 * np.mean(wanted**2) * np.eye(finer.space.rank) + 1e-12 * np.eye(finer.space.rank)
    solved = np.linalg.solve(basis.mT @ basis + ridge, basis.mT @ wanted)
    return solved.transpose(2, 0, 1).reshape(finer.weights_shape) * finer.arrays["free"]


def verify(draws: Draws) -> tuple[Problem, float]:
    """After a fit: the problem that its roughest usual draw needs, and the error there of the one it used."""
    problem = draws.problem
    thinned = evenly_thinned(len(draws.theta), 100)
    values = problem.values(draws.theta[thinned])
    scale = values[:, problem.table.slices.get("lengthscale", problem.table.slices["amplitude"])].min(axis=1)
    rough = np.argsort(scale)[len(scale) // 40]
    values, weights, tolerance = values[rough], draws.mode_weights, tolerance_of(problem)
    if len(draws.theta) > 1:
        weights = None if draws.weights is None else draws.weights[thinned[rough]]
        tolerance = max(tolerance, TAIL_TOLERANCE)
    result = refined(problem, values, weights, tolerance)
    if result.problem is problem:
        return problem, result.error
    return result.problem, abs(
        result.latent.log_marginal - conditional(problem, values, weights).log_marginal
    )


def log_marginal_likelihood(problem: Problem, values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """At one point the resolution can afford to be far finer than a fit's."""
    if problem.form.dense:
        return float(problem.function(programs.marginal)(values)[0])
    latent = refined(problem, values, weights, 1e-7 if problem.space.is_fourier else 3e-3).latent
    if not latent.converged:
        warnings.warn(
            "Newton's method did not converge, so this likelihood is unreliable.", FitWarning, stacklevel=4
        )
    return latent.log_marginal
