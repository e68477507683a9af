"""A Gaussian in place of a regulon's `Marginal` likelihood.

Newton's method climbs to the top. The curvature at one point says little if a gene may or may not be a target, so
slope and curvature are then averaged over draws from the approximation itself (Opper and Archambeau 2009).
"""

import numpy as np
from scipy.linalg import block_diag

from tfgp.models.specification import Specification
from tfgp.quadrature.curvature import Expansion, expansion
from tfgp.quadrature.curve import CurvePosterior, CurvePrior, Gaussian
from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood, Genes
from tfgp.quadrature.marginal import Marginal
from tfgp.quadrature.nodes import NodePosterior
from tfgp.quadrature.responses import Derivatives
from tfgp.quadrature.spreads import Heights, Spreads

STEPS, SETTLING, AVERAGED = 8, 4, 6  # Newton's steps; then rounds of draws, of which the last count equally
POINTS, NODES = 200, 300  # in a round and at a point, each counted once for every gene


class Approximation:
    """`posterior` is the result, and `gaussian` the likelihood that it rests on. `likelihood` is the genes'."""

    def __init__(self, spec: Specification, rng: np.random.Generator) -> None:
        self.spec, self.rng, self.grid = spec, rng, GeneGrid(spec)
        self.genes, self.prior = Genes(self.grid, spec.design.mrna), CurvePrior(spec, rng)
        self.marginal, self.spreads = (
            Marginal(self.grid, self.prior.basis),
            Spreads(self.genes, spec.parameters),
        )
        self.shapes, self._seen = self.prior.first, [self.spreads.from_replicates()]
        self._hold()
        self._average(self._climb())

    @property
    def heights(self) -> Heights:
        """What the points that were visited of late say of the spreads."""
        return {name: np.mean([seen[name] for seen in self._seen], axis=0) for name in self._seen[0]}

    def _hold(self) -> None:
        """Work the genes' likelihood out again, at the latest spreads and offsets."""
        heights, self._seen, samples = self.heights, [], self.genes.values.shape[1]
        values = heights | self.spreads.estimates(heights)
        self.likelihood = GeneLikelihood(self.genes, values)
        # A factor that all samples share would only rescale the genes, and cannot be linearised.
        errors = np.eye(samples) - self.genes.multiplies / samples
        sd = values.get("sample_error_sd", 0.0) * values.get("shared_noise", 1.0)
        self._rest = block_diag(np.eye(len(self.marginal.shared)), sd * errors)

    def _visit(self, point: np.ndarray, posterior: NodePosterior) -> Expansion:
        rng, marginal, half = self.rng, self.marginal, int(np.clip(NODES // len(self.genes), 4, 16))
        quantiles = rng.permuted((rng.random((len(self.genes), 2, half)) + np.arange(half)) / half, axis=2)
        at = marginal.at(self.likelihood, point[None], posterior.at(quantiles.reshape(-1, 2 * half)))
        gain, errors = (
            self.grid.gain.draw(at.precision, at.pull, marginal.sign[:, None], rng),
            point[marginal.errors],
        )
        centres = {"sample_error": errors, "offset": at.draw_effects(gain, None)[1].mean(axis=1).ravel()}
        of_errors = self.spreads.from_errors(errors, self.likelihood.values)
        self._seen.append(self.spreads.from_fit(at, gain) | of_errors | centres)
        return expansion(marginal, point, at)

    def _use(self, found: Expansion, trust: float = 1.0) -> None:
        """With less `trust`, only part of the missing information is taken off, and no curvature is near zero."""
        unit = np.append(np.ones(self.marginal.curves.stop), np.linalg.norm(self._rest, axis=1) + 1e-6)
        strengths, axes = np.linalg.eigh((found.complete - trust * found.missing) * unit * unit[:, None])
        axes /= unit[:, None]
        precision = axes * (strengths.clip(0) if trust == 1 else np.abs(strengths)) @ axes.T
        self.gaussian = Gaussian(found.gradient + precision @ found.centre, precision)
        self.posterior = CurvePosterior(self.prior, self.shapes, self.gaussian, self._rest)

    def narrow(self, count: int) -> None:
        """Take new shapes, where the posterior is."""
        self.shapes = self.prior.shapes(count, (self.shapes.z, self.posterior.weights))
        self.posterior = CurvePosterior(self.prior, self.shapes, self.gaussian, self._rest)

    def _start(self) -> np.ndarray:
        """The curves that give the genes' mean change at usual kinetics."""
        genes, marginal, grid = self.genes, self.marginal, self.grid
        counts = genes.present @ genes.in_cell
        change = (
            ((genes.values - genes.level[:, None]) * genes.present) @ genes.in_cell / np.maximum(counts, 1)
        )
        point = np.zeros(marginal.size)
        design = Derivatives(marginal.responses, marginal.drive(point)).design
        design = design[len(design) // 2, design.shape[1] // 2, :, None, :-2] * grid.on_curve[:, :, None]
        design, wanted = design.reshape(len(grid.time), -1), marginal.sign @ change / len(genes)
        gram = design @ design.T
        point[marginal.curves] = design.T @ np.linalg.solve(
            gram + 0.05 * gram.diagonal().mean() * np.eye(len(gram)), wanted
        )
        curves = self.prior.basis @ marginal.drive(point).curves.T
        return point / np.sqrt(np.mean(curves**2))

    def _climb(self) -> Expansion:
        point = self._start()
        here = self.marginal.posterior(self.likelihood, point)
        for step in range(STEPS):
            found = self._visit(point, here)
            self._use(found, 1 - 0.5 * 0.6**step)
            move = self.posterior.mean() - point
            # Go as far as the likelihood keeps half of its promise.
            for length in 0.4 ** np.arange(4):
                there = self.marginal.posterior(self.likelihood, trial := point + length * move)
                promise = self.gaussian(trial) - self.gaussian(point)
                if there.log_evidence.sum() - here.log_evidence.sum() > promise - abs(promise) / 2 - 1:
                    break
            point, here, self._seen = trial, there, self._seen[-1:]
            if step in (2, 5):
                self._hold()
                self.narrow(128)
                here = self.marginal.posterior(self.likelihood, point)
        return found

    def _average(self, average: Expansion) -> None:
        batch = int(np.clip(POINTS // len(self.genes), 2, 16))
        for turn in range(SETTLING + AVERAGED):
            points = self.posterior.draw(batch, self.rng)[2]
            found = [self._visit(point, self.marginal.posterior(self.likelihood, point)) for point in points]
            rate = 1 / max(2, turn - SETTLING + 2)
            average = Expansion(
                *(
                    old + rate * (np.mean(new, axis=0) - old)
                    for old, *new in zip(average, *found, strict=True)
                )
            )
            if turn < SETTLING and turn % 2:
                self._hold()
            self._use(average, 1 - 0.1 * 0.5**turn * (turn < SETTLING))
            if turn == SETTLING - 1:
                self.narrow(128)
        self.narrow(512)
