"""What every method returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Estimate(NamedTuple):
    weights: np.ndarray  # of the most probable curve
    root: np.ndarray | None  # of θ's covariance; None if every entry has a prior that holds it in place
    at_bound: np.ndarray


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws lie along the first axis, chain after chain.

    Attributes:
        theta: the free variables other than the weights, as a `Target` orders them.
        weights: None if they were integrated out.
        stats: for ArviZ's `sample_stats`.
        facts: what the method found out.
        estimate: if `theta` is a point estimate, which has one row.
        longer: gives as many draws from chains that are so many times as long, unless they are not to go on.
    """

    theta: np.ndarray
    weights: np.ndarray | None
    chains: int = 1
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    estimate: Estimate | None = None
    longer: Callable[[float], "Draws"] | None = None
