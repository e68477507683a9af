"""Which TFs to call when regulons overlap: each must stand on targets that no other called TF has."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from tfgp.genome.regulons import Enrichment, Regulon, RegulonTest

CALLED_FDR = 0.05


class Overlap:
    """`alone` has each TF's result on all of its targets."""

    def __init__(
        self, test: RegulonTest, regulons: list[Regulon], alone: dict[str, Enrichment], min_targets: int
    ) -> None:
        self._test, self._alone, self._min_targets = test, alone, min_targets
        by_score = sorted(regulons, key=lambda regulon: (-alone[regulon.tf].score, regulon.tf))
        self._regulons = {regulon.tf: regulon for regulon in by_score}
        self._p_values = {(r.tf, r.genes.tobytes()): alone[r.tf].p_value for r in regulons}

    def table(self) -> pd.DataFrame:
        """By TF: `fdr`; and `explained_by` for one that only the targets of called TFs make significant."""
        alone = pd.Series({tf: self._alone[tf].p_value for tf in self._regulons}, dtype=float)
        candidates = alone.index[_fdr(alone) <= CALLED_FDR].tolist()
        # Benjamini and Hochberg's threshold falls with the number of calls, so the selection is repeated.
        count = len(candidates)
        while True:
            called = self._selected(candidates, CALLED_FDR * count / max(len(alone), 1))
            if len(called) >= count:
                break
            count = len(called)
        p_values = pd.Series({tf: self._p_value(tf, called) for tf in candidates}, dtype=float)
        fdr = _fdr(p_values.reindex(alone.index).fillna(alone))
        lost = p_values.index[p_values > CALLED_FDR * len(candidates) / max(len(alone), 1)]
        explained = {tf: self._explaining(tf, called) for tf in lost}
        return pd.DataFrame({"fdr": fdr, "explained_by": pd.Series(explained, dtype=object)})

    def _selected(self, candidates: list[str], threshold: float) -> list[str]:
        """Stepwise: added from the strongest down, then checked against all the others from the weakest up."""
        called: list[str] = []
        for tf in candidates:
            if self._p_value(tf, called) <= threshold:
                called.append(tf)
        for tf in called[::-1]:
            if self._p_value(tf, called) > threshold:
                called.remove(tf)
        return called

    def _p_value(self, tf: str, others: Iterable[str]) -> float:
        """On the targets that the others lack. Leaving targets out never counts in a TF's favour."""
        taken = [self._regulons[other].genes for other in others if other != tf]
        own = self._regulons[tf].without(np.concatenate([np.empty(0, int), *taken]))
        if len(own.genes) < self._min_targets:
            return 1.0
        if (key := (tf, own.genes.tobytes())) not in self._p_values:
            self._p_values[key] = self._test.enrichment(own).p_value
        return max(self._p_values[key], self._alone[tf].p_value)

    def _explaining(self, tf: str, called: list[str]) -> str:
        """The called TF whose targets carry most of this one's change."""
        regulon, parts = self._regulons[tf], self._test.contributions(self._regulons[tf])
        shares = {other: parts[np.isin(regulon.genes, self._regulons[other].genes)].sum() for other in called}
        return max(shares, key=shares.__getitem__)


def _fdr(p_values: pd.Series) -> pd.Series:
    return pd.Series(false_discovery_control(p_values) if len(p_values) else [], p_values.index, float)
