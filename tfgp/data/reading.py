"""From a user's files to a TimeCourse."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tfgp.data.anndata_input import anndata_frames, is_anndata, read_h5ad
from tfgp.data.columns import roles_among
from tfgp.data.design import in_canonical_order
from tfgp.data.long_table import read_long
from tfgp.data.matrix import read_matrix, read_wide
from tfgp.data.measurements import Measurements, without_empty
from tfgp.data.quality import assess_samples
from tfgp.data.size_factors import given_size_factors
from tfgp.data.table import Source, load_table
from tfgp.data.timecourse import TimeCourse
from tfgp.data.values import declared_kind, interpret
from tfgp.errors import InputError


def read(
    source: Any,
    samples: Source | None = None,
    values: str | None = None,
    size_factors: Any = None,
    time_unit: str | None = None,
    keep: Iterable[str] | bool = (),
) -> TimeCourse:
    """Read a time course. Print the result to see what was understood.

    Args:
        source: a path (CSV, TSV, compressed or not, .xlsx, .h5ad), a DataFrame or an AnnData. A table is
            long (gene, time, value, and optionally condition, replicate, sd), genes × samples, or
            genes × times.
        samples: the sample sheet of a genes × samples table: sample, time, and optionally condition,
            replicate, batch, size_factor. An AnnData's `obs` is its sheet.
        values: "gaussian", "counts", "normalised" or "log2". Inferred where that is safe.
        size_factors: for counts, by sample name or in the order of the data's columns. By default they are
            estimated from the whole matrix.
        time_unit: the unit of times that have none. Times that have one are converted to it.
        keep: samples to keep even if they are unlike all the others, or True for every sample.
    """
    if isinstance(source, TimeCourse):
        if any(option is not None for option in (samples, values, size_factors, time_unit)):
            raise InputError("These data are already read. Give the options when reading the original table.")
        return source
    notes: list[str] = []
    declared = declared_kind(values)
    measured = _measurements(source, samples, declared, time_unit, notes)
    if size_factors is not None:
        factors = given_size_factors(size_factors, measured.matrix.columns)
        measured = replace(measured, design=measured.design.assign(size_factor=factors))
    measured = without_empty(measured, notes)
    matrix, kind = interpret(measured, declared, notes)
    if "size_factor" in measured.design and kind != "counts":
        raise InputError(
            f"Size factors apply to counts, but the values are {kind}. Leave the size factors out, or set"
            " `values` to 'counts'."
        )
    with threadpool_limits(1):  # on matrices this small, BLAS threads only wait for each other
        design = assess_samples(matrix, in_canonical_order(measured.design), kind, keep, notes)
    sd = None if measured.sd is None else measured.sd[design.index]
    return TimeCourse(matrix[design.index], design, kind, sd, measured.time_unit, tuple(dict.fromkeys(notes)))


def _measurements(
    source: Any, samples: Source | None, values: str | None, time_unit: str | None, notes: list[str]
) -> Measurements:
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".h5ad":
        source = read_h5ad(Path(source).expanduser())
    if is_anndata(source):
        source, obs = anndata_frames(source, values, notes)
        samples = obs if samples is None else samples
    table = load_table(source, "data")
    sheet = None if samples is None else load_table(samples, "sample sheet", as_text=True)
    roles = roles_among(table.headers)
    if "value" in roles or (sheet is None and "time" in roles):
        return read_long(table, sheet, time_unit, notes)
    if sheet is None:
        return read_wide(table, time_unit, notes)
    return read_matrix(table, sheet, time_unit, notes)
