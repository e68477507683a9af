"""Finds the table in a text file or a workbook: its delimiter, its header and its decimal mark."""

import bz2
import csv
import gzip
import lzma
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from tfgp.data.columns import MISSING, as_label, roles_among
from tfgp.errors import InputError

_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LINES_TO_INSPECT = 60
_CELLS_TO_INSPECT = 30
GROUPED_DIGITS = re.compile("[-+]?[1-9][0-9]{0,2}(?:[., '’\u00a0\u202f][0-9]{3})+(?:[.,][0-9]+)?")


def read_file(path: Path, as_text: bool) -> tuple[pd.DataFrame, str]:
    """The cells under the header, indexed by line number, and the decimal mark."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and its folder.")
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _read_workbook(path), "."
        if path.suffix.lower() in (".xls", ".ods", ".zip", ".rds", ".rda", ".rdata", ".parquet"):
            raise InputError(f"{path.name} is in a format that cannot be read. Save it as CSV or .xlsx.")
        return _read_text(path, as_text)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from None
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).split("error: ")[-1].strip()
        raise InputError(
            f"{path.name} is not a regular table ({cause}). Give each row one cell per header,"
            " and put quotes around cells that hold the delimiter."
        ) from None
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path} ({error}). Check that it is whole, or export it again."
        ) from None


def _read_workbook(path: Path) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    filled = {name: sheet for name, sheet in sheets.items() if min(sheet.shape) > 1}
    if len(filled) > 1:
        raise InputError(
            f"{path.name} has tables on several sheets ({', '.join(filled)}). Save each as its own file,"
            " or pass pandas.read_excel(path, sheet_name=...)."
        )
    sheet = next(iter(filled.values()), pd.DataFrame())
    rows = [[as_label(cell) for cell in row] for row in sheet.head(_LINES_TO_INSPECT).to_numpy()]
    line = _header_line(rows, path)
    sheet.index += 1
    return sheet.iloc[line + 1 :].set_axis(rows[line], axis=1).infer_objects()


def _read_text(path: Path, as_text: bool) -> tuple[pd.DataFrame, str]:
    with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
        lines = [line.rstrip("\n") for line in islice(file, _LINES_TO_INSPECT)]
    delimiter = _delimiter(lines)
    rows = [_cells(line, delimiter) for line in lines]
    line = _header_line(rows, path)
    header, body = rows[line], [row for row in rows[line + 1 :] if _has_content(row)]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    if width == len(header) + 1 and any(row[-1] for row in body):
        header = ["", *header]  # R's write.table gives the row names no header
    header += [""] * (width - len(header))
    if body and len(body[0]) > len(header):  # pandas would silently take the surplus for an index
        raise csv.Error(f"the first row has {len(body[0])} cells under {len(header)} headers")
    decimal = _decimal_mark([cell for row in body for cell in row[1:_CELLS_TO_INSPECT]], delimiter, path)
    # Labels stay as typed: replicate 01 is not 1, and a gene may be called nan.
    labels = [
        column
        for column, name in enumerate(header)
        if as_text or column == 0 or roles_among([name]) - {"value", "sd"}
    ]
    missing: dict[Any, Any] = {column: [""] if column in labels else MISSING for column in range(len(header))}
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        cells = pd.read_csv(
            path,
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=decimal,
            encoding="utf-8-sig",
            skiprows=line + 1,
            names=range(len(header)),
            dtype=dict.fromkeys(labels, str),
            na_values=missing,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    cells.index = pd.RangeIndex(line + 2, line + 2 + len(cells))
    return cells.set_axis(header, axis=1), decimal


def _cells(line: str, delimiter: str) -> list[str]:
    text = line.strip() if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]


def _has_content(row: list[str]) -> bool:
    return any(row) and not row[0].startswith("#")


def _delimiter(lines: list[str]) -> str:
    """The delimiter that cuts the most lines into the same number of cells. Spaces are the last resort."""

    def agreement(delimiter: str) -> int:
        rows = [row for line in lines if _has_content(row := _cells(line, delimiter))]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        return count if width > 1 else 0

    best = max("\t;,|", key=agreement)
    return best if agreement(best) else " "


def _header_line(rows: list[list[str]], path: Path) -> int:
    """The first row that names several known columns, or else the first that is as full as the table."""
    filled = [sum(map(bool, row)) if _has_content(row) else 0 for row in rows]
    if sum(map(bool, filled)) < 2 or max(filled) < 2:
        raise InputError(f"{path.name} holds no table. It needs a header, then rows of at least two columns.")
    width = Counter(count for count in filled if count > 1).most_common(1)[0][0]
    enough = max(2, width - 1)
    for line, row in enumerate(rows):
        known = sum(bool(roles_among([cell])) for cell in row[:_CELLS_TO_INSPECT])
        if known >= 2 and sum(map(bool, row)) >= enough:
            return line
    for line, row in enumerate(rows):
        commented_header = bool(row) and len(row) == width and bool(roles_among(row[:1]))
        if filled[line] >= enough or commented_header:
            return line
    return 0


def _decimal_mark(cells: list[str], delimiter: str, path: Path) -> str:
    """A comma, if the numbers show that it cannot be separating thousands."""
    commas, points = (
        [cell for cell in cells if re.fullmatch(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?", cell)]
        for mark in ",."
    )
    if len(commas) > len(points) and not all(map(GROUPED_DIGITS.fullmatch, commas)):
        return ","
    # Where semicolons separate cells, points separate thousands.
    if delimiter == ";" and points and all(map(GROUPED_DIGITS.fullmatch, points)):
        raise InputError(
            f"In {path.name}, the point in {points[0]} may mark decimals or thousands. Save the file without"
            " thousands separators, or with commas between the cells."
        )
    return "."
