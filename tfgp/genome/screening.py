"""Which TFs of a network change, which way and when. docs/genome-wide.md describes the method."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from tfgp.data import TimeCourse, read, read_network
from tfgp.data.network import match_network
from tfgp.errors import InputError
from tfgp.genome.batches import in_batches, split
from tfgp.genome.deconvolution import Deconvolver
from tfgp.genome.evidence import with_level
from tfgp.genome.profiles import Genome, averaging, prepare_genome
from tfgp.genome.regulons import Contest, Outcome, Regulon
from tfgp.models.offsets import offset_design
from tfgp.models.priors import Z95
from tfgp.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CALLED_FDR = 0.05
_LEAST_GENES = 20
_LEAST_TF_COUNT = 5.0
_LEAST_TF_SHARE = 0.01  # of the median gene's level, for normalised values
_TFS_PER_BATCH = 16


@dataclass(frozen=True, eq=False, repr=False)
class Screen:
    """`table` has a row for each TF, best first.

    Columns:
        score: how many times as far the regulon moves as matched random ones do; 0 if it is not tested.
        direction, peak_time, condition: of the largest change from the start.
        targets: how many are expressed in the data.
        fdr: by Benjamini and Hochberg, among the TFs that are tested; 1 for the others.
        expressed: whether the TF's own mRNA is; missing if the data cannot say.
        note: why a TF is not tested, or that its own mRNA is not in the data.
    """

    table: pd.DataFrame
    curves: pd.DataFrame
    logged: bool
    time_unit: str | None
    seed: int

    def activity(self, wide: bool = False) -> pd.DataFrame:
        """The mean change in the transcription of each TF's targets, beyond that of matched genes.

        It is a log2 fold change, or for Gaussian values a share of the level. The table has tf, condition,
        time, median, lower and upper (95%); or if `wide`, the median by TF and sampling time.
        """
        if not wide:
            return self.curves.drop(columns="sampled")
        sampled = self.curves[self.curves["sampled"]]
        columns = ["condition", "time"] if sampled["condition"].nunique() > 1 else "time"
        return sampled.pivot_table("median", "tf", columns, sort=False)

    def plot(self, top: int = 30) -> "Figure":
        """A heat map of the best TFs over time."""
        from tfgp.plots.genome import plot_screen

        return plot_screen(self, top, CALLED_FDR)

    def __repr__(self) -> str:
        table = self.table
        called, untested = table[table["fdr"] <= CALLED_FDR], table[table["score"] == 0]
        rising = int((called["direction"] == "up").sum())
        best = table.head(10).drop(columns="note").to_string(index=False, float_format="{:.3g}".format)
        return (
            f"Screen of {counted(len(table), 'TF')}, seed {self.seed}: {rising} rising and "
            f"{len(called) - rising} falling at {CALLED_FDR:.0%} FDR; {len(untested)} not tested (see `note`).\n{best}"
        )


def screen(
    data: Any,
    network: Any,
    client: Any = None,
    seed: int | None = None,
    progress: bool | None = None,
    min_targets: int = 3,
) -> Screen:
    """Test every TF of `network`, a table or file of source, target and optional signed weight.

    Args:
        data: the whole matrix, since regulons are compared with the other genes.
        client: a Dask client. By default this machine's cores do the work.
        seed: of the random regulons. One seed gives one result.
        min_targets: a TF with fewer expressed targets is not tested.
    """
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"`seed` must be a whole number from 0 up, not {seed!r}.")
    if not (isinstance(min_targets, Integral) and min_targets >= 2):
        raise InputError(f"`min_targets` must be a whole number from 2 up, not {min_targets!r}.")
    data, network = read(data), read_network(network)
    seed = int(np.random.default_rng().integers(2**31) if seed is None else seed)
    links = match_network(network, data)[0]
    offsets = offset_design(data, data.conditions[1:], None)
    effects = offsets.matrix.to_numpy(float) * offsets.prior_sd
    genome = prepare_genome(data, effects)
    _check_enough(data, genome)

    rows = np.flatnonzero(genome.measured)
    rows = rows[np.lexsort([genome.genes[rows], genome.level[rows]])]
    deconvolver = Deconvolver.for_samples(data.samples, with_level(effects))
    curves = np.vstack(in_batches(deconvolver, genome.profiles.batches(rows), "Genes", client, progress))

    links = links.assign(row=genome.genes[rows].get_indexer(links["target"]))
    links = links.query("row >= 0 and weight != 0")
    regulons = _regulons(links, min_targets)
    loadings = _loadings(genome.profiles.values[rows], data)
    sampled = deconvolver.points["sampled"].to_numpy()
    contest = Contest.among(curves, loadings, regulons, deconvolver.features, sampled, seed)
    batches = in_batches(contest, split(regulons, _TFS_PER_BATCH), "TFs", client, progress)
    outcomes = {tf: outcome for batch in batches for tf, outcome in batch.items()}

    tfs = pd.Index(network["source"].unique(), name="tf")
    targets = links["source"].value_counts().reindex(tfs, fill_value=0)
    facts = pd.DataFrame({"targets": targets, "expressed": _expressed(data, tfs)})
    table = _table(facts, outcomes, deconvolver.points)
    activity = _activity(table["tf"], outcomes, deconvolver.points, 1 / np.log(2) if genome.logged else 1.0)
    return Screen(table, activity, genome.logged, data.time_unit, seed)


def _check_enough(data: TimeCourse, genome: Genome) -> None:
    if (times := data.samples["time"].nunique()) < 3:
        raise InputError(f"Too few times: the data have {times}, and a time course needs at least 3.")
    if genome.measured.sum() < _LEAST_GENES:
        raise InputError(
            f"The data have {counted(int(genome.measured.sum()), 'expressed gene')}, and a screen compares each "
            "regulon with the rest of the genome. Give the whole matrix, or fit these genes with tfgp.Linear."
        )


def _regulons(links: pd.DataFrame, min_targets: int) -> list[Regulon]:
    return [
        Regulon(str(tf), own["row"].to_numpy(), own["weight"].to_numpy(float))
        for tf, own in links.sort_values("row").groupby("source")
        if len(own) >= min_targets
    ]


def _loadings(values: np.ndarray, data: TimeCourse) -> np.ndarray:
    """Genes × technical factors, from the differences between replicates alone, which hold no response."""
    factors = data.factors.to_numpy(float)
    return values @ np.linalg.pinv(factors - averaging(data.samples, ["condition", "time"]) @ factors).T


def _expressed(data: TimeCourse, tfs: pd.Index) -> pd.Series:
    """Whether each TF's mRNA is there in some condition at some time."""
    values = data.matrix / data.samples["size_factor"]
    own = values.reindex(tfs)
    highest = own.T.groupby(data.samples["condition"]).mean().max()
    if data.kind == "gaussian":  # such values have no true zero, but a gene of nothing but zeros is silent
        enough = own.abs().max(axis=1) > 0
    elif data.kind == "counts":
        enough = highest >= _LEAST_TF_COUNT
    else:
        level = values.mean(axis=1)
        enough = highest >= _LEAST_TF_SHARE * level[level > 0].median()
    return enough.astype("boolean").mask(highest.isna())


