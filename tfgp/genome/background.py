"""What genes do when this TF does not drive them, learnt from the genome without any labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tfgp.genome.batches import in_batches
from tfgp.genome.evidence import leading_factor, with_level
from tfgp.genome.mixture import Mixture
from tfgp.genome.profiles import Profiles
from tfgp.genome.scoring import Scorer, Scores

_ROUNDS = 5
_PILOT_GENES = 2400
_PILOT_BATCH = 300
_MOST_CURVES = 24
_MOST_LEARNT = 0.85  # the rest of the drift stays generic, for the rare gene that is like no other
_GENES_TO_LEARN_HALF = 30
_UNCERTAINTY_SHARE = 0.1
_MORE_EFFECTS = 4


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
    offset_count: int  # how many of the nuisances are the level and offsets; the others stay as they are
    rising: float  # the prior probability that a target rises

    def learn(self, scorer: Scorer, profiles: Profiles, genes: np.ndarray) -> Scorer:
        """Fit drift and offsets to a sample of `genes`, each as far as it is not a target."""
        if not len(genes):
            return scorer
        # Chosen by value, so that the order of the genes changes nothing.
        genes = genes[np.argsort(np.sum(profiles.values**2, axis=1)[genes], kind="stable")]
        pilot = genes[np.linspace(0, len(genes) - 1, min(len(genes), _PILOT_GENES)).astype(int)]
        stated, kept = np.hsplit(scorer.nuisances[:, 1:], [self.offset_count - 1])
        batches = profiles.batches(pilot, _PILOT_BATCH)
        for done in range(_ROUNDS):
            scores = Scores.joined(in_batches(scorer, batches, "Background", client=None, progress=False))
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


def _unit(covariance: np.ndarray) -> np.ndarray:
    """Without the mean over samples, which is the gene's level, and at unit variance."""
    centred = covariance - covariance.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred / (np.mean(np.diag(centred)) + 1e-300)
