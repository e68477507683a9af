"""How well "driven by the TF" and "not driven" explain each gene. Workers need only this and NumPy."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from tfgp.analysis.evidence import SIZES, Evidence
from tfgp.analysis.profiles import Profiles

_MOST_NUMBERS = 400_000  # in one array, which then stays in the processor's cache
_MISFIT = 0.15  # a real target strays from the equations by about this share of its effect
_MISFIT_SPREAD = 0.8
_EFFECT_SPREAD = 0.7


@dataclass(frozen=True, eq=False)
class Templates:
    """The profiles that a target could have: each shape (a decay and a response) at each signed effect."""

    values: np.ndarray  # (shapes, effects, samples)
    effects: np.ndarray  # at the peak: the falling ones, then as many rising
    shape_prior: np.ndarray
    decay_index: np.ndarray  # of each shape, into `log_decays`
    log_decays: np.ndarray  # evenly spaced
    uncertainty: np.ndarray  # each shape's SD over the activity's draws, at unit effect


class Scores(NamedTuple):
    """By gene. The second axis of the first three is the direction: down, up."""

    driven: np.ndarray  # log likelihood
    effect: np.ndarray  # posterior mean
    decay: np.ndarray  # (genes, 2, decays) posterior
    undriven: np.ndarray  # (genes, sizes) log likelihood
    drift: np.ndarray  # (genes, curves) posterior mean of an undriven gene's drift, at unit size

    @classmethod
    def joined(cls, parts: list["Scores"]) -> "Scores":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Scorer:
    templates: Templates
    nuisances: np.ndarray  # (samples, effects)
    drift: np.ndarray  # (samples, curves): a factor of the covariance of drift of unit size
    size_prior: np.ndarray  # of an undriven gene's drift
    typical_effect: float

    @cached_property
    def prior(self) -> np.ndarray:
        """A target's prior given its direction, (sizes, shapes, effects)."""
        templates, heights = self.templates, np.abs(self.templates.effects)
        # Effects near zero get no weight, so that a tiny change is no evidence however well it is measured.
        effect = 2 * softmax(-0.5 * (np.log(heights / self.typical_effect) / _EFFECT_SPREAD) ** 2)
        # A target drifts as other genes do, and more where the activity is uncertain or its effect is large.
        usual = np.exp(self.size_prior @ np.log(np.maximum(SIZES, SIZES[1] / 2)))
        middle = np.hypot(usual, np.outer(np.hypot(templates.uncertainty, _MISFIT), heights))
        distance = np.log(np.maximum(SIZES, SIZES[1] / 2)[:, None, None] / middle) / _MISFIT_SPREAD
        return softmax(-0.5 * distance**2, axis=0) * templates.shape_prior[:, None] * effect

    def __call__(self, profiles: Profiles) -> Scores:
        step = max(4, _MOST_NUMBERS // self.prior.size)
        return Scores.joined([self._score(part) for part in profiles.batches(np.arange(len(profiles)), step)])

    def joint(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Prior × likelihood, (genes, shapes, direction, heights), divided by exp of the second result."""
        shapes, _, samples = self.templates.values.shape
        terms = evidence.log_likelihood(self.templates.values.reshape(-1, samples))
        highest = terms.max(axis=(1, 2))
        terms -= highest[:, None, None]
        np.exp(np.maximum(terms, -300, out=terms), out=terms)
        total = np.einsum("ghk,hk->gk", terms, self.prior.reshape(len(SIZES), -1))
        return total.reshape(len(total), shapes, 2, -1), highest

    def _score(self, profiles: Profiles) -> Scores:
        templates, evidence = self.templates, Evidence(profiles, self.nuisances, self.drift)
        joint, highest = self.joint(evidence)
        total = joint.sum(axis=(1, 3))
        effect = np.sum(joint.sum(axis=1) * templates.effects.reshape(2, -1), axis=2) / total
        decay = joint.sum(axis=3).mT @ np.eye(len(templates.log_decays))[templates.decay_index]
        undriven = evidence.without_template()
        size = softmax(undriven + np.log(self.size_prior), axis=1)
        drift = np.einsum("gh,ghr->gr", size, evidence.coefficients())
        return Scores(np.log(total) + highest[:, None], effect, decay / total[:, :, None], undriven, drift)


def log_bayes_factor(scores: Scores, rising: np.ndarray | float, size_prior: np.ndarray) -> np.ndarray:
    """(genes, direction): each direction's part, given the prior probability that a target rises."""
    direction = np.log(np.stack([1 - np.asarray(rising), np.asarray(rising)], axis=-1))
    return scores.driven + direction - logsumexp(scores.undriven + np.log(size_prior), axis=1, keepdims=True)
