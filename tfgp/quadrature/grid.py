"""The nodes at which a gene is tried, and the mRNA that the model gives at each.

The axes are decay, departure and *variant*. A variant is a lag, which adds to `shared_delay`, and a value of a
non-linear response's own parameter. A *cell* is a pair of curve and time that was sampled. A gene's departure and
its *gain*, which is sensitivity / (decay + 1/T), are in SDs of that gene.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from tfgp.models.defaults import Defaults
from tfgp.models.parameters import Parameters
from tfgp.models.priors import Prior
from tfgp.models.species import Species
from tfgp.models.specification import Specification
from tfgp.ops.graphs import as_data, double_precision, interpreted
from tfgp.quadrature.axes import LogAxis, QuantileAxis
from tfgp.quadrature.gains import GainPrior


class GeneGrid:
    """For any genes in the samples of `spec`, a default model of one TF. `fineness` multiplies the nodes.

    Attributes:
        decays, departures, lags: the nodes.
        links: the axis of a non-linear response's own parameter. Without one it has a single node.
        curve, time: of each cell. `on_curve` is (cells, curves), with a 1 in each row.
        gain: the prior of a rising target's gain, at `shared_sensitivity` 1 and amplitude 1.
        shapes: (decays, cells, curves, shapes), the mRNA that each shape of a departure adds.
    """

    @double_precision()
    def __init__(self, spec: Specification, fineness: float = 1.0) -> None:
        assert spec.spline is not None
        design, self.spec = spec.design, spec
        self.defaults = Defaults(design, spec.settings, spec.motif, spec.spline)

        def evenly(low: float, high: float, count: int) -> np.ndarray:
            return np.linspace(low, high, round(count * fineness))

        # Between coarse nodes a precise gene fits badly, and so holds the whole curve where it suits one of them.
        # But a response's own parameter multiplies the work.
        own = [spec.defaults[name].priors[0] for name, _ in spec.motif.parameters]
        decays, lags = (12, 9) if own else (22, 14)
        # All very fast decays look alike, as do all very slow ones, so the nodes are closest in between.
        self.decays = self.defaults.usual_decay.up * np.exp(1.4 * np.sinh(evenly(-1.55, 1.55, decays)))
        self.departures = np.exp(evenly(-4.2, 1, 8))
        lag, shared = spec.defaults["delay"].priors[0], spec.parameters["shared_lag"].priors[0]
        unit, count = self.defaults.first_gap / 2, round(lags * fineness)
        step = np.arcsinh(lag.times(shared.at(2)).at(2) / unit) / count
        self.lags = unit * np.sinh(step * (np.arange(count) + 0.5))
        self.links = QuantileAxis(own[0] if own else Prior.fixed(1), evenly(-1.3, 1.3, 4 * len(own)))
        first = spec.defaults["sensitivity"].priors[0].times(1 / design.mrna.scale[0])
        self.gain = GainPrior(max(first.up, first.down), min(first.up, first.down), first.spread)

        f = pt.dtensor3()
        links = {name: pt.constant(self.links.nodes[:, None, None]) for name, _ in spec.motif.parameters}
        self._response = spec.motif.response and interpreted([f], [spec.motif.response(f, **links)])
        self.curve, self.time = np.nonzero(design.mrna.sampled.T)
        self.on_curve = np.eye(len(design.curves))[self.curve]
        shapes = self.solve(spec.spline.departures, np.zeros(1))[:, 0]
        self.shapes = shapes[:, self.time, None] * self.on_curve[:, :, None]

    def axes(self, parameters: Parameters, scale: Any) -> list[LogAxis]:
        """Of decay, departure and lag, under these priors for genes with these SDs."""
        return [
            LogAxis(self.decays, parameters["decay"]),
            LogAxis(self.departures, parameters["departure"], scale),
            LogAxis(self.lags, parameters["delay"]),
        ]

    @double_precision()
    def solve(self, inputs: np.ndarray, delays: np.ndarray) -> np.ndarray:
        """(decays, delays, times, columns): the mRNA at unit gain, from inputs of (nodes, columns)."""
        decay, delay = np.repeat(self.decays, len(delays)), np.tile(delays, len(self.decays))
        times, source = as_data(self.spec.design.mrna.elapsed - delay[:, None]), np.zeros(len(decay), int)
        graph = Species(self.spec, {}).solve(as_data(inputs[None]), as_data(decay), times, source)
        solution = interpreted([], [graph])()[0] * (decay + self.spec.slow_rate)[:, None, None]
        return solution.reshape(len(self.decays), len(delays), *solution.shape[1:])

    def production(self, regulators: np.ndarray) -> np.ndarray:
        """g(f) as (draws, links, nodes, curves), from f as (draws, nodes, curves)."""
        draws, nodes, curves = regulators.shape
        by_link = np.tile(regulators.reshape(-1, curves), (len(self.links.nodes), 1, 1))
        return (
            (self._response(by_link)[0] if self._response else by_link)
            .reshape(-1, draws, nodes, curves)
            .swapaxes(0, 1)
        )

    def responses(self, operator: np.ndarray, production: np.ndarray) -> np.ndarray:
        """(draws, decays, variants, cells). `operator` is what `solve` makes of the identity, at the lags."""
        solution = np.tensordot(operator, production, (3, 2))[:, :, self.time, :, :, self.curve]
        return solution.transpose(3, 1, 2, 4, 0).reshape(
            len(production), len(self.decays), -1, len(self.time)
        )
