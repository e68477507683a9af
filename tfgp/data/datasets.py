"""Public time courses. Each is downloaded on first use, unless the folder TFGP_DATA holds its files."""

from collections.abc import Sequence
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
