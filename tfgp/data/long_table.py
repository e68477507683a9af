"""Tables with one measurement per row."""

import numpy as np
import pandas as pd

from tfgp.data.design import DESIGN_ROLES, KEY, numbering_note, read_design, read_groups, with_replicates
from tfgp.data.genes import gene_column, read_genes, without_summaries
from tfgp.data.measurements import Measurements, note_unused
from tfgp.data.sample_sheet import apply_sheet
from tfgp.data.table import Table
from tfgp.data.timecourse import sample_names
from tfgp.errors import InputError


def read_long(table: Table, sheet: Table | None, time_unit: str | None, notes: list[str]) -> Measurements:
    """Rows of gene and value, with either their own time or the name of a sample in the sheet."""
    value, gene = table.require("value"), gene_column(table)
    sd, sample = table.find("sd"), table.find("sample")
    described = [table.find(role) for role in DESIGN_ROLES]
    if gene in (value, sd, sample, *described):
        gene = table.require("gene")
    table = without_summaries(table, gene, notes)
    rows = pd.DataFrame({"gene": read_genes(table, gene, notes), "value": table.numbers(value)})
    if sd is not None:
        rows["sd"] = _read_sd(table, sd, rows["value"])
    note_unused(table, [gene, value, sd, sample, *(described if sheet is None else [])], notes)

    if sheet is not None:
        if sample is None:
            raise InputError(
                f"A sample sheet was given, but {table.name} has one measurement per row and no 'sample'"
                " column. Leave the sheet out, or add that column."
            )
        rows["sample"] = table.labels(sample)
        design, unit = apply_sheet(sheet, rows["sample"].unique().tolist(), table.name, time_unit, notes)
    else:
        by_row, unit = read_design(table, time_unit)
        if sample is not None:
            rows["sample"] = read_groups(table, sample)
        else:
            if "replicate" not in by_row:
                by_row["replicate"] = _number_repeats(table, by_row.assign(gene=rows["gene"]), notes)
            distinct = by_row.drop_duplicates(KEY)
            rows["sample"] = sample_names(distinct)[by_row.groupby(KEY, sort=False).ngroup()]
        design = with_replicates(_one_row_per_sample(table, by_row, rows["sample"]), notes)

    if (repeated := rows.duplicated(["gene", "sample"])).any():
        row = repeated.idxmax()
        name, where = rows.loc[row, ["gene", "sample"]]
        raise table.error(
            row,
            gene,
            f"{name} is repeated: it already has a value in sample {where}. Remove one of the rows, or tell"
            " them apart by gene name, condition or replicate.",
        )
    matrix = _spread(rows, "value", design.index)
    known_sd = None if sd is None else _spread(rows, "sd", design.index)
    return Measurements(matrix, design, unit, known_sd, from_long_table=True)


def _read_sd(table: Table, column: int, values: pd.Series) -> pd.Series:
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
        raise table.error(
            row,
            table.require(varies),
            f"sample {name} has another {varies} in an earlier row. A sample has only one: correct it, or"
            " give the samples different names or replicates.",
        )
    return distinct.set_index("sample")


def _spread(rows: pd.DataFrame, name: str, samples: pd.Index) -> pd.DataFrame:
    positions, genes = pd.factorize(rows["gene"])
    matrix = np.full((len(genes), len(samples)), np.nan)
    matrix[positions, samples.get_indexer(rows["sample"])] = rows[name]
    return pd.DataFrame(matrix, genes, samples)
