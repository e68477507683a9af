"""Which TF regulates which genes."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tfgp.data.columns import Columns, columns_call, without_versions
from tfgp.data.files import read_rows
from tfgp.data.signs import named_signs, other_signs, sign_of
from tfgp.data.sources import Source, load_table, with_roles
from tfgp.data.table import Table
from tfgp.data.timecourse import TimeCourse
from tfgp.errors import FitWarning, InputError, known_names
from tfgp.wording import counted, listed

NETWORK_ROLES = ("source", "target", "weight", "sign")
_EDGE = ["source", "target"]
_ID_STYLES = {"Ensembl IDs": r"ENS[A-Z]*\d+.*", "Entrez IDs": r"\d+", "FlyBase IDs": r"FBgn\d+"}


def read_network(source: Source, columns: Columns | None = None) -> pd.DataFrame:
    """Read which TF regulates which genes. Models and `screen` call this themselves; use it to give `columns`.

    Args:
        source: a path or a DataFrame with a row for each TF and target, or a .gmt file, whose sets are the TFs.
        columns: which column is the source, target, weight or sign, as in {"sign": "effect"}.

    Returns:
        A table of source, target and weight. A negative weight means repression.
    """
    if isinstance(source, str | os.PathLike) and ".gmt" in Path(str(source).lower()).suffixes:
        rows = [row for row in read_rows(Path(source).expanduser()) if row and not row[0].startswith("#")]
        source = pd.DataFrame([(row[0], gene) for row in rows for gene in row[2:] if gene], columns=_EDGE)
    (table,) = with_roles([load_table(source, "network", as_text=True)], columns, NETWORK_ROLES)
    table = _with_header(table)
    network = pd.DataFrame({role: without_versions(table.labels(table.require(role))) for role in _EDGE})
    weights = pd.Series(1.0, network.index)
    if (column := table.find("weight")) is not None:
        weights = table.numbers(column) if table.holds_numbers(column) else named_signs(table, column)
        if (missing := weights.isna()).any():
            raise table.error(missing.idxmax(), column, "the weight is missing. Use 1, or -1 for repression.")
    if (signs := _read_signs(table, weights)) is not None:
        if column is None:
            weights = signs.abs().replace(0, 1)
        weights = weights.abs() * _agreed(np.sign(signs), network)
    network = network.assign(weight=weights).drop_duplicates()
    if (conflicts := network.duplicated(_EDGE)).any():
        row = conflicts.idxmax()
        raise InputError(
            f"In {table.name}, {table.row_word} {row}: {' → '.join(network.loc[row, _EDGE])} is listed earlier"
            " with another weight. Keep one of the rows."
        )
    return network.reset_index(drop=True)


def _with_header(table: Table) -> Table:
    """TRRUST's and SIF files have no header, which shows in a sign where a header should be."""
    signs = [
        column
        for column in (1, 2)
        if column < len(table.headers) and pd.notna(sign_of(table.headers[column]))
    ]
    if table.candidates("source") or table.candidates("target") or len(signs) != 1 or len(table.headers) < 3:
        return table
    first = pd.DataFrame([table.headers], [table.cells.index[0] - 1])
    headers = ["source", *("sign" if column in signs else "target" for column in (1, 2))]
    return replace(table, cells=pd.concat([first, table.cells])[[0, 1, 2]], headers=headers)


def _read_signs(table: Table, weights: pd.Series) -> pd.Series | None:
    """Each row's sign, or 0 if it is unknown. None if the weights say all there is."""
    column = table.find("sign")
    signs = None if column is None else named_signs(table, column)
    if "sign" in table.chosen:
        return signs
    if (weights < 0).any():
        if column is not None and (wrong := signs * weights < 0).any():
            header = table.headers[column]
            cure = f"Give {columns_call('sign', header)} to follow it, or {columns_call('sign')} to follow those."
            raise table.error(wrong.idxmax(), column, f"the sign contradicts the weights. {cure}")
        return None
    if signs is not None and (signs < 0).any():
        return signs
    known = [column for role in NETWORK_ROLES for column in table.candidates(role)[:1]]
    others = other_signs(table, [column for column in range(len(table.headers)) if column not in known])
    return signs if others is None else others


def _agreed(signs: pd.Series, edges: pd.DataFrame) -> pd.Series:
    """The sign that most of an edge's rows give it, or else that of its TF, lest a repressor be turned over."""
    signs = np.sign(signs.groupby([edges["source"], edges["target"]]).transform("sum"))
    if len(unsigned := edges[signs == 0].drop_duplicates()):
        warnings.warn(
            f"The network has {counted(len(unsigned), 'edge')} of unknown or disputed sign, such as"
            f" {' → '.join(unsigned.iloc[0])}. They are taken to activate, unless their TF mostly represses.",
            FitWarning,
            stacklevel=3,
        )
    balance = signs.mask(edges.duplicated(), 0).groupby(edges["source"]).transform("sum")
    return signs.mask(signs == 0, np.where(balance < -1, -1, 1))


def match_network(
    network: pd.DataFrame, genes: TimeCourse | Iterable[str], tfs: str | Iterable[str] | None = None
) -> tuple[pd.DataFrame, int]:
    """The rows of `tfs` (default: all) whose target is among `genes`, and the number of absent targets.

    Given a TimeCourse, targets are found by any of their IDs and get the names that they have in it.
    """
    names = [] if tfs is None else known_names("TF", tfs, network["source"].unique().tolist())
    rows = network if tfs is None else network[network["source"].isin(names)]
    if isinstance(genes, TimeCourse):
        present = pd.Index([*genes.genes, *genes.aliases])
        own = genes.find_genes(rows["target"])
    else:
        present = pd.Index(list(genes))
        own = rows["target"].where(rows["target"].isin(present))
    found = own.notna()
    if len(shared := rows["target"][~found & rows["target"].isin(present)].unique()):
        warnings.warn(
            f"Targets whose names are repeated in the data were left out: {listed(shared)}. To add up their rows,"
            " read the data with `sum_repeated`.",
            FitWarning,
            stacklevel=2,
        )
    # A few names such as C3 are the same in every species, so some overlap does not rule out the wrong case.
    in_other_case = rows["target"][
        ~rows["target"].isin(present) & rows["target"].str.upper().isin(present.str.upper())
    ]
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
    matched = rows.assign(target=own)[found].drop_duplicates(_EDGE, ignore_index=True)
    return matched, rows["target"][~found].nunique()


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
