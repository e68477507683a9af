"""What a new target of a fitted TF would look like, for each decay rate, delay and response."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from scipy.special import softmax
from scipy.stats import norm, qmc

from tfgp.genome.evidence import leading_factor
from tfgp.genome.profiles import averaging
from tfgp.genome.scoring import CLEAR_EFFECT, Templates
from tfgp.models.defaults import Defaults
from tfgp.models.priors import NotLoaded, Prior, central_pair, read_prior
from tfgp.models.species import Species
from tfgp.models.specification import Specification
from tfgp.ops.graphs import double_precision, interpreted
from tfgp.results.curves import Curves

_DECAY_SCORES = np.linspace(-3.4, 2.6, 9)  # in prior SDs
# Known targets were noticed because they respond fast, so others are expected to be slower and more varied.
_DECAY_LOG_PRIOR = -(((_DECAY_SCORES + 0.7) / 1.3) ** 2) / 2
_INDIRECT_DECAYS = slice(2, 7, 2)
_HEIGHTS = np.geomspace(1 / 6, 7, 16)  # relative to a doubling
_DELAY_QUANTILES = [0.25, 0.75]  # among the fitted targets
_LATE = np.array([0.15, 0.3])  # beyond their usual delay, in spans of the experiment
_FITTED_RESPONSES = 4
_RIVAL_SHAPES = 4


class _Normalised(NamedTuple):
    mean: np.ndarray  # (shapes, points), peaking at ±1
    deviations: np.ndarray  # (shapes, draws, samples)


@dataclass(frozen=True, eq=False)
class Shapes:
    """Responses to one TF at `points`, a table of condition, curve and time whose first rows are the samples."""

    draws: Curves
    tf: int
    points: pd.DataFrame
    sample_count: int
    late: bool = False  # whether the gene follows too late to be a direct target

    def templates(self, logged: bool, typical_effect: float) -> Templates:
        mean, deviations = self._normalised.mean * self.orientation, self._normalised.deviations
        heights = typical_effect * _HEIGHTS
        effects = np.concatenate([-heights, heights])[:, None]
        values = effects * mean[:, None, :]
        if logged:
            lowest = 0.1 * np.exp(np.minimum(effects, 0))  # a linear response can go below zero
            values = np.log(np.maximum(1 + np.expm1(effects) * mean[:, None, :], lowest))
        uncertainty = np.sqrt(np.mean(deviations**2, axis=(1, 2)))
        decay_index = np.arange(len(mean)) % len(_DECAY_SCORES)
        fitted = softmax(-(_DECAY_SCORES[decay_index] ** 2) / 2)
        return Templates(
            values, effects[:, 0], self._prior, fitted, decay_index, np.log(self._decays), uncertainty
        )

    def indirect(self, logged: bool, typical_effect: float) -> np.ndarray:
        """(profiles, points) of genes that follow too late to be the TF's own targets: falling, then as many rising."""
        templates = replace(self, late=True).templates(logged, typical_effect)
        shape = len(self._parameters), len(_LATE), len(_DECAY_SCORES), 2, len(_HEIGHTS), len(self.points)
        values = templates.values.reshape(shape).mean(axis=0)[:, _INDIRECT_DECAYS]
        return np.moveaxis(values[:, :, :, _HEIGHTS >= CLEAR_EFFECT], 2, 0).reshape(-1, len(self.points))

    def covariance(self) -> np.ndarray:
        """Between samples, of what the activity's uncertainty adds to a target of unit effect."""
        deviations = self._normalised.deviations
        return np.tensordot(self._prior, deviations.mT @ deviations, 1) / deviations.shape[1]

    def as_nuisance(self) -> np.ndarray:
        """(samples, few): a factor of the covariance of this TF's part in any gene."""
        mean = self._normalised.mean[:, : self.sample_count]
        return leading_factor((mean.T * self._prior) @ mean + self.covariance(), _RIVAL_SHAPES)

    def transients(self) -> np.ndarray:
        """(samples, few): the same for a gene that does not start at rest."""
        elapsed = self.draws.elapsed(self.points["time"][: self.sample_count])
        fading = np.exp(-np.outer(self._decays, elapsed))
        return leading_factor((fading.T * softmax(_DECAY_LOG_PRIOR)) @ fading, _RIVAL_SHAPES)

    @property
    def orientation(self) -> float:
        """1 if a gene of positive sensitivity rises, -1 if it falls."""
        typical = self._prior @ self._normalised.mean[:, : self.sample_count]
        return float(np.copysign(1, typical[np.abs(typical).argmax()]))

    @property
    def _spec(self) -> Specification:
        return self.draws.spec

    @cached_property
    def _decays(self) -> np.ndarray:
        prior = _prior_for_new_gene(self.draws, "decay")
        if prior.family == "fixed":
            prior = Prior.log_normal(prior.shift, 1e-9)
        return np.array([prior.at(z) for z in _DECAY_SCORES])

    @cached_property
    def _parameters(self) -> np.ndarray:
        """(responses, parameters), equally likely: spread over the prior, and those of some fitted targets.

        The fit is free to set the activity's scale, so its targets can lie far out in the prior.
        """
        names = [name for name, _ in self._spec.motif.parameters]
        priors = [_prior_for_new_gene(self.draws, name) for name in names]
        free = [prior.family != "fixed" for prior in priors]
        if not any(free):
            return np.array([[prior.shift for prior in priors]])
        count = 4 if sum(free) == 1 else 6
        scores = np.zeros((count, len(priors)))
        ranks = qmc.Halton(sum(free), scramble=False).random(count).argsort(axis=0).argsort(axis=0)
        scores[:, free] = norm.ppf((ranks + 0.5) / count)
        spread = [[prior.at(z) for prior, z in zip(priors, row, strict=True)] for row in scores]
        fitted = np.column_stack([np.median(self.draws.values[name], axis=0) for name in names])
        fitted = np.unique(fitted[self._links], axis=0)
        groups = np.array_split(fitted, _FITTED_RESPONSES)
        return np.vstack([spread, *(group[len(group) // 2] for group in groups if len(group))])

    @property
    def _links(self) -> np.ndarray:
        """The links of this TF that the draws were inferred from."""
        sensitivity = self.draws.values["sensitivity"][0]
        return (self._spec.design.link_tf == self.tf) & (sensitivity != 0)

    @cached_property
    def _prior(self) -> np.ndarray:
        return softmax(np.tile(_DECAY_LOG_PRIOR, len(self._parameters) * len(self._delays)))

    @cached_property
    def _normalised(self) -> _Normalised:
        responses, seen = self._responses(), slice(self.sample_count)
        # A draw's scale is the gene's own affair, since its sensitivity is free.
        responses /= np.sqrt(np.mean(responses[:, :, seen] ** 2, axis=2, keepdims=True)) + 1e-300
        mean = responses.mean(axis=1)
        peak = np.abs(mean[:, seen]).max(axis=1, keepdims=True) + 1e-9
        deviations = ((responses - mean[:, None]) / peak[:, :, None])[:, :, seen]
        deviations -= deviations @ averaging(self.points[seen], ["condition"])
        return _Normalised(mean / peak, deviations)

    @double_precision()
    def _responses(self) -> np.ndarray:
        """The change since the start of each condition, (shapes, draws, points)."""
        spec, grid, curves = self._spec, self.draws.grid, self._spec.design.curves
        elapsed = self.draws.elapsed(self.points["time"])
        times, species = np.union1d(0, elapsed), Species(spec, {}, grid)
        inputs = pt.as_tensor(self._regulator())
        if spec.motif.response is not None:
            names = [name for name, _ in spec.motif.parameters]
            own = dict(zip(names, map(pt.as_tensor, self._parameters.T[:, :, None, None]), strict=True))
            inputs = spec.motif.response(
                pt.as_tensor(self._regulator().repeat(len(self._parameters), 0)), **own
            )
        count, inputs = len(self.draws), interpreted([], [inputs])()[0]
        inputs = inputs.reshape(-1, len(grid.nodes), count, len(curves)).swapaxes(1, 2)
        # A draw with an earlier curve has slower targets, and a new target is slower with them.
        source, delays, decays = np.broadcast_arrays(
            np.arange(len(inputs) * count).reshape(-1, 1, 1, count),
            self._delays[:, None],
            np.outer(self._decays, np.exp(log_decay_shifts(self.draws))),
        )
        inputs = pt.as_tensor(inputs.reshape(-1, len(grid.nodes), len(curves)))
        solved = species.solve(
            inputs, decays.ravel(), pt.as_tensor(times - delays.reshape(-1, 1)), source.ravel()
        )
        solved = interpreted([], [solved])()[0].reshape(-1, count, len(times), len(curves))
        solved -= solved[:, :, :1] @ averaging(curves, ["condition"])
        return solved[:, :, np.searchsorted(times, elapsed), self.points["curve"].to_numpy()]

    def _regulator(self) -> np.ndarray:
        """What a target feels of the TF, (1, nodes, draws · curves)."""
        curves = self.draws.evaluate(lambda d: [d.regulator[self.tf]])[0]
        return curves.swapaxes(0, 1).reshape(1, len(self.draws.grid.nodes), -1)

    @cached_property
    def _delays(self) -> np.ndarray:
        """(delays, draws), equally likely: those of the fitted targets, or well beyond them."""
        delays = self.draws.values.get("delay", np.zeros((len(self.draws), 1)))
        if self.late:
            return np.median(delays, axis=1) + _LATE[:, None] / self._spec.slow_rate
        return np.quantile(delays, _DELAY_QUANTILES if delays.any() else [0.5], axis=1)


def log_decay_shifts(draws: Curves) -> np.ndarray:
    """By draw, how much faster than usual all the targets decay. It trades against the timing of the curve."""
    if "shared_decay" not in draws.values:
        return np.zeros(len(draws))
    shifts = np.log(draws.values["decay"]).mean(axis=1)
    return shifts - np.median(shifts)


def _prior_for_new_gene(draws: Curves, name: str) -> Prior:
    """What the model says of all its genes alike; a value given for one gene says nothing of the others."""
    spec = draws.spec
    if np.isscalar(fixed := spec.settings.fixed.get(name)):
        return Prior.fixed(float(fixed))  # type: ignore[arg-type]
    given = spec.settings.priors.get(name)
    if given is None or hasattr(given, "keys") or isinstance(given, NotLoaded):
        plain = Defaults(spec.design, replace(spec.settings, half_lives=None), spec.motif, spec.spline)
        given = next(parameter.priors[0] for parameter in plain if parameter.name == name)
        if (shared := draws.values.get(f"shared_{name}")) is not None:
            given = given.times(np.median(shared))
    if isinstance(given, NotLoaded):
        given()
    return given if isinstance(given, Prior) else read_prior(central_pair(given), name, positive=False)
