"""Coordinates in which a sampler moves freely when the latent curve is sampled with the parameters.

The data fix the product of a gene's sensitivity and its response, so the two lie on a curved ridge. These
changes of variable put the product in the sensitivity's place. They leave the posterior as it is.
"""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from tfgp.models.design import Design
from tfgp.models.equations import Equations
from tfgp.models.observation import kept_positive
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
        arrays |= _mean_arrays(table, design, arrays["shear_gene"])
        levels_move = len(design.tfs) == 1 and all(_is(levels[i], "LogNormal") for i in links)
        offsets = table.of("offset") if design.offsets.conditions and design.data.kind != "gaussian" else []
        if levels_move:
            kind = (
                "signed with baselines"
                if offsets and all(e.is_default for e in offsets)
                else "signed with levels"
            )
    return kind, arrays


def _mean_arrays(table: Table, design: Design, genes: np.ndarray) -> dict[str, np.ndarray]:
    """Weights for the mean over each condition's samples, the reference first; and the baselines' coordinates."""
    conditions = [design.reference, *design.offsets.conditions]
    member = design.curves["condition"].to_numpy()[:, None] == np.array(conditions, dtype=object)
    cells = (design.sampled[:, :, None] & member).reshape(-1, len(conditions))
    arrays = {
        "condition_share": cells / cells.sum(axis=0),
        "condition_weight": cells.sum(axis=0) / cells.sum(),
        "unit_shape": np.array([len(design.link_gene), len(cells)]),
    }
    if design.offsets.conditions:
        entry = (
            table.slices["offset"].start
            + genes[:, None] * design.offsets.matrix.shape[1]
            + np.arange(len(conditions) - 1)
        )
        arrays["shear_baseline"] = table.arrays["own_coordinate"][entry].ravel()
        arrays["shear_baseline_sd"] = table.arrays["prior_slope"][entry].ravel()
    return arrays


def shear(
    kind: str, start: Tensor, equations: Equations, data: Mapping, inverse: bool
) -> tuple[Tensor, Tensor]:
    """From the sampler's coordinates to the standardised ones or back, and the log Jacobian of the former.

    `equations` are evaluated at `start`. Their unit response does not depend on the coordinates that move.
    """
    decay = equations.p["decay"][data["shear_gene"]]
    rate, level = decay + 1 / data["span"][0], equations.p["basal"][data["shear_gene"]] / decay
    squares = pt.sum(pt.square(equations.unit) * data["cell_share"], axis=(1, 2))[data["shear_link"]]
    sensitivity, direction = equations.p["sensitivity"][data["shear_link"]], 1.0 if inverse else -1.0
    gain, gain_spread = data["shear_gain"], data["shear_gain_spread"]

    def with_level(log_change: Tensor) -> Tensor:
        return start[data["shear_level"]].inc(direction * log_change / data["shear_level_spread"])

    if kind == "positive":
        # The sampler sees the mean level, and the odds that it is driven rather than basal. Volume is kept.
        log_size = 0.5 * pt.log(squares * rate * rate + 1e-200)
        log_odds = pt.log(sensitivity / (rate * level))
        to_total = pt.softplus(log_odds + log_size if inverse else log_odds)
        return with_level(to_total)[gain].inc(direction * (to_total + log_size) / gain_spread), pt.zeros(())

    # The sampler sees how far the gene varies within conditions, and its mean level in each.
    means = (equations.unit.reshape(data["unit_shape"], ndim=2) @ data["condition_share"])[data["shear_link"]]
    variance = squares * (1 + 1e-6) - pt.sum(means * means * data["condition_weight"], axis=1)
    log_size, moved = 0.5 * pt.log(variance * rate * rate + 1e-200), start
    if kind != "signed":
        relative = sensitivity / level * (1.0 if inverse else pt.exp(-log_size))
        log_means = pt.log(kept_positive(1 + relative[:, None] * means, 0.1))
        moved, log_size = with_level(log_means[:, 0]), log_size + log_means[:, 0]
        if kind == "signed with baselines":
            apart = (log_means[:, 1:] - log_means[:, 0][:, None]).ravel()
            moved = moved[data["shear_baseline"]].inc(direction * apart / data["shear_baseline_sd"])
    before = data["shear_centre"] + gain_spread * start[gain]
    after = pt.arcsinh(pt.sinh(before) * pt.exp(direction * log_size))
    log_jacobian = pt.sum(pt.log(pt.cosh(before) / pt.cosh(after)) - log_size)
    return moved[gain].inc((after - before) / gain_spread), log_jacobian
