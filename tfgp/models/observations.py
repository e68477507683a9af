"""How each layer's values scatter about the solution of the ODEs.

Given the curve, genes are independent. In the default model a gene's values are jointly Gaussian, with its
departure integrated out. In the paper's they are independent.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tfgp.models.distributions import count_logp, negative_binomial, normal_by_gene
from tfgp.models.layer import Layer
from tfgp.models.species import Species
from tfgp.ops.base import Tensor
from tfgp.ops.graphs import as_data
from tfgp.ops.marginal import MixedModel, MixedModelOutputs, Nesting

DESCRIPTIONS = {  # by kind of values and `paper`
    ("gaussian", True): "Normal(x, √(sd² + noise²))",
    ("gaussian", False): "Normal(x, √(sd² + noise²))",
    ("normalised", True): "Normal(x, noise·(x + a tenth of the gene's mean))",
    ("normalised", False): "Normal(x, noise·(the replicates' mean + a tenth of the gene's))",
    ("counts", True): "NegativeBinomial(mean size_factor·x, dispersion noise²)",
    ("counts", False): "Normal(size_factor·x), with the negative binomial's variance at the replicates' mean",
}


def kept_positive(mean: Tensor, softness: Tensor) -> Tensor:
    """A smooth floor. A linear mean can go below zero, and a hard bound would stall the optimiser."""
    return (mean + pt.sqrt(mean * mean + softness * softness)) / 2


class Likelihood(NamedTuple):
    total: Tensor
    pointwise: Tensor  # each observation's log density given the others
    by_row: Tensor | None = None  # the parts of the total, where rows are genes that may depart


class Observations:
    """One layer. Its methods take `level`, the ODEs' solution for each observation.

    A value is factor × (level + shift + departure + error). The factor holds the size factor and, unless the
    values are Gaussian, the offsets.
    """

    def __init__(self, layer: Layer, species: Species, shapes: np.ndarray | None) -> None:
        self.layer, self.species, self.shapes = layer, species, shapes
        self.value, self._prefix = as_data(layer.value), layer.assay.prefix
        self.row_time = layer.row * len(layer.elapsed) + layer.time
        self.row_curve = layer.row * len(species.design.curves) + layer.curve
        self.nesting = Nesting.of(layer.curve, self.row_curve, self.row_time, len(species.design.curves))
        self.noise = species.values[f"{self._prefix}noise"][as_data(layer.row)]
        self.sample_errors = species.values.get(f"{self._prefix}sample_error")
        self.departs = shapes is not None and layer.assay.of_genes
        self.is_gaussian = layer.kind == "gaussian" or shapes is not None

    def level(self, latent: Tensor | None, regulator: Tensor | None) -> Tensor:
        layer = self.layer
        level = self.species.baseline(layer, layer.elapsed).ravel()[as_data(self.row_time)]
        if latent is None:
            return level
        return (
            level + self.species.driven(layer, latent, regulator, layer.elapsed).ravel()[as_data(layer.cell)]
        )

    @cached_property
    def _offset(self) -> Tensor | None:
        layer, values, terms = self.layer, self.species.values, []
        if (coefficients := values.get(f"{self._prefix}offset")) is not None:
            columns = layer.offsets.matrix.to_numpy(float).T
            by_sample = coefficients.reshape(as_data([len(layer.rows), len(columns)]), ndim=2) @ as_data(
                columns
            )
            terms.append(by_sample.ravel()[as_data(layer.row * columns.shape[1] + layer.sample)])
        if self.sample_errors is not None:
            unit = layer.scale[layer.row] if layer.kind == "gaussian" else np.ones(len(layer.row))
            terms.append(self.sample_errors[as_data(layer.sample)] * as_data(unit))
        return sum(terms[1:], terms[0]) if terms else None

    @cached_property
    def log_factor(self) -> Tensor:
        sizes = as_data(np.log(self.layer.size_factor))
        return sizes if self._offset is None or self.layer.kind == "gaussian" else sizes + self._offset

    def _shifted(self, level: Tensor) -> Tensor:
        return level + self._offset if self._offset is not None and self.layer.kind == "gaussian" else level

    @cached_property
    def variance(self) -> Tensor:
        """Of the error, where it does not depend on the curve."""
        known, unit = map(as_data, self.layer.variance_terms)
        return known + pt.square(self.noise * unit)

    def sample_error_shrinkage(self) -> Tensor:
        """About the ratio of each sample error's posterior SD to its prior's. It involves no gene's own parameter."""
        layer, values = self.layer, self.species.values
        if (sd := values.get(f"{self._prefix}sample_error_sd")) is None:
            return as_data(np.ones(len(layer.data.samples)))
        usual = [prior.at(0) for prior in self.species.spec.defaults[f"{self._prefix}noise"].priors]
        noise = as_data(usual) * values.get(f"{self._prefix}shared_noise", 1.0)
        if layer.kind == "gaussian":
            unit, known = layer.scale**2, np.bincount(layer.row, layer.sd**2) / np.bincount(layer.row)
        else:
            unit, known = np.ones(len(layer.rows)), (layer.kind == "counts") / layer.mean
        information = pt.sum(as_data(unit) / (as_data(known) + noise * noise))
        return as_data(np.ones(len(layer.data.samples))) / pt.sqrt(1 + sd * sd * information)

    def local(self, columns: int) -> Tensor:
        """(rows · times, columns): the design of each gene's own effects."""
        layer = self.layer
        shape = len(layer.rows) * len(layer.elapsed), columns
        if self.shapes is None or not self.departs:
            return as_data(np.zeros(shape))
        return self.species.departures(layer, self.shapes, layer.elapsed).reshape(as_data(shape), ndim=2)

    def local_scale(self, columns: int) -> Tensor:
        """(rows · curves, columns): the SD of those effects."""
        shape = len(self.layer.rows) * len(self.species.design.curves), columns
        if self.shapes is None or not self.departs:
            return as_data(np.zeros(shape))
        return self.species.departure_scales(self.layer, self.shapes).reshape(as_data(shape), ndim=2)

    def residual(self, level: Tensor) -> Tensor:
        return self.value * pt.exp(-self.log_factor) - self._shifted(level)

    def moments(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """The values' mean and variance, without the departures."""
        layer, factor = self.layer, pt.exp(self.log_factor)
        if self.is_gaussian:
            return factor * self._shifted(level), factor * factor * self.variance
        mean = factor * kept_positive(level, as_data(layer.softness[layer.row]))
        if layer.kind == "counts":
            return mean, mean + pt.square(self.noise * mean)
        return mean, pt.square(self.noise * (mean + as_data(layer.mean[layer.row] / 10)))

    def likelihood(self, level: Tensor) -> Likelihood:
        if self.departs:
            outputs, rows = mixed_model([self], [level]), as_data(np.zeros(len(self.layer.rows)))
            row_of_group = self.nesting.group_label // len(self.species.design.curves)
            by_row = rows[as_data(row_of_group)].inc(outputs.by_group)
            return Likelihood(
                outputs.log_density[0] - self.log_factor.sum(),
                outputs.leave_one_out - self.log_factor,
                by_row[as_data(self.layer.row)].inc(-self.log_factor),
            )
        mean, variance = self.moments(level)
        if self.layer.kind == "counts":
            terms = count_logp(self.value, mean, self.noise)
        else:
            terms = -(pt.square(self.value - mean) / variance + pt.log(2 * math.pi * variance)) / 2
        return Likelihood(terms.sum(), terms)

    def observe(self, level: Tensor, dim: str) -> Tensor:
        """The observed variable of the current PyMC model."""
        layer = self.layer
        if self.shapes is not None and self.departs:
            columns = self.shapes.shape[1] + 1
            parts = (
                self._shifted(level),
                self.variance,
                self.log_factor,
                self.local(columns),
                self.local_scale(columns),
            )
            variable = normal_by_gene(*parts, self.nesting, layer.kind)
        elif layer.kind == "counts":
            variable = negative_binomial(self.moments(level)[0], self.noise)
        else:
            mean, variance = self.moments(level)
            variable = pm.Normal.dist(mean, pt.sqrt(variance))
        return pm.modelcontext(None).register_rv(
            variable, layer.assay.name, observed=layer.value, dims=(dim,)
        )


def mixed_model(
    layers: Sequence[Observations],
    levels: Sequence[Tensor],
    designs: Sequence[Tensor] | None = None,
    free: np.ndarray | None = None,
) -> MixedModelOutputs:
    """Gaussian layers with their departures integrated out and, given its `designs`, the curve too."""
    species, shapes = layers[0].species, layers[0].shapes
    curves, columns = len(species.design.curves), 0 if shapes is None else shapes.shape[1] + 1
    first = np.cumsum([0, *(len(o.layer.rows) * len(o.layer.elapsed) for o in layers)])
    rows = np.concatenate([o.row_time + at for o, at in zip(layers, first, strict=False)])
    before = np.cumsum([0, *(len(o.layer.rows) * curves for o in layers)])
    groups = np.concatenate([o.row_curve + at for o, at in zip(layers, before, strict=False)])
    nesting = Nesting.of(
        np.concatenate([o.layer.curve for o in layers]), groups * bool(columns), rows, curves
    )
    outputs = MixedModel()(
        as_data(np.zeros((first[-1], 0))) if designs is None else joined(designs),
        joined([o.local(columns) for o in layers]),
        joined([o.local_scale(columns) for o in layers]),
        joined([o.residual(level) for o, level in zip(layers, levels, strict=True)]),
        joined([o.variance for o in layers]),
        as_data(np.zeros((curves, 0)) if free is None else free),
        *map(as_data, nesting),
    )
    return MixedModelOutputs(*outputs)


def joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else pt.concatenate(list(parts))
