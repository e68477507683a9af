"""Johnson's distributions: increasing functions of a standard normal z.

    x = weight·location + (weight·scale + 1 - weight) · (shift + up·exp(spread·z) - down·exp(-spread·z))

They include the log-normal, the sinh-normal and, as the spread goes to zero, the normal. A row of
coefficients is shift, up, down, spread and weight. A weight of 0 makes an entry ignore `location` and `scale`.
"""

import math

import numpy as np

from tfgp.ops.base import KernelOp, Tensor


def _forward(
    z: np.ndarray, location: np.ndarray, scale: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, ...]:
    value, by_z, by_scale = np.empty(len(z)), np.empty(len(z)), np.empty(len(z))
    for i in range(len(z)):
        spread, weight = coefficients[i, 3], coefficients[i, 4]
        growth, factor = math.exp(spread * z[i]), weight * scale[i] + 1 - weight
        up, down = coefficients[i, 1] * growth, coefficients[i, 2] / growth
        unscaled = coefficients[i, 0] + up - down
        value[i] = weight * location[i] + factor * unscaled
        by_z[i], by_scale[i] = factor * spread * (up + down), weight * unscaled
    return value, by_z, coefficients[:, 4].copy(), by_scale


class Johnson(KernelOp):
    """(z, location, scale, coefficients) → x, and its derivatives by the first three, all vectors."""

    takes, gives, differentiable = "f1 f1 f1 f2", "f1 f1 f1 f1", 3
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return self.gradients(inputs, [cotangents[0] * slope for slope in outputs[1:]])
