"""From a user's files to a TimeCourse."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from tfgp.data.anndata_input import anndata_values, dense, is_anndata, open_h5ad
from tfgp.data.cells import holds_cells, pool_cells
from tfgp.data.columns import Columns
from tfgp.data.design import DESIGN_ROLES, in_canonical_order
from tfgp.data.genes import aliases_of, name_columns, summed
from tfgp.data.long_table import read_long
from tfgp.data.matrix import read_matrix, read_wide, sample_columns
from tfgp.data.measurements import Measurements, without_empty
from tfgp.data.quality import UNKNOWN_DEPTHS, assess_samples
from tfgp.data.size_factors import given_size_factors
from tfgp.data.sources import Source, load_sheet, load_table, with_roles
from tfgp.data.table import Table
from tfgp.data.timecourse import TimeCourse
from tfgp.data.times import parse_time
from tfgp.data.values import declared_kind, interpret
from tfgp.errors import InputError

_ROLES = ("gene", "symbol", "value", "sd", "sample", *DESIGN_ROLES, "pseudotime", "lineage")


def read(
    source: Any,
    samples: Source | None = None,
    values: str | None = None,
    size_factors: Any = None,
    time_unit: str | None = None,
    keep: Iterable[str] | bool = (),
    columns: Columns | None = None,
    sum_repeated: bool = False,
    pool: bool | None = None,
    bins: int | None = None,
) -> TimeCourse:
    """Read a time course. Print the result to see what was understood.

    Args:
        source: a path (CSV, TSV, compressed or not, .xlsx, .h5ad), a DataFrame or an AnnData. A table is
            long (gene, time, value, and optionally condition, replicate, sd), genes × samples, or
            genes × times.
        samples: the sample sheet of a genes × samples table: sample, time, and optionally condition,
            replicate, batch, size_factor or library_size. An AnnData or a GEO series matrix has its own.
        values: "gaussian", "counts", "normalised", or a logarithm to undo: "log2", "log10", "ln" or "log1p".
            Inferred where that is safe.
        size_factors: for counts: size factors or library sizes, as a table, by sample name or in the order of
            the data's columns; a list of control genes; or 1 if depths are equal. By default they are estimated
            from the whole matrix.
        time_unit: the unit of times that have none. Times that have one are converted to it.
        keep: samples to keep even if they are empty or unlike all the others, or True for every sample.
        columns: which column plays which part, as in {"condition": "strain"}. A list joins several, None says
            that there is none, and the part "ignore" leaves columns out.
        sum_repeated: add up the rows that share a gene's name or symbol.
        pool: whether the samples are single cells, to be summed. By default the sheet shows that.
        bins: for cells, the number of bins of pseudotime in each lineage; by default 12.

    Returns:
        A `TimeCourse`. What is ambiguous raises an `InputError` that says which argument settles it.

    Example:
        >>> print(tfgp.read("data/simulated_pulse.csv", time_unit="h"))
    """
    if isinstance(source, TimeCourse):
        options = (samples, values, size_factors, time_unit, columns, sum_repeated or None, pool, bins)
        if any(option is not None for option in options):
            raise InputError("These data are already read. Give the options when reading the original table.")
        if source.samples["size_factor"].isna().any():
            raise InputError(UNKNOWN_DEPTHS)
        return source
    notes: list[str] = []
    declared = declared_kind(values)
    is_h5ad = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".h5ad"
    with open_h5ad(Path(source).expanduser()) if is_h5ad else nullcontext(source) as opened:
        table, sheet, log, unit = _tables(opened, samples, declared, columns, pool, bins, notes)
    if unit and time_unit not in (None, unit):
        raise InputError("Pseudotime gives order, not real time. Leave `time_unit` out.")
    data = _measurements(table, sheet, unit or time_unit, sum_repeated, notes)
    if size_factors is not None:
        factors = given_size_factors(size_factors, data)
        data = replace(data, design=data.design.assign(size_factor=factors))
    data = without_empty(replace(data, quantity=log or data.quantity, remarks=_remarks(table)), notes)
    data, kind = interpret(data, declared, notes)
    if "size_factor" in data.design and kind != "counts":
        raise InputError(
            f"Size factors apply to counts, but the values are {kind}. Leave the size factors out, or set"
            " `values` to 'counts'."
        )
    matrix, sd, names = data.matrix, data.sd, data.names
    if sum_repeated:
        matrix, sd, names = summed(matrix, sd, names, notes)
    with threadpool_limits(1):  # on matrices this small, BLAS threads only wait for each other
        design = assess_samples(matrix, in_canonical_order(data.design), kind, keep, notes)
    return TimeCourse(
        matrix[design.index],
        design,
        kind,
        None if sd is None else sd[design.index],
        data.time_unit,
        tuple(dict.fromkeys(notes)),
        aliases_of(matrix, names),
    )


def _tables(
    source: Any,
    samples: Source | None,
    values: str | None,
    columns: Columns | None,
    pool: bool | None,
    bins: int | None,
    notes: list[str],
) -> tuple[Table, Table | None, str, str | None]:
    """The data and their sheet, with cells summed; the log that an AnnData records; and a pseudotime's unit."""
    matrix, log, unit = None, "", None
    if is_anndata(source):
        matrix, genes, log = anndata_values(source, values, notes)
        cells, samples = source.obs_names.tolist(), source.obs if samples is None else samples
        source = genes
    table = load_table(source, "data", columns=columns)
    sheet = load_sheet(source if samples is None else samples, required=samples is not None)
    if sheet is None:
        if pool or bins is not None:
            raise InputError("Summing cells needs a sheet with a row for each cell. Give it as `samples`.")
        return with_roles([table], columns, _ROLES)[0], None, log, unit
    table, sheet = with_roles([table, sheet], columns, _ROLES)
    if pool is None:
        pool = bins is not None or (not _is_long(table, sheet) and holds_cells(sheet))
    if pool:
        if matrix is None:
            wanted = sample_columns(table, sheet)
            matrix, cells = table.number_block(wanted).T, [table.headers[column] for column in wanted]
            table = table.without(set(wanted) - set(name_columns(table)))
        frame, sheet, unit = pool_cells(matrix, cells, sheet, bins, notes)
        table = table.with_columns(frame)
    elif matrix is not None:
        table = table.with_columns(pd.DataFrame(dense(matrix[:]).T, columns=cells))
    return table, sheet, log, unit


def _remarks(table: Table) -> str:
    """What else may say what the values are: the caption, the corner of the table, and a column of units."""
    units = [label for column in table.candidates("unit") for label in table.text(column).unique()]
    return "\n".join([table.caption, table.headers[0], *units])


def _is_long(table: Table, sheet: Table | None) -> bool:
    has_time, has_value = bool(table.candidates("time")), bool(table.candidates("value"))
    if sheet is None:
        return has_time or (has_value and not any(map(parse_time, table.headers)))
    return has_value and (has_time or bool(table.candidates("sample")))


def _measurements(
    table: Table, sheet: Table | None, time_unit: str | None, may_repeat: bool, notes: list[str]
) -> Measurements:
    if _is_long(table, sheet):
        return read_long(table, sheet, time_unit, may_repeat, notes)
    if sheet is None:
        return read_wide(table, time_unit, may_repeat, notes)
    return read_matrix(table, sheet, time_unit, may_repeat, notes)
