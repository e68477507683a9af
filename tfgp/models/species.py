"""The ODEs: from the latent curve to the TF's activity, the targets' transcription and their mRNA.

Curves are (rows, times or nodes, columns). The columns are the conditions' curves or, since the linear motifs
are linear in them, the features of the GP. Rows are TFs, links from a TF to a gene, or genes.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from tfgp.models.layer import MRNA, Layer
from tfgp.models.specification import Specification
from tfgp.ops.base import Tensor
from tfgp.ops.graphs import as_data
from tfgp.ops.grid import Grid
from tfgp.ops.response import response

_INSTANT = 1e-7  # of the experiment


class Species:
    """`values` holds each parameter as a vector. Times are since the start."""

    def __init__(self, spec: Specification, values: Mapping[str, Tensor], grid: Grid | None = None) -> None:
        self.spec, self.values, self.grid = spec, values, grid or spec.basis.grid
        self.design, self.motif = spec.design, spec.motif
        self._at_rest = as_data([float(spec.settings.initial == "steady" and not spec.settings.period)])
        self._panels = as_data(self.grid.edges), as_data(self.grid.polynomials)

    def solve(self, inputs: Tensor, decay: Tensor, times: Tensor, source: np.ndarray) -> Tensor:
        """x with dx/dt = inputs[source] - decay·x, at `times`, which is (rows, times)."""
        rest, period = (as_data(source), self._at_rest, *self._panels), self.spec.settings.period
        if not period:
            return response(inputs, decay, times, *rest)
        cycle = as_data(float(period))
        times = pt.concatenate([times - cycle * pt.floor(times / cycle), cycle + 0 * times[:, :1]], axis=1)
        from_zero = response(inputs, decay, times, *rest)
        # All earlier cycles add up to a geometric series.
        left = pt.exp(-decay[:, None] * times[:, :-1]) / -pt.expm1(-decay[:, None] * cycle)
        return from_zero[:, :-1] + left[:, :, None] * from_zero[:, -1][:, None]

    def decaying(self, inputs: Tensor, rate: str) -> Tensor:
        return self.solve(inputs, self.values[rate], as_data(self.grid.nodes[None]), np.zeros(1, int))

    def at(self, curves: Tensor, elapsed: np.ndarray) -> Tensor:
        return as_data(self.grid.interpolation(elapsed)) @ curves

    def activity(self, regulator: Tensor, elapsed: np.ndarray) -> Tensor:
        """What is shown of each TF."""
        curves = self.at(regulator, elapsed)
        return curves if self.motif.activity is None else self.motif.activity(curves)

    def _production(self, regulator: Tensor) -> tuple[Tensor, np.ndarray]:
        """g(f), and which of its rows each link takes."""
        link_tf = self.design.link_tf
        if self.motif.response is None:
            return regulator, link_tf
        if len(self.design.tfs) == 1:  # the gradient of a broadcast is far cheaper than that of an index
            by_link = pt.broadcast_to(regulator[0], (as_data(len(link_tf)), *regulator.shape[1:]))
        else:
            by_link = regulator[as_data(link_tf)]
        own = {name: self.values[name][:, None, None] for name, _ in self.motif.parameters}
        return self.motif.response(by_link, **own), np.arange(len(link_tf))

    def _for_each_target(self, elapsed: np.ndarray) -> Tensor:
        return as_data(np.tile(elapsed, (len(self.design.targets), 1)))

    def by_link(self, regulator: Tensor, elapsed: np.ndarray) -> Tensor:
        """The mRNA that each link adds, at unit sensitivity."""
        decay, times = self.values["decay"], self._for_each_target(elapsed)
        if "delay" in self.values:
            times -= self.values["delay"][:, None]
        if len(self.design.tfs) > 1:
            decay, times = (x[as_data(self.design.link_gene)] for x in (decay, times))
        inputs, source = self._production(regulator)
        return self.solve(inputs, decay, times, source)

    def _by_target(self, by_link: Tensor) -> Tensor:
        weighted = self.values["sensitivity"][:, None, None] * by_link
        if len(self.design.tfs) == 1:
            return weighted
        empty = pt.zeros((as_data(len(self.design.targets)), *weighted.shape[1:]))
        return empty[as_data(self.design.link_gene)].inc(weighted)

    def mrna(self, regulator: Tensor, elapsed: np.ndarray) -> Tensor:
        """What the TFs add to each target's mRNA."""
        return self._by_target(self.by_link(regulator, elapsed))

    def transcription(self, regulator: Tensor, elapsed: np.ndarray) -> Tensor:
        """What they add to its nascent RNA, on the scale of its mRNA.

        That is a pool which turns over within a share, `nascent_age`, of the gene's delay.
        """
        lifetime = as_data(np.full(len(self.design.targets), _INSTANT / self.spec.slow_rate))
        if "nascent_age" in self.values:
            lifetime += self.values["nascent_age"] * self.values["delay"]
        rate, times = (
            x[as_data(self.design.link_gene)] for x in (1 / lifetime, self._for_each_target(elapsed))
        )
        inputs, source = self._production(regulator)
        first = inputs[:, 0][:, None]  # the pool starts in balance, even if the mRNA does not
        pool = first[as_data(source)] + rate[:, None, None] * self.solve(inputs - first, rate, times, source)
        return self._by_target(pool) / self._turnover[:, None, None]

    @property
    def _turnover(self) -> Tensor:
        """An input of this size moves a gene by about one unit within the experiment."""
        return self.values["decay"] + as_data(self.spec.slow_rate)

    def driven(self, layer: Layer, latent: Tensor, regulator: Tensor, elapsed: np.ndarray) -> Tensor:
        """The part of a layer's rows that follows the curve."""
        curves = getattr(self, layer.assay.species)(regulator, elapsed)
        if layer.assay == MRNA:
            return pt.concatenate([curves, self.at(latent, elapsed)]) if self._has_latent_genes else curves
        rows = pd.Index(self.design.targets if layer.assay.of_genes else self.design.tfs).get_indexer(
            layer.rows
        )
        return self.values[f"{layer.assay.prefix}scale"][:, None, None] * curves[as_data(rows)]

    def baseline(self, layer: Layer, elapsed: np.ndarray) -> Tensor:
        """The part that does not, as (rows, times)."""
        values, times = self.values, as_data(elapsed)
        if layer.assay != MRNA:
            return values[f"{layer.assay.prefix}baseline"][:, None] + 0 * times
        level = (values["basal"] / values["decay"])[:, None] + 0 * times
        if "transient" in values:
            level += values["transient"][:, None] * pt.exp(-values["decay"][:, None] * times)
        return self._padded(level)

    def departures(self, layer: Layer, shapes: np.ndarray, elapsed: np.ndarray) -> Tensor:
        """(rows, times, shapes + 1): each gene's response to inputs of its own, and last a shift of its baseline.

        Those inputs are not delayed. Otherwise a wrong target would have a say in the TF's delay.
        """
        size = self.values[f"{layer.assay.prefix}departure"]
        # An empty column passes through the ODE as zeros, and so leaves room for the baseline.
        inputs, rows = as_data(np.pad(shapes, [(0, 0), (0, 1)])[None]), len(layer.rows)
        if layer.assay == MRNA:
            source = np.zeros(len(self.design.targets), int)
            responses = self.solve(inputs, self.values["decay"], self._for_each_target(elapsed), source)
            responses = self._padded((size * self._turnover)[:, None, None] * responses)
        else:
            responses = size[:, None, None] * self.at(inputs, elapsed)[0]
        unit = layer.baseline_unit * (np.arange(rows) < len(self.design.targets))
        return responses + as_data(np.outer(unit, np.eye(shapes.shape[1] + 1)[-1]))[:, None]

    def departure_scales(self, layer: Layer, shapes: np.ndarray) -> Tensor:
        """(rows, curves, shapes + 1): the SD of each of those effects."""
        design, (is_transient, is_shift) = self.design, np.eye(shapes.shape[1] + 1)[-2:]
        change = layer.relative_change[:, :, None]
        scales = as_data(change * (1 - is_transient - is_shift))
        if "transient_sd" in self.values and layer.assay == MRNA:
            scales += self.values["transient_sd"][0] * as_data(change * is_transient)
        if not (others := design.timeline.own_start):
            return scales
        member = (design.curves["condition"].to_numpy()[:, None] == np.array(others, object)).astype(float)
        return scales + pt.sum(as_data(member) * self.values["baseline_sd"], axis=1)[:, None] * as_data(
            is_shift
        )

    @property
    def _has_latent_genes(self) -> bool:
        return len(self.design.genes) > len(self.design.targets)

    def _padded(self, by_target: Tensor) -> Tensor:
        return (
            pt.concatenate([by_target, pt.zeros_like(by_target[:1])]) if self._has_latent_genes else by_target
        )

    def effect(self, regulator: Tensor) -> Tensor:
        """The signed SD, over the samples, of what each link adds to its gene, in SDs of that gene."""
        layer, link_gene = self.design.mrna, self.design.link_gene
        added, share = self.by_link(regulator, layer.elapsed), layer.sampled / layer.sampled.sum()
        if layer.offsets.conditions and layer.kind != "gaussian":
            added *= pt.exp(self.own_offsets(np.zeros(1))[link_gene, 0][:, None])
        centred = added - pt.sum(added * share, axis=(1, 2), keepdims=True)
        spread = pt.sqrt(pt.sum(centred * centred * share, axis=(1, 2)))
        return self.values["sensitivity"] * spread / layer.scale[link_gene]

    def own_offsets(self, elapsed: np.ndarray) -> Tensor:
        """(genes, times, curves): the offsets that are part of a gene's expression, and no technical nuisance."""
        design = self.design
        conditions, offsets = design.curves["condition"].to_numpy(), design.mrna.offsets
        columns = offsets.biology(
            np.tile(conditions, len(elapsed)), np.repeat(elapsed / design.span, len(conditions))
        )
        coefficients = self.values["offset"].reshape((len(design.genes), -1))[:, : len(columns)]
        return (coefficients @ columns).reshape((len(design.genes), len(elapsed), len(conditions)))
