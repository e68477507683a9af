"""Johnson's distributions: increasing functions of a standard normal z. With g = exp(spread·z),

    x = weight·location + s·(shift + up·g / (1 + s·saturation·g) - down/g),    s = weight·scale + 1 - weight

They include the log-normal, the sinh-normal, the bounded logit-normal and, as the spread goes to zero, the
normal. A row of coefficients is shift, up, down, spread, saturation and weight. A weight of 0 makes an
entry ignore `location` and `scale`. The scale leaves a bound where it is, and multiplies the odds.
"""

import math

import numpy as np

from tfgp.ops.base import KernelOp, Tensor


def _forward(
    z: np.ndarray, location: np.ndarray, scale: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, ...]:
    value, by_z, by_scale = np.empty(len(z)), np.empty(len(z)), np.empty(len(z))
    for i in range(len(z)):
        spread, weight = coefficients[i, 3], coefficients[i, 5]
        growth, factor = math.exp(spread * z[i]), weight * scale[i] + 1 - weight
        room = 1 / (1 + factor * coefficients[i, 4] * growth)
        up, down = coefficients[i, 1] * growth * room, coefficients[i, 2] / growth
        value[i] = weight * location[i] + factor * (coefficients[i, 0] + up - down)
        by_z[i] = factor * spread * (up * room + down)
        by_scale[i] = weight * (coefficients[i, 0] + up * room - down)
    return value, by_z, coefficients[:, 5].copy(), by_scale


class Johnson(KernelOp):
    """(z, location, scale, coefficients) → x, and its derivatives by the first three, all vectors."""

    takes, gives, differentiable = "f1 f1 f1 f2", "f1 f1 f1 f1", 3
    kernel = staticmethod(_forward)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return self.gradients(inputs, [cotangents[0] * slope for slope in outputs[1:]])
