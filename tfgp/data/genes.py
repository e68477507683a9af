"""The columns of gene names. A gene has one name in a TimeCourse, and its other IDs are aliases."""

import numpy as np
import pandas as pd

from tfgp.data.columns import MISSING, header_key, without_versions
from tfgp.data.table import Table
from tfgp.wording import counted, listed

_SUMMARY = r"__\w+|N_(?:unmapped|multimapping|noFeature|ambiguous)|(?:Grand )?(?:[Tt]otal|TOTAL)"
_DATE = r"\d{1,2}-(?:Mar|Sep|Dec|Oct)(?:-\d+)?|\d{4}-\d\d-\d\d 00:00:00"
_ID_AND_SYMBOL = r"^(ENS[A-Z]*\d+)[|_](?!PAR_Y)(.+)"  # as StringTie and RSEM join them
# More repeats than this are not a few symbols that genes share, but a fault in the table's layout.
MOST_REPEATED = 0.1


def gene_column(table: Table) -> int:
    """A column called gene; else the row names; else one with a header like gene_id; else the first."""
    named = table.candidates("gene")
    if "gene" not in table.chosen and not (named and header_key(table.headers[named[0]]) == "gene"):
        named = _row_names(table) + named
    return named[0] if named else 0


def _row_names(table: Table) -> list[int]:
    return [c for c, header in enumerate(table.headers[:2]) if not header and not table.holds_numbers(c)]


def name_columns(table: Table) -> list[int]:
    """Every column that names genes. The gene column is the first."""
    others = [column for role in ("symbol", "other_id") for column in table.candidates(role)]
    spelt = table.spelt_as("gene")
    return list(dict.fromkeys([gene_column(table), *_row_names(table), *spelt, *others]))


def without_summaries(table: Table, notes: list[str]) -> Table:
    """Drops the rows of totals that HTSeq, STAR and spreadsheets add."""
    names = table.text(min(name_columns(table)))
    summary = names.str.fullmatch(_SUMMARY)
    if not summary.any():
        return table
    notes.append(f"Rows that are not genes were left out: {listed(names[summary])}.")
    return table.rows(~summary)


def read_names(table: Table, notes: list[str]) -> pd.DataFrame:
    """Each row's names: gene, symbol and any others. Those that it lacks are empty, but gene never is."""
    gene, *others = name_columns(table)
    names = pd.DataFrame(index=table.cells.index)
    typed = table.text(gene)
    for column in others:
        text = table.text(column)
        is_symbol = column in table.candidates("symbol") + _row_names(table)[1:] and "symbol" not in names
        names["symbol" if is_symbol else f"id{column}"] = without_versions(text.mask(text.isin(MISSING), ""))
        typed = typed.mask(typed.isin(["", "NA"]) & ~text.isin(MISSING), text)
    if (typed == "").any():
        table.labels(gene)
    genes = without_versions(typed)
    if (changed := genes != typed).any():
        row = changed.idxmax()
        notes.append(f"Versions were removed from Ensembl IDs: {typed[row]} is {genes[row]}.")
    if (dates := genes.str.fullmatch(_DATE)).any():
        notes.append(
            f"A spreadsheet seems to have turned gene names into dates: {listed(genes[dates].unique())}."
        )
    if "symbol" not in names and genes.str.match(r"ENS[A-Z]*\d+[|_]").any():
        names[["id", "symbol"]] = genes.str.extract(_ID_AND_SYMBOL).fillna("")
    return names.assign(gene=genes)


def unique_genes(
    table: Table, names: pd.DataFrame, samples: pd.Series | None, may_repeat: bool, notes: list[str]
) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's gene, with rows of one name in one sample told apart as A (1) and A (2); and their names."""
    genes = names["gene"]
    keys = [genes] if samples is None else [genes, samples]
    if pd.concat(keys, axis=1).duplicated().any():
        copies = genes.groupby(keys).transform("size")
        repeated = copies > 1
        is_uneven = copies != copies.groupby(genes).transform("min")
        has_ids = not pd.concat([names, *keys], axis=1).duplicated().any()
        if is_uneven.any() or not (may_repeat or has_ids or repeated.mean() <= MOST_REPEATED):
            wrong = is_uneven if is_uneven.any() else repeated
            row = (wrong & (genes.groupby(keys).cumcount() > 0)).idxmax()
            cure = "" if is_uneven.any() else ", or add up the rows of each name with `sum_repeated`"
            raise table.error(
                row,
                gene_column(table),
                f"{genes[row]} is repeated within a sample. Remove a row, tell the rows apart by ID, condition"
                f" or replicate{cure}.",
            )
        shared = genes[repeated].unique()
        if not may_repeat:
            notes.append(
                f"Rows share {counted(len(shared), 'name')} ({listed(shared)}), and are numbered as in"
                f" {shared[0]} (1). To add them up, give `sum_repeated`."
            )
        ranks = names.groupby(list(names)).ngroup() if has_ids else pd.Series(0, names.index)
        numbers = ranks.groupby(keys).rank(method="first").astype(int).astype(str)
        genes = genes.mask(repeated, genes + " (" + numbers + ")")
    by_gene = names.set_axis(pd.Index(genes.array))
    if by_gene.index.is_unique:
        return genes, by_gene
    grouped = by_gene.groupby(level=0, sort=False)
    return genes, grouped.first().loc[:, grouped.nunique().max() == 1]


def summed(
    matrix: pd.DataFrame, sd: pd.DataFrame | None, names: pd.DataFrame, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame | None, pd.DataFrame]:
    """Rows that share a symbol or a name, added up under the name of the first."""
    names = names.loc[matrix.index]
    genes = names["gene"]
    if "symbol" in names:
        genes = genes.groupby(names["symbol"].mask(names["symbol"] == "", genes)).transform("first")
    if (repeated := genes.duplicated()).any():
        notes.append(f"Rows that share a name were added up: {listed(genes[repeated].unique())}.")

    def total(table: pd.DataFrame) -> pd.DataFrame:
        is_missing = table.isna().groupby(genes.array, sort=False).any()
        return table.groupby(genes.array, sort=False).sum().mask(is_missing)

    return total(matrix), None if sd is None else np.sqrt(total(sd**2)), names.set_axis(pd.Index(genes.array))


def aliases_of(matrix: pd.DataFrame, names: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """The genes that each other name may mean. A copy with no reads, as on the Y chromosome, is not meant."""
    aliases: dict[str, tuple[str, ...]] = {}
    genes = set(matrix.index.tolist())
    for _, column in names.items():
        others = column[(column != "") & (column != column.index)]
        for gene, alias in zip(others.index.tolist(), others.tolist(), strict=True):
            if gene in genes and alias not in genes and gene not in aliases.get(alias, ()):
                aliases[alias] = (*aliases.get(alias, ()), gene)
    if shared := {alias: own for alias, own in aliases.items() if len(own) > 1}:
        silent = set(matrix.index[~matrix.any(axis=1)])
        for alias, own in shared.items():
            aliases[alias] = tuple(gene for gene in own if gene not in silent) or own
    return aliases
