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


def stimulus_time(times: np.ndarray) -> float:
    """Time 0, unless that is outside the samples by more than they span; then nothing sooner would matter."""
    first, last = np.min(times), np.max(times)
    return float(max(0.0, 2 * first - last) if last > 0 else first)


class Clock:
    """Time as the design keeps it: log(1 + t/knee), scaled to the span, with the knee that evens out the gaps.

    People sample densely where things move fast. Evenly spaced samples give plain time.
    """

    def __init__(self, elapsed: np.ndarray, span: float) -> None:
        knees = span * np.append(1e6, np.geomspace(30, 1e-3, 60))
        gaps = np.diff(np.log1p(np.union1d(0, elapsed) / knees[:, None]))
        self.knee = knees[np.argmin(np.log(gaps).std(axis=1).round(5))]
        self._stretch = span / math.log1p(span / self.knee)

    def __call__(self, elapsed: np.ndarray) -> np.ndarray:
        return self._stretch * np.log1p(elapsed / self.knee)

    def elapsed(self, readings: np.ndarray) -> np.ndarray:
        return self.knee * np.expm1(readings / self._stretch)
