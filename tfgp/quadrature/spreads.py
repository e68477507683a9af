"""The SDs at which a `GeneLikelihood` is worked out: each gene's noise, and those of transients, baselines and errors.

Each has a posterior on a fine grid of its own, from the residuals at the values that it had before.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from tfgp.models.parameters import Parameters
from tfgp.quadrature.axes import LogAxis
from tfgp.quadrature.likelihood import Genes, integrate
from tfgp.quadrature.nodes import AtNodes

NOISE = np.geomspace(1e-4, 1e2, 140)  # in multiples of the gene's prior median; also the errors' SD
Z = np.linspace(-6, 6, 193)  # of a shared SD, in SDs of its prior
type Heights = dict[str, np.ndarray]  # log likelihoods, with the nodes of NOISE or Z along the last axis


def _rescaled(
    share: np.ndarray, freedom: np.ndarray | float, squares: np.ndarray, ratio: np.ndarray
) -> np.ndarray:
    """The log likelihood of an SD that is `ratio` times as large, if it gave a `share` of some residuals' variance."""
    variance = 1 - share + share * ratio * ratio + 1e-12
    return -(freedom * np.log(variance) + squares / variance) / 2


class Spreads:
    """`parameters` has the priors of those that are wanted, with at least the `noise` of these genes."""

    def __init__(self, genes: Genes, parameters: Parameters) -> None:
        self.genes, self._unit = genes, np.array([prior.up for prior in parameters["noise"].priors])
        self._noise = LogAxis(NOISE, parameters["noise"], self._unit)
        names = "shared_noise", "sample_error_sd", "transient_sd", "baseline_sd"
        self._priors = {name: parameters[name].priors for name in names if name in parameters}
        self._points = {name: np.array([prior.at(Z) for prior in own]) for name, own in self._priors.items()}

    def _of_noise(self, noise: np.ndarray, explained: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """`explained` is as `integrate` gives it. The slope is exact at `noise`, so repeating this finds the top."""
        weights = self.genes.weights(noise)
        safe = weights + (weights == 0)
        pull = weights * residual - np.vecmat(np.matvec(explained, residual), explained)
        freedom = (weights - np.sum(explained * explained, axis=1)).clip(0) / safe
        shares = weights * (noise[:, None] * self.genes.unit) ** 2
        total, squares = np.vecdot(shares, freedom) + 1e-12, np.vecdot(shares, pull * pull / safe)
        share = (np.vecdot(shares**2, freedom) / total).clip(1e-9, 1)
        return _rescaled(share, total / share, squares / share, NOISE[:, None] * self._unit / noise).T

    def from_replicates(self) -> Heights:
        """Of the noise, from the differences between replicates alone."""
        genes, data, noise = self.genes, self.genes.values, self._unit
        weights, slope = genes.weights(noise), data if genes.multiplies else genes.present
        totals = weights @ genes.in_cell
        members = genes.in_cell.T / np.sqrt(totals + (totals == 0))[:, :, None]
        means, offsets = members * weights[:, None], slope[:, :, None] * genes.offset_design
        explained = np.concatenate(
            [means, integrate(offsets - members.mT @ (means @ offsets), weights)[1]], axis=1
        )
        return {"noise": self._of_noise(noise, explained, data)}

    def from_fit(self, at: AtNodes, gain: np.ndarray) -> Heights:
        """Of the noise, the transients and the baselines, at the first of each gene's nodes."""
        own, genes, grid = at.likelihood, self.genes, self.genes.grid
        explained = np.concatenate([own.explained, at.directions[:, 0] @ own.cells_by_samples], axis=1)
        residual = at.residual[:, 0] - gain[:, :1] * at.responses[:, 0] @ genes.in_cell.T
        heights = {"noise": self._of_noise(own.values["noise"], explained, residual)}
        pull = at.of_data[:, 0] - gain[:, :1] * at.of_curve[:, 0]

        def by_curve(columns: np.ndarray, ratio: np.ndarray) -> np.ndarray:
            pressed = own.precision @ columns
            share = np.sum(columns * pressed, axis=1) - np.sum((at.directions[:, 0] @ pressed) ** 2, axis=1)
            share = share.clip(1e-12, 1)[..., None]
            return _rescaled(share, 1.0, np.vecmat(pull, columns)[..., None] ** 2 / share, ratio).sum(axis=0)

        ratios = {
            name: x / own.values[name][:, None] for name, x in self._points.items() if name in own.values
        }
        if "transient_sd" in ratios:
            size = grid.departures[at.nodes.departure[:, :1]] * own.sds[:, :, -1]
            columns = grid.shapes[at.nodes.decay[:, 0], :, :, -1] * size[:, None]
            heights["transient_sd"] = by_curve(columns, ratios["transient_sd"]).sum(axis=0)
        if "baseline_sd" in ratios:
            member = np.eye(len(ratios["baseline_sd"]))[genes.own_conditions]
            heights["baseline_sd"] = member.T @ by_curve(own.baselines, member @ ratios["baseline_sd"])
        return heights

    def from_errors(self, precision: np.ndarray, pulls: np.ndarray) -> Heights:
        """Of the sample errors' SD, from their Gaussian likelihood. `pulls` has a row for each draw of the curve."""
        strengths, axes = np.linalg.eigh(precision)
        variances, squares = NOISE[:, None] ** 2, np.mean((pulls @ axes) ** 2, axis=0)
        total = 1 + variances * strengths.clip(0)
        return {"errors": np.sum(variances * squares / total - np.log(total), axis=1) / 2}

    def _posteriors(self, heights: Heights) -> dict[str, np.ndarray]:
        likelihood, points = softmax(heights["noise"], axis=-1) + 1e-200, self._points
        masses = self._noise.masses({name: x.T for name, x in points.items()}).reshape(-1, len(NOISE))
        evidence = masses @ likelihood.T  # (values of shared_noise, genes)
        heights = heights | {"shared_noise": np.log(evidence).sum(axis=1)}
        if "errors" in heights and "sample_error_sd" in points:  # the errors' SD is that times shared_noise
            sds = points["sample_error_sd"] * points.get("shared_noise", np.ones((1, 1))).T
            joint = (
                np.interp(np.log(sds), np.log(NOISE), heights["errors"]) + heights["shared_noise"][:, None]
            )
            heights["shared_noise"] = logsumexp(joint - Z * Z / 2, axis=1)
            heights["sample_error_sd"] = logsumexp(joint.T - Z * Z / 2, axis=1)
        found = {
            name: softmax(heights.get(name, 0) - Z * Z / 2 + 0 * x, axis=-1) for name, x in points.items()
        }
        shared = found.get("shared_noise", np.ones((1, 1)))
        return found | {"noise": likelihood * ((shared / evidence.T) @ masses)}

    def estimates(self, heights: Heights) -> dict[str, np.ndarray]:
        """The posterior means."""
        posteriors = self._posteriors(heights)
        found = {name: np.vecdot(posteriors[name], x) for name, x in self._points.items()}
        return found | {"noise": self._unit * (posteriors["noise"] @ NOISE)}

    def draw(self, heights: Heights, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """(draws, entries) of each."""
        nodes = {
            name: np.transpose([rng.choice(len(row), count, p=row / row.sum()) for row in rows])
            for name, rows in self._posteriors(heights).items()
        }
        found = {}
        for name, priors in self._priors.items():
            z = Z[nodes[name]] + (Z[1] - Z[0]) * (rng.random(nodes[name].shape) - 0.5)
            found[name] = np.transpose([prior.at(own) for prior, own in zip(priors, z.T, strict=True)])
        if "sample_error_sd" in found:
            found["sample_error_sd"] *= found.get("shared_noise", 1.0)
        return found | {"noise": self._noise.draw(nodes["noise"], found, rng)}
