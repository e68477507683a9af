"""Public data. Each set is downloaded on first use, unless the folder TFGP_DATA holds its files.

    mcf7             p53 after irradiation, by RNA-seq; with mcf7_half_lives
    nfkb             NF-κB under three ligands, by RNA-seq; with nfkb_measured and nfkb_nascent
    smad             Smad under TGF-β, by qPCR; with smad_measured
    liver            the circadian clock, by RNA-seq
    p53, lexa, mef2  the microarrays of Gao et al. (2008)

Each returns a `TimeCourse`, ready for a model. `network` gives TFs and their targets.
"""

import csv
import gzip
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tfgp.data import downloads
from tfgp.data.columns import without_versions
from tfgp.data.network import read_network
from tfgp.data.reading import read
from tfgp.data.timecourse import TimeCourse
from tfgp.errors import unknown_name
from tfgp.files import replacing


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
    data = read(
        counts.groupby(_symbols(downloads.HUMAN_GENES, "entrez")).sum(),
        samples,
        values="counts",
        time_unit="h",
    )
    return replace(data, notes=("Sample GSM2671258 is not MCF-7 and was left out.", *data.notes))


def mcf7_half_lives() -> pd.Series:
    """Measured mRNA half-lives in MCF-7, in hours, by symbol: the geometric mean of GSE49831's replicates."""
    minutes = pd.read_csv(downloads.MCF7_HALF_LIVES.fetch(), sep=" ", keep_default_na=False)
    return np.exp(np.log(minutes / 60).mean(axis=1)).rename("half_life").rename_axis("gene")


def nfkb() -> TimeCourse:
    """RPKM of 177 induced genes in mouse fibroblasts under LPS, TNF or IL1, up to 8 h, in 2 replicates.

    Some genes, such as Fos, follow other TFs than NF-κB. By Sen et al. (2020).
    """
    header = r"^X(?P<time>[\d.]+)\.ifnr(?P<condition>\.l|\.t|)\.(?P<replicate>\d)$"
    return _rpkm(downloads.NFKB_MRNA, header, {".l": "LPS", ".t": "TNF", "": "IL1"})


def nfkb_nascent() -> TimeCourse:
    """RPKM of chromatin-bound RNA for the cells and genes of `nfkb()`, under LPS or TNF."""
    header = r"^I_(?P<condition>[LT])_(?P<time>[\d.]+)$"
    chromatin = _rpkm(downloads.NFKB_CHROMATIN_RNA, header, {"L": "LPS", "T": "TNF"})
    return chromatin.select(genes=chromatin.matrix.index.intersection(nfkb().genes))


def nfkb_measured() -> pd.DataFrame:
    """Nuclear NF-κB by EMSA in the cells of `nfkb()`: condition, time in hours, and value."""
    emsa = pd.read_csv(downloads.NFKB_EMSA.fetch()).melt("Time", var_name="condition")
    return emsa.assign(time=emsa["Time"] / 60)[["condition", "time", "value"]]


def smad() -> TimeCourse:
    """Fold changes of 12 genes by qPCR, with TGFb and untreated, up to 10 h, in 3 replicates.

    Dnmt3a, Jun, Klf10, Ski, Skil, Smad7 and Sox4 rise. By Lucarelli et al. (2018), from the PEtab collection.
    """
    rows = _lucarelli("gene_expression")
    rows["gene"] = rows["observableId"].str.split("_").str[0]
    rows["condition"] = rows["simulationConditionId"].map(
        {"model1_data13": "TGFb", "model1_data9": "untreated"}
    )
    rows = rows.dropna(subset="condition").sort_values(["condition", "gene"], kind="stable")
    rows["replicate"] = rows.groupby(["gene", "condition", "time"]).cumcount() + 1
    table = rows[["gene", "condition", "replicate", "time", "value"]].round(4)
    return read(table, values="gaussian", time_unit="h")


def smad_measured() -> pd.DataFrame:
    """The mean percentage of Smad2 and Smad3 that is phosphorylated in `smad()`: condition, hours, value."""
    means = _lucarelli("^S23IP_ppS[23].*time_course").groupby("time", as_index=False)["value"].mean()
    return means.round(2).assign(condition="TGFb")[["condition", "time", "value"]]


def liver() -> TimeCourse:
    """RNA-seq counts of mouse liver every 4 h over a day, in 3 replicates, by symbol or else Ensembl ID.

    The conditions are HFD (high-fat diet) and NC (normal chow). GEO GSE108688, from compareRhythms.
    """
    counts = _r_object(downloads.LIVER).to_pandas()
    ids = counts.index.to_series()
    symbols = without_versions(ids).map(_symbols(downloads.MOUSE_GENES, "ensgene"))
    counts = counts.groupby(symbols.fillna(ids)).sum()
    samples = counts.columns.to_series().str.extract(r"(?P<condition>.+)_ZT(?P<time>\d+)_(?P<replicate>\d)")
    return read(counts[counts.any(axis=1)], samples, values="counts", time_unit="h")


def network(organism: str = "human") -> pd.DataFrame:
    """DoRothEA's signed regulons of confidence A to C, as source, target and weight, for human or mouse.

    By Garcia-Alonso et al. (2019).
    """
    files = {"human": downloads.DOROTHEA_HUMAN, "mouse": downloads.DOROTHEA_MOUSE}
    if organism not in files:
        raise unknown_name("organism", organism, files)
    files[organism].fetch()
    # Parsing R's format takes ten seconds, so the result is kept beside the downloads.
    saved = downloads.cache_folder() / f"dorothea_abc_{files[organism].sha256[:16]}.csv"
    if saved.is_file():
        return read_network(saved)
    edges = _r_object(files[organism]).query("confidence in ['A', 'B', 'C']")
    table = read_network(edges[["tf", "target", "mor"]])
    with suppress(OSError):  # the home folder may be full or read-only
        saved.parent.mkdir(parents=True, exist_ok=True)
        with replacing(saved) as draft:
            table.to_csv(draft, index=False)
    return table


def _rpkm(file: downloads.PublicFile, header: str, conditions: dict[str, str]) -> TimeCourse:
    """The columns that match `header`, whose groups describe the samples."""
    rpkm = pd.read_csv(file.fetch(), index_col=0).rename_axis("gene").round(4)
    samples = rpkm.columns.to_series().str.extract(header).dropna()
    samples["condition"] = samples["condition"].map(conditions)
    rows = rpkm.melt(var_name="column", ignore_index=False).join(samples, on="column", how="inner")
    return read(rows.drop(columns="column"), values="normalised", time_unit="h")


def _lucarelli(observables: str) -> pd.DataFrame:
    rows = pd.read_csv(downloads.SMAD.fetch(), sep="\t")
    rows = rows.assign(time=rows["time"] / 60, value=rows["measurement"])
    return rows[rows["observableId"].str.contains(observables)].copy()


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


def _symbols(file: downloads.PublicFile, ids: str) -> pd.Series:
    """The first symbol of each ID in a table of annotables."""
    genes = _r_object(file).dropna(subset=[ids, "symbol"])
    return genes[genes["symbol"] != ""].drop_duplicates(ids).set_index(ids)["symbol"]


@cache  # reading R's format takes seconds
def _r_object(file: downloads.PublicFile) -> Any:
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # a tibble is read as a plain data frame
        return rdata.read_rda(file.fetch())[file.name.removesuffix(".rda")]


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
