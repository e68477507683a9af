"""Coordinates in which a sampler moves freely when the latent curve is sampled with the parameters.

The data fix the product of a gene's sensitivity and its response, so the two lie on a curved ridge. These
changes of variable put the product in the sensitivity's place. They leave the posterior as it is.
"""

from collections.abc import Mapping
from typing import NamedTuple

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


def choose_shear(
    table: Table, design: Design, clarity: np.ndarray
) -> tuple[str | None, dict[str, np.ndarray]]:
    """The kind of shear, and the arrays that it needs. `clarity` is each gene's basal share in standard errors."""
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
    arrays |= _mean_arrays(table, design, arrays["shear_gene"])
    arrays["shear_sharpness"] = np.maximum(1, clarity[arrays["shear_gene"]])
    if kind == "signed":
        arrays["shear_centre"] = np.array(
            [np.log(gains[i].prior.up / gains[i].prior.down) / 2 for i in links]
        )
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
        arrays["shear_baseline_spread"] = table.arrays["prior_slope"][entry].ravel()
    return arrays


def shear(
    kind: str, start: Tensor, equations: Equations, data: Mapping, inverse: bool
) -> tuple[Tensor, Tensor]:
    """From the sampler's coordinates to the standardised ones or back, and the log Jacobian of the former.

    `equations` are evaluated at `start`. Their unit response does not depend on the coordinates that move.
    """
    link, decay = data["shear_link"], equations.p["decay"][data["shear_gene"]]
    level, rate = equations.p["basal"][data["shear_gene"]] / decay, decay + 1 / data["span"][0]
    squares = pt.sum(pt.square(equations.unit) * data["cell_share"], axis=(1, 2))[link]
    means = (equations.unit.reshape(data["unit_shape"], ndim=2) @ data["condition_share"])[link]
    within = squares * (1 + 1e-6) - pt.sum(means * means * data["condition_weight"], axis=1)
    genes = _Genes(equations.p["sensitivity"][link] / level, rate, means, squares + 1e-200, within + 1e-200)
    if kind == "positive":
        return _positive(start, genes, data, inverse)
    return _signed(kind, start, genes, data, inverse)


class _Genes(NamedTuple):
    """By sheared link. The last three describe its response at unit sensitivity."""

    relative_sensitivity: Tensor  # over the basal level
    rate: Tensor  # the sensitivity over the gain that its prior is on
    means: Tensor  # by condition
    mean_square: Tensor
    variance: Tensor  # within conditions


def _moved(coordinates: Tensor, role: str, change: Tensor, data: Mapping) -> Tensor:
    return coordinates[data[f"shear_{role}"]].inc(change / data[f"shear_{role}_spread"])


def _positive(start: Tensor, genes: _Genes, data: Mapping, inverse: bool) -> tuple[Tensor, Tensor]:
    """The sampler sees the gene's mean level, and a score for the share of it that is driven and not basal.

    At a sharpness of 1 the score is the log odds. Precise data fix how far the gene varies, which is the share
    times the response's coefficient of variation; the sharper the score, the nearer it is to the log of that.
    """
    sharpness = data["shear_sharpness"]
    log_size = pt.log(genes.mean_square * genes.rate**2) / 2
    log_variation = (1 - 1 / sharpness) * pt.log(genes.variance / genes.mean_square) / 2
    log_ratio = pt.log(genes.relative_sensitivity / genes.rate)
    if inverse:
        log_driven, log_basal = -pt.softplus(-log_ratio - log_size), -pt.softplus(log_ratio + log_size)
        score = -pt.log(pt.expm1(-sharpness * log_driven)) / sharpness
        level, gain = -log_basal, score + log_variation + log_size - log_driven
    else:
        score = log_ratio - log_variation
        log_driven = -pt.softplus(-sharpness * score) / sharpness
        log_basal = pt.log(-pt.expm1(log_driven))
        level, gain = log_basal, log_driven - log_ratio - log_size
    log_jacobian = pt.sum(sharpness * (log_driven - score) - log_basal)
    return _moved(_moved(start, "level", level, data), "gain", gain, data), log_jacobian


def _signed(kind: str, start: Tensor, genes: _Genes, data: Mapping, inverse: bool) -> tuple[Tensor, Tensor]:
    """The sampler sees how far the gene varies within conditions, and its mean level in each."""
    log_size, moved, direction = pt.log(genes.variance * genes.rate**2) / 2, start, 1.0 if inverse else -1.0
    if kind != "signed":
        relative = genes.relative_sensitivity * (1.0 if inverse else pt.exp(-log_size))
        log_means = pt.log(kept_positive(1 + relative[:, None] * genes.means, 0.1))
        moved, log_size = (
            _moved(moved, "level", direction * log_means[:, 0], data),
            log_size + log_means[:, 0],
        )
        if kind == "signed with baselines":
            apart = (log_means[:, 1:] - log_means[:, 0][:, None]).ravel()
            moved = _moved(moved, "baseline", direction * apart, data)
    before = data["shear_centre"] + data["shear_gain_spread"] * start[data["shear_gain"]]
    after = pt.arcsinh(pt.sinh(before) * pt.exp(direction * log_size))
    return _moved(moved, "gain", after - before, data), pt.sum(
        pt.log(pt.cosh(before) / pt.cosh(after)) - log_size
    )
