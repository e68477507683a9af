"""Which TF regulates which genes."""

from collections.abc import Iterable

import pandas as pd

from tfgp.data.genes import read_genes
from tfgp.data.table import Source, load_table
from tfgp.errors import InputError, known_names
from tfgp.wording import listed

_ID_STYLES = {"Ensembl IDs": r"ENS[A-Z]*\d+.*", "Entrez IDs": r"\d+", "FlyBase IDs": r"FBgn\d+"}


def read_network(source: Source) -> pd.DataFrame:
    """A table of source, target and weight, from a path or a DataFrame.

    A negative weight means repression. Without a weight column every weight is 1.
    """
    table = load_table(source, "network", as_text=True)
    sources, targets = (read_genes(table, table.require(role), []) for role in ("source", "target"))
    network = pd.DataFrame({"source": sources, "target": targets, "weight": 1.0})
    if (column := table.find("weight")) is not None:
        network["weight"] = table.numbers(column)
        if (missing := network["weight"].isna()).any():
            raise table.error(missing.idxmax(), column, "the weight is missing. Use 1, or -1 for repression.")
        network = network.drop_duplicates()
        if (conflicts := network.duplicated(["source", "target"])).any():
            row = conflicts.idxmax()
            edge = " → ".join(network.loc[row, ["source", "target"]])
            problem = f"{edge} is listed earlier with another weight. Keep one of the rows."
            raise table.error(row, column, problem)
    return network.drop_duplicates(ignore_index=True)


def match_network(
    network: pd.DataFrame, genes: Iterable[str], tfs: str | Iterable[str] | None = None
) -> tuple[pd.DataFrame, int]:
    """The rows of `tfs` (default: all) whose target is among `genes`, and the number of absent targets."""
    present = pd.Index(list(genes))
    names = [] if tfs is None else known_names("TF", tfs, network["source"].unique().tolist())
    rows = network if tfs is None else network[network["source"].isin(names)]
    found = rows["target"].isin(present)
    # A few names such as C3 are the same in every species, so some overlap does not rule out the wrong case.
    in_other_case = rows["target"][~found & rows["target"].str.upper().isin(present.str.upper())]
    if len(in_other_case) > found.sum():
        target = in_other_case.iloc[0]
        gene = present[present.str.upper() == target.upper()][0]
        raise InputError(
            f"The network's targets and the data's genes differ in letter case, as in {target} and {gene}."
            " Use the network of the data's species, or change the case of its names."
        )
    if not found.any():
        raise _no_overlap("the network", rows["target"], present)
    for name in names:
        if not found[rows["source"] == name].any():
            raise _no_overlap(name, rows["target"][rows["source"] == name], present)
    return rows[found].reset_index(drop=True), rows["target"][~found].nunique()


def _no_overlap(owner: str, targets: pd.Series, genes: pd.Index) -> InputError:
    theirs, ours = _id_style(targets), _id_style(genes.to_series())
    cure = (
        f"The network uses {theirs} and the data use {ours}: convert one to the other."
        if theirs != ours
        else "Check that both use the same IDs and species, and that the data include the targets."
    )
    return InputError(
        f"No target of {owner} ({listed(targets.unique(), 3)}) is among the data's genes"
        f" ({listed(genes, 3)}). {cure}"
    )


def _id_style(names: pd.Series) -> str:
    styles = (style for style, pattern in _ID_STYLES.items() if names.str.fullmatch(pattern).mean() > 0.5)
    return next(styles, "gene symbols")
