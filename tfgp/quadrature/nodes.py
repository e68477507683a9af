"""A gene's posterior over the grid, and what remains Gaussian at nodes that are drawn from it."""

from typing import NamedTuple

import numpy as np

from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood, Table


class Nodes(NamedTuple):
    """Indices along the axes of a `Table`, each of (genes, draws)."""

    decay: np.ndarray
    departure: np.ndarray
    variant: np.ndarray


class NodePosterior:
    """`log_evidence` is each gene's likelihood, with its gain integrated out and its nodes summed.

    `masses` has the decay's and the departure's, as (genes or 1, nodes). `size` scales the gain's prior, by gene.
    """

    def __init__(self, grid: GeneGrid, table: Table, masses: list[np.ndarray], size: np.ndarray):
        height = table.flat + grid.gain.log_evidence(table.precision, table.pull, size[:, None, None, None])
        top = height.max(axis=(1, 2, 3), keepdims=True)
        prior = masses[0][:, :, None, None] * masses[1][:, None, :, None] * grid.variant_masses
        weights = np.exp((height - top).clip(-80), dtype=np.float32, casting="same_kind") * prior
        total = weights.sum(axis=(1, 2, 3), keepdims=True)
        self.weights, self.log_evidence = weights / total, (top + np.log(total)).ravel()

    def at(self, quantiles: np.ndarray) -> Nodes:
        """The nodes at these quantiles, (genes, draws), of each gene's posterior."""
        genes, count = len(self.weights), self.weights[0].size
        # Each gene's weights sum to one, so one search serves them all.
        first = np.arange(genes)[:, None]
        found = np.searchsorted(self.weights.cumsum(), first + quantiles) - first * count
        return Nodes(*np.unravel_index(found.clip(0, count - 1), self.weights.shape[1:]))


class AtNodes:
    """Each gene's likelihood at several nodes. Arrays begin with (genes, draws).

    `responses` is (genes, draws, cells). `sample_error` has a row for each draw, or one for all.

    Attributes:
        directions: of the departure, scaled by their posterior SDs.
        of_data, of_curve: by cell, the residual and the response, each times the precision of the values.
        pull, precision: of the gain, as in a `Table`.
    """

    def __init__(
        self, likelihood: GeneLikelihood, nodes: Nodes, responses: np.ndarray, sample_error: np.ndarray
    ):
        self.likelihood, self.nodes, self.responses = likelihood, nodes, responses
        gene = np.arange(len(responses))[:, None]
        self.directions = likelihood.directions[gene, nodes.decay]
        self.directions *= np.sqrt(likelihood.variances[gene, nodes.decay, nodes.departure])[..., None]
        self.residual = likelihood.residual(sample_error)
        self.weighted = likelihood.weighted(self.residual)
        by_cell = self.weighted @ likelihood.genes.in_cell
        pressed = responses @ likelihood.precision
        # The departures that best mimic the data, and the response.
        self.mimic_data, self.mimic_curve = (
            np.vecmat(np.matvec(self.directions, x), self.directions) for x in (by_cell, pressed)
        )
        self.of_data = by_cell - self.mimic_data @ likelihood.precision
        self.of_curve = pressed - self.mimic_curve @ likelihood.precision
        self.pull = np.vecdot(responses, self.of_data)
        self.precision = np.maximum(np.vecdot(responses, self.of_curve), 1e-9)

    def draw_effects(
        self, gain: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The level and, along a last axis, the offsets, in the model's units. Without `rng`, their means."""
        own, genes, layer = self.likelihood, self.likelihood.genes, self.likelihood.genes.layer
        departure = self.mimic_data - gain[..., None] * self.mimic_curve
        if rng:
            departure += np.vecmat(rng.standard_normal(self.directions.shape[:3]), self.directions)
        mean = (
            self.residual - (gain[..., None] * self.responses + departure) @ genes.in_cell.T
        ) @ own.explained.mT
        effects = (mean + (rng.standard_normal(mean.shape) if rng else 0)) @ own.root
        level = genes.level[:, None] + genes.level_sd[:, None] * effects[..., 0]
        level = np.where(genes.level_is_positive[:, None], np.abs(level), level) * layer.scale[:, None]
        offsets = own.offset_mean[:, None] + effects[..., 1 : 1 + own.offset_mean.shape[1]]
        return level, offsets * layer.offsets.prior_sd * (
            1 if genes.multiplies else layer.scale[:, None, None]
        )
