"""The screen's table, from each TF's test and fit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.genome.changes import Changes
from tfgp.genome.comparison import Comparison
from tfgp.genome.overlap import CALLED_FDR
from tfgp.genome.regulon_fit import RegulonFit
from tfgp.genome.regulons import Enrichment, Regulon, RegulonTest

TIMES = [f"{name}{end}" for name in ("onset", "peak_time") for end in ("", "_lower", "_upper")]
COLUMNS = [
    *("tf", "score", "direction", "effect", *TIMES, "condition"),
    *("targets", "fdr", "explained_by", "expressed", "note"),
]
NOT_TIMED = "the model's curve does not show this change"
NOT_FITTED = "its fit failed"
# Among hundreds of listed targets, many follow something else, and the model bends the curve to suit them.
LEADING_TARGETS = 25
_LEAST_TF_COUNT = 5.0
_LEAST_TF_SHARE = 0.01  # of the median gene's level, for normalised values


class LargestChange(NamedTuple):
    """Where a regulon is furthest from matched genes."""

    direction: str
    condition: str
    effect: float  # the targets' signed mean there; for a rhythm, less that at its trough
    by_target: np.ndarray

    @classmethod
    def of(cls, regulon: Regulon, test: RegulonTest, changes: Changes, is_rhythm: bool) -> "LargestChange":
        excess, conditions = regulon.mean(test.changes), changes.table.columns.get_level_values("condition")
        point, values = np.abs(excess).argmax(), changes.table.to_numpy()[regulon.genes]
        direction, by_target = "up" if excess[point] > 0 else "down", values[:, point]
        if is_rhythm:
            own = np.where(conditions == conditions[point], excess, np.nan)
            direction, by_target = "rhythmic", values[:, np.nanargmax(own)] - values[:, np.nanargmin(own)]
        effect = regulon.weights @ by_target / np.abs(regulon.weights).sum()
        return cls(direction, conditions[point], float(effect), by_target)


def expressed_tfs(data: TimeCourse, tfs: pd.Index) -> pd.Series:
    """Whether each TF's mRNA is there in some condition; missing if the data cannot say."""
    values = data.matrix / data.samples["size_factor"]
    own = values.reindex(data.find_genes(tfs.to_series())).set_axis(tfs)
    highest = own.T.groupby(data.samples["condition"]).mean().max()
    if data.kind == "gaussian":  # such values have no true zero, but a gene of nothing but zeros is silent
        enough = own.abs().max(axis=1) > 0
    elif data.kind == "counts":
        enough = highest >= _LEAST_TF_COUNT
    else:
        level = values.mean(axis=1)
        enough = highest >= _LEAST_TF_SHARE * level[level > 0].median()
    return enough.astype("boolean").mask(highest.isna())


def table_of_calls(
    facts: pd.DataFrame, alone: Mapping[str, Enrichment], largest: Mapping[str, LargestChange]
) -> pd.DataFrame:
    """`facts` has `targets` and `expressed` for every TF, and `fdr` and `explained_by` for those tested."""
    rows = []
    for tf, own in facts.to_dict("index").items():
        row = {"tf": tf, "score": 0.0, **own, "note": ""}
        if tf not in alone:
            rows.append(row | {"note": f"too few targets: {own['targets']} expressed"})
            continue
        row |= {name: getattr(largest[tf], name) for name in ("direction", "condition", "effect")}
        if np.isnan(own["fdr"]):
            row["note"] = f"not expressed; its targets alone would score {alone[tf].score:.1f}"
        else:
            row["score"] = alone[tf].score
            row["note"] = "its own mRNA is not in the data" if pd.isna(own["expressed"]) else ""
        rows.append(row)
    table = pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"expressed": "boolean"})
    # The called TFs come first, and those that were not tested last.
    table["group"] = np.where(table["fdr"].isna(), 2, table["fdr"] > CALLED_FDR)
    table = table.sort_values(["group", "score", "tf"], ascending=[True, False, True], ignore_index=True)
    return table.drop(columns="group").fillna({"fdr": 1.0})


def table_of_targets(
    regulons: list[Regulon], test: RegulonTest, largest: Mapping[str, LargestChange], genes: pd.Index
) -> pd.DataFrame:
    """Each regulon's targets, in order of their part in its score."""
    rows, names = [], genes.to_numpy()
    for tf, own, weights in regulons:
        order = np.argsort(-test.contributions(Regulon(tf, own, weights)), kind="stable")
        links = zip(names[own[order]], weights[order], largest[tf].by_target[order], strict=True)
        rows += [(tf, *link, place < LEADING_TARGETS) for place, link in enumerate(links)]
    return pd.DataFrame(rows, columns=["tf", "target", "weight", "effect", "leading"])


def with_times(
    table: pd.DataFrame, fits: Mapping[str, RegulonFit | str], comparison: Comparison
) -> pd.DataFrame:
    table = table.set_index("tf")
    for tf, fit in fits.items():
        if isinstance(fit, str):
            note = f"{NOT_FITTED}: {fit}"
        else:
            times = fit.times[comparison.conditions.index(table["condition"][tf])].ravel()
            table.loc[tf, TIMES] = times
            note = NOT_TIMED if np.isnan(times).all() else ""
        table.loc[tf, "note"] = "; ".join(filter(None, [note, table["note"][tf]]))
    return table.reset_index()
