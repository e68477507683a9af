"""What every layout of input is turned into, before its values are interpreted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tfgp.data.table import Table
from tfgp.errors import InputError
from tfgp.wording import counted, listed


@dataclass(frozen=True)
class Measurements:
    matrix: pd.DataFrame  # genes × samples
    names: pd.DataFrame  # by gene, each name that the table gives it
    design: pd.DataFrame  # one row per sample, in the user's order
    time_unit: str | None
    sd: pd.DataFrame | None = None
    quantity: str = ""  # what the source calls its values
    remarks: str = ""  # lines of text around them, which may hint at what they are


def note_unused(table: Table, used: Iterable[int | None], notes: list[str]) -> None:
    taken = set(used)
    unused = [
        header or f"column {column + 1}"
        for column, header in enumerate(table.headers)
        if column not in taken and (header or column > 1)  # row names and numbers come first
    ]
    if unused:
        notes.append(f"These columns of {table.name} are not used: {listed(unused, 8)}.")


def without_empty(data: Measurements, notes: list[str]) -> Measurements:
    """Drops genes and samples that have no value at all, and an sd column that has none."""
    if data.sd is not None and data.sd.isna().all(axis=None):
        data = replace(data, sd=None)
    missing = np.isnan(data.matrix.to_numpy())
    if not missing.any():
        return data
    if missing.all():
        raise InputError("Every value is missing. Check that the values are in the table, as numbers.")
    genes, samples = ~missing.all(axis=1), ~missing.all(axis=0)
    if genes.all() and samples.all():
        return data
    for noun, empty in (("gene", data.matrix.index[~genes]), ("sample", data.matrix.columns[~samples])):
        if len(empty):
            notes.append(f"Left out {counted(len(empty), noun)} with no values: {listed(empty)}.")
    return replace(
        data,
        matrix=data.matrix.loc[genes, samples],
        design=data.design.drop(data.matrix.columns[~samples]),
        sd=None if data.sd is None else data.sd.loc[genes, samples],
    )
