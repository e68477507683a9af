"""A user's table, from a file or a DataFrame, whose errors say where the bad cell is."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype, is_numeric_dtype

from tfgp.data.columns import MISSING, as_label, columns_call, rank_for
from tfgp.data.layout import GROUPED_DIGITS
from tfgp.errors import InputError
from tfgp.wording import listed


@dataclass(frozen=True)
class Table:
    """Columns are addressed by position, since headers may be empty or repeated."""

    cells: pd.DataFrame  # indexed by line or row number
    headers: list[str]
    name: str
    row_word: str = "row"
    decimal: str = "."
    chosen: dict[str, list[int]] = field(default_factory=dict)  # the user's columns for some roles
    caption: str = ""  # in lines: the file's name, and what stands above the header

    def rows(self, wanted: pd.Series | np.ndarray) -> "Table":
        return replace(self, cells=self.cells[wanted])

    def without(self, columns: Collection[int]) -> "Table":
        kept = [column for column in range(len(self.headers)) if column not in columns]
        return replace(
            self,
            cells=self.cells[kept].set_axis(range(len(kept)), axis=1),
            headers=[self.headers[column] for column in kept],
            chosen={role: [kept.index(c) for c in own if c in kept] for role, own in self.chosen.items()},
        )

    def with_columns(self, frame: pd.DataFrame) -> "Table":
        cells = pd.concat([self.cells, frame.set_axis(self.cells.index)], axis=1, ignore_index=True)
        return replace(self, cells=cells, headers=[*self.headers, *map(as_label, frame.columns)])

    def with_column(self, header: str, cells: Any) -> "Table":
        return self.with_columns(pd.DataFrame({header: cells}))

    def spelt_as(self, role: str) -> list[int]:
        """The columns whose headers are names for this role, with the best name first."""
        ranks = [(rank_for(role, header), column) for column, header in enumerate(self.headers)]
        return [column for _, column in sorted(pair for pair in ranks if pair[0] is not None)]

    def candidates(self, role: str) -> list[int]:
        """The user's choice for this role, or else the columns spelt so that have no other."""
        taken = {column for columns in self.chosen.values() for column in columns}
        return self.chosen.get(role, [column for column in self.spelt_as(role) if column not in taken])

    def find(self, role: str) -> int | None:
        """The column with this role, if there is one."""
        found = self.candidates(role)
        headers = [self.headers[column] for column in found]
        if len(found) > 1 and (
            role in self.chosen or rank_for(role, headers[0]) == rank_for(role, headers[1])
        ):
            raise InputError(
                f"In {self.name}, any of the columns {listed(headers)} could be the {role}."
                f" Choose one, as in {columns_call(role, headers[0])}."
            )
        return found[0] if found else None

    def require(self, role: str) -> int:
        column = self.find(role)
        if column is None:
            raise InputError(
                f"There is no {role!r} column in {self.name}, whose headers are {listed(self.headers, 8)}."
                f" Add one, or name the column that holds it: {columns_call(role, '...')}."
            )
        return column

    def error(self, row: int, column: int, problem: str) -> InputError:
        header = repr(self.headers[column]) if self.headers[column] else column + 1
        return InputError(f"In {self.name}, {self.row_word} {row}, column {header}: {problem}")

    def text(self, column: int) -> pd.Series:
        """A column as strings; empty cells are ""."""
        if infer_dtype(self.cells[column]) == "string":
            return self.cells[column].fillna("").astype(str).str.strip()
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
        return is_integer_dtype(self.cells[column]) or bool(self.parsed(column).notna().any())

    def numbers(self, column: int) -> pd.Series:
        """A column as floats; missing cells are NaN, and anything else is an error."""
        numbers = self.parsed(column)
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

    def parsed(self, column: int) -> pd.Series:
        """A column as floats, with NaN for whatever is no number."""
        cells = self.cells[column]
        if is_numeric_dtype(cells):
            return cells.astype(float)
        text = self.text(column).str.replace("−", "-")
        # Spaces can only separate thousands, and so can a repeated mark or the first of two different ones.
        millions = text.str.fullmatch(r"\d{1,3}(?:(?:,\d{3}){2,}|(?:\.\d{3}){2,})")
        text[millions] = text[millions].str.replace(r"\D", "", regex=True)
        grouped = text.str.fullmatch(GROUPED_DIGITS.pattern)
        marks = r"[\s'’]|\.(?=.*,)" if self.decimal == "," else r"[\s'’]|,(?=.*\.)"
        text[grouped] = [re.sub(marks, "", cell) for cell in text[grouped]]
        if self.decimal == ",":
            typed = cells.map(lambda cell: isinstance(cell, str)).astype(bool)
            text = text.mask(typed & text.str.contains(".", regex=False), "").str.replace(",", ".")
        return pd.to_numeric(text, errors="coerce").astype(float)
