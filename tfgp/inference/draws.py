"""What every method returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfgp.models.problem import Problem


@dataclass(eq=False)
class Draws:
    """Arrays have the draws of all chains, one chain after another, on their first axis."""

    problem: Problem  # at the resolution that the fit needed
    theta: np.ndarray  # one row alone if the parameters are a point estimate
    weights: np.ndarray | None  # None if the model is conjugate and they are still to be drawn
    chains: int = 1
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # what the method found out, as JSON values
    log_proposal: np.ndarray | None = None  # an approximation's density at (θ, w), or at θ if conjugate
    mode_weights: np.ndarray | None = None  # for a point estimate


def evenly_thinned(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(most, count)).astype(int)
