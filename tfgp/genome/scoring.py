"""How well "driven by the TF" and "not driven" explain each gene."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from tfgp.genome.evidence import SIZES, Evidence
from tfgp.genome.profiles import Profiles

_MOST_NUMBERS = 400_000  # in one array, which then stays in the processor's cache
# Equally likely shares of its effect by which a target strays from the equations.
_MISFITS = np.array([0.01, 0.03, 0.06, 0.12, 0.3])
_NO_DRIFT = np.eye(len(SIZES))[0]
_UNRULY = (
    0.2  # the share of targets that other things may move by any amount, however rare that is in the genome
)
_EFFECT_SPREAD = 0.8
CLEAR_EFFECT = 0.7  # of the typical effect


@dataclass(frozen=True, eq=False)
class Templates:
    """The profiles that a target could have: each shape (a decay and a response) at each signed effect."""

    values: np.ndarray  # (shapes, effects, samples)
    effects: np.ndarray  # at the peak: the falling ones, then as many rising
    shape_prior: np.ndarray
    fitted_prior: np.ndarray  # the same for a gene whose decay is like the fitted targets'
    decay_index: np.ndarray  # of each shape, into `log_decays`
    log_decays: np.ndarray  # ascending; not evenly spaced under every prior
    uncertainty: np.ndarray  # each shape's SD over the activity's draws, at unit effect


class Scores(NamedTuple):
    """By gene. The second axis of the first four is the direction: down, up."""

    driven: np.ndarray  # log likelihood
    by_height: np.ndarray  # (genes, 2, heights) log likelihood of a target with no drift of its own
    effect: np.ndarray  # posterior mean
    decay: np.ndarray  # (genes, 2, decays) posterior
    undriven: np.ndarray  # (genes, indirect profiles, then sizes of drift) log likelihood
    drift: np.ndarray  # (genes, 2, curves) posterior mean if undriven: at unit size, and at its own

    @classmethod
    def joined(cls, parts: list["Scores"]) -> "Scores":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Scorer:
    templates: Templates
    indirect: np.ndarray  # (profiles, samples) of genes that follow the TF only through another
    nuisances: np.ndarray  # (samples, effects)
    drift: np.ndarray  # (samples, curves): a factor of the covariance of drift of unit size
    size_prior: np.ndarray  # of an undriven gene's drift
    typical_effect: float

    @cached_property
    def effect_prior(self) -> np.ndarray:
        """Given the direction. Effects near zero get no weight, so a tiny change is no evidence however precise."""
        ratio = np.abs(self.templates.effects) / self.typical_effect
        return 2 * softmax(-0.5 * (np.log(ratio) / _EFFECT_SPREAD) ** 2)

    @cached_property
    def prior(self) -> np.ndarray:
        """A target's prior given its direction, (sizes, shapes, effects). Most drift as other genes do."""
        return (
            self._target_prior((1 - _UNRULY) * self.size_prior + _UNRULY / len(SIZES))
            * self.templates.shape_prior[:, None]
            * self.effect_prior
        )

    @cached_property
    def steady_prior(self) -> np.ndarray:
        """The same given its effect, for a target that strays by its misfit alone."""
        return self._target_prior(_NO_DRIFT) * self.templates.fitted_prior[:, None]

    @cached_property
    def indirect_prior(self) -> np.ndarray:
        """(sizes, indirect profiles)"""
        return _with_misfit(_NO_DRIFT, _MISFITS[:, None] * np.abs(self.indirect).max(axis=1))

    def _target_prior(self, size_prior: np.ndarray) -> np.ndarray:
        templates = self.templates
        misfit = np.hypot(templates.uncertainty, _MISFITS[:, None])[:, :, None] * np.abs(templates.effects)
        return _with_misfit(size_prior, misfit)

    def __call__(self, profiles: Profiles) -> Scores:
        step = max(4, _MOST_NUMBERS // self.prior.size)
        return Scores.joined([self._score(part) for part in profiles.batches(np.arange(len(profiles)), step)])

    def joint(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Likelihood × `prior` and × `steady_prior`, as (genes, shapes, direction, heights), over exp of the last."""
        shapes, _, samples = self.templates.values.shape
        terms = evidence.log_likelihood(self.templates.values.reshape(-1, samples))
        highest = terms.max(axis=(1, 2))
        terms -= highest[:, None, None]
        np.exp(np.maximum(terms, -300, out=terms), out=terms)
        joint, steady = (
            np.einsum("ghk,hk->gk", terms, prior.reshape(len(SIZES), -1)).reshape(len(terms), shapes, 2, -1)
            for prior in (self.prior, self.steady_prior)
        )
        return joint, steady, highest

    def _score(self, profiles: Profiles) -> Scores:
        templates, evidence = self.templates, Evidence(profiles, self.nuisances, self.drift)
        joint, steady, highest = self.joint(evidence)
        total = joint.sum(axis=(1, 3))
        effect = np.sum(joint.sum(axis=1) * templates.effects.reshape(2, -1), axis=2) / total
        decay = joint.sum(axis=3).mT @ np.eye(len(templates.log_decays))[templates.decay_index]
        undriven = evidence.without_template()
        size = softmax(undriven + np.log(self.size_prior), axis=1)
        drift = np.stack([size, size * SIZES], axis=1) @ evidence.coefficients()
        if len(self.indirect):
            indirect = logsumexp(evidence.log_likelihood(self.indirect), axis=1, b=self.indirect_prior)
            undriven = np.hstack([indirect, undriven])
        clear = np.split(templates.effects, 2)[1] >= CLEAR_EFFECT * self.typical_effect
        by_height = steady.sum(axis=1)[:, :, clear]
        driven, by_height = np.log(total) + highest[:, None], np.log(by_height) + highest[:, None, None]
        return Scores(driven, by_height, effect, decay / total[:, :, None], undriven, drift)


def _with_misfit(size_prior: np.ndarray, misfit: np.ndarray) -> np.ndarray:
    """The prior of the size of a gene's drift plus one of the misfits along the first axis."""
    place = np.interp(np.hypot.outer(SIZES, misfit), SIZES, np.arange(len(SIZES)))
    near = (np.maximum(1 - np.abs(place - node), 0).mean(axis=1) for node in range(len(SIZES)))
    return np.array([np.tensordot(size_prior, share, 1) for share in near])


def log_bayes_factor(scores: Scores, rising: np.ndarray, undriven_prior: np.ndarray) -> np.ndarray:
    """(genes, direction): each direction's part, given the prior probability that a target rises."""
    direction = np.log(np.column_stack([1 - rising, rising]))
    undriven = logsumexp(scores.undriven + np.log(undriven_prior + 1e-300), axis=1, keepdims=True)
    return scores.driven + direction - undriven
