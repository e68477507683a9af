"""How much of each gene's variation the TF explains."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from tfgp.models.layer import Layer
from tfgp.results.posterior import Posterior

_DRAWS = 400


class Agreement(NamedTuple):
    """By row of a layer, as shares of its variation about a flat line."""

    fitted: np.ndarray  # by the median fit
    explained: np.ndarray  # by a typical draw, which leaves out what the fit gains by chance
    misfit: np.ndarray  # what replicates or the known sd show to be real, and the model misses; else 0
    observations: np.ndarray
    chance: float  # twice the log likelihood ratio that pure noise rarely exceeds

    @property
    def is_flat(self) -> bool:
        """Whether flat lines fit about as well."""
        gain = -np.sum(self.observations * np.log1p(-np.clip(self.fitted, -1, 0.999)))
        return bool(gain < self.chance)


def agreement(fit: Posterior, layer: Layer) -> Agreement:
    curves = fit.curves
    means, variances, _ = curves.thinned(_DRAWS).moments(layer)
    weight = 1 / np.median(variances, axis=0)

    def by_row(terms: np.ndarray) -> np.ndarray:
        return np.bincount(layer.row, weight * terms)

    # The flat line keeps the offsets: it is the model with no sensitivity, at the level that fits best.
    values = {name: np.median(x, axis=0)[None] for name, x in curves.values.items()}
    values |= {name: 0 * values[name] for name in ("sensitivity", "transient") if name in values}
    flat = replace(curves, values=values, latent=0 * curves.latent[:1]).moments(layer)[0][0]
    shape = np.ones_like(flat) if layer.kind == "gaussian" else np.where(flat == 0, layer.size_factor, flat)
    # The default model integrates each condition's own baseline out, so here every such level is fitted too.
    own = fit.design.timeline.has_own_start[layer.curve] & (curves.shapes is not None) & layer.assay.of_genes
    _, level = np.unique([layer.row, own * (layer.curve + 1)], axis=1, return_inverse=True)

    def levelled(mean: np.ndarray) -> np.ndarray:
        total = np.bincount(level, weight * shape * (layer.value - mean))
        return mean + shape * (total / np.bincount(level, weight * shape**2))[level]

    means = means if curves.shapes is None else np.array([levelled(mean) for mean in means])
    total, count = by_row((layer.value - levelled(flat)) ** 2), np.bincount(layer.row)
    explained = 1 - np.median([by_row((layer.value - mean) ** 2) for mean in means], axis=0) / total

    residual = layer.value - np.median(means, axis=0)
    _, cell = np.unique(layer.cell, return_inverse=True)
    cell_mean = (np.bincount(cell, weight * residual) / np.bincount(cell, weight))[cell]
    cells = np.bincount(layer.row, 1 / np.bincount(cell)[cell]).round()
    between, within, spare = by_row(cell_mean**2), by_row((residual - cell_mean) ** 2), count - cells
    with np.errstate(all="ignore"):
        if np.all(spare >= 3):
            chance = fdtrc(cells, spare, between / cells / (within / spare))
            misfit = np.where(chance < 1e-3 / len(count), between - within * cells / spare, 0) / total
        else:
            # Without replicates, only a gene that is fitted far worse than the others stands out.
            misfit = np.where(1 - explained > 5 * np.median(1 - explained), 1 - explained, 0)
    # Each gene gains a little by chance, and the default model's freer curve can follow one gene's noise closely.
    chance = 10 + 3 * len(count) if curves.shapes is None else 3.5 * cells.max() + 4.5 * len(count)
    return Agreement(1 - by_row(residual**2) / total, explained, misfit, count, chance)
