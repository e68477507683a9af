"""Does a TF's regulon move more than random genes of the same number, signs and expression?"""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from tfgp.genome.changes import Changes

_STRATA, _GENES_PER_STRATUM = 10, 300
_SATURATION = 3.0  # a gene counts for at most so many times the median gene's change
_CENTRING_STEPS = 5
_TFS_FOR_HALF = 10  # with so many TFs, half of the random genes are the network's targets
_MOST_NUMBERS = 1_000_000
_CLEARLY_NULL = 200  # random regulons that match the real one, after which more would change nothing


class Regulon(NamedTuple):
    tf: str
    genes: np.ndarray  # rows of the table of changes
    weights: np.ndarray

    def without(self, genes: np.ndarray) -> "Regulon":
        kept = ~np.isin(self.genes, genes)
        return Regulon(self.tf, self.genes[kept], self.weights[kept])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The signed, weighted mean of its rows of `values`."""
        return self.weights @ values[self.genes] / np.abs(self.weights).sum()


class Enrichment(NamedTuple):
    score: float  # how much further than random regulons it moves, in their SDs
    p_value: float


@dataclass(frozen=True, eq=False)
class RegulonTest:
    """The statistic is how far a regulon's mean change lies from that of random ones, over conditions and times."""

    changes: np.ndarray  # (genes, points), less what is usual for a gene of its kind
    stratum: np.ndarray  # of expression
    pool: np.ndarray  # the genes that random regulons draw on, with repeats, in order of stratum
    draws: int
    seed: int

    @classmethod
    def among(cls, genome: Changes, regulons: list[Regulon], seed: int) -> Self:
        changes, count = genome.table.to_numpy(), len(genome.table)
        # One gene must not carry a regulon.
        squares = np.mean(changes**2, axis=1, keepdims=True)
        changes = changes / np.sqrt(squares + _SATURATION**2 * np.median(squares) + 1e-300)
        # A gene's own offsets leave a trace of the factors, which a whole regulon can add up.
        loadings = genome.loadings - genome.loadings.mean(axis=0)
        changes -= loadings @ np.linalg.lstsq(loadings, changes)[0]
        stratum = np.arange(count) * np.clip(count // _GENES_PER_STRATUM, 1, _STRATA) // count
        changes -= np.array([_usual(changes[stratum == own]) for own in range(stratum[-1] + 1)])[stratum]
        # Genes that databases list often are more responsive than the rest, so they are drawn as often.
        listed = np.zeros(count)
        for regulon in regulons:
            listed[regulon.genes] += 1
        extra = min(len(regulons) / _TFS_FOR_HALF, 15) * count / max(listed.sum(), 1)
        pool = np.arange(count, dtype=np.int32).repeat(1 + np.rint(extra * listed).astype(int))
        # Enough random regulons for a single TF to pass the correction for all of them.
        return cls(np.ascontiguousarray(changes), stratum, pool, max(4000, 100 * len(regulons)), seed)

    def __call__(self, regulons: list[Regulon]) -> dict[str, Enrichment]:
        return {regulon.tf: self.enrichment(regulon) for regulon in regulons}

    def enrichment(self, regulon: Regulon) -> Enrichment:
        # It must differ from the usual gene too, or genes that do nothing would stand out where many respond.
        mean, expected = regulon.mean(self.changes), self._expected(regulon)
        length = float(min(np.linalg.norm(mean - expected), np.linalg.norm(mean)))
        null = self._random_lengths(regulon, expected, length)
        p_value = (1 + np.sum(null >= length)) / (1 + len(null))
        return Enrichment(float((length - null.mean()) / (null.std() + 1e-300)), float(p_value))

    def contributions(self, regulon: Regulon) -> np.ndarray:
        """Each target's part in the statistic."""
        return regulon.weights * (self.changes[regulon.genes] @ regulon.mean(self.changes))

    def _random_lengths(self, regulon: Regulon, expected: np.ndarray, length: float) -> np.ndarray:
        # Seeded by the TF's name, so that neither the batches nor the other TFs change its result.
        rng = np.random.default_rng([self.seed, zlib.crc32(regulon.tf.encode())])
        own, size = self.stratum[regulon.genes], len(regulon.genes)
        first, end = self._bounds[own], self._bounds[own + 1]
        count = int(np.clip(_MOST_NUMBERS // size, 1, 2000))
        weights = np.tile(regulon.weights / np.abs(regulon.weights).sum(), count)
        lengths = np.empty(0)
        while len(lengths) < self.draws and np.sum(lengths >= length) < _CLEARLY_NULL:
            genes = self.pool[first + (rng.random((count, size)) * (end - first)).astype(int)]
            entries = weights, genes.ravel(), np.arange(count + 1) * size
            means = csr_array(entries, shape=(count, len(self.changes))) @ self.changes
            lengths = np.append(lengths, np.linalg.norm(means - expected, axis=1))
        return lengths

    def _expected(self, regulon: Regulon) -> np.ndarray:
        """The mean of its random regulons."""
        return regulon._replace(genes=self.stratum[regulon.genes]).mean(self._pool_means)

    @cached_property
    def _pool_means(self) -> np.ndarray:
        return np.array(
            [self.changes[genes].mean(axis=0) for genes in np.split(self.pool, self._bounds[1:-1])]
        )

    @cached_property
    def _bounds(self) -> np.ndarray:
        """Where each stratum begins in the pool."""
        return np.searchsorted(self.stratum[self.pool], np.arange(self.stratum[-1] + 2))


def _usual(changes: np.ndarray) -> np.ndarray:
    """The mean of the half of the genes that lie closest to it.

    A mean or median of all would turn one TF's response into the opposite for all the others.
    """
    centre = np.median(changes, axis=0)
    for _ in range(_CENTRING_STEPS):
        distance = np.linalg.norm(changes - centre, axis=1)
        centre = changes[distance <= np.median(distance)].mean(axis=0)
    return centre
