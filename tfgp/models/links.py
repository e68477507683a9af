"""Which TF acts on which gene, from the `targets` and `tf` arguments."""

from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse, read_network
from tfgp.data.network import match_network
from tfgp.errors import InputError
from tfgp.models.motif import Motif
from tfgp.models.settings import Settings

MOST_TARGETS = 500
MOST_TFS = 12
_TABLE_ENDINGS = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".gmt"}


@dataclass(frozen=True, eq=False)
class Links:
    table: pd.DataFrame  # source, target, weight
    from_network: bool  # then the checks expect many targets not to respond; the model is the same
    dropped: int = 0  # listed targets that are absent from the data, or never expressed

    @property
    def tfs(self) -> list[str]:
        return self.table["source"].unique().tolist()

    @property
    def targets(self) -> list[str]:
        return self.table["target"].unique().tolist()


def find_links(data: TimeCourse, settings: Settings, motif: Motif) -> Links:
    tfs = [settings.tf] if isinstance(settings.tf, str) else settings.tf
    tfs = None if tfs is None else list(dict.fromkeys(map(str, tfs)))
    not_targets = data.select(genes=latent).genes if (latent := motif.latent_genes(tfs)) else []
    if _is_network(settings.targets):
        links = _from_network(data, read_network(settings.targets), tfs, not_targets)
    else:
        links = _from_names(data, settings.targets, tfs, not_targets)
    if links.table.empty:
        raise InputError("No target is left to fit. Name at least one expressed gene in `targets`.")
    if len(links.tfs) > MOST_TFS:
        raise InputError(
            f"The network has {len(links.tfs):,} TFs and the limit is {MOST_TFS}. Choose some with `tf`, "
            "or find the ones that change with `tfgp.screen`."
        )
    if len(links.targets) > MOST_TARGETS:
        raise InputError(
            f"The model would have {len(links.targets):,} target genes and the limit is {MOST_TARGETS}. "
            "Name the TF's known `targets`, or give a network and `tf`; `fit.rank` then scores all the others."
        )
    return links


def _is_network(targets: object) -> bool:
    if isinstance(targets, str):
        return PurePath(targets).suffix.lower() in _TABLE_ENDINGS
    return isinstance(targets, pd.DataFrame | PathLike)


def _from_names(data: TimeCourse, targets: object, tfs: list[str] | None, not_targets: list[str]) -> Links:
    if tfs is not None and len(tfs) != 1:
        raise InputError("Several TFs need a network table of source and target as `targets`.")
    # Sorted, so that the order of a file's rows changes nothing.
    genes = sorted(data.genes) if targets is None else data.select(genes=targets).genes  # type: ignore[arg-type]
    genes = [gene for gene in genes if gene not in not_targets]
    return Links(pd.DataFrame({"source": tfs[0] if tfs else "TF", "target": genes, "weight": 1.0}), False)


def _from_network(
    data: TimeCourse, network: pd.DataFrame, tfs: list[str] | None, not_targets: list[str]
) -> Links:
    table, absent = match_network(network, data, tfs)
    table = table[~table["target"].isin(not_targets)]
    values = data.matrix.loc[table["target"]]
    silent = ~(values.std(axis=1) > 0) | ((values.mean(axis=1) < 1) & (data.kind == "counts"))
    kept = table[~np.asarray(silent)].sort_values(["target", "source"])
    if lost := sorted(set(tfs or []) - set(kept["source"])):
        raise InputError(f"No target of {', '.join(lost)} is expressed in the data. Choose another `tf`.")
    dropped = absent + table["target"].nunique() - kept["target"].nunique()
    return Links(kept[["source", "target", "weight"]].reset_index(drop=True), True, dropped)
