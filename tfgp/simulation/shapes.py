"""Ready-made curves of activity."""

from collections.abc import Callable
from typing import Any

import numpy as np

type Curve = Callable[[Any], Any]


def step(span: float) -> Curve:
    """A smooth rise from 0 at t = 0 to a plateau of 2, reached about halfway through `span`."""
    return lambda t: 2 * _onset(t, 0.3 * span)


def pulse(span: float) -> Curve:
    """A smooth pulse from 0 at t = 0, with a peak of 2 at 0.35 of `span`."""
    return lambda t: 2 * _onset(t, 0.15 * span) * _bump(t, 0.35 * span, 0.2 * span)


def two_pulses(span: float) -> Curve:
    """Smooth pulses from 0 at t = 0, with peaks of 2 and 1.4 at 0.25 and 0.7 of `span`."""
    width = 0.13 * span

    def curve(t: Any) -> Any:
        pulses = 2 * _bump(t, span / 4, width) + 1.4 * _bump(t, 0.7 * span, width)
        return _onset(t, 0.1 * span) * pulses

    return curve


def burst(peak: float, plateau: float = 0.0) -> Curve:
    """A rise at once from t = 0 to a peak of about 2 near `peak`, then a fall to `plateau`, as after a ligand."""

    def curve(t: Any) -> Any:
        x = np.maximum(t, 0) / peak
        return (2 - plateau) * x * np.exp(1 - x) - plateau * np.expm1(-3 * x)

    return curve


def _onset(t: Any, width: float) -> Any:
    return 1 - _bump(np.maximum(t, 0), 0, width)


def _bump(t: Any, centre: float, width: float) -> Any:
    return np.exp(-(((np.asarray(t) - centre) / width) ** 2))
