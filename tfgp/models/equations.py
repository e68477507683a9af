"""The one graph behind every motif: from parameters and weights to the mean of each observation.

Sizes: F TFs, E links from a TF to a gene, G measured genes, N nodes, T times, C curves, M features.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import pytensor.tensor as pt

from tfgp.models.basis import features
from tfgp.models.observation import OBSERVATIONS, count_normaliser, kept_positive
from tfgp.ops.base import Tensor
from tfgp.ops.grid import Steps
from tfgp.ops.marginal import LowRankMarginal
from tfgp.ops.response import Response

_KERNEL_PARAMETERS = ("amplitude", "lengthscale", "weight_variance", "bias_variance", "centre")


@dataclass(frozen=True)
class Form:
    """All that shapes the graph. Models of one form share their compiled functions."""

    names: tuple[str, ...]
    kind: str
    kernel: str
    tfs: int
    response: Callable | None
    response_parameters: tuple[str, ...]
    activity: Callable | None
    cascade: bool
    shifted: bool  # the curve is pinned to something other than zero
    dense: bool
    interpolated: bool = False  # the nodes are not those of the fit

    @property
    def conjugate(self) -> bool:
        return self.response is None and self.kind == "gaussian"


def parts(vector: Tensor, sizes: Tensor, count: int) -> list[Tensor]:
    """As `pt.split`, which takes Numba much longer to compile."""
    ends = pt.cumsum(sizes)
    return [vector[ends[i] - sizes[i] : ends[i]] for i in range(count)]


class Equations:
    """Each property is a tensor, built on first use. `weights` is (C, F·M)."""

    def __init__(self, form: Form, data: Mapping, values: Tensor, weights: Tensor | None = None) -> None:
        self.form, self.data = form, data
        self.weights = pt.zeros_like(data["free"]) if weights is None else weights
        self.p = dict(zip(form.names, parts(values, data["sizes"], len(form.names)), strict=True))

    @cached_property
    def basis(self) -> Tensor:
        """(F, N, M)"""
        form, scales = self.form, {name: self.p[name] for name in _KERNEL_PARAMETERS if name in self.p}
        if form.tfs == 1:
            return features(form.kernel, scales, self.data, form.interpolated)[None]
        per_tf = [{name: value[i : i + 1] for name, value in scales.items()} for i in range(form.tfs)]
        return pt.stack([features(form.kernel, own, self.data, form.interpolated) for own in per_tf])

    @cached_property
    def latent(self) -> Tensor:
        """The GP at the nodes, (F, N, C)."""
        weights = self.weights * self.data["free"]
        if self.form.tfs == 1:
            latent = (self.basis[0] @ weights.T)[None]
        else:
            latent = self.basis @ weights.reshape((weights.shape[0], self.form.tfs, -1)).transpose(1, 2, 0)
        if self.form.shifted:
            from_start = self.basis[:, :, 0] / self.basis[:, 0, 0][:, None]
            latent += from_start[:, :, None] * self.data["pinned_value"]
        return latent

    @cached_property
    def latent_by_link(self) -> Tensor:
        """(E, N, C)"""
        if self.form.tfs == 1:  # the gradient of a broadcast is far cheaper than that of an index
            return pt.broadcast_to(self.latent, (self.data["link_tf"].shape[0], *self.latent.shape[1:]))
        return self.latent[self.data["link_tf"]]

    @cached_property
    def production(self) -> Tensor:
        """g(f), (E, N, C)."""
        own = {name: self.p[name][:, None, None] for name in self.form.response_parameters}
        return self.form.response(self.latent_by_link, **own)  # type: ignore[misc]

    def protein(self, mrna: Tensor) -> Tensor:
        steps = (self.data[f"protein_{name}"] for name in Steps._fields)
        return Response()(mrna, self.p["protein_decay"], [0], self.data["at_rest"], *steps)[0]

    def unit_response(self, inputs: Tensor, by_link: bool) -> Tensor:
        """Each link's ODE at unit sensitivity, (E, T, columns), for inputs by link or by TF."""
        if self.form.cascade:
            inputs = self.protein(inputs)
        decay = self.p["decay"] if self.form.tfs == 1 else self.p["decay"][self.data["link_gene"]]
        source = self.data["link_number" if by_link else "link_tf"]
        steps = (self.data[f"step_{name}"] for name in Steps._fields)
        return Response()(inputs, decay, source, self.data["at_rest"], *steps)[0]

    @cached_property
    def unit(self) -> Tensor:
        """(E, T, C)"""
        linear = self.form.response is None
        return self.unit_response(self.latent if linear else self.production, by_link=not linear)

    @cached_property
    def baseline(self) -> Tensor:
        """Expression without the TF, (G, T) or (G, 1)."""
        baseline = (self.p["basal"] / self.p["decay"])[:, None]
        if "transient" in self.p:
            fading = pt.exp(-self.p["decay"][:, None] * self.data["elapsed"])
            baseline += self.p["transient"][:, None] * fading
        return pt.concatenate([baseline, pt.zeros_like(baseline[:1])]) if self.form.cascade else baseline

    @cached_property
    def expression(self) -> Tensor:
        """The solution of the ODEs, (G, T, C). In a cascade the last gene is the TF's mRNA."""
        driven = self.p["sensitivity"][:, None, None] * self.unit
        if self.form.tfs > 1:
            empty = pt.zeros((self.data["target_count"], *driven.shape[1:]))
            driven = empty[self.data["link_gene"]].inc(driven)
        if self.form.cascade:
            driven = pt.concatenate([driven, self.latent[:, self.data["time_nodes"]]])
        return self.baseline[:, :, None] + driven

    @cached_property
    def activity(self) -> Tensor:
        """What is shown of the TF, (F, T, C)."""
        curve = (self.protein(self.latent) if self.form.cascade else self.latent)[:, self.data["time_nodes"]]
        return curve if self.form.activity is None else self.form.activity(curve)

    def by_weights(self, inputs: Tensor, by_link: bool) -> Tensor:
        """The derivative of `expression` by the weights, (G, T, F, columns), from that of the ODEs' inputs."""
        driven = self.p["sensitivity"][:, None, None] * self.unit_response(inputs, by_link)
        if self.form.cascade:
            driven = pt.concatenate([driven, self.basis[:, self.data["time_nodes"]]])
        if self.form.tfs == 1:
            return driven
        empty = pt.zeros((self.data["target_count"], self.form.tfs, *driven.shape[1:]))
        return empty[self.data["link_gene"], self.data["link_tf"]].set(driven).transpose(0, 2, 1, 3)

    @cached_property
    def design(self) -> Tensor:
        """For a linear response, expression = baseline + design · weights, (G·T, F·M)."""
        return self.by_weights(self.basis, by_link=False).reshape(self.data["design_shape"], ndim=2)

    @cached_property
    def predictor(self) -> Tensor:
        """`expression` by observation."""
        return self.expression.ravel()[self.data["cell"]]

    @cached_property
    def _offset_coefficients(self) -> Tensor:
        return self.p["offset"].reshape(self.data["offset_shape"], ndim=2)

    @cached_property
    def condition_offsets(self) -> Tensor:
        """Each condition's own baseline and drift, (G, T, C)."""
        return (self._offset_coefficients @ self.data["curve_offset_design"].swapaxes(0, 1)).swapaxes(0, 1)

    def mean(self, predictor: Tensor) -> Tensor:
        """The mean of each observation."""
        offset = None
        if "offset" in self.p:
            by_sample = self._offset_coefficients @ self.data["offset_design"]
            offset = by_sample.ravel()[self.data["gene_sample"]]
        if self.form.kind == "gaussian":
            return predictor if offset is None else predictor + offset
        mean = kept_positive(predictor, self.data["softness"]) * self.data["size_factor"]
        return mean if offset is None else mean * pt.exp(offset)

    @cached_property
    def scatter(self) -> tuple[Tensor, Tensor]:
        """The last two arguments of an `Observation`."""
        noise, gene = self.p["noise"], self.data["gene"]
        known = count_normaliser(noise)[gene] if self.form.kind == "counts" else self.data["known"]
        return noise[gene], known

    @cached_property
    def pointwise(self) -> Tensor:
        """The log density of each observation, given the weights."""
        return OBSERVATIONS[self.form.kind].logp(self.data["value"], self.mean(self.predictor), *self.scatter)

    @cached_property
    def log_joint(self) -> Tensor:
        """Of observations and weights, without the latter's constant, which the Laplace integral cancels."""
        return self.pointwise.sum() - 0.5 * pt.sum(self.weights * self.weights)

    @cached_property
    def gaussian(self) -> tuple[Tensor, Tensor]:
        """For a conjugate model, the observations' mean at zero weights and their noise variance."""
        if self.form.shifted:
            predictor = self.predictor
        else:
            predictor = self.baseline.ravel()[self.data["row" if "transient" in self.p else "gene"]]
        return self.mean(predictor), OBSERVATIONS["gaussian"].variance(None, *self.scatter)

    @cached_property
    def marginal(self) -> list[Tensor]:
        """The outputs of `LowRankMarginal`, for a conjugate model."""
        mean, variance = self.gaussian
        index = self.data["row"], self.data["curve"], self.data["free"]
        return LowRankMarginal()(self.design, self.data["value"] - mean, variance, *index)
