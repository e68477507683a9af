"""What genes do when this TF does not drive them, learnt from the genome without any labels."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from tfgp.analysis.genome.batches import in_batches
from tfgp.analysis.genome.evidence import SIZES, leading_factor, with_level
from tfgp.analysis.genome.profiles import Profiles
from tfgp.analysis.genome.scoring import Scorer, Scores

_ROUNDS = 5
_PILOT_GENES = 2400
_MOST_CURVES = 24
_MOST_LEARNT = 0.85  # the rest of the drift stays generic, for the rare gene that is like no other
_GENES_TO_LEARN_HALF = 30
_UNCERTAINTY_SHARE = 0.1
_MORE_EFFECTS = 4
_UNSEEN = 0.1  # a share of targets kept for effects that few others have
_CAUTION = (
    2.5  # the fitted shares take in some genes that drift like targets, so the odds are divided by this
)
_PRIOR_TARGETS = 0.5  # in genes, beside one for each size of drift


def generic_drift(samples: pd.DataFrame) -> np.ndarray:
    """Slow and fast smooth change, in each condition alone or in all alike. Replicates share it."""
    times, condition = samples["time"].to_numpy(float), samples["condition"].to_numpy(object)
    times = np.append(times.min(), times)
    apart = (times[:, None] - times) / np.ptp(times)
    smooth = 2 * np.exp(-((apart / 0.7) ** 2)) + 0.5 * np.exp(-((apart / 0.2) ** 2))
    since_start = smooth[1:, 1:] - smooth[:1, 1:] - smooth[1:, :1] + smooth[0, 0]
    return _unit(since_start * (0.5 + (condition[:, None] == condition)))


def drift_factor(drift: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """The activity's uncertainty shares the drift's covariance, so one eigendecomposition serves both."""
    return leading_factor(_unit(drift + _UNCERTAINTY_SHARE * _unit(uncertainty)), _MOST_CURVES)


@dataclass(frozen=True, eq=False)
class Learner:
    generic: np.ndarray  # covariances between samples: of any drift,
    uncertainty: np.ndarray  # and of the activity's part in a target
    offsets: int  # how many of the nuisances are the level and offsets; the others stay as they are
    rising: float

    def learn(self, scorer: Scorer, profiles: Profiles, genes: np.ndarray) -> Scorer:
        """Fit drift and offsets to a sample of `genes`, each as far as it is not a target."""
        if not len(genes):
            return scorer
        # Chosen by value, so that the order of the genes changes nothing.
        genes = genes[np.argsort(np.sum(profiles.values**2, axis=1)[genes], kind="stable")]
        pilot = genes[np.linspace(0, len(genes) - 1, min(len(genes), _PILOT_GENES)).astype(int)]
        stated, kept = np.hsplit(scorer.nuisances[:, 1:], [self.offsets - 1])
        for done in range(_ROUNDS):
            scores = Scores.joined(in_batches(scorer, profiles.batches(pilot, 300), "", None, False))
            mixture = Mixture.fitted(scores, self.rising)
            # At first every gene counts, so that a common pattern is not the TF's merely by resembling it.
            undriven = mixture.drifting(scores) if done else np.ones(len(pilot))
            curves, drifts = (scores.drift @ scorer.drift.T).swapaxes(0, 1)
            nuisances = np.hstack([_offsets(profiles[pilot], drifts, undriven, stated), kept])
            drift = self._drift(curves, undriven)
            scorer = replace(scorer, nuisances=nuisances, drift=drift, size_prior=mixture.size_prior)
        return scorer

    def _drift(self, curves: np.ndarray, undriven: np.ndarray) -> np.ndarray:
        learnt = (curves.T * undriven) @ curves
        count = np.trace(learnt) / len(learnt)
        trust = _MOST_LEARNT * count / (count + _GENES_TO_LEARN_HALF)
        return drift_factor(trust * _unit(learnt) + (1 - trust) * self.generic, self.uncertainty)


def _offsets(profiles: Profiles, drifts: np.ndarray, undriven: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """Nuisances from what drift and noise leave over: the `stated` effects at their real sizes, and any others."""
    seen = profiles.weights > 0
    residuals = profiles.values - drifts
    residuals = seen * (residuals - np.mean(residuals, axis=1, where=seen, keepdims=True))
    noise = np.divide(1, profiles.weights, out=np.zeros(seen.shape), where=seen)
    # Noisy genes say little about what all share.
    typical = np.median(noise, axis=1)
    weights = undriven / (1 + typical / (np.median(typical) + 1e-300)) ** 2
    learnt = ((residuals.T * weights) @ residuals - np.diag(weights @ noise)) / (weights.sum() + 1e-300)
    trust = undriven.sum() / (undriven.sum() + _GENES_TO_LEARN_HALF)
    covariance = trust * learnt + (1 - trust) * stated @ stated.T
    return with_level(leading_factor(covariance, stated.shape[1] + _MORE_EFFECTS))


class Mixture(NamedTuple):
    """The genome's share of each kind of gene: targets as the prior has them, targets of each clear effect, and
    indirect profiles,
    and sizes of drift. Small effects get no share of their own, as they could pass for flat."""

    weights: np.ndarray
    rising: float

    @classmethod
    def fitted(cls, scores: Scores, rising: float) -> Self:
        """By EM."""
        likelihood = softmax(_by_kind(scores, rising), axis=1)
        prior = np.zeros(likelihood.shape[1])
        prior[0], prior[-len(SIZES) :] = _PRIOR_TARGETS, 1
        weights = (prior + 0.01) / np.sum(prior + 0.01)
        for _ in range(200):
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


def _unit(covariance: np.ndarray) -> np.ndarray:
    """Without the mean over samples, which is the gene's level, and at unit variance."""
    centred = covariance - covariance.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred / (np.mean(np.diag(centred)) + 1e-300)
