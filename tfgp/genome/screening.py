"""Which TFs of a network change, which way and when. docs/genome-wide.md describes the method."""

import zlib
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tfgp.data import read, read_network
from tfgp.data.network import match_network
from tfgp.errors import InputError
from tfgp.genome.batches import in_batches, split
from tfgp.genome.changes import fold_changes
from tfgp.genome.comparison import Comparison
from tfgp.genome.overlap import CALLED_FDR, Overlap
from tfgp.genome.regulon_fit import RegulonFit, RegulonTask, fit_regulon
from tfgp.genome.regulons import Regulon, RegulonTest
from tfgp.genome.screen_result import ScreenResult
from tfgp.genome.screen_table import (
    LargestChange,
    expressed_tfs,
    table_of_calls,
    table_of_targets,
    with_times,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TFS_PER_BATCH = 16


class Screen(ScreenResult):
    """What `screen` returns. Pictures and pages load on first use, since Matplotlib is slow to import."""

    def plot(self, top: int = 30) -> "Figure":
        """A heat map of the best TFs that were fitted, over time."""
        from tfgp.plots.screen import plot_screen

        return plot_screen(self, top)

    def report(self, path: str | PathLike) -> Path:
        """Write one HTML file that opens offline."""
        from tfgp.report.screen import write_screen_report

        return write_screen_report(self, path)


def screen(
    data: Any,
    network: Any,
    client: Any = None,
    seed: int | None = None,
    progress: bool | None = None,
    min_targets: int = 3,
    *,
    contrast: tuple[str, str] | None = None,
    period: float | None = None,
    start: float | None = None,
    reference: str | None = None,
    top: int = 5,
) -> Screen:
    """Test every TF of `network`, a table or file of source, target and optional signed weight.

    Args:
        data: the whole matrix, since regulons are compared with the other genes.
        client: a Dask client. By default this machine's cores do the work.
        seed: one seed gives one result.
        min_targets: a TF with fewer expressed targets is not tested.
        contrast: (treated, control), to test their difference. By default each condition is compared with its start.
        period, start, reference: as for a model.
        top: the model is fitted to every called TF, and to the first so many of the table even if they are not.

    Returns:
        A `Screen`, with `table`, `activity()`, `order()`, `plot()` and `report(path)`.
    """
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    for name, value, least in [("seed", seed, 0), ("min_targets", min_targets, 2), ("top", top, 0)]:
        if not (isinstance(value, Integral) and value >= least):
            raise InputError(f"`{name}` must be a whole number from {least} up, not {value!r}.")
    data, network = read(data), read_network(network)
    links = match_network(network, data)[0]
    comparison = Comparison.checked(data, contrast, period=period, start=start, reference=reference)
    changes = fold_changes(comparison)
    genes, tfs = changes.table.index, pd.Index(network["source"].unique(), name="tf")
    links = links.assign(row=genes.get_indexer(links["target"])).query("row >= 0 and weight != 0")
    regulons = _regulons(links, min_targets)

    test = RegulonTest.among(changes, list(regulons.values()), int(seed))
    batches = in_batches(test, split(list(regulons.values()), _TFS_PER_BATCH), "Testing", client, progress)
    alone = {tf: result for batch in batches for tf, result in batch.items()}
    expressed = expressed_tfs(comparison.data, tfs)
    tested = [regulon for tf, regulon in regulons.items() if expressed.fillna(True)[tf]]
    counts = links["source"].value_counts().reindex(tfs, fill_value=0)
    facts = pd.DataFrame({"targets": counts, "expressed": expressed})
    largest = {tf: LargestChange.of(own, test, changes, comparison.is_rhythm) for tf, own in regulons.items()}
    table = table_of_calls(facts.join(Overlap(test, tested, alone, min_targets).table()), alone, largest)

    chosen = table[(table["fdr"] <= CALLED_FDR) | (table.index < min(top, len(tested)))]["tf"]
    targets = table_of_targets(tested, test, largest, genes)
    tasks = [_task(targets, tf, largest[tf], comparison, int(seed)) for tf in chosen]
    # A fit is many small steps under the interpreter's lock, so threads would not speed it up.
    found = in_batches(fit_regulon, tasks, "Fitting", client, progress, threads=False)
    fits = dict(zip(chosen, found, strict=True))
    fitted = {tf: fit for tf, fit in fits.items() if isinstance(fit, RegulonFit)}
    return Screen(with_times(table, fits, comparison), targets, fitted, comparison, int(seed))


def _regulons(links: pd.DataFrame, min_targets: int) -> dict[str, Regulon]:
    return {
        str(tf): Regulon(str(tf), own["row"].to_numpy(), own["weight"].to_numpy(float))
        for tf, own in links.sort_values("row").groupby("source")
        if len(own) >= min_targets
    }


def _task(
    targets: pd.DataFrame, tf: str, largest: LargestChange, comparison: Comparison, seed: int
) -> RegulonTask:
    links = targets[(targets["tf"] == tf) & targets["leading"]].rename(columns={"tf": "source"})
    return RegulonTask(
        comparison.data.select(genes=links["target"]),
        replace(comparison.settings, targets=links[["source", "target", "weight"]]),
        comparison.contrast,
        comparison.conditions,
        -1.0 if largest.direction == "down" else 1.0,
        zlib.crc32(tf.encode(), seed % 2**32),
    )
