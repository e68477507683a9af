"""Matches a sample sheet to the samples of the data."""

import re

import pandas as pd

from tfgp.data.design import DESIGN_ROLES, read_design, with_replicates
from tfgp.data.measurements import note_unused
from tfgp.data.table import Table
from tfgp.errors import InputError
from tfgp.wording import counted, listed


def loose_name(name: str) -> str:
    """A sample's name without what programs do to it: featureCounts' paths, R's X and dots, letter case."""
    name = re.sub(r"^(.*[/\\])?(.*?)([._]?Aligned.*|[._]sorted|\.markdup\.sorted)?\.[bs]am$", r"\2", name)
    return re.sub(r"[\W_]+", ".", re.sub(r"^X(?=\d)", "", name).lower())


def name_column(sheet: Table, names: list[str]) -> tuple[int, int]:
    """The sheet's column that holds the most of these names, and how many it holds."""
    wanted = set(map(loose_name, names))
    described = {sheet.find(role) for role in DESIGN_ROLES}
    found = {
        column: len(wanted.intersection(map(loose_name, sheet.text(column))))
        for column in range(len(sheet.headers))
        if column not in described
    }
    if not any(found.values()):
        return sheet.find("sample") or 0, 0
    # On a tie, a column with a header beats bare row numbers.
    column = max(found, key=lambda column: (found[column], bool(sheet.headers[column])))
    return column, found[column]


def apply_sheet(
    sheet: Table, names: list[str], data_name: str, time_unit: str | None, notes: list[str]
) -> tuple[pd.DataFrame, str | None]:
    """The design of the samples `names`, in the sheet's order, and the time unit. The two must agree."""
    column, found = name_column(sheet, names)
    typed = sheet.labels(column)
    if not found:
        raise InputError(
            f"No sample of {data_name} ({listed(names, 3)}) is named in {sheet.name} ({listed(typed, 3)})."
            " Give the sheet a 'sample' column with the same names as the data."
        )
    matched = _match(typed, names)
    if (repeated := matched.duplicated()).any():
        row = repeated.idxmax()
        raise sheet.error(row, column, f"sample {typed[row]} is listed twice. Keep one row for each sample.")
    unlisted = pd.Index(names).difference(matched, sort=False)
    absent = typed[~matched.isin(names)]
    if len(unlisted) or len(absent):
        problems = [
            f"{counted(len(missing), 'sample')} of {has} {'is' if len(missing) == 1 else 'are'} missing from"
            f" {lacks}: {listed(missing)}."
            for missing, has, lacks in ((unlisted, data_name, sheet.name), (absent, sheet.name, data_name))
            if len(missing)
        ]
        raise InputError(
            " ".join(problems) + " Correct the names, or add or remove samples until the two agree."
        )
    if (changed := matched != typed).any():
        row = changed.idxmax()
        notes.append(
            f"Sample names are spelt differently in the sheet: {typed[row]} is taken for {matched[row]}."
        )
    design, unit = read_design(sheet, time_unit)
    note_unused(sheet, [column, *map(sheet.find, DESIGN_ROLES)], notes)
    return with_replicates(design.set_axis(pd.Index(matched)), notes), unit


def _match(typed: pd.Series, names: list[str]) -> pd.Series:
    """Each of the sheet's names as the data spell it, where only one sample can be meant."""
    spare = pd.Series(pd.Index(names).difference(typed), dtype=str)
    spare.index = pd.Index([loose_name(name) for name in spare])
    unique = spare[~spare.index.duplicated(keep=False)]
    exact = set(names)
    return typed.map(lambda name: name if name in exact else unique.get(loose_name(name), name))
