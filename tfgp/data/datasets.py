"""Public time courses. Each is downloaded on first use, unless the folder TFGP_DATA holds its files."""

import csv
import gzip
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tfgp.data import downloads
from tfgp.data.reading import read
from tfgp.data.timecourse import TimeCourse


def p53() -> TimeCourse:
    """Five p53 targets after irradiation: 7 times in hours, 3 replicates, known sd.

    Microarrays by Barenco et al. (2006), as processed by Gao et al. (2008).
    """
    file = _matlab(downloads.P53)
    genes = ["DDB2", "BIK", "TNFRSF10B", "CDKN1A", "SESN1"]
    return _time_course(genes, file["times"], "h", np.stack(file["y"]), np.stack(file["yvar"]))


def p53_fifty_genes() -> TimeCourse:
    """Fifty unnamed genes, G1 to G50, from the experiment of `p53()`, as in the gpsamp toolbox."""
    file = _matlab(downloads.P53_FIFTY_GENES)
    genes = [f"G{number + 1}" for number in range(len(file["Genes"]))]
    return _time_course(genes, file["TimesG"], "h", file["Genes"].T, file["GenesVars"].T)


def lexa() -> TimeCourse:
    """Fourteen targets of the repressor LexA in E. coli after UV: 6 times in minutes (Khanin et al. 2006)."""
    file = _matlab(downloads.LEXA)
    return _time_course(file["rawExp"]["genes"], file["times"], "min", file["rawExp"]["data"][None])


def mef2() -> TimeCourse:
    """Mef2 and six targets in Drosophila embryos: 12 times in hours, 3 replicates, known sd.

    Microarrays by Tomancak et al. (2002); targets from Sandmann et al. (2006).
    """
    file = _matlab(downloads.MEF2)
    symbols = {"FBgn0011656": "Mef2", "FBgn0011286": "RyR", "FBgn0003870": "ttk"}
    genes = [symbols.get(gene, gene) for gene in file["genes"]]
    return _time_course(genes, file["times"], "h", np.stack(file["y"]), np.stack(file["yvar"]))


def mcf7() -> TimeCourse:
    """RNA-seq counts of irradiated MCF-7 cells up to 12 h, by gene symbol, in 2 replicates.

    The conditions are IR, p53sh (p53 knocked down) and IR_Nutlin. Sample GSM2671258 is of another cell type
    and is left out. By Hafner et al. (2017), GEO GSE100099; counts by NCBI; symbols from annotables.
    """
    samples = _mcf7_samples().drop("GSM2671258")
    counts = pd.read_csv(downloads.MCF7_COUNTS.fetch(), sep="\t", index_col=0)[samples.index]
    data = read(counts.groupby(_symbols()).sum(), samples, values="counts", time_unit="h")
    return replace(data, notes=("Sample GSM2671258 is not MCF-7 and was left out.", *data.notes))


def mcf7_half_lives() -> pd.Series:
    """Measured mRNA half-lives in MCF-7, in hours, by symbol: the geometric mean of GSE49831's replicates."""
    minutes = pd.read_csv(downloads.MCF7_HALF_LIVES.fetch(), sep=" ", keep_default_na=False)
    return np.exp(np.log(minutes / 60).mean(axis=1)).rename("half_life").rename_axis("gene")


def _mcf7_samples() -> pd.DataFrame:
    with gzip.open(downloads.MCF7_TITLES.fetch(), "rt", encoding="utf-8") as file:
        fields = {row[0]: row[1:] for row in csv.reader(file, delimiter="\t") if row}
    titles = pd.Series(fields["!Sample_title"], fields["!Sample_geo_accession"])
    samples = titles.str.extract(r"^RNA-Seq, t=(?P<time>\d+) h.*rep(?P<replicate>[12])").dropna().astype(int)
    samples["condition"] = "IR"
    samples.loc[titles.str.contains("p53sh"), "condition"] = "p53sh"
    # The second untreated sample of each replicate opens a Nutlin series, to judge by its accession.
    samples.loc[titles.str.contains(r"Nutlin|rep\d_2$"), "condition"] = "IR_Nutlin"
    return samples[samples["time"] <= 12]


@cache  # reading R's format takes seconds
def _symbols() -> pd.Series:
    """The first symbol of each Entrez ID."""
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # a tibble is read as a plain data frame
        genes = rdata.read_rda(downloads.GENE_SYMBOLS.fetch())["grch38"].dropna(subset=["entrez", "symbol"])
    return genes[genes["symbol"] != ""].drop_duplicates("entrez").set_index("entrez")["symbol"]


def _matlab(file: downloads.PublicFile) -> dict[str, Any]:
    from scipy.io import loadmat

    return loadmat(file.fetch(), simplify_cells=True)


def _time_course(
    genes: Sequence[str],
    times: np.ndarray,
    unit: str,
    values: np.ndarray,
    variances: np.ndarray | None = None,
) -> TimeCourse:
    """From arrays of replicates × times × genes."""
    levels = [range(1, len(values) + 1), times.astype(float), genes]
    table = pd.MultiIndex.from_product(levels, names=["replicate", "time", "gene"]).to_frame(index=False)
    table["value"] = values.ravel()
    if variances is not None:
        table["sd"] = np.sqrt(variances.ravel())
    return read(table, values="gaussian", time_unit=unit)
