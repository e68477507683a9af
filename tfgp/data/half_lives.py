"""Measured mRNA half-lives."""

import pandas as pd

from tfgp.data.genes import gene_column, read_genes
from tfgp.data.table import Source, load_table
from tfgp.data.wording import listed
from tfgp.errors import InputError


def read_half_lives(source: Source | pd.Series) -> pd.Series:
    """Half-lives by gene, from a table of two columns under a header. Genes with none are left out.

    The numbers are taken as they stand, so they must be in the data's time unit.
    """
    table = load_table(
        source.to_frame("half_life") if isinstance(source, pd.Series) else source, "half-lives"
    )
    gene = gene_column(table)
    others = [column for column, header in enumerate(table.headers) if header and column != gene]
    if len(others) != 1:
        raise InputError(
            f"Expected two columns, gene and half-life, in {table.name}, but found {listed(table.headers)}."
            " Keep just those two."
        )
    column = others[0]
    if pd.notna(pd.to_numeric(table.headers[column].replace(",", "."), errors="coerce")):
        raise InputError(
            f"There is no header in {table.name}. Put the line gene,half_life above the numbers."
        )
    rows = pd.DataFrame({"gene": read_genes(table, gene, []), "half_life": table.numbers(column)})
    rows = rows.dropna().drop_duplicates()
    if (wrong := rows["half_life"] <= 0).any():
        raise table.error(
            wrong.idxmax(), column, "a half-life must be positive. Correct it, or leave it empty."
        )
    if (repeated := rows["gene"].duplicated()).any():
        row = repeated.idxmax()
        raise table.error(
            row, gene, f"{rows['gene'][row]} has another half-life above. Keep one, or their mean."
        )
    return rows.set_index("gene")["half_life"]
