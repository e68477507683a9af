"""Does a TF's regulon move more than random genes of the same number, signs and expression?"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tfgp.genome.profiles import strata

_STRATA, _GENES_PER_STRATUM = 10, 300
_CAP = 0.5  # no gene's curve counts for more than this RMS, so that one gene cannot carry a regulon
_TFS_FOR_HALF = 10  # with so many TFs, half of the random genes are the network's targets
_MOST_NUMBERS = 1_000_000
_CLEARLY_NULL = 200  # random regulons that match the real one, after which more would change nothing


class Regulon(NamedTuple):
    tf: str
    genes: np.ndarray  # rows of `Contest.curves`
    weights: np.ndarray


class Outcome(NamedTuple):
    score: float
    p_value: float
    activity: np.ndarray  # by point
    error: np.ndarray  # its standard error


@dataclass(frozen=True, eq=False)
class Contest:
    """Judges regulons against random ones. A curve's motion is its mean square at the sampled points."""

    curves: np.ndarray  # (genes, features), less what is usual for a gene of its kind
    stratum: np.ndarray  # of expression
    pool: np.ndarray  # the genes that random regulons draw on, with repeats, in order of stratum
    features: np.ndarray  # (points, features)
    sampled: np.ndarray  # the points that the test looks at
    draws: int
    seed: int

    @classmethod
    def among(
        cls,
        curves: np.ndarray,
        loadings: np.ndarray,
        regulons: list[Regulon],
        features: np.ndarray,
        sampled: np.ndarray,
        seed: int,
    ) -> Self:
        """The genes come in order of expression. `loadings` are theirs on the technical factors."""
        motion = np.mean((curves @ features[sampled].T) ** 2, axis=1, keepdims=True)
        curves = curves / np.sqrt(1 + motion / _CAP**2)
        stratum = strata(np.arange(len(curves)), _STRATA, _GENES_PER_STRATUM)
        # A gene's own offsets leave a trace of the factors, which a whole regulon can add up.
        loadings = loadings - loadings.mean(axis=0)
        curves -= loadings @ np.linalg.lstsq(loadings, curves)[0]
        # The median, because a mean would turn one TF's response into the opposite for all the others.
        curves -= pd.DataFrame(curves).groupby(stratum).transform("median").to_numpy()
        # Genes that databases list often are more responsive than the rest, so they are drawn as often.
        listed = np.zeros(len(curves))
        for regulon in regulons:
            listed[regulon.genes] += 1
        extra = min(len(regulons) / _TFS_FOR_HALF, 15) * len(curves) / max(listed.sum(), 1)
        pool = np.arange(len(curves), dtype=np.int32).repeat(1 + np.rint(extra * listed).astype(int))
        # Enough random regulons for a single TF to pass the correction for all of them.
        return cls(curves, stratum, pool, features, sampled, max(4000, 100 * len(regulons)), seed)

    def __call__(self, regulons: list[Regulon]) -> dict[str, Outcome | str]:
        """Each TF's outcome, or what went wrong: one TF's failure must not lose the others."""
        outcomes: dict[str, Outcome | str] = {}
        for regulon in regulons:
            try:
                outcomes[regulon.tf] = self.judge(regulon)
            except Exception as error:
                outcomes[regulon.tf] = f"failed: {error}"
        return outcomes

    def judge(self, regulon: Regulon) -> Outcome:
        if not np.isfinite(regulon.weights).all():
            raise ValueError("a weight is not finite")
        weights = regulon.weights / np.abs(regulon.weights).sum()
        own = self.curves[regulon.genes] @ self.features.T
        activity = weights @ own
        scatter = np.abs(weights) @ (np.sign(weights)[:, None] * own - activity) ** 2
        concentration = weights @ weights
        error = np.sqrt(scatter * concentration / max(1 - concentration, 1e-12))
        motion = np.mean(activity[self.sampled] ** 2)
        null = self._random_motions(regulon, weights, motion)
        p_value = (1 + np.sum(null >= motion)) / (1 + len(null))
        return Outcome(float(np.sqrt(motion / (null.mean() + 1e-300))), float(p_value), activity, error)

    def _random_motions(self, regulon: Regulon, weights: np.ndarray, motion: float) -> np.ndarray:
        # Seeded by the TF's name, so that neither the batches nor the other TFs change its result.
        rng = np.random.default_rng([self.seed, zlib.crc32(regulon.tf.encode())])
        own = self.stratum[regulon.genes]
        first, end = np.searchsorted(self.stratum[self.pool], [own, own + 1])
        seen, size = self.features[self.sampled], len(weights)
        count = int(np.clip(_MOST_NUMBERS // size, 1, 2000))
        motions = np.empty(0)
        while len(motions) < self.draws and np.sum(motions >= motion) < _CLEARLY_NULL:
            genes = self.pool[first + (rng.random((count, size)) * (end - first)).astype(int)]
            entries = np.tile(weights, count), genes.ravel(), np.arange(count + 1) * size
            means = csr_array(entries, shape=(count, len(self.curves))) @ self.curves
            motions = np.append(motions, np.mean((means @ seen.T) ** 2, axis=1))
        return motions
