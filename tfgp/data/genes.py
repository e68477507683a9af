"""The column of gene names."""

import pandas as pd

from tfgp.data.columns import headers_for, without_versions
from tfgp.data.table import Table
from tfgp.wording import listed

_SUMMARY = r"__\w+|N_(?:unmapped|multimapping|noFeature|ambiguous)|(?:Grand )?(?:[Tt]otal|TOTAL)"
_DATE = r"\d{1,2}-(?:Mar|Sep|Dec|Oct)(?:-\d+)?|\d{4}-\d\d-\d\d 00:00:00"


def gene_column(table: Table) -> int:
    """A column called gene; else the row names; else one with a header like gene_id; else the first."""
    named = headers_for("gene", table.headers)
    if not named or named[0].lower() != "gene":
        for column, header in enumerate(table.headers[:2]):
            if not header and not table.holds_numbers(column):
                return column
    return table.headers.index(named[0]) if named else 0


def without_summaries(table: Table, column: int, notes: list[str]) -> Table:
    """Drops the rows of totals that HTSeq, STAR and spreadsheets add."""
    names = table.text(column)
    summary = names.str.fullmatch(_SUMMARY)
    if not summary.any():
        return table
    notes.append(f"Rows that are not genes were left out: {listed(names[summary])}.")
    return table.rows(~summary)


def read_genes(table: Table, column: int, notes: list[str]) -> pd.Series:
    """Each row's gene, without the version of an Ensembl ID."""
    typed = table.labels(column)
    genes = without_versions(typed)
    if (changed := genes != typed).any():
        row = changed.idxmax()
        notes.append(f"Versions were removed from Ensembl IDs: {typed[row]} is {genes[row]}.")
    if (dates := genes.str.fullmatch(_DATE)).any():
        notes.append(
            f"A spreadsheet seems to have turned gene names into dates: {listed(genes[dates].unique())}."
        )
    return genes
