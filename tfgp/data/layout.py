"""Tells from a file's first lines how its table is written: the delimiter, the header and the decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from tfgp.data.columns import roles_among
from tfgp.errors import InputError

LINES_TO_INSPECT = 60
_CELLS_TO_INSPECT = 30
_MARKED_NUMBER = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
GROUPED_DIGITS = re.compile("[-+]?[1-9][0-9]{0,2}(?:[., '’\u00a0\u202f][0-9]{3})+(?:[.,][0-9]+)?")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int  # counted from 0
    header: list[str]
    decimal: str
    padded: bool  # with spaces before cells


def is_preamble(line: str) -> bool:
    """GEO describes a series in any number of lines above its table."""
    return not line.strip() or line.lstrip('"').startswith("!")


def text_layout(file: Iterator[str], path: Path) -> Layout:
    skipped, first = next(((n, line) for n, line in enumerate(file) if not is_preamble(line)), (0, ""))
    file = chain([first], file)
    lines = [line.rstrip("\n") for line in islice(file, LINES_TO_INSPECT)]
    delimiter = _delimiter(lines)
    rows = [_cells(line, delimiter) for line in lines]
    line = header_line(rows, path)
    body = [row for row in rows[line + 1 :] if _has_content(row)]
    header = _full_header(rows[line], body)
    cells = [cell for row in body for cell in row[1:_CELLS_TO_INSPECT]]
    if delimiter == ";" and not any(map(_MARKED_NUMBER.fullmatch, cells)):
        cells = _later_marked_numbers(file)
    decimal = _decimal_mark(cells, delimiter, path)
    padded = any(text.startswith(" ") or f"{delimiter} " in text for text in lines)
    return Layout(delimiter, skipped + line, header, decimal, padded)


def _full_header(header: list[str], body: list[list[str]]) -> list[str]:
    """One header for each cell of a row. Those that the file lacks are empty."""
    if not body:
        return header
    width = _commonest(map(len, body))[0]
    if width > len(header) and any(any(row[len(header) :]) for row in body):
        first_cells = [row[0] for row in body]
        repeats = len(set(first_cells)) < len(first_cells)
        # R's write.table gives the row names no header. Any other surplus puts cells under wrong headers.
        if width > len(header) + 1 or (repeats and roles_among(header[:1])):
            raise csv.Error(f"rows have {width} cells under {len(header)} headers")
        header = ["", *header]
    header = header + [""] * (width - len(header))
    if len(body[0]) > len(header):  # pandas would silently take the surplus for an index
        raise csv.Error(f"the first row has {len(body[0])} cells under {len(header)} headers")
    return header


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    """The width that most rows have, and how many have it."""
    return max(Counter(widths).items(), key=lambda item: item[1], default=(0, 0))


def _cells(line: str, delimiter: str) -> list[str]:
    text = line.strip() if delimiter == " " else line
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    return list(map(str.strip, cells))


def _has_content(row: list[str]) -> bool:
    return any(row) and not row[0].startswith(("#", "!"))


def _delimiter(lines: list[str]) -> str:
    """The delimiter that cuts the most lines into the same number of cells. Spaces are the last resort."""

    def agreement(delimiter: str) -> int:
        rows = [row for line in lines if _has_content(row := _cells(line, delimiter))]
        width, count = _commonest(map(len, rows))
        return count if width > 1 else 0

    best = max("\t;,|", key=agreement)
    return best if agreement(best) else " "


def header_line(rows: list[list[str]], path: Path) -> int:
    """The first row that names several known columns, or else the first that is as full as the table."""
    filled = [sum(map(bool, row)) if _has_content(row) else 0 for row in rows]
    if sum(map(bool, filled)) < 2 or max(filled) < 2:
        raise InputError(f"{path.name} holds no table. It needs a header, then rows of at least two columns.")
    width = _commonest(count for count in filled if count > 1)[0]
    enough = max(2, width - 1)
    for line, row in enumerate(rows):
        known = sum(bool(roles_among([cell])) for cell in row[:_CELLS_TO_INSPECT])
        if known > 2 or (known == 2 and sum(map(bool, row)) >= enough):
            return line
    for line, row in enumerate(rows):
        commented_header = bool(row) and len(row) == width and bool(roles_among(row[:1]))
        # HTSeq leaves the columns of IDs and symbols without headers.
        unnamed_ids = len(row) == width > 3 and not any(row[:2]) and all(row[2:])
        if filled[line] >= enough or commented_header or unnamed_ids:
            return line
    return 0


def _later_marked_numbers(file: Iterator[str]) -> list[str]:
    """A table may open with small whole numbers, which show neither a decimal nor a thousands mark."""
    rows = (_cells(line, ";") for line in file if "." in line or "," in line)
    cells = (cell for row in rows if _has_content(row) for cell in row[1:])
    return list(islice(filter(_MARKED_NUMBER.fullmatch, cells), LINES_TO_INSPECT * _CELLS_TO_INSPECT))


def _decimal_mark(cells: list[str], delimiter: str, path: Path) -> str:
    """A comma, if the numbers show that it cannot be separating thousands."""
    marked = list(filter(_MARKED_NUMBER.fullmatch, cells))
    commas, points = ([cell for cell in marked if mark in cell] for mark in ",.")
    if len(commas) > len(points) and not all(map(GROUPED_DIGITS.fullmatch, commas)):
        return ","
    # Where semicolons separate cells, points separate thousands.
    if delimiter == ";" and points and all(map(GROUPED_DIGITS.fullmatch, points)):
        raise InputError(
            f"In {path.name}, the point in {points[0]} may mark decimals or thousands. Save the file without"
            " thousands separators, or with commas between the cells."
        )
    return "."
