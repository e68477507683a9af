"""The observations' covariance from the closed form, for `solver="dense"`."""

import pytensor.tensor as pt

from tfgp import cov
from tfgp.models.equations import Equations
from tfgp.ops.base import Tensor


def dense_covariance(equations: Equations) -> Tensor:
    p, data = equations.p, equations.data
    kinetics = p["lengthscale"][0], p["decay"], p["sensitivity"]
    if equations.form.cascade:
        kernel, gp = cov.CascadeODE(*kinetics, p["protein_decay"][0]), cov.MRNA
    else:
        kernel, gp = cov.LinearODE(*kinetics), cov.ACTIVITY  # type: ignore[assignment]
    # A row for each gene and time, then one for the GP at the start.
    output = pt.repeat(pt.arange(data["gene_count"]), data["elapsed"].shape[0])
    rows = pt.stack(
        [pt.tile(data["elapsed"], data["gene_count"]), pt.switch(output < data["target_count"], output, gp)]
    )
    joint = kernel(pt.concatenate([rows.T, [[0.0, gp]]]))

    # At rest, each row gains a multiple of the GP's first value. Pinning that value removes its variance.
    from_zero = joint[:-1, -1]
    with_start = from_zero + data["at_rest"][0] * _left_from_rest(equations).ravel()
    given_start = joint[:-1, :-1] - pt.outer(from_zero, from_zero)
    row, curve = data["row"], data["curve"]
    unpinned = with_start[row] * data["free"][curve, 0]
    signal = (given_start[row][:, row] + pt.outer(unpinned, unpinned)) * pt.eq(curve, curve[:, None])
    return p["amplitude"][0] ** 2 * signal + pt.eye(row.shape[0]) * equations.gaussian[1]


def _left_from_rest(equations: Equations) -> Tensor:
    """What remains at each time of the steady state under a unit input, (genes, times)."""
    p, time = equations.p, equations.data["elapsed"]
    decay, sensitivity = p["decay"][:, None], p["sensitivity"][:, None]
    left = pt.exp(-decay * time) / decay
    if not equations.form.cascade:
        return sensitivity * left
    delta = p["protein_decay"][0]
    gap = pt.abs(decay - delta) * time + 1e-12
    from_protein = time * pt.exp(-(decay + delta) * time / 2 + gap / 2) * -pt.expm1(-gap) / gap
    return pt.concatenate([sensitivity * (left + from_protein) / delta, pt.zeros_like(time)[None]])
