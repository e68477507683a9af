"""The PyMC model: parameters, the latent curve, the activity and each layer of observations."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tfgp.models.dense import dense_covariance
from tfgp.models.design import Design
from tfgp.models.latent import KERNEL_PARAMETERS
from tfgp.models.observations import Likelihood, Observations, joined, mixed_model
from tfgp.models.species import Species
from tfgp.models.specification import Specification
from tfgp.models.structure import Collapsed, Structure
from tfgp.models.variables import Variables
from tfgp.ops.base import Tensor
from tfgp.ops.graphs import as_data, double_precision

WEIGHTS = "gp_coefficients"


@double_precision()
def build(spec: Specification) -> tuple[pm.Model, Structure]:
    design, variables = spec.design, Variables(keep_priors=not spec.settings.paper)
    of_curve = (*KERNEL_PARAMETERS, "start_level", *["amplitude"] * (not spec.normalised.any()))
    with pm.Model(model=None) as model:
        for name, parameter in spec.parameters.items():
            if name in of_curve:
                variables.add(parameter)
        curve = _Curve(spec, variables.values)
        for name, parameter in spec.parameters.items():
            if name not in variables.values:
                variables.add(parameter)
        species = Species(spec, variables.values)
        regulator = spec.motif.regulator(curve.latent, species)
        through_activity = _with_activity_node(species, regulator)
        _add_derived(species, through_activity)
        shapes = spec.spline.departures if spec.spline else None
        layers = [Observations(layer, species, shapes) for layer in design.layers]
        for own in layers:
            dim = f"{own.layer.assay.prefix}observation"
            model.add_coord(dim, np.arange(len(own.layer.value)))
            own.observe(own.level(curve.latent, through_activity), dim)

    likelihoods = [own.likelihood(own.level(curve.latent, regulator)) for own in layers]
    return model, Structure(
        weights=curve.weights,
        standardised=variables.standardised,
        genes=variables.genes,
        shrunk={
            x: own.sample_error_shrinkage()
            for own in layers
            if (x := own.sample_errors) in variables.standardised
        },
        observed=list(model.observed_RVs),
        log_likelihood=sum((own.total for own in likelihoods[1:]), likelihoods[0].total),
        by_gene=_by_gene(design, likelihoods) if spec.spline else None,
        pointwise=likelihoods[0].pointwise,
        collapsed=_collapsed(curve, species, layers) if spec.conjugate else None,
        cancelling={variables.values["amplitude"]: len(design.tfs)} if spec.normalised.any() else {},
        latent=curve.latent,
    )


def _by_gene(design: Design, likelihoods: list[Likelihood]) -> Tensor:
    total: Tensor = likelihoods[0].by_row
    for layer, own in zip(design.layers[1:], likelihoods[1:], strict=True):
        if own.by_row is not None:
            total = total[as_data([design.genes.index(gene) for gene in layer.rows])].inc(own.by_row)
    return total


class _Curve:
    """latent = mean + features · weights, as (TFs, nodes, curves). It adds `amplitude` if that is derived."""

    def __init__(self, spec: Specification, values: dict[str, Tensor]) -> None:
        design, count, self.free = spec.design, len(spec.design.tfs), spec.feature_scales
        ((dim, labels),) = design.curve_labels.items()
        pm.modelcontext(None).add_coords({dim: labels, "feature": np.arange(self.free.shape[1])})
        self.weights = pm.Normal(WEIGHTS, dims=(dim, "feature"))

        scales = {name: values[name] for name in KERNEL_PARAMETERS if name in values}
        if count == 1:
            features = spec.basis.features(scales)[None]
        else:
            own = [
                spec.basis.features({name: x[i : i + 1] for name, x in scales.items()}) for i in range(count)
            ]
            features = pt.stack(
                [pt.concatenate([x * float(i == j) for j in range(count)], axis=1) for i, x in enumerate(own)]
            )
        weights = (self.weights * as_data(self.free)).T
        unit = (features[0] @ weights)[None] if count == 1 else features @ weights
        self.mean = self._mean(spec, values, features)
        if spec.normalised.any():
            values["amplitude"] = self._unit_rms(spec, unit if self.mean is None else unit + self.mean)
        amplitude = values["amplitude"][:, None, None]
        if "start_level" in values and spec.motif.scale_free:  # there it is in amplitudes, like the rest
            self.mean = amplitude * self.mean
        self.features = amplitude * features
        self.latent = amplitude * unit if self.mean is None else amplitude * unit + self.mean

    def _mean(self, spec: Specification, values: dict[str, Tensor], features: Tensor) -> Tensor | None:
        start, tfs = spec.settings.latent_start, len(spec.design.tfs)
        ones = np.ones((tfs, len(spec.basis.grid.nodes), len(self.free)))
        if "start_level" in values:
            return values["start_level"][:, None, None] * as_data(ones)
        if not start:
            return None
        if spec.spline:
            return as_data(start * ones)
        # The paper conditions the process on its value at the start.
        first = features[:, :, :: spec.basis.rank].sum(axis=2)
        return (first / first[:, 0][:, None])[:, :, None] * as_data(start * (1 - self.free[:, 0]))

    def _unit_rms(self, spec: Specification, curves: Tensor) -> Tensor:
        layer, parameter = spec.design.mrna, spec.parameters["amplitude"]
        sampled = as_data(spec.basis.grid.interpolation(layer.elapsed)) @ curves
        mean_square = pt.sum(sampled * sampled * as_data(layer.sampled / layer.sampled.sum()), axis=(1, 2))
        amplitude = pt.where(as_data(spec.normalised), 1 / pt.sqrt(mean_square + 1e-12), 1.0)
        if parameter.dim is None:
            return pm.Deterministic("amplitude", amplitude[0])[None]
        pm.modelcontext(None).add_coord(parameter.dim, parameter.labels)
        return pm.Deterministic("amplitude", amplitude, dims=parameter.dim)


def _with_activity_node(species: Species, regulator: Tensor) -> Tensor:
    """Name the activity at the sampling times, and return the same curve as a child of that node.

    The curve is a line through those values plus its own excursions between them, so `pm.do` on `activity`
    reaches the observations. That needs the way back from the activity, which a user's own function lacks.
    """
    design, shown = species.design, species.motif.activity
    elapsed = design.timeline.since_start(design.times)
    axes = {"tf": design.tfs, **design.curve_labels}
    several = {dim: labels for dim, labels in axes.items() if len(labels) > 1}
    pm.modelcontext(None).add_coords(several | {"time": design.times})
    full = species.activity(regulator, elapsed).swapaxes(1, 2)
    shape = [len(labels) for labels in several.values()] + [len(elapsed)]
    activity = pm.Deterministic(
        "activity", full.reshape(as_data(shape), ndim=len(shape)), dims=(*several, "time")
    )
    if shown not in (None, pt.exp):
        return regulator
    given = activity.reshape((len(design.tfs), len(design.curves), len(elapsed))).swapaxes(1, 2)
    change = (given if shown is None else pt.log(given)) - species.at(regulator, elapsed)
    distinct, position = np.unique(elapsed, return_index=True)
    line = [np.interp(species.grid.nodes, distinct, column) for column in np.eye(len(elapsed))[:, position]]
    return regulator + np.transpose(line) @ change


def _add_derived(species: Species, regulator: Tensor) -> None:
    parameters = species.spec.parameters
    for name in ("decay", *species.motif.rates):
        dim, half_life = parameters[name].dim, math.log(2) / species.values[name]
        pm.Deterministic(name.replace("decay", "half_life"), half_life if dim else half_life[0], dims=dim)
    pm.Deterministic("effect", species.effect(regulator), dims=parameters["sensitivity"].dim)


def _collapsed(curve: _Curve, species: Species, layers: list[Observations]) -> Collapsed:
    motif, levels, designs = species.motif, [], []
    for own in layers:
        levels.append(
            own.level(curve.mean, None if curve.mean is None else motif.regulator(curve.mean, species))
        )
        layer, regulator = own.layer, motif.regulator(curve.features, species)
        shape = len(layer.rows) * len(layer.elapsed), curve.free.shape[1]
        designs.append(
            species.driven(layer, curve.features, regulator, layer.elapsed).reshape(as_data(shape), ndim=2)
        )
    outputs = mixed_model(layers, levels, designs, curve.free)
    log_factor = joined([own.log_factor for own in layers])
    total = outputs.log_density[0] - log_factor.sum()
    if species.spec.settings.solver == "dense":
        covariance = dense_covariance(species) + pt.diag(layers[0].variance)
        total = pm.logp(pm.MvNormal.dist(0.0, covariance), layers[0].residual(levels[0])) - log_factor.sum()
    pointwise = (outputs.leave_one_out - log_factor)[: len(layers[0].layer.value)]
    return Collapsed(total, pointwise, outputs.mean, outputs.root)
