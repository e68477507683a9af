"""The evidence that each gene of a genome follows a fitted TF, and its kinetics if it does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tfgp.models.layer import Layer
from tfgp.models.parameters import Factor, Parameter
from tfgp.quadrature.axes import Values
from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood, Genes
from tfgp.quadrature.nodes import AtNodes, NodePosterior
from tfgp.quadrature.spreads import Spreads
from tfgp.results.curves import Curves

_SPREADS = "shared_noise", "transient_sd", "baseline_sd", "sample_error"
_NOISE_ROUNDS = 3


class Scores(NamedTuple):
    """Arrays begin with (2, genes), for a rising and then a falling target, except for `unrelated` and `noise`.

    As in a fit, the direction is a prior, which leaves a target about one chance in eight of moving the other way.
    """

    target: np.ndarray  # the log density of the gene's values, if it is such a target
    unrelated: np.ndarray  # the same with no sensitivity, so that only its departure moves it
    decay: np.ndarray  # the posterior over the grid's `decays`
    lag: np.ndarray  # over its `lags`, which add to `shared_delay`
    effect: np.ndarray  # the posterior mean of the signed SD of what the TF adds, in SDs of the gene
    noise: np.ndarray


class Scorer:
    """Scores batches of genes against the draws in `curves`, of a default model of one TF.

    The work is in proportion to the draws, so thin them to a few. `shared` replaces values of the shared parameters,
    such as `shared_departure`, which may be larger in a genome than in a regulon.
    """

    def __init__(self, curves: Curves, shared: Values | None = None, fineness: float = 1.0) -> None:
        spec, shared = curves.spec, shared or {}
        self.grid = grid = GeneGrid(spec, fineness)
        self._draws = [
            {name: x[i] for name, x in curves.values.items()} | dict(shared) for i in range(len(curves))
        ]
        self._held = {
            name: np.median([d[name] for d in self._draws], axis=0)
            for name in _SPREADS
            if name in self._draws[0]
        }
        regulators = curves.evaluate(lambda draw: [draw.regulator])[0][:, 0]
        unit = np.eye(len(curves.grid.nodes))
        self._responses = [
            self._size(draw)
            * grid.responses(grid.solve(unit, draw["shared_delay"] + grid.lags), grid.production(f[None]))
            for f, draw in zip(regulators, self._draws, strict=True)
        ]
        decay = Parameter("decay", "", [grid.defaults.usual_decay], factors=(Factor("shared_decay"),))
        departure = replace(
            spec.defaults["departure"], priors=spec.defaults["departure"].priors[:1], labels=[""]
        )
        self._axes = grid.axes({"decay": decay, "departure": departure}, spec.design.mrna.scale[0])

    def _size(self, draw: Values) -> np.ndarray:
        """What multiplies the prior of every gain."""
        factors = [f for f in self.grid.spec.parameters["sensitivity"].factors if f.name != "decay"]
        return np.prod([(draw.get(f.name, np.ones(1)) + f.shift) ** f.power for f in factors])

    def __call__(self, layer: Layer) -> Scores:
        """`layer` has the fit's samples and timeline, and genes that vary. A few hundred at once are fastest."""
        genes = Genes(self.grid, layer)
        likelihood, found = self._likelihood(genes), []
        for responses, draw in zip(self._responses, self._draws, strict=True):
            table, masses = likelihood.table(responses), [axis.masses(draw) for axis in self._axes]
            unrelated = logsumexp(
                table.flat[0, ..., 0], axis=(1, 2), b=masses[0][:, :, None] * masses[1][:, None]
            )
            for sign in np.outer([1, -1], np.ones(len(genes))):
                posterior = NodePosterior(self.grid, table, masses, sign)
                gain = self.grid.gain.mean(table.precision, table.pull, sign[:, None, None, None])
                weights = posterior.weights[0]
                effect = np.einsum("gdev,gdev,dv->g", weights, gain[0], responses[0].std(axis=2))
                lag = weights.sum(axis=(1, 2)).reshape(len(genes), len(self.grid.lags), -1).sum(axis=2)
                found.append((posterior.log_evidence[0], unrelated, weights.sum(axis=(2, 3)), lag, effect))
        target, unrelated, *means = (np.reshape(x, (-1, 2, *x[0].shape)) for x in zip(*found, strict=True))
        total, log_count = logsumexp(target, axis=0), np.log(len(target))
        decay, lag, effect = (np.einsum("dsg,dsg...->sg...", np.exp(target - total), x) for x in means)
        unrelated = logsumexp(unrelated[:, 0], axis=0) - log_count
        return Scores(total - log_count, unrelated, decay, lag, effect, likelihood.values["noise"])

    def _likelihood(self, genes: Genes) -> GeneLikelihood:
        """At each gene's moderated noise: from its replicates or, where there are few, from how well it is fitted."""
        *_, noise = self.grid.defaults.noise(genes.layer)
        spreads, held = Spreads(genes, {"noise": noise}, self._held), self._held
        likelihood = GeneLikelihood(genes, held | spreads.estimates(spreads.from_replicates()))
        masses = [axis.masses(self._draws[0]) for axis in self._axes]
        for _ in range(_NOISE_ROUNDS * (len(genes.in_cell) < 1.5 * len(self.grid.time))):
            table = likelihood.table(self._responses[0])
            sign = np.where(table.pull[0].sum(axis=(1, 2, 3)) < 0, -1, 1)
            nodes = NodePosterior(self.grid, table, masses, sign).of_first(np.full((len(genes), 1), 0.5))
            at = AtNodes(
                likelihood,
                nodes,
                self._responses[0][0, nodes.decay, nodes.variant],
                likelihood.sample_error[None],
            )
            heights = spreads.from_fit(at, self.grid.gain.mean(at.precision, at.pull, sign[:, None]))
            likelihood = GeneLikelihood(genes, held | spreads.estimates(heights))
        return likelihood
