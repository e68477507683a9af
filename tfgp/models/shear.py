"""Coordinates in which a sampler moves freely when the latent curve is sampled with the parameters.

The data fix the product of a gene's sensitivity and its response, so the two lie on a curved ridge. These
changes of variable put the product in the sensitivity's place. They leave the posterior as it is.
"""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from tfgp.models.design import Design
from tfgp.models.equations import Equations
from tfgp.models.priors import Prior
from tfgp.models.table import Entry, Table
from tfgp.ops.base import Tensor


def _is(entry: Entry, family: str) -> bool:
    return isinstance(entry.prior, Prior) and entry.prior.family == family and entry.prior.up > 0


def choose_shear(table: Table, design: Design) -> tuple[str | None, dict[str, np.ndarray]]:
    """The kind of shear, and the arrays that it needs."""
    gains, levels = table.of("sensitivity"), table.of("basal")
    kind, links = "signed", [i for i, gain in enumerate(gains) if _is(gain, "SinhNormal")]
    if not links and len(design.tfs) == 1:
        kind = "positive"
        links = [i for i, gain in enumerate(gains) if _is(gain, "LogNormal") and _is(levels[i], "LogNormal")]
    if not links:
        return None, {}
    link = np.array(links)
    arrays = {"shear_link": link, "shear_gene": design.link_gene[link]}
    for role, entry in [
        ("gain", table.slices["sensitivity"].start + link),
        ("level", table.slices["basal"].start + design.link_gene[link]),
    ]:
        arrays[f"shear_{role}"] = table.arrays["own_coordinate"][entry]
        arrays[f"shear_{role}_spread"] = table.arrays["prior_spread"][entry]
    if kind == "signed":
        arrays["shear_centre"] = np.array(
            [np.log(gains[i].prior.up / gains[i].prior.down) / 2 for i in links]
        )
    return kind, arrays


def shear(
    kind: str, start: Tensor, equations: Equations, data: Mapping, inverse: bool
) -> tuple[Tensor, Tensor]:
    """From the sampler's coordinates to the standardised ones or back, and the log Jacobian of the former.

    `equations` are evaluated at `start`. Their unit response does not depend on the coordinates that move.
    """
    decay = equations.p["decay"][data["shear_gene"]]
    rate = decay + 1 / data["span"][0]
    squares = pt.sum(pt.square(equations.unit) * data["cell_share"], axis=(1, 2))[data["shear_link"]]
    log_size = 0.5 * pt.log(squares * rate * rate + 1e-200)
    gain, gain_spread = data["shear_gain"], data["shear_gain_spread"]
    if kind == "signed":
        before = data["shear_centre"] + gain_spread * start[gain]
        after = pt.arcsinh(pt.sinh(before) * pt.exp(log_size if inverse else -log_size))
        log_jacobian = pt.sum(pt.log(pt.cosh(before) / pt.cosh(after)) - log_size)
        return start[gain].inc((after - before) / gain_spread), log_jacobian

    # The sampler sees the mean level, and the odds that it is driven rather than basal. Volume is kept.
    level = equations.p["basal"][data["shear_gene"]] / decay
    log_odds = pt.log(equations.p["sensitivity"][data["shear_link"]] / (rate * level))
    to_total = pt.softplus(log_odds + log_size if inverse else log_odds)
    direction = 1.0 if inverse else -1.0
    moved = start[data["shear_level"]].inc(direction * to_total / data["shear_level_spread"])
    return moved[gain].inc(direction * (to_total + log_size) / gain_spread), pt.constant(0.0, dtype="float64")
