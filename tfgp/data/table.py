"""A user's table, from a file or a DataFrame, whose errors say where the bad cell is."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from tfgp.data.columns import MISSING, as_label, headers_for
from tfgp.data.files import read_file
from tfgp.data.layout import GROUPED_DIGITS
from tfgp.errors import InputError
from tfgp.wording import listed

type Source = str | os.PathLike[str] | pd.DataFrame

_NOT_A_COMMENT = r"#\w+|#N/A|#[A-Z/0]+[!?]"  # a label such as #1, or a spreadsheet's failed formula


@dataclass(frozen=True)
class Table:
    """Columns are addressed by position, since headers may be empty or repeated."""

    cells: pd.DataFrame  # indexed by line or row number
    headers: list[str]
    name: str
    row_word: str = "row"
    decimal: str = "."

    def rows(self, wanted: pd.Series | np.ndarray) -> "Table":
        return replace(self, cells=self.cells[wanted])

    def find(self, role: str) -> int | None:
        """The column with this role, if there is one."""
        found = headers_for(role, self.headers)
        if len(found) > 1:
            raise InputError(
                f"In {self.name}, any of the columns {listed(found)} could be the {role}."
                f" Call exactly one column {role!r}."
            )
        return self.headers.index(found[0]) if found else None

    def require(self, role: str) -> int:
        column = self.find(role)
        if column is None:
            raise InputError(
                f"There is no {role!r} column in {self.name}, whose headers are {listed(self.headers, 8)}."
                " Add one, or rename the column that holds it."
            )
        return column

    def error(self, row: int, column: int, problem: str) -> InputError:
        header = repr(self.headers[column]) if self.headers[column] else column + 1
        return InputError(f"In {self.name}, {self.row_word} {row}, column {header}: {problem}")

    def text(self, column: int) -> pd.Series:
        """A column as strings; empty cells are ""."""
        if isinstance(self.cells[column].dtype, pd.StringDtype):
            return self.cells[column].fillna("").str.strip().astype(str)
        codes, distinct = pd.factorize(self.cells[column])
        labels = np.array([*map(as_label, distinct.tolist()), ""], dtype=object)
        return pd.Series(labels[codes], self.cells.index, dtype=str)

    def labels(self, column: int) -> pd.Series:
        """A column of names, none of which may be empty."""
        labels = self.text(column)
        if (empty := labels == "").any():
            raise self.error(empty.idxmax(), column, "the cell is empty. Fill it in, or remove the row.")
        return labels

    def holds_numbers(self, column: int) -> bool:
        """Whether any cell is a number."""
        return is_integer_dtype(self.cells[column]) or bool(self._parsed(column).notna().any())

    def numbers(self, column: int) -> pd.Series:
        """A column as floats; missing cells are NaN, and anything else is an error."""
        numbers = self._parsed(column)
        wrong = np.isinf(numbers)
        if not is_numeric_dtype(self.cells[column]):
            wrong |= numbers.isna() & ~self.text(column).isin(MISSING)
        if wrong.any():
            cell = as_label(self.cells[column][wrong.idxmax()])
            problem = (
                "has a separator that may mark thousands or decimals. Write numbers as 1234.5."
                if GROUPED_DIGITS.fullmatch(cell)
                else "is not a finite number. Correct it, or leave the cell empty if the value is missing."
            )
            raise self.error(wrong.idxmax(), column, f"{cell!r} {problem}")
        return numbers

    def number_block(self, columns: list[int]) -> np.ndarray:
        """`numbers` of many columns, without the cost of checking those that pandas read as integers."""
        block = np.empty((len(self.cells), len(columns)), order="F")
        for position, column in enumerate(columns):
            cells = self.cells[column]
            block[:, position] = (cells if cells.dtype == np.int64 else self.numbers(column)).to_numpy()
        return block

    def _parsed(self, column: int) -> pd.Series:
        cells = self.cells[column]
        if is_numeric_dtype(cells):
            return cells.astype(float)
        text = self.text(column).str.replace("−", "-")
        # Spaces can only separate thousands, and so can the first of two different marks.
        grouped = text.str.fullmatch(GROUPED_DIGITS.pattern)
        marks = r"[\s'’]|\.(?=.*,)" if self.decimal == "," else r"[\s'’]|,(?=.*\.)"
        text[grouped] = [re.sub(marks, "", cell) for cell in text[grouped]]
        if self.decimal == ",":
            typed = cells.map(lambda cell: isinstance(cell, str)).astype(bool)
            text = text.mask(typed & text.str.contains(".", regex=False), "").str.replace(",", ".")
        return pd.to_numeric(text, errors="coerce").astype(float)


def load_table(source: Source, what: str, as_text: bool = False) -> Table:
    """Read a path or adopt a DataFrame, without its empty rows, empty columns and comments."""
    if isinstance(source, pd.DataFrame):
        cells, name, row_word, decimal = _with_index_as_columns(source), f"the {what}", "row", "."
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        (cells, decimal), name, row_word = read_file(path, as_text), path.name, "line"
    else:
        raise InputError(f"The {what} must be a path or a DataFrame, not {type(source).__name__}.")
    headers = [re.sub(r"^Unnamed: \d+$", "", as_label(header)) for header in cells.columns]
    used = [column for column, header in enumerate(headers) if header or _is_filled(cells.iloc[:, column])]
    if len(used) < len(headers):
        cells, headers = cells.iloc[:, used], [headers[column] for column in used]
    table = Table(cells.set_axis(range(len(headers)), axis=1), headers, name, row_word, decimal)
    if headers:
        table = _without_idle_rows(table)
    if table.cells.empty:
        raise InputError(f"There are no data in {name}. It needs a header with rows under it.")
    return table


def _is_filled(cells: pd.Series) -> bool:
    return any(map(as_label, cells))


def _without_idle_rows(table: Table) -> Table:
    """Drops empty rows, comments, and the repeated headers of files that were joined."""
    first = table.text(0)
    idle = first.str.startswith("#") & ~first.str.fullmatch(_NOT_A_COMMENT)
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
