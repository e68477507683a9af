"""The observations' covariance from the closed form, for `solver="dense"`."""

import numpy as np
import pytensor.tensor as pt

from tfgp import cov
from tfgp.models.species import Species
from tfgp.ops.base import Tensor


def dense_covariance(species: Species) -> Tensor:
    """Without the noise."""
    p, design, layer = species.values, species.design, species.design.mrna
    kinetics = p["lengthscale"][0], p["decay"], p["sensitivity"]
    if species.motif.rates:
        kernel, gp = cov.CascadeODE(*kinetics, p["protein_decay"][0]), cov.MRNA
    else:
        kernel, gp = cov.LinearODE(*kinetics), cov.ACTIVITY  # type: ignore[assignment]
    # A row for each gene and time, then one for the GP at the start.
    outputs = [gene if gene < len(design.targets) else gp for gene in range(len(design.genes))]
    joint = kernel(np.array([[time, output] for output in outputs for time in layer.elapsed] + [[0.0, gp]]))

    # At rest, each row gains a multiple of the GP's first value. Pinning that value removes its variance.
    with_start = from_zero = joint[:-1, -1]
    if species.spec.settings.initial == "steady":
        with_start = from_zero + _left_from_rest(species).ravel()
    given_start = joint[:-1, :-1] - pt.outer(from_zero, from_zero)
    row, curve = layer.row * len(layer.elapsed) + layer.time, layer.curve
    unpinned = with_start[row] * species.spec.feature_scales[curve, 0]
    signal = (given_start[row][:, row] + pt.outer(unpinned, unpinned)) * (curve == curve[:, None])
    return p["amplitude"][0] ** 2 * signal


def _left_from_rest(species: Species) -> Tensor:
    """What remains at each time of the steady state under a unit input, (genes, times)."""
    p, time = species.values, species.design.mrna.elapsed
    decay, sensitivity = p["decay"][:, None], p["sensitivity"][:, None]
    left = pt.exp(-decay * time) / decay
    if not species.motif.rates:
        return sensitivity * left
    delta = p["protein_decay"][0]
    gap = pt.abs(decay - delta) * time + 1e-12
    from_protein = time * pt.exp(-(decay + delta) * time / 2 + gap / 2) * -pt.expm1(-gap) / gap
    return pt.concatenate([sensitivity * (left + from_protein) / delta, np.zeros_like(time)[None]])
