"""log Γ with its derivative from the same logarithm. Counts need both for every observation at every step."""

import math

import numpy as np

from tfgp.ops.base import KernelOp, Tensor


def _log_gamma(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, slope = np.empty(len(x)), np.empty(len(x))
    for i in range(len(x)):
        # Stirling's series is good to 1e-12 from 10 up; Γ(z + 1) = z Γ(z) takes smaller arguments there.
        z, product, reciprocals = x[i], 1.0, 0.0
        while 0 < z < 10:
            product, reciprocals, z = product * z, reciprocals + 1 / z, z + 1
        log, r = math.log(z), 1 / z
        s = r * r
        value[i] = (
            (z - 0.5) * log
            - z
            + 0.9189385332046727
            + r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680))))
        )
        slope[i] = log - r * 0.5 - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240)))) - reciprocals
        if reciprocals:
            value[i] -= math.log(product)
    return value, slope


class LogGamma(KernelOp):
    """x → log Γ(x) and the digamma function, for a vector of positive numbers."""

    takes, gives, differentiable = "f1", "f1 f1", 1
    kernel = staticmethod(_log_gamma)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return [cotangents[0] * outputs[1]]
