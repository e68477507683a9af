"""The genome's share of each kind of gene, which turns likelihoods into probabilities."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from tfgp.genome.evidence import SIZES
from tfgp.genome.scoring import Scores

_EM_STEPS = 200
_PRIOR_TARGETS = 0.5  # in genes, beside one for each size of drift


class Mixture(NamedTuple):
    """The kinds, in order: targets of any clear effect, those of each one, late followers, and sizes of drift.

    Only genes with a clear effect, no drift of their own and kinetics like the fitted targets' count as targets here.
    Under a looser rule the shares would take in genes that merely drift.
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
        """What a score compares with. Late followers in the targets' direction may be slow targets, so are left out."""
        weights = self.weights[-scores.undriven.shape[1] :].copy()
        weights[: -len(SIZES)].reshape(2, -1)[int(self.rising > 0.5)] = 0
        return weights / weights.sum()

    def drifting(self, scores: Scores) -> np.ndarray:
        """Each gene's posterior probability of being neither a target nor a late follower."""
        return self._posterior(scores)[:, -len(SIZES) :].sum(axis=1)

    def undriven(self, scores: Scores) -> np.ndarray:
        """Each gene's posterior probability of not being a target."""
        return self._posterior(scores)[:, -scores.undriven.shape[1] :].sum(axis=1)

    def _posterior(self, scores: Scores) -> np.ndarray:
        return softmax(_by_kind(scores, self.rising) + np.log(self.weights + 1e-300), axis=1)


def _by_kind(scores: Scores, rising: float) -> np.ndarray:
    by_direction = np.logaddexp.reduce(scores.by_height, axis=2) - np.log(scores.by_height.shape[2])
    any_effect = np.logaddexp.reduce(by_direction + np.log([1 - rising, rising]), axis=1)
    return np.column_stack([any_effect, *scores.by_height.swapaxes(0, 1), scores.undriven])


def false_discovery_rate(false: np.ndarray, rises: np.ndarray, used: np.ndarray) -> np.ndarray:
    """For genes in order of score, each with its probability of being `false`.

    It is the share of false genes among those that are at least as sure, as its posterior mean plus one SD. Known
    targets are no discoveries, so do not lower it. Scores favour the fitted targets' direction, so they order genes
    only within a direction.
    """
    false = false.copy()
    for own in (rises, ~rises):
        false[own] = isotonic_regression(false[own]).x
    order = np.argsort(false, kind="stable")
    false, fresh = false[order].clip(0, 1), ~used[order]
    count = np.cumsum(false * fresh) + np.sqrt(np.cumsum(false * (1 - false) * fresh))
    rate = np.where(fresh.cumsum() > 0, np.minimum(count / np.maximum(fresh.cumsum(), 1), 1), false)
    # Sure genes would otherwise carry along some that are most likely false.
    rate = np.minimum.accumulate(np.maximum(rate, 2 * false - 1)[::-1])[::-1]
    return rate[np.argsort(order)]
