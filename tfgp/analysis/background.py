"""What genes do when this TF does not drive them, learnt from the genome without any labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from tfgp.analysis.batches import in_batches
from tfgp.analysis.evidence import SIZES, leading_factor
from tfgp.analysis.profiles import Profiles
from tfgp.analysis.scoring import Scorer, Scores, log_bayes_factor

_ROUNDS = 3
_PILOT_GENES = 1200
_MOST_CURVES = 24
_MOST_LEARNT = (
    0.75  # the rest of the drift's covariance stays generic, for the rare gene that is like no other
)
_GENES_TO_LEARN_HALF = 30
_UNCERTAINTY_SHARE = 0.1
_PRIOR_TARGETS = 0.5  # in genes, beside one for each size of drift


def generic_drift(samples: pd.DataFrame) -> np.ndarray:
    """Slow and fast smooth change, in each condition alone or in all alike. Replicates share it."""
    times, condition = samples["time"].to_numpy(float), samples["condition"].to_numpy(object)
    apart = (times[:, None] - times) / max(np.ptp(times), 1e-300)
    smooth = 2 * np.exp(-((apart / 0.7) ** 2)) + 0.5 * np.exp(-((apart / 0.2) ** 2))
    return _unit(smooth * (0.5 + (condition[:, None] == condition)))


def drift_factor(drift: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """The activity's uncertainty shares the drift's covariance, so one eigendecomposition serves both."""
    return leading_factor(_unit(drift + _UNCERTAINTY_SHARE * _unit(uncertainty)), _MOST_CURVES)


def learn(
    scorer: Scorer,
    profiles: Profiles,
    genes: np.ndarray,
    rising: float,
    generic: np.ndarray,
    uncertainty: np.ndarray,
) -> Scorer:
    """Fit the shapes and sizes of drift to a sample of `genes`, each as far as it is not a target."""
    if not len(genes):
        return scorer
    # Chosen by value, so that the order of the genes changes nothing.
    genes = genes[np.argsort(np.sum(profiles.values[genes] ** 2, axis=1), kind="stable")]
    pilot = genes[np.linspace(0, len(genes) - 1, min(len(genes), _PILOT_GENES)).astype(int)]
    for done in range(_ROUNDS):
        scores = Scores.joined(in_batches(scorer, profiles.batches(pilot, 300), "", None, False))
        share, size_prior = shares(scores, rising)
        # At first every gene counts, so that a common pattern is not taken for the TF's merely by resembling it.
        undriven = false_probability(scores, rising, share, size_prior) if done else np.ones(len(pilot))
        curves = scores.drift @ scorer.drift.T
        learnt = (curves.T * undriven) @ curves
        count = np.trace(learnt) / len(learnt)
        trust = _MOST_LEARNT * count / (count + _GENES_TO_LEARN_HALF)
        drift = drift_factor(trust * _unit(learnt) + (1 - trust) * generic, uncertainty)
        scorer = replace(scorer, drift=drift, size_prior=size_prior)
    return scorer


def shares(scores: Scores, rising: float) -> tuple[float, np.ndarray]:
    """The share of targets, and among the other genes that of each size of drift, by EM."""
    driven = logsumexp(scores.driven + np.log([1 - rising, rising]), axis=1)
    likelihood = softmax(np.column_stack([driven, scores.undriven]), axis=1)
    prior = np.append(_PRIOR_TARGETS, np.ones(len(SIZES)))
    weights = prior / prior.sum()
    for _ in range(200):
        weights = weights * (likelihood.T @ (1 / (likelihood @ weights))) + prior
        weights /= weights.sum()
    return float(weights[0]), weights[1:] / weights[1:].sum()


def false_probability(
    scores: Scores, rising: np.ndarray | float, share: float, size_prior: np.ndarray
) -> np.ndarray:
    """Each gene's posterior probability of not being a target."""
    log_odds = logsumexp(log_bayes_factor(scores, rising, size_prior), axis=1) + np.log(share / (1 - share))
    return np.exp(-np.logaddexp(0, log_odds))


def _unit(covariance: np.ndarray) -> np.ndarray:
    """Without the mean over samples, which is the gene's level, and at unit variance."""
    centred = covariance - covariance.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred / (np.mean(np.diag(centred)) + 1e-300)
