"""Tables with one gene per row: genes × samples beside a sample sheet, or genes × times."""

import re
from collections import Counter

import pandas as pd

from tfgp.data.columns import is_annotation
from tfgp.data.design import numbering_note, read_groups
from tfgp.data.genes import gene_column, read_genes, without_summaries
from tfgp.data.measurements import Measurements, note_unused
from tfgp.data.sample_sheet import apply_sheet, loose_name, name_column
from tfgp.data.table import Table
from tfgp.data.timecourse import ONLY_CONDITION, sample_names
from tfgp.data.times import Time, in_one_unit, parse_time
from tfgp.errors import InputError
from tfgp.wording import listed


def read_matrix(table: Table, sheet: Table, time_unit: str | None, notes: list[str]) -> Measurements:
    """Genes × samples, with a sheet that describes the samples."""
    gene = gene_column(table)
    column, found = name_column(sheet, table.headers)
    if not found and name_column(sheet, table.text(gene).head(1000).tolist())[1] > 1:
        raise InputError(f"The rows of {table.name} are samples. Transpose it, so that each row is a gene.")
    in_sheet = set(map(loose_name, sheet.text(column))) - {""}
    columns = [
        column
        for column, header in enumerate(table.headers)
        if column != gene and (loose_name(header) in in_sheet or _holds_values(table, column, gene))
    ]
    names = [table.headers[column] for column in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Sample names are repeated in {table.name}: {listed(repeated)}. Give each its own.")
    design, unit = apply_sheet(sheet, names, table.name, time_unit, notes)
    note_unused(table, [gene, *columns], notes)
    return Measurements(_values(table, gene, columns, notes).set_axis(names, axis=1), design, unit)


def read_wide(table: Table, time_unit: str | None, notes: list[str]) -> Measurements:
    """Genes × times. Replicates are named in the headers or in a column, and conditions in a column."""
    gene = gene_column(table)
    groups = {role: column for role in ("condition", "replicate") if (column := table.find(role)) is not None}
    labels = [gene, *groups.values()]
    columns = [
        column
        for column, header in enumerate(table.headers)
        if column not in labels and (parse_time(header) or _holds_values(table, column, gene))
    ]
    if parse_time(table.headers[gene]) or gene in groups.values():
        table.require("gene")
    by_column, unit = _read_headers(table, columns, time_unit, notes)
    if "replicate" in groups and by_column["replicate"].nunique() > 1:
        raise InputError(
            f"{table.name} has a replicate column and also repeats times in its header. Use one."
        )
    note_unused(table, labels + columns, notes)

    by_row = pd.DataFrame({"condition": ONLY_CONDITION}, table.cells.index)
    by_row = by_row.assign(**{role: read_groups(table, column) for role, column in groups.items()})
    matrices, designs = [], []
    for _, rows in by_row.groupby(list(by_row), sort=False):
        design = by_column.assign(**rows.iloc[0])
        design.index = sample_names(design)
        block = _values(table.rows(by_row.index.isin(rows.index)), gene, columns, notes)
        matrices.append(block.set_axis(design.index, axis=1))
        designs.append(design)
    return Measurements(pd.concat(matrices, axis=1, sort=False), pd.concat(designs), unit)


def _holds_values(table: Table, column: int, gene: int) -> bool:
    header = table.headers[column]
    may_be_row_numbers = column <= min(gene, 1)
    if not header and not may_be_row_numbers and table.holds_numbers(column):
        raise InputError(
            f"Column {column + 1} of {table.name} has numbers but no header. Name it, or remove it."
        )
    return not is_annotation(header) and table.holds_numbers(column)


def _read_headers(
    table: Table, columns: list[int], time_unit: str | None, notes: list[str]
) -> tuple[pd.DataFrame, str | None]:
    """The time and replicate of each column, from headers such as `2h` or `2h_rep1`."""
    times: list[Time] = []
    replicates: list[str | None] = []
    for column in columns:
        header = table.headers[column]
        match = re.fullmatch(r"(.+?)(?:[ _.-]*(?:r|rep|replicate)[ _.]?|(?<=[a-z])[_ -])(\d+)", header, re.I)
        if time := parse_time(header):
            replicates.append(None)
        elif match and (time := parse_time(match[1])):
            replicates.append(match[2])
        else:
            raise _not_understood(table, f"its header {header!r} is not a time")
        times.append(time)
    if not times:
        raise _not_understood(table, "it has no column of numbers")
    numbers, unit = in_one_unit(times, None, time_unit, f"the header of {table.name}")
    design = pd.DataFrame({"time": numbers, "replicate": replicates})
    if not any(replicates):
        design["replicate"] = (design.groupby("time").cumcount() + 1).astype(str)
        if design["replicate"].nunique() > 1:
            notes.append(numbering_note("their columns"))
    elif not all(replicates):
        raise InputError(f"Only some headers of {table.name} name a replicate. Write them all like 2h_rep1.")
    return design, unit


def _not_understood(table: Table, cause: str) -> InputError:
    return InputError(
        f"Cannot tell the times of {table.name}: {cause}. If its columns are samples, give a sample sheet"
        " with the columns sample and time (`samples`). Otherwise use times as headers, or the columns gene,"
        " time and value."
    )


def _values(table: Table, gene: int, columns: list[int], notes: list[str]) -> pd.DataFrame:
    table = without_summaries(table, gene, notes)
    genes = read_genes(table, gene, notes)
    if (repeated := genes.duplicated()).any():
        raise table.error(
            repeated.idxmax(),
            gene,
            f"gene names are repeated: {listed(genes[repeated].unique())}. Add up or remove the repeated"
            " rows, or use unique IDs.",
        )
    return pd.DataFrame(table.number_block(columns), pd.Index(genes.array), copy=False)
