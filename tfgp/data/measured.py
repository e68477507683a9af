"""Direct measurements of a TF: by blot, EMSA, ChIP or imaging."""

import pandas as pd

from tfgp.data.columns import Columns
from tfgp.data.conditions import read_groups
from tfgp.data.design import design_columns, read_series
from tfgp.data.genes import without_summaries
from tfgp.data.logs import is_logged
from tfgp.data.long_table import read_sd
from tfgp.data.sources import Source, load_table, with_roles
from tfgp.data.table import Table
from tfgp.data.timecourse import ONLY_CONDITION
from tfgp.data.times import in_unit_of_data, read_times
from tfgp.errors import InputError

_ROLES = ("tf", "condition", "replicate", "time", "value", "sd")


def read_measured(
    source: Source, time_unit: str | None = None, columns: Columns | None = None
) -> pd.DataFrame:
    """Read direct measurements of a TF. A model's `measured` calls this itself; use it to give `columns`.

    Args:
        source: a path or a DataFrame of time and value, on any linear scale.
        time_unit: that of the expression data, to which times are converted.
        columns: which column is the tf, condition, replicate, time, value or sd.

    Returns:
        A table of those columns that the source has, without the rows that have no value.
    """
    (table,) = with_roles([load_table(source, "measured activity", as_text=True)], columns, _ROLES)
    time, value, sd, tf = table.require("time"), _value_column(table), table.find("sd"), table.find("tf")
    if is_logged(header := table.headers[value]):
        raise InputError(
            f"In {table.name}, the column {header!r} holds logarithms. Give it on a linear scale."
        )
    table = without_summaries(table, [])
    table = table.rows(table.numbers(value).notna())
    if table.cells.empty:
        raise InputError(f"Every value in {table.name} is missing. Check that they are there, as numbers.")
    times = in_unit_of_data(read_times(table, time), time_unit, table.name)
    tfs = None if tf is None else read_groups(table, [tf])
    rows, _ = read_series(table, times, [], [c for c in (time, value, sd, tf) if c is not None], tfs)
    rows["value"] = table.numbers(value)
    if tfs is not None:
        rows["tf"] = tfs
    if sd is not None and (known := read_sd(table, sd, rows["value"])).notna().any():
        rows["sd"] = known
    if (rows["condition"] == ONLY_CONDITION).all():
        del rows["condition"]
    return rows.filter(_ROLES).reset_index(drop=True)


def _value_column(table: Table) -> int:
    """A lone column of numbers may be called after the assay or the TF."""
    known = [*design_columns(table), *table.candidates("sd"), *table.candidates("tf")]
    others = [
        c for c, header in enumerate(table.headers) if header and c not in known and table.holds_numbers(c)
    ]
    return others[0] if len(others) == 1 else table.require("value")
