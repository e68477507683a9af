"""A Gaussian in place of a regulon's `Marginal` likelihood.

Newton's method climbs to the top. The curvature at one point says little if a gene may or may not be a target, so
slope and curvature are then averaged over draws from the approximation itself (Opper and Archambeau 2009).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag, eigh

from tfgp.models.specification import Specification
from tfgp.quadrature.curvature import Expansion, expansion
from tfgp.quadrature.curve import CurvePosterior, CurvePrior, Gaussian
from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood, Genes
from tfgp.quadrature.marginal import Marginal
from tfgp.quadrature.nodes import NodePosterior
from tfgp.quadrature.spreads import Heights, Spreads

_STEPS = 8  # of Newton's method
_SETTLING, _AVERAGED = 90, 60  # draws: first while the spreads change, and then with equal weight
_SHAPES = 256  # in a round
_LONGEST_MOVE = 2.5  # in posterior SDs
_PIN = 200  # the precision with which the curves keep their size while Newton climbs
_POINTS, _NODES = 150, 200  # in a round and at a point, each counted once for every gene


class Approximation:
    """`posterior` is the result, and `gaussian` the likelihood that it rests on. `likelihood` is the genes'."""

    likelihood: GeneLikelihood

    def __init__(self, spec: Specification, rng: np.random.Generator) -> None:
        self.spec, self.rng, self.grid = spec, rng, GeneGrid(spec)
        self.genes, self.prior = Genes(self.grid, spec.design.mrna), CurvePrior(spec, rng)
        self.marginal = Marginal(self.grid, self.prior.basis)
        self.spreads = Spreads(self.genes, spec.parameters)
        self.shapes, self._seen = self.prior.first, [self.spreads.from_replicates()]
        # A factor that all samples share would only rescale the genes, and cannot be linearised.
        samples = self.genes.values.shape[1]
        self._centring = np.eye(samples) - self.genes.multiplies / samples
        self._hold()
        self._average(self._climb())

    @property
    def heights(self) -> Heights:
        """What the points that were visited of late say of the spreads."""
        heights = {name: np.mean([seen[name] for seen in self._seen], axis=0) for name in self._seen[0]}
        if not hasattr(self, "posterior"):
            return heights
        (pull, precision), errors = self.gaussian, self.marginal.errors
        others = self.posterior.draw(20, self.rng)[:, : errors.start]
        pulls = (pull[errors] - others @ precision[: errors.start, errors]) @ self._centring
        return heights | self.spreads.from_errors(
            self._centring @ precision[errors, errors] @ self._centring, pulls
        )

    def _hold(self) -> None:
        """Work the genes' likelihood out again, at the latest spreads and offsets."""
        heights, self._seen = self.heights, []
        values = heights | self.spreads.estimates(heights)
        if "level" in heights:
            before, (mean, square) = self.likelihood, heights["level"]
            variance = square - mean * mean + np.sum(before.root[:, :, 0] ** 2, axis=1) * before.level_sd**2
            values["level"] = self.genes.levels.matched(mean, variance, before.level, before.level_sd)
        self.likelihood = GeneLikelihood(self.genes, values)
        sd = values.get("sample_error_sd", 0.0) * values.get("shared_noise", 1.0)
        self._rest = block_diag(np.eye(len(self.marginal.shared)), sd * self._centring)

    def _visit(self, point: np.ndarray, posterior: NodePosterior) -> Expansion:
        """The expansion at a point. What the point says of the spreads is kept for `heights`."""
        rng, marginal, half = self.rng, self.marginal, int(np.clip(_NODES // len(self.genes), 4, 16))
        quantiles = rng.permuted((rng.random((len(self.genes), 2, half)) + np.arange(half)) / half, axis=2)
        at = marginal.at(self.likelihood, point[None], posterior.of_first(quantiles.reshape(-1, 2 * half)))
        gain = self.grid.gain.draw(at.precision, at.pull, marginal.sign[:, None], rng)
        level, offsets = self.likelihood.level_and_offsets(at.effects(gain, rng)[0])
        centres = {"sample_error": point[marginal.errors], "offset": offsets.mean(axis=1).ravel()}
        centres["level"] = np.mean([level, level * level], axis=2)
        self._seen.append(self.spreads.from_fit(at, gain) | centres)
        return expansion(marginal, point, at)

    @property
    def _unit(self) -> np.ndarray:
        """About the prior SD of each entry of a point."""
        return np.append(np.ones(self.marginal.curves.stop), np.linalg.norm(self._rest, axis=1) + 1e-6)

    def _use(
        self, centre: np.ndarray, gradient: np.ndarray, precision: np.ndarray, rectified: Callable
    ) -> None:
        """`rectified` makes the eigenvalues of the precision positive."""
        unit = self._unit
        strengths, axes = np.linalg.eigh(precision * unit * unit[:, None])
        axes /= unit[:, None]
        precision = axes * rectified(strengths) @ axes.T
        self.gaussian = Gaussian(gradient + precision @ centre, precision)
        self.posterior = CurvePosterior(self.prior, self.shapes, self.gaussian, self._rest)

    def _narrow(self, count: int) -> None:
        """Take new shapes, where the posterior is."""
        self.shapes = self.prior.shapes(count, (self.shapes.z, self.posterior.weights))
        self.posterior = CurvePosterior(self.prior, self.shapes, self.gaussian, self._rest)

    def _start(self) -> np.ndarray:
        """The curves that give the genes' mean change at usual kinetics."""
        genes, marginal, grid = self.genes, self.marginal, self.grid
        layer = genes.layer
        rest = (layer.mean if self.spec.settings.period else layer.first_level) / layer.scale
        counts = genes.present @ genes.in_cell
        change = ((genes.values - rest[:, None]) * genes.present) @ genes.in_cell / np.maximum(counts, 1)
        point = np.zeros(marginal.size)
        design = marginal.responses.design(point[marginal.drive])
        design = design[len(design) // 2, design.shape[1] // 4, :, None, :-1] * grid.on_curve[:, :, None]
        design, wanted = design.reshape(len(grid.time), -1), marginal.sign @ change / len(genes)
        gram = design @ design.T
        point[marginal.curves] = design.T @ np.linalg.solve(
            gram + 0.05 * gram.diagonal().mean() * np.eye(len(gram)), wanted
        )
        curves = marginal.responses.curves(point[marginal.drive])
        return point / np.sqrt(np.mean(curves**2) + 1e-12)

    def _resized(self, found: Expansion) -> tuple[Expansion, float]:
        """With the curves' size held, and the factor by which that size should change.

        Gains make up for the size, so the likelihood is a cone. Its tip, to which the prior pulls, holds little mass.
        """
        marginal, spread = self.marginal, self.spec.defaults["shared_sensitivity"].priors[0].spread
        if self.spec.motif.response:
            return found, 1.0
        curves = marginal.responses.curves(found.centre[marginal.drive])
        # A step `along` scales the curves, and `across` measures a point's size relative to this one's.
        along, across = np.zeros((2, marginal.size))
        along[marginal.curves] = found.centre[marginal.curves]
        across[marginal.curves] = (curves.T @ self.prior.basis).ravel()
        across /= across @ along + 1e-12
        slope = along @ found.gradient
        bend = max(along @ (found.complete - found.missing) @ along - slope, 0)
        step = (slope - np.log(np.mean(curves**2) + 1e-12) / 2 / spread**2) / (bend + 1 / spread**2)
        held = found._replace(
            gradient=found.gradient - slope * across,
            complete=found.complete + _PIN * np.outer(across, across),
        )
        return held, np.exp(np.clip(step, -0.7, 0.7))

    def _climb(self) -> Expansion:
        point = self._start()
        here = self.marginal.posterior(self.likelihood, point[None])
        for step in range(_STEPS):
            found, factor = self._resized(self._visit(point, here))
            trust = 1 - 0.5 * 0.6**step  # in the missing information, without which steps are safe but short
            self._use(point, found.gradient, found.complete - trust * found.missing, np.abs)
            move = self.posterior.mean() - point
            # Go as far as the likelihood keeps half of its promise.
            for length in 0.4 ** np.arange(4):
                trial = point + length * move
                promise = self.gaussian(trial) - self.gaussian(point)
                trial[self.marginal.curves] *= factor ** (length if step < _STEPS - 1 else 0)
                there = self.marginal.posterior(self.likelihood, trial[None])
                if there.log_evidence.sum() - here.log_evidence.sum() > promise - abs(promise) / 2 - 1:
                    break
            point, here, self._seen = trial, there, self._seen[-1:]
            if step in (2, 5):
                self._hold()
                here = self.marginal.posterior(self.likelihood, point[None])
        # No line search guards the draws, so they begin narrow. A wild step can shrink the curve to nothing,
        # from where it may grow again upside down.
        found = self._resized(self._visit(point, here))[0]
        self._use(point, found.gradient, found.complete - 0.8 * found.missing, np.abs)
        self._narrow(128)
        return found

    def _average(self, last: Expansion) -> None:
        batch, centre, gradient = int(np.clip(_POINTS // len(self.genes), 2, 8)), last.centre, last.gradient
        settling = _SETTLING // batch
        for turn in range(settling + _AVERAGED // batch):
            new, (pull, precision) = self._sampled(batch), self.gaussian
            # Both estimates are noisy, and draws that once land far away never come back. So a round may move
            # the posterior only so far, and at most halve its precision in any direction.
            whole, miss = precision + np.diag(self._unit**-2), new.gradient - pull + precision @ new.centre
            distance = np.sqrt(miss @ np.linalg.solve(whole, miss))
            rate = min(1 / max(2, turn - settling + 2), _LONGEST_MOVE / distance)
            centre, gradient = (
                centre + rate * (new.centre - centre),
                gradient + rate * (new.gradient - gradient),
            )
            shares, axes = eigh(rate * (new.complete - new.missing - precision), whole)
            precision = precision + whole @ axes * shares.clip(-0.5) @ axes.T @ whole
            if turn < settling and turn % 3 == 2:
                self._hold()
            self._use(centre, gradient, precision, lambda x: x.clip(0))
            self._narrow(_SHAPES)
        self._narrow(2 * _SHAPES)

    def _sampled(self, count: int) -> Expansion:
        """The mean of the expansions at so many draws."""
        points, marginal = self.posterior.draw(count, self.rng), self.marginal
        if self.spec.motif.response is None:  # one size for all, or the smallest would set the curvature
            sizes = np.linalg.norm(marginal.responses.curves(points[:, marginal.drive]), axis=(1, 2))
            points[:, marginal.curves] *= np.median(sizes) / (sizes[:, None] + 1e-9)
        found = [self._visit(point, marginal.posterior(self.likelihood, point[None])) for point in points]
        return Expansion(*(np.mean(x, axis=0) for x in zip(*found, strict=True)))
