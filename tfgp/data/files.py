"""Reads the cells of a text file or a workbook."""

import bz2
import csv
import gzip
import lzma
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path
from typing import IO

import pandas as pd

from tfgp.data.columns import MISSING, as_label, roles_among
from tfgp.data.layout import LINES_TO_INSPECT, header_line, is_preamble, text_layout
from tfgp.errors import InputError

_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm")


def read_file(path: Path, as_text: bool, labels: Collection[str]) -> tuple[pd.DataFrame, str, list[str]]:
    """The cells under the header, by line number; the decimal mark; and the titles. `labels` head text columns."""
    with _reading(path):
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path)
        return _read_text(path, as_text, labels)


def read_rows(path: Path) -> list[list[str]]:
    """The rows of a tab-separated file that has no header, however long each is."""
    with _reading(path), _open(path) as file:
        return [[cell.strip() for cell in row] for row in csv.reader(file, delimiter="\t")]


def read_preamble(path: Path) -> list[list[str]]:
    """The lines that stand above the table of a GEO series matrix."""
    if path.suffix.lower() in _WORKBOOKS:
        return []
    with _reading(path), _open(path) as file:
        return [row for row in csv.reader(takewhile(is_preamble, file), delimiter="\t") if row]


def _open(path: Path) -> IO[str]:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Says what is wrong with a file that cannot be read."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and its folder.")
    if path.suffix.lower() in (".xls", ".ods", ".zip", ".rds", ".rda", ".rdata", ".parquet"):
        raise InputError(f"{path.name} is in a format that cannot be read. Save it as CSV or .xlsx.")
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from None
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).split("error: ")[-1].strip()
        raise InputError(
            f"{path.name} is not a regular table ({cause}). Give each row one cell per header,"
            " and put quotes around cells that hold the delimiter."
        ) from None
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        cure = "Check that it is whole, or export it again."
        raise InputError(f"Cannot read {path} ({error}). {cure}") from None


def _read_workbook(path: Path) -> tuple[pd.DataFrame, str, list[str]]:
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
    rows = [[as_label(cell) for cell in row] for row in sheet.head(LINES_TO_INSPECT).to_numpy()]
    line = header_line(rows, path)
    sheet.index += 1
    titles = [*map(str, filled), *map(" ".join, rows[:line])]
    return sheet.iloc[line + 1 :].set_axis(rows[line], axis=1).infer_objects(), ".", titles


def _read_text(path: Path, as_text: bool, named: Collection[str]) -> tuple[pd.DataFrame, str, list[str]]:
    with _open(path) as file:
        layout = text_layout(file, path)
        file.seek(0)
        # Of all that GEO says above a table, only the processing describes its values.
        titles = [
            line for line in islice(file, layout.header_line) if "!" not in line[:2] or "_processing" in line
        ]
    columns = range(len(layout.header))
    # Labels stay as typed: replicate 01 is not 1, and a gene may be called nan.
    labels = [
        c
        for c, header in enumerate(layout.header)
        if as_text or c == 0 or header in named or _is_label(header)
    ]
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        cells = pd.read_csv(
            path,
            sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
            decimal=layout.decimal,
            encoding="utf-8-sig",
            skiprows=layout.header_line + 1,
            names=columns,
            dtype=dict.fromkeys(labels, str),
            na_values=dict.fromkeys(columns, MISSING) | dict.fromkeys(labels, ("",)),
            keep_default_na=False,
            skip_blank_lines=False,
            # This slows the parser, and a matrix of numbers reads the same without it.
            skipinitialspace=layout.padded or len(labels) > 1,
        )
    cells.index = pd.RangeIndex(len(cells)) + layout.header_line + 2
    return cells.set_axis(layout.header, axis=1), layout.decimal, titles


def _is_label(header: str) -> bool:
    return bool(roles_among([header]) - {"value", "sd"})
