"""Fourier features of the squared exponential kernel a² exp(-(t - t')²/l²) on an interval."""

import math

import numpy as np
import pytensor.tensor as pt

from tfgp.ops.base import KernelOp, Tensor, disconnected

# The features repeat after the interval plus this many lengthscales: an error of exp(-4.75²) = 2e-10.
_MARGIN = 4.75


def frequencies_needed(span: float, lengthscale: float, cutoff: float, shortest_reach: float = 0.0) -> int:
    """How many frequencies reach ω = cutoff / lengthscale, where the spectrum is exp(-cutoff²/4)."""
    return math.ceil(
        cutoff * (span + _MARGIN * (lengthscale**4 + shortest_reach**4) ** 0.25) / (2 * math.pi * lengthscale)
    )


def _features(
    amplitude: np.ndarray, lengthscale: np.ndarray, times: np.ndarray, span: np.ndarray, count: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    m, n, scale = count[0], len(times), lengthscale[0]
    reach = (scale**4 + span[1] ** 4) ** 0.25
    period = span[0] + _MARGIN * reach
    growth = _MARGIN * (scale / reach) ** 3 / period  # of the period's logarithm, by the lengthscale
    spacing = 2 * math.pi / period

    # Row 0: each frequency's SD, normalised to unit variance. Row 1: the derivative of its logarithm.
    spectrum = np.empty((2, m))
    total = drift = 0.0
    for k in range(m):
        exponent = ((k + 0.5) * spacing * scale) ** 2 / 8
        spectrum[0, k] = math.exp(-exponent)
        spectrum[1, k] = -2 * exponent * (1 / scale - growth)
        total += spectrum[0, k] ** 2
        drift += spectrum[0, k] ** 2 * spectrum[1, k]
    for k in range(m):
        spectrum[0, k] /= math.sqrt(total)
        spectrum[1, k] -= drift / total

    # The last row is time 0.
    value, slope = np.empty((n + 1, 2 * m + 1)), np.empty((n + 1, 2 * m + 1))
    for i in range(n + 1):
        angle = spacing * ((times[i] if i < n else 0.0) - span[0] / 2)
        cos, sin = math.cos(angle / 2), math.sin(angle / 2)
        turn_cos, turn_sin = cos * cos - sin * sin, 2 * sin * cos
        for k in range(m):
            stretch = -(k + 0.5) * angle * growth
            value[i, 2 * k + 1] = spectrum[0, k] * cos
            value[i, 2 * k + 2] = spectrum[0, k] * sin
            slope[i, 2 * k + 1] = spectrum[0, k] * (spectrum[1, k] * cos - stretch * sin)
            slope[i, 2 * k + 2] = spectrum[0, k] * (spectrum[1, k] * sin + stretch * cos)
            cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin

    for i in range(n):
        overlap = overlap_slope = 0.0
        for k in range(1, 2 * m + 1):
            overlap += value[i, k] * value[n, k]
            overlap_slope += slope[i, k] * value[n, k] + value[i, k] * slope[n, k]
        value[i, 0], slope[i, 0] = amplitude[0] * overlap, amplitude[0] * overlap_slope
        rest = amplitude[0] * (times[i] != 0)  # exactly nothing at time 0, not rounding error
        for k in range(1, 2 * m + 1):
            slope[i, k] = rest * (slope[i, k] - overlap_slope * value[n, k] - overlap * slope[n, k])
            value[i, k] = rest * (value[i, k] - overlap * value[n, k])
    return value[:n], slope[:n]


class FourierFeatures(KernelOp):
    """(amplitude, lengthscale, times, [span, shortest_reach], count) → Φ and ∂Φ/∂lengthscale.

    Each is (times, 2·count + 1).
    K = ΦΦᵀ for times in [0, span]; the scalars are vectors of length 1. Only the first column is non-zero
    at time 0, so fixing the first weight conditions the process on its value there. The period grows with the
    lengthscale, which keeps the rank low. It stops shrinking at lengthscales below `shortest_reach`, because
    features that do not move are easier for a sampler.
    """

    takes, gives, differentiable = "f1 f1 f1 f1 i1", "f2 f2", 2
    kernel = staticmethod(_features)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        by_amplitude, by_lengthscale = (pt.sum(cotangents[0] * output)[None] for output in outputs)
        return [by_amplitude / inputs[0], by_lengthscale, *disconnected(3)]
