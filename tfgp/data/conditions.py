"""Which columns sort the samples into conditions, and which others look as if they might."""

import re
import unicodedata

import numpy as np
import pandas as pd

from tfgp.data.columns import columns_call, roles_among, words
from tfgp.data.table import Table
from tfgp.data.timecourse import ONLY_CONDITION
from tfgp.errors import InputError
from tfgp.wording import listed

_TECHNICAL_WORDS = re.compile(
    r"(lane|flowcell|flow|run|file(name)?|fastq|fq|bam|path|folder|read|rin|rqn|dv|quality|qual|q|qc|score|date"
    r"|plate|well|barcode|index|adapter|strandedness|instrument|platform|sequencer|machine|operator|technician"
    r"|kit|layout|percent|pct|mapped|mapping|alignment|duplication|comment|note|remark)s?\d*"
)
_TIME_IN_LABEL = re.compile(
    r"(?:(?<![a-z])(?:time|zt|tp|t|day|d|h)[ _]?)?\d+(?:\.\d+)?(?:[ _]?(?:min|hours?|hrs?|hpi|h|days?|d|m)(?![a-z]))?",
    re.IGNORECASE,
)


def read_groups(table: Table, columns: list[int], may_be_empty: bool = False) -> pd.Series:
    """Labels of conditions, replicates or batches. A slip in case or spacing makes no new group."""
    parts: list[pd.Series] = []
    for column in columns:
        labels = table.text(column) if may_be_empty or parts else table.labels(column)
        # Replicate 1.0 is replicate 1, but a dose of 1,000 is not a dose of 1.
        labels = labels.str.normalize("NFC").str.replace(r"^(\d+)[.,](?:00?|0{4,})$", r"\1", regex=True)
        distinct = labels.drop_duplicates()
        folded = distinct.map(_folded)
        if (repeated := folded.duplicated()).any():
            row = repeated.idxmax()
            spellings = " and ".join(map(repr, distinct[folded == folded[row]]))
            raise table.error(
                row, column, f"{spellings} are nearly the same. Spell them alike, or rename one."
            )
        parts.append(labels)
    return _joined(parts)


def _folded(label: str) -> str:
    return re.sub(r"[\s\0]|\.$", "", unicodedata.normalize("NFKC", label).casefold())


def _joined(parts: list[pd.Series]) -> pd.Series:
    labels = parts[0]
    for part in parts[1:]:
        labels = (labels + "_" + part).where((labels != "") & (part != ""), labels + part)
    return labels


def condition_columns(table: Table) -> list[int]:
    return table.chosen.get("condition", table.candidates("condition") + table.candidates("factor"))


def read_conditions(
    table: Table, times: pd.Series, one_gene: pd.Series, notes: list[str]
) -> tuple[pd.DataFrame, list[int]]:
    """Each row's condition and that condition's place in their order; and the columns that make them.

    `one_gene` marks rows that hold each sample once: in a sample sheet, all of them.
    """
    conditions = pd.Series("", times.index, dtype=str)
    parts: dict[int, pd.Series] = {}
    first = table.candidates("condition")[:1]
    for column in condition_columns(table):
        is_given = column in first or "condition" in table.chosen
        if is_given or _run_side_by_side(table.text(column), conditions, times, one_gene):
            labels = read_groups(table, [column], may_be_empty=column not in first)
            parts[column] = _without_time(table, column, labels, times, notes)
            conditions = _joined(list(parts.values()))
    if len(parts) > 1 and "condition" not in table.chosen:
        parts = {column: labels for column, labels in parts.items() if labels.nunique() > 1} or parts
        conditions = _joined(list(parts.values()))
    if parts and list(parts) != first and "condition" not in table.chosen:
        notes.append(f"The conditions are made from {listed(table.headers[column] for column in parts)}.")
    conditions = conditions.replace("", ONLY_CONDITION)
    levels = [
        table.cells[c].cat.codes for c in parts if isinstance(table.cells[c].dtype, pd.CategoricalDtype)
    ]
    in_order = conditions.iloc[np.lexsort(levels[::-1])] if levels else conditions
    order = pd.Index(in_order.unique()).get_indexer(conditions)
    return pd.DataFrame({"condition": conditions, "condition_order": order}), list(parts)


