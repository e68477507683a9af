"""Whether each edge of a network activates or represses, from the columns that say so."""

import re

import numpy as np
import pandas as pd

from tfgp.data.columns import MISSING, columns_call, words
from tfgp.data.table import Table
from tfgp.errors import InputError

_UP = r"activ|stimul|induc|enhanc|promotes|increas|positiv|\bup|^(?:pos|act|\+|-+>)$"
_DOWN = r"repress|inhibit|suppress|silenc|decreas|negativ|\bdown|\bdn\b|^(?:neg|rep|inh|[-−–]|-+\|)$"
_UNKNOWN = r"unknown|unclear|unsigned|undefined|ambiguous|dual|both|bind.*|regulat\w+|\?|\+/?-\??|-/?\+|±"
_MAY_BE_SIGNS = {"action", "direction", "function", "interaction", "relation", "relationship", "role"}
_NEVER_SIGNS = {"strand", "distance", "description", "name"}
_LETTERS = {"A": 1, "R": -1, "I": -1, "U": 0, "": 0}
_FLAGS = {"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0, "": 0}


def sign_of(text: str) -> float:
    """1 or -1 for a word or a number, 0 if it says that the sign is unknown, and NaN for anything else."""
    text = text.lower().replace("_", " ")
    up, down = bool(re.search(_UP, text)), bool(re.search(_DOWN, text))
    if up or down:
        return float(up - down)
    if re.fullmatch(r"[-+−]?[01](\.0*)?", text):
        return float(text.replace("−", "-"))
    return 0.0 if re.fullmatch(_UNKNOWN, text) or text in map(str.lower, MISSING) else np.nan


def _signs(table: Table, column: int) -> pd.Series:
    text = table.text(column)
    is_lettered = set(text) <= _LETTERS.keys()  # A alone may be a grade of confidence
    return text.map(_LETTERS if is_lettered else {label: sign_of(label) for label in text.unique()}).astype(
        float
    )


def _flags(table: Table, column: int) -> tuple[float, pd.Series] | None:
    """The sign in the header of a yes-or-no column such as is_inhibition, and its cells as 1 and 0."""
    sign = sign_of(" ".join(words(table.headers[column])))
    flags = table.text(column).str.lower().str.removesuffix(".0").map(_FLAGS)
    return (sign, flags) if sign in (1, -1) and flags.notna().all() else None


def named_signs(table: Table, column: int) -> pd.Series:
    """A column that is known to hold signs, as words, flags or signed numbers."""
    if flagged := _flags(table, column):
        return flagged[0] * (2 * flagged[1] - 1)
    signs = _signs(table, column)
    if signs.notna().all():
        return signs
    if table.holds_numbers(column):
        return table.numbers(column).fillna(0)
    row = signs.isna().idxmax()
    raise table.error(
        row,
        column,
        f"{table.text(column)[row]!r} is not a sign. Write activation or repression, or 1 or -1. If no column"
        f" holds signs, give {columns_call('sign')} when reading the network.",
    )


def other_signs(table: Table, columns: list[int]) -> pd.Series | None:
    """Signs from columns of any name, by what they hold. None if nothing in them represses."""
    flags, found, doubtful = {}, {}, []
    for column in columns:
        header, text = table.headers[column], table.text(column)
        if flagged := _flags(table, column):
            flags[header] = flagged
        elif not _NEVER_SIGNS.intersection(words(header)):
            signs = _signs(table, column)
            represses = (signs < 0) & ((text != "-") | (text == "+").any())  # a lone dash is a missing value
            if represses.any() and signs.notna().all():
                found[header] = signs
            elif (
                (table.parsed(column) < 0).any()
                or (represses.any() and signs.notna().mean() >= 0.5)
                or (
                    _MAY_BE_SIGNS.intersection(words(header))
                    and text.nunique() in (2, 3)
                    and signs.isna().any()
                )
            ):
                doubtful.append(header)
    if any(sign < 0 and cells.any() for sign, cells in flags.values()):
        signs = np.sign(sum(sign * cells for sign, cells in flags.values()))
        return signs if any(sign > 0 for sign, _ in flags.values()) else signs.replace(0, 1)
    if all(
        sign > 0 for sign, _ in flags.values()
    ):  # an edge that does not activate may repress, or be unknown
        doubtful += [header for header, (_, cells) in flags.items() if not cells.all()]
    signed = list(found.values())
    if signed and all(signs.equals(signed[0]) for signs in signed):
        return signed[0]
    if headers := [*found, *doubtful]:
        raise InputError(
            f"In {table.name}, the column {headers[0]!r} may say which edges repress. When reading the network,"
            f" give {columns_call('sign', headers[0])} if it does, or {columns_call('sign')} if none does."
        )
    return None
