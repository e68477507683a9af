"""Tables with one measurement per row."""

import numpy as np
import pandas as pd

from tfgp.data.conditions import read_groups
from tfgp.data.design import KEY, design_columns, numbering_note, read_design, with_replicates
from tfgp.data.genes import gene_column, name_columns, read_names, unique_genes, without_summaries
from tfgp.data.measurements import Measurements, note_unused
from tfgp.data.sample_sheet import apply_sheet
from tfgp.data.table import Table
from tfgp.data.timecourse import sample_names
from tfgp.errors import InputError


def read_long(
    table: Table, sheet: Table | None, time_unit: str | None, may_repeat: bool, notes: list[str]
) -> Measurements:
    """Rows of gene and value, with either their own time or the name of a sample in the sheet."""
    value, gene = table.require("value"), gene_column(table)
    sd, sample = table.find("sd"), table.find("sample")
    if gene in (value, sd, sample, *design_columns(table)):
        table.require("gene")
    table = without_summaries(table, notes)
    names = read_names(table, notes)
    rows = pd.DataFrame({"gene": names["gene"], "value": table.numbers(value)})
    if sd is not None:
        rows["sd"] = read_sd(table, sd, rows["value"])
    used = [column for column in (*name_columns(table), value, sd, sample) if column is not None]

    if sheet is not None:
        if sample is None:
            raise InputError(
                f"A sample sheet was given, but {table.name} has one measurement per row and no 'sample'"
                " column. Leave the sheet out, or add that column."
            )
        positions, typed = pd.factorize(table.labels(sample))
        design, unit, called = apply_sheet(sheet, typed.tolist(), table.name, time_unit, notes)
        rows["sample"] = pd.Index(called)[positions]
    else:
        by_row, unit, used = read_design(table, time_unit, notes, used, rows["gene"])
        if sample is not None:
            rows["sample"] = read_groups(table, [sample])
        else:
            if "replicate" not in by_row:
                by_row["replicate"] = _number_repeats(table, by_row.assign(gene=rows["gene"]), notes)
            distinct = by_row.drop_duplicates(KEY)
            rows["sample"] = sample_names(distinct)[by_row.groupby(KEY, sort=False).ngroup()]
        design = with_replicates(_one_row_per_sample(table, by_row, rows["sample"]), notes)

    note_unused(table, used, notes)
    rows["gene"], names = unique_genes(table, names, rows["sample"], may_repeat, notes)
    matrix = _spread(rows, "value", design.index)
    known_sd = None if sd is None else _spread(rows, "sd", design.index)
    return Measurements(matrix, names, design, unit, known_sd, table.headers[value])


def read_sd(table: Table, column: int, values: pd.Series) -> pd.Series:
    sd = table.numbers(column)
    if (negative := sd < 0).any():
        row = negative.idxmax()
        problem = f"the sd {sd[row]:g} is negative. Correct it, or leave the cell empty."
        raise table.error(row, column, problem)
    return sd.where(values.notna())


def _number_repeats(table: Table, rows: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Repeats are replicates if every gene measured at that time has equally many."""
    repeats = rows.groupby(["condition", "time", "gene"])
    sizes = repeats["time"].transform("size")
    fewest = sizes.groupby([rows["condition"], rows["time"]]).transform("min")
    if (uneven := sizes != fewest).any():
        row = uneven.idxmax()
        raise InputError(
            f"In {table.name}, {rows['gene'][row]} is repeated {sizes[row]} times at time"
            f" {rows['time'][row]:g} ({table.row_word} {row}), but another gene has {fewest[row]}. Add a"
            " 'replicate' column that says which values belong together, or remove the repeats."
        )
    if sizes.max() > 1:
        notes.append(numbering_note("their rows"))
    return (repeats.cumcount() + 1).astype(str)


def _one_row_per_sample(table: Table, by_row: pd.DataFrame, samples: pd.Series) -> pd.DataFrame:
    distinct = by_row.assign(sample=samples).drop_duplicates()
    if (repeated := distinct["sample"].duplicated()).any():
        row = repeated.idxmax()
        name = distinct["sample"][row]
        varies = distinct[distinct["sample"] == name].nunique(dropna=False).idxmax()
        raise InputError(
            f"In {table.name}, {table.row_word} {row}: sample {name} has another {varies} in an earlier row. A"
            " sample has only one: correct it, or give the samples different names or replicates."
        )
    return distinct.set_index("sample")


def _spread(rows: pd.DataFrame, name: str, samples: pd.Index) -> pd.DataFrame:
    positions, genes = pd.factorize(rows["gene"])
    matrix = np.full((len(genes), len(samples)), np.nan)
    matrix[positions, samples.get_indexer(rows["sample"])] = rows[name]
    return pd.DataFrame(matrix, genes, samples)