def _table(facts: pd.DataFrame, outcomes: dict[str, Outcome | str], points: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for tf, targets, expressed in facts.itertuples():
        row = {"tf": tf, "score": 0.0, "direction": None, "peak_time": np.nan, "condition": None}
        row |= {"targets": targets, "fdr": np.nan, "expressed": expressed}
        outcome = outcomes.get(tf, f"too few targets: {targets} expressed")
        if isinstance(outcome, str):
            rows.append(row | {"note": outcome})
            continue
        peak = np.abs(outcome.activity).argmax()
        row |= {"direction": "up" if outcome.activity[peak] > 0 else "down"}
        row |= {"peak_time": points["time"][peak], "condition": points["condition"][peak]}
        if expressed is pd.NA or expressed:
            note = "its own mRNA is not in the data" if expressed is pd.NA else ""
            rows.append(row | {"score": outcome.score, "fdr": outcome.p_value, "note": note})
        else:
            rows.append(row | {"note": f"not expressed; its targets alone would score {outcome.score:.1f}"})
    table = pd.DataFrame(rows).astype({"expressed": "boolean"})
    tested = table["fdr"].notna()
    table.loc[tested, "fdr"] = false_discovery_control(table["fdr"][tested])
    return table.fillna({"fdr": 1.0}).sort_values(["score", "tf"], ascending=[False, True], ignore_index=True)


def _activity(
    tfs: pd.Series, outcomes: dict[str, Outcome | str], points: pd.DataFrame, scale: float
) -> pd.DataFrame:
    found = {tf: outcome for tf in tfs if isinstance(outcome := outcomes.get(tf), Outcome)}
    median = scale * np.ravel([outcome.activity for outcome in found.values()])
    reach = scale * Z95 * np.ravel([outcome.error for outcome in found.values()])
    index = pd.DataFrame({"tf": list(found)}).merge(points, how="cross")
    return index.assign(median=median, lower=median - reach, upper=median + reach)