def _run_side_by_side(labels: pd.Series, conditions: pd.Series, times: pd.Series, rows: pd.Series) -> bool:
    """Whether the labels make groups within a condition that overlap in time, as stages do not."""
    if labels.nunique() > len(labels) / 2:
        return False
    samples = pd.DataFrame({"condition": conditions, "label": labels, "time": times})[rows]
    spans = samples.groupby(["condition", "label"])["time"].agg(["min", "max"]).sort_values("min")
    return bool((spans["min"] <= spans["max"].groupby("condition").shift()).any())


def _without_time(
    table: Table, column: int, labels: pd.Series, times: pd.Series, notes: list[str]
) -> pd.Series:
    """Labels such as WT.2h, which join a condition and a time as in edgeR's guide, without the time."""
    seen = times.groupby(labels).agg(["first", "nunique"])
    is_single = seen["nunique"] == 1
    header = table.headers[column]
    numbers = {label: list(_TIME_IN_LABEL.finditer(label)) for label in seen.index[is_single]}
    for position in (-1, 0, -2, 1):
        found = {label: own[position] for label, own in numbers.items() if -len(own) <= position < len(own)}
        pairs = {(match[0].lower(), seen["first"][label]) for label, match in found.items()}
        if 1 < len(pairs) == len({text for text, _ in pairs}) == len({time for _, time in pairs}):
            rest = {
                label: (label[: match.start()].rstrip(" _.-:") + label[match.end() :]).strip(" _.-:")
                for label, match in found.items()
            }
            notes.append(f"The column {header!r} joins a condition and a time. The time was taken out of it.")
            return labels.replace(rest)
    if times.nunique() == 1 or not is_single.all():
        return labels
    if seen["first"].is_unique:
        notes.append(f"The column {header!r} only names the times, so it makes no conditions.")
        return labels.str[:0]
    raise InputError(
        f"In {table.name}, each label in the column {header!r} ({listed(seen.index, 3)}) has a single time, but a"
        f" condition is a whole time course. Name the right column, as in {columns_call('condition', 'genotype')}."
    )


def makes_series(labels: pd.Series, design: pd.DataFrame, one_gene: pd.Series) -> bool:
    """Whether the labels sort a condition's samples into time courses of their own, as genotypes would."""
    if not 1 < labels.nunique() <= len(labels) / 2:
        return False
    key = design.filter(["condition", "replicate", "time"])
    if len(key.assign(label=labels).drop_duplicates()) > 1.5 * one_gene.sum():
        return False  # they differ from gene to gene, so they do not describe samples
    rows = key.assign(label=labels)[one_gene]
    if "replicate" in rows:
        if rows.duplicated().sum() < key[one_gene].duplicated().sum():
            return True
        pairs = rows[["condition", "replicate", "label"]].drop_duplicates()
        if not any(pairs.duplicated(["condition", name]).any() for name in ("replicate", "label")):
            return False  # other names for the replicates
    covered = rows.groupby(["condition", "label"])["time"].transform("nunique")
    sampled = rows.groupby("condition")["time"].transform("nunique")
    is_series = (covered >= sampled / 2) & (covered >= min(2, key["time"].nunique()))
    return _run_side_by_side(
        labels, design["condition"], design["time"], is_series.reindex(key.index, fill_value=False)
    )


def is_technical(header: str) -> bool:
    own = words(header)
    return any(map(_TECHNICAL_WORDS.fullmatch, own)) and not roles_among(own) & {"condition", "factor"}


def refuse_hidden_groups(table: Table, design: pd.DataFrame, one_gene: pd.Series, used: list[int]) -> None:
    """Samples are no replicates of each other if a column that is not understood sorts them into groups."""
    if "condition" in table.chosen:
        return
    for column, header in enumerate(table.headers):
        if (
            column in used
            or not header
            or is_technical(header)
            or roles_among([header]) & {"value", "sd", "unit"}
        ):
            continue
        labels = table.text(column)
        if makes_series(labels, design, one_gene):
            known = [table.headers[other] for other in condition_columns(table) if other in used]
            raise InputError(
                f"In {table.name}, the column {header!r} ({listed(labels.unique(), 3)}) tells apart samples that"
                f" would be pooled. Give {columns_call('condition', *known, header)} if they may respond"
                f" differently, or the same with replicate or batch; or {columns_call('ignore', header)}."
            )
