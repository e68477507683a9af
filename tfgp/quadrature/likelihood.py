"""The likelihood of each gene given a curve, at each node of a `GeneGrid`.

A gene's values are linear in its level, offsets, baselines, departure and gain, so all but the last are integrated
out exactly. One eigendecomposition for each decay then serves every curve, lag and size of departure. Offsets that
multiply the values are linearised. Values are in SDs of their gene.
"""

from typing import NamedTuple

import numpy as np

from tfgp.models.layer import Layer
from tfgp.quadrature.axes import Values
from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.levels import Levels


class Table(NamedTuple):
    """The log likelihood of a gain g is flat + pull·g - precision·g²/2.

    Arrays are (draws of the curve, genes, decays, departures, variants). `flat` has one variant, which stands for all.
    """

    flat: np.ndarray
    pull: np.ndarray
    precision: np.ndarray


class Genes:
    """A layer as arrays of (genes, samples). Its samples are those of the grid's model; its genes may be any."""

    def __init__(self, grid: GeneGrid, layer: Layer) -> None:
        self.grid, self.layer, self.multiplies = grid, layer, layer.kind != "gaussian"
        scale, design = layer.scale[layer.row], grid.spec.design
        known, unit = layer.variance_terms
        self.present, self.values, self.known, self.unit = map(
            self._spread_out, (1.0, layer.value / layer.size_factor / scale, known / scale**2, unit / scale)
        )
        self.log_jacobian = -np.bincount(layer.row, np.log(layer.size_factor * scale))
        self.in_cell = (
            1.0 * (layer.sample_curve[:, None] == grid.curve) * (layer.sample_time[:, None] == grid.time)
        )
        self.offset_design = layer.offsets.matrix.to_numpy(float) * layer.offsets.prior_sd

        self.levels = Levels(grid.defaults.levels(layer), layer.scale)
        conditions, others = design.curves["condition"].to_numpy(), design.timeline.own_start
        self.own_curves, self.own_conditions = np.nonzero(conditions[:, None] == np.array(others, object))

    def __len__(self) -> int:
        return len(self.values)

    def _spread_out(self, by_observation: np.ndarray | float) -> np.ndarray:
        array = np.zeros(self.layer.normalised.shape)
        array[self.layer.row, self.layer.sample] = by_observation
        return array

    def weights(self, noise: np.ndarray) -> np.ndarray:
        """One over each value's variance, and zero where it is missing."""
        return self.present / (self.known + (noise[:, None] * self.unit) ** 2 + (1 - self.present))


