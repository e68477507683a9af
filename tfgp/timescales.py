"""What the sampling times alone suggest. `span` is the time from the start to the last sample."""

import math

import numpy as np


def default_start(times: np.ndarray) -> float:
    """When the equations start: at 0 if samples lie on both sides of it, else at the first sample."""
    first, last = np.min(times), np.max(times)
    return 0.0 if first < 0 < last else float(first)


def typical_decay(span: float) -> float:
    """A rate whose half-life is about a seventh of the experiment."""
    return 5 / span


def typical_lengthscale(gap: float, span: float, kernel: str = "se") -> float:
    """Between the usual `gap` from one sampling time to the next and the whole experiment."""
    return math.sqrt(gap * span) * (0.75 if kernel == "se" else 1.0)
