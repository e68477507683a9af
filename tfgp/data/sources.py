"""From a path or a DataFrame to a Table, with the roles that the user gives its columns."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tfgp.data.columns import Columns, as_label, columns_call, header_key
from tfgp.data.files import read_file, read_preamble
from tfgp.data.geo import geo_sheet
from tfgp.data.table import Table
from tfgp.errors import InputError, unknown_name

type Source = str | os.PathLike[str] | pd.DataFrame

_NOT_A_COMMENT = r"#\w+|#N/A|#[A-Z/0]+[!?]"  # a label such as #1, or a spreadsheet's failed formula


def load_table(source: Source, what: str, as_text: bool = False, columns: Columns | None = None) -> Table:
    """Read a path or adopt a DataFrame, without its empty rows, empty columns and comments."""
    if isinstance(source, pd.DataFrame):
        cells, name, row_word, decimal = _with_index_as_columns(source), f"the {what}", "row", "."
        titles = [as_label(source.columns.name)]
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        labels = [header for headers in _header_lists(columns).values() for header in headers]
        (cells, decimal, titles), name, row_word = read_file(path, as_text, labels), path.name, "line"
        titles = [path.name, *titles]
    else:
        raise InputError(f"The {what} must be a path or a DataFrame, not {type(source).__name__}.")
    headers = [re.sub(r"^Unnamed: \d+$", "", as_label(header)) for header in cells.columns]
    used = [column for column, header in enumerate(headers) if header or _is_filled(cells.iloc[:, column])]
    if len(used) < len(headers):
        cells, headers = cells.iloc[:, used], [headers[column] for column in used]
    cells = cells.set_axis(range(len(headers)), axis=1)
    table = Table(cells, headers, name, row_word, decimal, caption="\n".join(titles))
    if headers:
        table = _without_idle_rows(table)
    if table.cells.empty:
        raise InputError(f"There are no data in {name}. It needs a header with rows under it.")
    return table


def load_sheet(source: Source, required: bool) -> Table | None:
    """The sample sheet within a GEO series matrix. Any other source is itself the sheet, if one is required."""
    if isinstance(source, str | os.PathLike):
        sheet = geo_sheet(read_preamble(Path(source).expanduser()))
        if sheet is not None:
            return load_table(sheet, f"header of {Path(source).name}")
    return load_table(source, "sample sheet", as_text=True) if required else None


def with_roles(tables: list[Table], columns: Columns | None, roles: Iterable[str]) -> list[Table]:
    """The tables with the user's choice of columns, each of which must be in at least one of them."""
    for role, headers in _header_lists(columns).items():
        if role not in (known := [*roles, "ignore"]):
            raise unknown_name("part in `columns`", role, known)
        for header in headers:
            if not any(_position(table, header) for table in tables):
                raise unknown_name(
                    "column", header, [own for table in tables for own in table.headers if own]
                )
        for number, table in enumerate(tables):
            found = [column for header in headers for column in _position(table, header)]
            if role == "ignore":
                tables[number] = table.without(found)
            elif found or not headers:
                tables[number] = replace(table, chosen=table.chosen | {role: found})
    return tables


def _position(table: Table, header: str) -> list[int]:
    alike = [column for column, own in enumerate(table.headers) if header_key(own) == header_key(header)]
    return [column for column, own in enumerate(table.headers) if own == header] or alike


def _header_lists(columns: Columns | None) -> dict[str, list[str]]:
    if not isinstance(columns, Mapping | None):
        raise InputError(f"`columns` must be a dict, as in {columns_call('condition', 'strain')}.")
    lists: dict[str, list] = {
        role: [] if given is None else np.atleast_1d(given).tolist()
        for role, given in (columns or {}).items()
    }
    return {role: list(map(as_label, headers)) for role, headers in lists.items()}


def _is_filled(cells: pd.Series) -> bool:
    return any(map(as_label, cells))


def _without_idle_rows(table: Table) -> Table:
    """Drops empty rows, comments, and the repeated headers of files that were joined."""
    first = table.text(0)
    idle = first.str.startswith("#") & ~first.str.fullmatch(_NOT_A_COMMENT) | (
        first == "!series_matrix_table_end"
    )
    suspect = first.isin(["", table.headers[0]])
    if suspect.all():
        suspect = table.text(len(table.headers) - 1).isin(["", table.headers[-1]])
    if suspect.any():
        for row, *cells in table.cells[suspect].itertuples():
            labels = [as_label(cell) for cell in cells]
            idle[row] = not any(labels) or labels == table.headers
    return table.rows(~idle) if idle.any() else table


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError("The DataFrame has several levels of column names. Give it one, and a sample sheet.")
    names = [name if name is not None and name not in frame.columns else "" for name in frame.index.names]
    only_counts_rows = isinstance(frame.index, pd.RangeIndex) and not any(names)
    if not only_counts_rows:
        frame = frame.reset_index(names=names, allow_duplicates=True)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