def integrate(design: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For standard normal effects: R, whose RᵀR is their posterior covariance, and K = R·designᵀ·diag(weights).

    With the effects integrated out, the values' precision is diag(weights) - KᵀK.
    """
    weighted = design.mT * weights[:, None]
    root = np.linalg.inv(np.linalg.cholesky(weighted @ design + np.eye(design.shape[2])))
    return root, root @ weighted


class GeneLikelihood:
    """At the `noise` (by gene), `transient_sd` and `baseline_sd` of `values`.

    Offsets and sample errors are linearised about `offset` and `sample_error`, which are zero if left out.
    `level` may give the mean and SD of the normal that stands for the level's prior.
    """

    def __init__(self, genes: Genes, values: Values) -> None:
        self.genes, self.values, layer, grid = genes, values, genes.layer, genes.grid
        self.weights = genes.weights(values["noise"])
        self.data, self.slope = genes.values, genes.present  # the slope is by a sample's offset or error
        self.sample_error = values.get("sample_error", np.zeros(self.data.shape[1]))
        # Dividing values by a factor has a Jacobian, which tilts the prior of that factor's logarithm.
        self.tilt = genes.present * genes.multiplies
        self.offset_mean = -self.tilt @ genes.offset_design
        if genes.multiplies:
            around = self.sample_error + np.zeros(self.data.shape)
            if "offset" in values:
                around += values["offset"].reshape(len(genes), -1) @ layer.offsets.matrix.to_numpy(float).T
            self.slope = genes.values * np.exp(-around)
            self.data = self.slope * (1 + around - self.offset_mean @ genes.offset_design.T)
        self.level, self.level_sd = values.get("level", genes.levels.usual)
        self.data = self.data - self.level[:, None]

        # The effects that do not pass through the ODE: the level, the offsets and the conditions' baselines.
        baseline_sd = np.asarray(values.get("baseline_sd", []))[genes.own_conditions]
        self.baselines = (layer.baseline_unit / layer.scale)[:, None, None] * (
            grid.on_curve[:, genes.own_curves] * baseline_sd
        )
        level = self.level_sd[:, None, None] * genes.present[:, :, None]
        columns = level, self.slope[:, :, None] * genes.offset_design, genes.in_cell @ self.baselines
        self.root, self.explained = integrate(np.concatenate(columns, axis=2), self.weights)
        by_cell = (self.explained @ genes.in_cell).mT
        self.cells_by_samples = genes.in_cell.T * self.weights[:, None] - by_cell @ self.explained
        self.precision = self.cells_by_samples @ genes.in_cell
        self._constant = (
            genes.log_jacobian
            + np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1)
            + np.log(self.weights / (2 * np.pi) + (1 - genes.present)).sum(axis=1) / 2
            + np.sum(self.offset_mean**2, axis=1) / 2
        )

        # The departure, in directions that are independent both in the prior and given the data.
        by_shape = np.ones(grid.shapes.shape[3])
        by_shape[-1] = np.ravel(values.get("transient_sd", 0.0))[0]
        self.sds = layer.relative_change[:, :, None] * by_shape  # (genes, curves, shapes)
        shapes, sds = grid.shapes.reshape(*grid.shapes.shape[:2], -1), self.sds.reshape(len(genes), 1, 1, -1)
        strengths, axes = np.linalg.eigh(shapes.mT @ self.precision[:, None] @ shapes * sds * sds.mT)
        self.directions = (axes.mT * sds) @ shapes.mT  # (genes, decays, directions, cells)
        prior = grid.departures[:, None] ** 2
        self.variances = prior / (
            1 + prior * strengths.clip(0)[:, :, None]
        )  # (genes, decays, departures, directions)
        self._log_volume = np.log(self.variances / prior).sum(axis=3) / 2

    def level_and_offsets(self, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (genes, draws, effects) in prior SDs: the level in SDs of the gene, and the model's `offset`."""
        layer = self.genes.layer
        offsets = self.offset_mean[:, None] + effects[..., 1 : 1 + self.offset_mean.shape[1]]
        offsets *= layer.offsets.prior_sd * (1 if self.genes.multiplies else layer.scale[:, None, None])
        return self.level[:, None] + self.level_sd[:, None] * effects[..., 0], offsets

    def residual(self, sample_error: np.ndarray) -> np.ndarray:
        """(genes, draws, samples), for errors of (draws, samples)."""
        return self.data[:, None] - self.slope[:, None] * sample_error

    def weighted(self, residual: np.ndarray) -> np.ndarray:
        """Times the precision that values have without a departure."""
        return self.weights[:, None] * residual - residual @ self.explained.mT @ self.explained

    def table(self, responses: np.ndarray, sample_error: np.ndarray | None = None) -> Table:
        """`responses` is the grid's. Each draw has a row of errors, or else those of `values`."""
        errors = np.tile(self.sample_error, (len(responses), 1)) if sample_error is None else sample_error
        residual = self.residual(errors)
        weighted = self.weighted(residual)
        flat = self._constant - errors @ self.tilt.T - np.vecdot(residual, weighted).T / 2
        by_cell, (draws, *nodes, cells) = (weighted @ self.genes.in_cell).swapaxes(0, 1), responses.shape
        stacked, shape = responses.reshape(draws, -1, cells), (draws, len(self.genes), nodes[0], -1, nodes[1])
        pressed = (stacked[:, None] @ self.precision).reshape(*shape[:2], *nodes, cells)
        of_curve, of_data = self.directions @ pressed.mT, self.directions @ by_cell[:, :, None, :, None]
        absorbed, alone = self.variances * of_data.mT, np.einsum("pdvc,pgdvc->pgdv", responses, pressed)
        return Table(
            (flat[:, :, None, None] + self._log_volume)[..., None] + absorbed @ of_data / 2,
            (by_cell @ stacked.mT).reshape(shape) - absorbed @ of_curve,
            np.maximum(alone.reshape(shape) - self.variances @ (of_curve * of_curve), 1e-9),
        )
