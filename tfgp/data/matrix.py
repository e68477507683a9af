"""Tables with one gene per row: genes × samples beside a sample sheet, or genes × times."""

from collections import Counter

import pandas as pd

from tfgp.data.columns import is_annotation, words
from tfgp.data.design import design_columns, read_series
from tfgp.data.genes import gene_column, name_columns, read_names, unique_genes, without_summaries
from tfgp.data.headers import read_headers
from tfgp.data.measurements import Measurements, note_unused
from tfgp.data.sample_sheet import apply_sheet, name_column
from tfgp.data.table import Table
from tfgp.data.timecourse import sample_names
from tfgp.data.times import parse_time
from tfgp.errors import InputError
from tfgp.wording import listed


def read_matrix(
    table: Table, sheet: Table, time_unit: str | None, may_repeat: bool, notes: list[str]
) -> Measurements:
    """Genes × samples, with a sheet that describes the samples."""
    columns = sample_columns(table, sheet)
    headers = [table.headers[column] for column in columns]
    design, unit, samples = apply_sheet(sheet, headers, table.name, time_unit, notes)
    note_unused(table, [*name_columns(table), *columns], notes)
    table = without_summaries(table, notes)
    genes, names = unique_genes(table, read_names(table, notes), None, may_repeat, notes)
    # What every header adds to its sample's name, as in s1_log2, describes the values.
    added = set.intersection(
        *(set(words(own)) - set(words(name)) for own, name in zip(headers, samples, strict=True))
    )
    matrix = _values(table, genes, columns).set_axis(samples, axis=1)
    return Measurements(matrix, names, design, unit, quantity=" ".join(sorted(added)))


def sample_columns(table: Table, sheet: Table) -> list[int]:
    """The columns that the sheet names, and any others that hold numbers and do not describe genes."""
    gene = gene_column(table)
    in_sheet = set(name_column(sheet, table.headers[:gene] + table.headers[gene + 1 :])[1].values()) - {""}
    if not in_sheet and len(name_column(sheet, table.text(gene).head(1000).tolist())[1]) > 1:
        raise InputError(f"The rows of {table.name} are samples. Transpose it, so that each row is a gene.")
    columns = [
        column
        for column, header in enumerate(table.headers)
        if column != gene and (header in in_sheet or _holds_values(table, column, gene))
    ]
    counts = Counter(table.headers[column] for column in columns)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"Sample names are repeated in {table.name}: {listed(repeated)}. Give each its own.")
    return columns


def read_wide(table: Table, time_unit: str | None, may_repeat: bool, notes: list[str]) -> Measurements:
    """Genes × times. Replicates are named in the headers or in a column, and conditions in a column."""
    gene, described = gene_column(table), design_columns(table)
    columns = [
        column
        for column, header in enumerate(table.headers)
        if column not in (gene, *described) and (parse_time(header) or _holds_values(table, column, gene))
    ]
    if parse_time(table.headers[gene]) or gene in described:
        table.require("gene")
    by_column, unit = read_headers([table.headers[c] for c in columns], table.name, time_unit, notes)
    table = without_summaries(table, notes)
    names = read_names(table, notes)
    no_times = pd.Series(0.0, names.index)
    by_row, used = read_series(table, no_times, notes, [*name_columns(table), *columns], names["gene"])
    by_row = by_row.drop(columns="time")
    if "replicate" in by_row and by_column["replicate"].nunique() > 1:
        raise InputError(
            f"{table.name} has a replicate column and also repeats times in its header. Use one."
        )
    note_unused(table, used, notes)

    series = by_row.groupby(list(by_row), sort=False)
    genes, names = unique_genes(table, names, series.ngroup(), may_repeat, notes)
    matrices, designs = [], []
    for _, rows in series:
        design = by_column.assign(**rows.iloc[0])
        design.index = sample_names(design)
        block = _values(table.rows(by_row.index.isin(rows.index)), genes[rows.index], columns)
        matrices.append(block.set_axis(design.index, axis=1))
        designs.append(design)
    return Measurements(pd.concat(matrices, axis=1, sort=False), names, pd.concat(designs), unit)


def _holds_values(table: Table, column: int, gene: int) -> bool:
    header = table.headers[column]
    may_be_row_numbers = column <= min(gene, 1)
    if not header and not may_be_row_numbers and table.holds_numbers(column):
        raise InputError(
            f"Column {column + 1} of {table.name} has numbers but no header. Name it, or remove it."
        )
    return not is_annotation(header) and table.holds_numbers(column)


def _values(table: Table, genes: pd.Series, columns: list[int]) -> pd.DataFrame:
    return pd.DataFrame(table.number_block(columns), pd.Index(genes.array), copy=False)
