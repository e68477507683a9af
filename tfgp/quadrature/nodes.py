"""A gene's posterior over the grid, and what remains Gaussian at nodes that are drawn from it."""

from typing import NamedTuple

import numpy as np

from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood, Table


class Nodes(NamedTuple):
    """Indices along the axes of a `Table`."""

    decay: np.ndarray
    departure: np.ndarray
    variant: np.ndarray


class NodePosterior:
    """`log_evidence`, of (draws, genes), is the likelihood with the gain integrated out and the nodes summed.

    `masses` has those of the grid's `axes`. `size` scales the gain's prior, by gene.
    """

    def __init__(self, grid: GeneGrid, table: Table, masses: list[np.ndarray], size: np.ndarray) -> None:
        height = grid.gain.log_evidence(table.precision, table.pull, size[:, None, None, None])
        height += table.flat
        top, (decay, departure, lag) = height.max(axis=(2, 3, 4), keepdims=True), masses
        variant = (lag[..., None] * grid.links.masses).reshape(*lag.shape[:-1], 1, 1, -1)
        height -= top
        self.weights = np.exp(np.maximum(height, -80, out=height), out=height)
        self.weights *= decay[..., None, None] * departure[..., None, :, None] * variant
        total = self.weights.sum(axis=(2, 3, 4), keepdims=True)
        self.weights /= total
        self.log_evidence = (top + np.log(total))[:, :, 0, 0, 0]

    def at(self, quantiles: np.ndarray) -> Nodes:
        """The nodes at these quantiles of each posterior, as (draws, genes, quantiles)."""
        # Each posterior sums to one, so one search serves them all.
        first, count = (
            np.arange(self.log_evidence.size).reshape(*quantiles.shape[:2], 1),
            self.weights[0, 0].size,
        )
        found = np.searchsorted(self.weights.cumsum(), first + quantiles) - first * count
        return Nodes(*np.unravel_index(found.clip(0, count - 1), self.weights.shape[2:]))

    def of_first(self, quantiles: np.ndarray) -> Nodes:
        """The same for a single draw, with (genes, quantiles)."""
        return Nodes(*(x[0] for x in self.at(quantiles[None])))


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

    def effects(self, gain: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Given a draw of the departure, the means of the level and the other effects, and a draw of them.

        They are along a last axis, and in SDs of their priors.
        """
        own = self.likelihood
        departure = self.mimic_data - gain[..., None] * self.mimic_curve
        departure += np.vecmat(rng.standard_normal(self.directions.shape[:3]), self.directions)
        fitted = (gain[..., None] * self.responses + departure) @ own.genes.in_cell.T
        white = (self.residual - fitted) @ own.explained.mT
        return white @ own.root, (white + rng.standard_normal(white.shape)) @ own.root
