"""The genome's share of each kind of gene, which turns likelihoods into probabilities."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax

from tfgp.genome.evidence import SIZES
from tfgp.genome.scoring import Scores

_EM_STEPS = 200
_PRIOR_TARGETS = 0.5  # in genes, beside one for each size of drift
_UNSEEN = 0.1  # a share of targets kept for effects that few others have
_CAUTION = 2.5  # divides a target's odds, since the fitted shares take in some genes that only drift


class Mixture(NamedTuple):
    """The kinds, in order: targets as the prior has them, targets of each clear effect, indirect profiles, and
    sizes of drift. Small effects get no share of their own, as they could pass for flat.
    """

    weights: np.ndarray
    rising: float  # the prior probability that a target rises

    @classmethod
    def fitted(cls, scores: Scores, rising: float) -> Self:
        """By EM."""
        likelihood = softmax(_by_kind(scores, rising), axis=1)
        prior = np.zeros(likelihood.shape[1])
        prior[0], prior[-len(SIZES) :] = _PRIOR_TARGETS, 1
        weights = (prior + 0.01) / np.sum(prior + 0.01)
        for _ in range(_EM_STEPS):
            weights = weights * (likelihood.T @ (1 / (likelihood @ weights))) + prior
            weights /= weights.sum()
        return cls(weights, rising)

    @property
    def size_prior(self) -> np.ndarray:
        sizes = self.weights[-len(SIZES) :]
        return sizes / sizes.sum()

    def undriven_prior(self, scores: Scores) -> np.ndarray:
        weights = self.weights[-scores.undriven.shape[1] :]
        return weights / weights.sum()

    def drifting(self, scores: Scores) -> np.ndarray:
        """Each gene's posterior probability of being neither a target nor indirect."""
        return self._posterior(scores, self.weights)[:, -len(SIZES) :].sum(axis=1)

    def undriven(self, scores: Scores) -> np.ndarray:
        """A cautious probability that each gene is not a target."""
        others, weights = scores.undriven.shape[1], self.weights.copy()
        weights[0] += _UNSEEN * weights[:-others].sum()
        weights[:-others] /= _CAUTION
        return self._posterior(scores, weights)[:, -others:].sum(axis=1)

    def _posterior(self, scores: Scores, weights: np.ndarray) -> np.ndarray:
        return softmax(_by_kind(scores, self.rising) + np.log(weights + 1e-300), axis=1)


def _by_kind(scores: Scores, rising: float) -> np.ndarray:
    driven = logsumexp(scores.driven + np.log([1 - rising, rising]), axis=1)
    return np.column_stack([driven, *scores.by_height.swapaxes(0, 1), scores.undriven])
