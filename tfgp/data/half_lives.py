"""Measured mRNA half-lives."""

import pandas as pd

from tfgp.data.genes import gene_column, read_genes, without_summaries
from tfgp.data.table import Source, load_table
from tfgp.data.times import in_one_unit, unit_in_header
from tfgp.errors import InputError
from tfgp.wording import listed


def read_half_lives(source: Source | pd.Series, time_unit: str | None = None) -> pd.Series:
    """Half-lives by gene, from a table of two columns under a header. Genes with none are left out.

    If the header states a unit, as in `half_life (min)`, they are converted to `time_unit`, if that is given.
    """
    if isinstance(source, pd.Series):
        source = source.to_frame("half_life")
    table = load_table(source, "half-lives")
    gene = gene_column(table)
    table = without_summaries(table, gene, [])
    others = [
        column
        for column, header in enumerate(table.headers)
        if header and column != gene and table.holds_numbers(column)
    ]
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
        problem = "a half-life must be positive. Correct it, or leave it empty."
        raise table.error(wrong.idxmax(), column, problem)
    if (repeated := rows["gene"].duplicated()).any():
        row = repeated.idxmax()
        problem = f"{rows['gene'][row]} has another half-life above. Keep one, or their mean."
        raise table.error(row, gene, problem)
    stated = unit_in_header(table.headers[column])
    scale = in_one_unit([(1, None)], stated, time_unit, table.name)[0].item()
    return rows.set_index("gene")["half_life"] * scale
