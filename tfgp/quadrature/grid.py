"""The nodes at which a gene is tried, and the mRNA that the model gives at each.

The axes are decay, departure and *variant*. A variant is a lag, which adds to `shared_delay`, and a value of a
non-linear response's own parameter. A *cell* is a pair of curve and time that was sampled. A gene's departure and
its *gain*, which is sensitivity / (decay + 1/T), are in SDs of that gene.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from tfgp.models.defaults import Defaults
from tfgp.models.priors import Prior
from tfgp.models.species import Species
from tfgp.models.specification import Specification
from tfgp.ops.graphs import double_precision, interpreted
from tfgp.quadrature.axes import QuantileAxis
from tfgp.quadrature.gains import GainPrior


class GeneGrid:
    """For any genes in the samples of `spec`, a default model of one TF. `fineness` multiplies the nodes.

    Attributes:
        decays, departures: the nodes.
        lags, links: the two parts of a variant. Lags are in multiples of `shared_lag`.
        variant_masses: their prior.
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

        # All very fast decays look alike, as do all very slow ones, so the nodes are closest in between.
        self.decays = self.defaults.usual_decay.up * np.exp(1.4 * np.sinh(evenly(-1.55, 1.55, 12)))
        self.departures = np.exp(evenly(-4.2, 1, 8))
        self.lags = QuantileAxis(spec.defaults["delay"].priors[0], evenly(-1.1, 1.6, 5))
        own = [spec.defaults[name].priors[0] for name, _ in spec.motif.parameters]
        self.links = QuantileAxis(own[0] if own else Prior.fixed(1), evenly(-1.3, 1.3, 4 * len(own)))
        self.variant_masses = np.outer(self.lags.masses, self.links.masses).ravel()
        first = spec.defaults["sensitivity"].priors[0].times(1 / design.mrna.scale[0])
        self.gain = GainPrior(max(first.up, first.down), min(first.up, first.down), first.spread)

        arguments, rows = (pt.dtensor3(), pt.dvector(), pt.dmatrix()), len(self.decays) * len(self.lags.nodes)
        self._solver = interpreted(arguments, [Species(spec, {}).solve(*arguments, np.zeros(rows, int))])
        f = pt.dtensor3()
        links = {name: pt.constant(self.links.nodes[:, None, None]) for name, _ in spec.motif.parameters}
        self._response = spec.motif.response and interpreted([f], [spec.motif.response(f, **links)])
        self.curve, self.time = np.nonzero(design.mrna.sampled.T)
        self.on_curve = np.eye(len(design.curves))[self.curve]
        shapes = self.solve(spec.spline.departures, 0.0, 0.0)[:, 0]
        self.shapes = shapes[:, self.time, None] * self.on_curve[:, :, None]

    def solve(self, inputs: np.ndarray, shared_delay: Any, shared_lag: Any) -> np.ndarray:
        """(decays, lags, times, columns): the mRNA at unit gain, from inputs of (nodes, columns)."""
        decay, lags = np.repeat(self.decays, len(self.lags.nodes)), np.tile(self.lags.nodes, len(self.decays))
        times = self.spec.design.mrna.elapsed - (shared_delay + shared_lag * lags)[:, None]
        solution = self._solver(inputs[None], decay, times)[0] * (decay + self.spec.slow_rate)[:, None, None]
        return solution.reshape(len(self.decays), -1, *solution.shape[1:])

    def production(self, regulator: np.ndarray) -> np.ndarray:
        """g(f) as (nodes, links, curves), from f as (nodes, curves)."""
        by_link = np.tile(regulator, (len(self.links.nodes), 1, 1))
        return (self._response(by_link)[0] if self._response else by_link).swapaxes(0, 1)

    def responses(self, production: np.ndarray, shared_delay: Any, shared_lag: Any) -> np.ndarray:
        """(decays, variants, cells), from what `production` gives."""
        solution = self.solve(production.reshape(len(production), -1), shared_delay, shared_lag)
        by_link = solution.reshape(*solution.shape[:3], *production.shape[1:]).swapaxes(2, 3)
        return by_link[..., self.time, self.curve].reshape(len(self.decays), -1, len(self.time))
