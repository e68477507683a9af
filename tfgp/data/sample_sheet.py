"""Matches a sample sheet to the samples of the data."""

import re
from collections import Counter
from dataclasses import replace

import pandas as pd

from tfgp.data.columns import columns_call
from tfgp.data.design import design_columns, read_design, with_replicates
from tfgp.data.measurements import note_unused
from tfgp.data.table import Table
from tfgp.errors import InputError
from tfgp.wording import counted, listed


def match_names(typed: list[str], names: list[str]) -> dict[str, str]:
    """The one of `names` that each typed name means, where only one can be meant.

    Programs change punctuation and letter case, put an X before a digit, and wrap a sample's name in folders
    and endings. So two names match if the words of one are a run of the words of the other.
    """
    matched = {name: name for name in set(typed) & set(names)}
    ours, theirs = set(typed) - set(matched), set(names) - set(matched)
    if ours and theirs:
        matched |= {inner: outer for outer, inner in _inside(ours, theirs).items()}
        matched |= _inside(theirs - set(matched.values()), ours - set(matched))
    return matched


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"^X(?=\d)|(?=Aligned\.)", " ", name).lower()))


def _inside(inner: set[str], outer: set[str]) -> dict[str, str]:
    """For each outer name, the longest inner name within it, unless there is a tie on either side."""
    by_words: dict[tuple[str, ...], list[str]] = {}
    for name in inner:
        by_words.setdefault(_words(name), []).append(name)
    found = {}
    for name in outer:
        own = _words(name)
        for length in range(len(own), 0, -1):
            runs = {own[start : start + length] for start in range(len(own) - length + 1)}
            if within := [other for run in runs for other in by_words.get(run, [])]:
                if len(within) == 1:
                    found[name] = within[0]
                break
    claims = Counter(found.values())
    return {name: other for name, other in found.items() if claims[other] == 1}


def name_column(sheet: Table, names: list[str]) -> tuple[int, dict[str, str]]:
    """The sheet's column that holds the most of these names, and which name each of its labels means."""
    described, named = design_columns(sheet), sheet.candidates("sample")
    labels = {c: sheet.text(c).unique().tolist() for c in range(len(sheet.headers)) if c not in described}
    known = set(names)
    exact = {column: len(known.intersection(own)) for column, own in labels.items()}
    found = {}
    for column in sorted(labels, key=lambda c: (-exact[c], c not in named, not sheet.headers[c])):
        # Row numbers and lanes turn up inside names by chance, so they must be the whole name.
        is_numbers = column not in named and sheet.text(column).str.fullmatch(r"[\d.]*").all()
        found[column] = match_names(labels[column], names)
        if is_numbers:
            found[column] = {
                own: name for own, name in found[column].items() if _words(name)[:1] == _words(own)[:1]
            }
        if len(found[column]) == len(labels[column]) >= max(exact.values()):
            break
    if not any(found.values()):
        return named[0] if named else 0, {}
    return max(found.items(), key=lambda item: len(item[1]))


def apply_sheet(
    sheet: Table, names: list[str], data_name: str, time_unit: str | None, notes: list[str]
) -> tuple[pd.DataFrame, str | None, list[str]]:
    """The design in the sheet's order, the time unit, and what the samples `names` are called in it."""
    column, matched = name_column(sheet, names)
    typed = sheet.labels(column)
    if not matched:
        raise InputError(
            f"No sample of {data_name} ({listed(names, 3)}) is named in {sheet.name} ({listed(typed, 3)})."
            " Give the sheet a 'sample' column with the same names as the data."
        )
    sheet = _without_lanes(sheet, column)
    typed = sheet.labels(column)
    if (repeated := typed.duplicated()).any():
        row = repeated.idxmax()
        problem = f"sample {typed[row]} is listed twice, and described differently. Correct one of the rows."
        raise sheet.error(row, column, problem)
    _require_agreement(sheet, typed[~typed.isin(matched)], data_name, names, set(matched.values()))
    if changed := [name for name in typed if matched[name] != name]:
        notes.append(
            f"Sample names are spelt differently in the sheet: {changed[0]} is taken for {matched[changed[0]]}."
        )
    # A sample is better known by its own name than by that of its file.
    called = {name: min(name, own, key=lambda text: len(_words(text))) for own, name in matched.items()}
    design, unit, used = read_design(sheet, time_unit, notes, used=[column])
    note_unused(sheet, used, notes)
    design.index = pd.Index([called[matched[name]] for name in typed])
    return with_replicates(design, notes), unit, [called[name] for name in names]


def _without_lanes(sheet: Table, names: int) -> Table:
    """One row for a sample that has one for each lane. Library sizes that differ are the lanes' own."""
    if not sheet.text(names).duplicated().any():
        return sheet
    cells, depths = sheet.cells.copy(), sheet.candidates("library_size")
    for column in filter(sheet.holds_numbers, depths):
        cells[column] = (
            sheet.numbers(column).groupby(sheet.text(names)).transform(lambda own: own.unique().sum())
        )
    return replace(sheet, cells=cells[~cells[[names, *design_columns(sheet)]].duplicated()])


def _require_agreement(
    sheet: Table, absent: pd.Series, data_name: str, names: list[str], found: set[str]
) -> None:
    unlisted = [name for name in names if name not in found]
    problems = [
        f"{counted(len(missing), 'sample')} of {has} {'is' if len(missing) == 1 else 'are'} missing from"
        f" {lacks}: {listed(missing)}."
        for missing, has, lacks in ((unlisted, data_name, sheet.name), (absent, sheet.name, data_name))
        if len(missing)
    ]
    if problems:
        other = f" If a column is no sample, give {columns_call('ignore', unlisted[0])}." if unlisted else ""
        raise InputError(
            f"{' '.join(problems)} Correct the names, or add or remove samples until the two agree.{other}"
        )
