"""Which condition, replicate and time each sample belongs to."""

import re

import numpy as np
import pandas as pd

from tfgp.data.columns import columns_call
from tfgp.data.conditions import (
    condition_columns,
    makes_series,
    read_conditions,
    read_groups,
    refuse_hidden_groups,
)
from tfgp.data.table import Table
from tfgp.data.times import as_numbers, read_times, unit_in_header
from tfgp.errors import InputError
from tfgp.wording import listed

KEY = ["condition", "replicate", "time"]
DESIGN_ROLES = (*KEY, "batch", "size_factor", "library_size")


def design_columns(table: Table) -> list[int]:
    """The columns that may describe a sample, to judge by their headers."""
    roles = (*DESIGN_ROLES, "subject", "norm_factor")
    found = [column for role in roles for column in table.candidates(role)]
    return list(dict.fromkeys(found + condition_columns(table)))


def read_design(
    table: Table, time_unit: str | None, notes: list[str], used: list[int], genes: pd.Series | None = None
) -> tuple[pd.DataFrame, str | None, list[int]]:
    """Each row's time, series and depth; the time unit; and `used` with the columns that gave them."""
    time = table.require("time")
    times, unit = as_numbers(
        read_times(table, time), unit_in_header(table.headers[time]), time_unit, table.name
    )
    roles = ["size_factor"]
    if any(
        table.text(column).str.fullmatch(r"\d[\d\W]*(?:[eE]\+?\d+)?").any()
        for column in table.candidates("library_size")
    ):
        roles += ["library_size", "norm_factor"]
    depths = {role: column for role in roles if (column := table.find(role)) is not None}
    units = table.candidates("unit") if unit else []
    design, used = read_series(table, times, notes, [*used, time, *units, *depths.values()], genes)
    design = design.assign(**{role: table.numbers(column) for role, column in depths.items()})
    if "norm_factor" in design:  # edgeR's effective library size
        design["library_size"] *= design.pop("norm_factor")
    return design, unit, used


def read_series(
    table: Table, times: pd.Series, notes: list[str], used: list[int], genes: pd.Series | None = None
) -> tuple[pd.DataFrame, list[int]]:
    """Each row's condition and time, with its replicate and batch if the table has them."""
    one_gene = pd.Series(True, times.index) if genes is None else genes == genes.value_counts().idxmax()
    design, conditions = read_conditions(table, times, one_gene, notes)
    design["time"], used = times, [*used, *conditions]
    for role in ("replicate", "batch"):
        if columns := table.chosen.get(role, [column for column in [table.find(role)] if column is not None]):
            design[role] = read_groups(table, columns)
            used += columns
    for column in table.candidates("subject"):
        # Donors who are followed over time are replicates. Animals that give one sample each are no series.
        if "replicate" not in {*design, *table.chosen} and makes_series(table.text(column), design, one_gene):
            design["replicate"] = read_groups(table, [column])
            used.append(column)
    refuse_hidden_groups(table, design, one_gene, used)
    return design, used


def natural_key(label: str) -> tuple[list[str | int], str]:
    """Sorts rep2 before rep10."""
    parts = re.split(r"(\d+)", label)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], label


def with_replicates(design: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Numbers the named samples of each condition and time, if they have no replicate labels."""
    if "replicate" in design:
        return design
    by_name = design.loc[sorted(design.index, key=natural_key)]
    if "batch" in design:
        by_name = by_name.sort_values("batch", kind="stable")
    numbers = by_name.groupby(["condition", "time"]).cumcount() + 1
    if numbers.max() > 1:
        notes.append(numbering_note("their names"))
    return design.assign(replicate=numbers.astype(str))


def numbering_note(order: str) -> str:
    return f"No replicates are named, so those of each time are numbered in the order of {order}."


def in_canonical_order(design: pd.DataFrame) -> pd.DataFrame:
    """Samples by condition (by their levels, or as they first appear), replicate and time."""
    if (repeated := design.duplicated(KEY)).any():
        condition, replicate, time = key = design.loc[repeated, KEY].iloc[0]
        twins = design.index[(design[KEY] == key).all(axis=1)]
        raise InputError(
            f"The samples {listed(twins)} all have condition {condition!r}, replicate {replicate!r} and time"
            f" {time:g}. Name the column that tells them apart, as in {columns_call('condition', '...')}, or add"
            " them up with `pool` if they are cells or runs of one library."
        )
    conditions = design["condition_order"]
    replicates = pd.Index(sorted(set(design["replicate"]), key=natural_key)).get_indexer(design["replicate"])
    ordered = design.iloc[np.lexsort((design["time"], replicates, conditions))]
    return ordered[[role for role in DESIGN_ROLES if role in design]].rename_axis(None)
