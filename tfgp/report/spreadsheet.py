"""CSV files in which a name from the user's files cannot run as a formula."""

import re
from os import PathLike
from pathlib import Path

import pandas as pd

from tfgp.files import replacing

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_csv(table: pd.DataFrame, path: str | PathLike) -> Path:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front. Numbers stay as they are.

    The index is written if it has a name.
    """
    if any(table.index.names):
        table = table.reset_index(allow_duplicates=True)
    text = table.apply(_guarded_column).rename(columns=_guarded).to_csv(index=False, lineterminator="\n")
    with replacing(path) as draft:
        # Excel reads UTF-8 only after a byte order mark, which plain ASCII does not need.
        draft.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")
    return Path(path)


def _guarded_column(column: pd.Series) -> pd.Series:
    return column if pd.api.types.is_numeric_dtype(column) else column.astype(object).map(_guarded)


def _guarded(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
