"""A fit of one TF's regulon that needs no PyMC model, and compiles nothing of its own."""

from typing import NamedTuple

import numpy as np

from tfgp.models.priors import Prior
from tfgp.models.specification import Specification
from tfgp.quadrature.approximation import Approximation
from tfgp.quadrature.nodes import Nodes
from tfgp.quadrature.sampling import sample
from tfgp.results.curves import Curves

_MOST_CELLS = 150  # the work for each gene grows with the cube of this
_GENES_AT_ONCE = 2000  # counted once for every draw


class RegulonDraws(NamedTuple):
    """`values` and `latent` are as in `Curves`, and `weights` are the curve's, (draws, curves, features)."""

    values: dict[str, np.ndarray]
    weights: np.ndarray
    latent: np.ndarray
    facts: dict[str, float]  # as `sample` gives them


def applies(spec: Specification) -> bool:
    """Whether the grid can take this model: the default one, of one TF and mRNA alone, with default priors on genes."""
    design, settings, parameters = spec.design, spec.settings, spec.parameters.values()
    return (
        spec.spline is not None
        and len(design.tfs) == len(design.layers) == 1
        and not spec.motif.rates
        and len(spec.motif.parameters) <= 1
        and settings.initial == "steady"
        and settings.latent_start == 0
        and design.link_sign.all()
        and design.mrna.sampled.sum() <= _MOST_CELLS
        and all(isinstance(prior, Prior) for p in parameters for prior in p.priors)
        and not any(p.given for p in parameters if p.dim or p.name == "sample_error_sd")
    )


def regulon_curves(spec: Specification, rng: np.random.Generator, draws: int = 400) -> Curves:
    """Independent draws of the curves and of every parameter, for a model to which `applies` agrees.

    Unless a scale is given, each draw of `Linear`'s activity has unit RMS over the samples, as in any fit.
    """
    assert spec.spline is not None
    found = regulon_draws(Approximation(spec, rng), draws)
    return Curves(spec, spec.basis.grid, found.values, found.latent, spec.spline.departures)


def regulon_draws(fit: Approximation, draws: int) -> RegulonDraws:
    spec, layer = fit.spec, fit.spec.design.mrna
    (index, normal, nodes, _), facts = sample(fit, draws)
    weights, points = fit.posterior.at(index, normal)
    values = fit.marginal.values(points) | {name: x[index] for name, x in fit.shapes.values.items()}
    values |= fit.spreads.draw(fit.heights, draws, fit.rng)
    values |= _draw_genes(fit, points, nodes, values) | {"sample_error": points[:, fit.marginal.errors]}
    latent = fit.shapes.features[index] @ (weights * spec.feature_scales).mT
    if spec.normalised.any():
        sampled = (spec.basis.grid.interpolation(layer.elapsed) @ latent)[:, layer.sampled]
        values["amplitude"] = 1 / np.sqrt(np.mean(sampled**2, axis=1, keepdims=True) + 1e-12)
        values["sensitivity"] /= values["amplitude"]
        latent *= values["amplitude"][:, None]
    return RegulonDraws({name: values[name] for name in spec.parameters}, weights, latent[:, None], facts)


def _draw_genes(
    fit: Approximation, points: np.ndarray, nodes: np.ndarray, shared: dict
) -> dict[str, np.ndarray]:
    """Each gene's parameters, as (draws, entries). Those of the grid are spread over what their nodes stand for."""
    spec, grid, rng, scale, parts = fit.spec, fit.grid, fit.rng, fit.spec.design.mrna.scale, []
    for some in np.array_split(np.arange(len(points)), 1 + len(points) * len(fit.genes) // _GENES_AT_ONCE):
        at = fit.marginal.at(fit.likelihood, points[some], Nodes(*nodes[some].transpose(1, 2, 0)))
        gain = grid.gain.draw(at.precision, at.pull, fit.marginal.sign[:, None], rng)
        parts.append((gain, *fit.likelihood.level_and_offsets(at.effects(gain, rng)[1])))
    gain, level, offset = (np.concatenate(x, axis=1).swapaxes(0, 1) for x in zip(*parts, strict=True))
    lag, link = np.divmod(nodes[:, 2], len(grid.links.nodes))
    decay, departure, lag = (
        axis.draw(index, shared, rng)
        for axis, index in zip(fit.marginal.axes, (nodes[:, 0], nodes[:, 1], lag), strict=True)
    )
    return {
        "decay": decay,
        "delay": shared["shared_delay"] + lag,
        "basal": fit.genes.levels.allowed(level) * scale * decay,
        "sensitivity": gain * shared["shared_sensitivity"] * scale * (decay + spec.slow_rate),
        "departure": departure,
        "offset": offset.reshape(len(points), -1),
    } | {name: grid.links.draw(link, rng) for name, _ in spec.motif.parameters}
