"""Which condition, replicate and time each sample belongs to."""

import re
import unicodedata

import numpy as np
import pandas as pd
from pandas.api.types import is_timedelta64_dtype

from tfgp.data.columns import roles_among
from tfgp.data.table import Table
from tfgp.data.timecourse import ONLY_CONDITION
from tfgp.data.times import Time, in_one_unit, parse_time, unit_in_header
from tfgp.errors import InputError
from tfgp.wording import listed

KEY = ["condition", "replicate", "time"]
DESIGN_ROLES = (*KEY, "batch", "size_factor")


def read_design(table: Table, time_unit: str | None) -> tuple[pd.DataFrame, str | None]:
    """Each row's condition and time, with its replicate, batch and size factor if the table has them."""
    times, unit = _read_times(table, time_unit)
    design = pd.DataFrame({"condition": ONLY_CONDITION, "time": times})
    for role in ("condition", "replicate", "batch"):
        if (column := table.find(role)) is not None:
            design[role] = read_groups(table, column)
    if (column := table.find("size_factor")) is not None:
        design["size_factor"] = table.numbers(column)
    if "replicate" not in design:
        _refuse_hidden_groups(table, design)
    return design, unit


def read_groups(table: Table, column: int) -> pd.Series:
    """Labels of conditions, replicates or batches. A slip in case or spacing makes no new group."""
    labels = table.labels(column).str.normalize("NFC")
    # Replicate 1.0 is replicate 1, but a dose of 1,000 is not a dose of 1.
    labels = labels.str.replace(r"^(\d+)[.,](?:00?|0{4,})$", r"\1", regex=True)
    distinct = labels.drop_duplicates()
    folded = distinct.map(_folded)
    if (repeated := folded.duplicated()).any():
        row = repeated.idxmax()
        spellings = " and ".join(map(repr, distinct[folded == folded[row]]))
        raise table.error(row, column, f"{spellings} are nearly the same. Spell them alike, or rename one.")
    return labels


def _folded(label: str) -> str:
    return re.sub(r"[\s\0]|\.$", "", unicodedata.normalize("NFKC", label).casefold())


def _read_times(table: Table, wanted: str | None) -> tuple[pd.Series, str | None]:
    column = table.require("time")
    labels = table.labels(column)
    if is_timedelta64_dtype(table.cells[column]):
        labels = (table.cells[column] / pd.Timedelta(hours=1)).map("{}h".format)
    parsed: dict[str, Time] = {}
    for row, label in labels.drop_duplicates().items():
        if (time := parse_time(label)) is None:
            problem = f"{label!r} is not a time. Write the time since the start, as in 2.5, 2h or 30min."
            raise table.error(row, column, problem)
        parsed[label] = time
    numbers, unit = in_one_unit(parsed.values(), unit_in_header(table.headers[column]), wanted, table.name)
    return labels.map(numbers.set_axis(list(parsed))).astype(float), unit


def _refuse_hidden_groups(table: Table, design: pd.DataFrame) -> None:
    """Rows that share a time are no replicates if a column of another name sorts them into groups."""
    known = {table.find(role) for role in DESIGN_ROLES}
    roles = [roles_among([header]) for header in table.headers]
    genes = [table.text(column) for column, found in enumerate(roles) if "gene" in found]
    for column, header in enumerate(table.headers):
        if column in known or not header or roles[column] & {"gene", "sample", "value", "sd"}:
            continue
        labels = table.text(column)
        splits = labels.groupby([design["condition"], design["time"], *genes]).nunique().max() > 1
        if splits and labels.nunique() <= len(labels) / 2:
            raise InputError(
                f"In {table.name}, the column {header!r} ({listed(labels.unique(), 3)}) tells apart samples"
                " taken at the same time. Rename it 'condition', 'replicate' or 'batch', or add a 'replicate'"
                " column."
            )


def natural_key(label: str) -> tuple[list[str | int], str]:
    """Sorts rep2 before rep10."""
    parts = re.split(r"(\d+)", label)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], label


def with_replicates(design: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Numbers the named samples of each condition and time, if they have no replicate labels."""
    if "replicate" in design:
        return design
    by_name = design.loc[sorted(design.index, key=natural_key)]
    if "batch" in design:
        by_name = by_name.sort_values("batch", kind="stable")
    numbers = by_name.groupby(["condition", "time"]).cumcount() + 1
    if numbers.max() > 1:
        notes.append(numbering_note("their names"))
    return design.assign(replicate=numbers.astype(str))


def numbering_note(order: str) -> str:
    return f"No replicates are named, so those of each time are numbered in the order of {order}."


def in_canonical_order(design: pd.DataFrame) -> pd.DataFrame:
    """Samples by condition (as they first appear), replicate and time."""
    if (repeated := design.duplicated(KEY)).any():
        condition, replicate, time = key = design.loc[repeated, KEY].iloc[0]
        twins = design.index[(design[KEY] == key).all(axis=1)]
        raise InputError(
            f"The samples {listed(twins)} all have condition {condition!r}, replicate {replicate!r} and time"
            f" {time:g}. Give them different conditions or replicates, or add them up if they are runs of one"
            " library."
        )
    conditions = pd.factorize(design["condition"])[0]
    replicates = pd.Index(sorted(set(design["replicate"]), key=natural_key)).get_indexer(design["replicate"])
    ordered = design.iloc[np.lexsort((design["time"], replicates, conditions))]
    return ordered[[role for role in DESIGN_ROLES if role in design]].rename_axis(None)
