"""Single cells, summed into samples: by sample and time, or by bins of pseudotime within a lineage."""

import re
from dataclasses import replace
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tfgp.data.anndata_input import dense
from tfgp.data.columns import columns_call, header_key
from tfgp.data.conditions import condition_columns, is_technical
from tfgp.data.sample_sheet import name_column
from tfgp.data.table import Table
from tfgp.data.values import MANY_GENES, all_whole
from tfgp.errors import InputError
from tfgp.wording import counted, listed

PSEUDOTIME = "pseudotime"
_BINS = 12
_MOST_REPLICATES = 20  # more rows than this to a sample are cells
_CHUNK = 5000
_MOST_CONDITIONS = 12
_KINDS_OF_CELL = re.compile(
    "cell(?!line)|cluster|leiden|louvain|snn|annot|ident|phase|doublet|predicted|^n(genes|feature)"
)


def holds_cells(sheet: Table) -> bool:
    if _pseudotime_column(sheet) is not None:
        return True
    if not sheet.candidates("time"):
        return False
    return bool(_groups(sheet, _sample_columns(sheet)).value_counts().median() > _MOST_REPLICATES)


def pool_cells(
    counts: Any, cells: list[str], sheet: Table, bins: int | None, notes: list[str]
) -> tuple[pd.DataFrame, Table, str | None]:
    """From cells × genes counts: the genes × samples sums, their sheet, and the unit if it is pseudotime."""
    column, matched = name_column(sheet, cells)
    if len(set(cells)) < len(cells) or sheet.text(column).duplicated().any():
        raise InputError(
            "Cell names are repeated. Make them unique, as AnnData's obs_names_make_unique() does."
        )
    if absent := [name for name in sheet.text(column) if name not in matched]:
        raise InputError(
            f"The cells {listed(absent, 3)} of {sheet.name} are not in the data. Correct the names."
        )
    unit = None
    if (pseudotime := _pseudotime_column(sheet)) is not None:
        sheet, unit = _binned(sheet, pseudotime, _BINS if bins is None else bins), PSEUDOTIME
        notes.append(
            "Pseudotime gives the order of events, not hours: rates, delays and lags are not real times."
        )
    elif bins is not None:
        raise InputError(f"`bins` needs a pseudotime column in {sheet.name}. Name it with `columns`.")
    sheet.require("time")
    if left_out := len(cells) - len(sheet.cells):
        notes.append(f"Left out {counted(left_out, 'cell')} with no place in {sheet.name}.")

    described = [other for other in _sample_columns(sheet) if other != column]
    groups = _groups(sheet, described)
    rows = pd.Index(cells).get_indexer([matched[name] for name in sheet.text(column).tolist()])
    sums = _sums(counts, rows, groups.to_numpy())
    if not all_whole(sums.T) or (sums < 0).any():
        raise InputError(
            "Cells are summed from raw counts, but these are not. Put them in the layer 'counts'."
        )
    sizes = groups.value_counts()
    notes.append(
        f"Summed {counted(len(groups), 'cell')} into {counted(len(sizes), 'sample')} of {sizes.min():,} to"
        f" {sizes.max():,} cells."
    )
    pooled = _pooled_sheet(sheet, column, groups, notes)
    if not pooled.candidates("library_size") and sums.shape[1] >= MANY_GENES:
        pooled = pooled.with_column("library_size", sums.sum(axis=1))
    firsts = sheet.rows(~groups.duplicated())
    names = ["_".join(labels) for labels in zip(*map(firsts.text, described), strict=True)]
    return pd.DataFrame(sums.T, columns=names), pooled.with_column("pool", names), unit


def _pseudotime_column(sheet: Table) -> int | None:
    """Real times win, unless the user chooses pseudotime."""
    if "pseudotime" in sheet.chosen or not sheet.candidates("time"):
        return sheet.find("pseudotime")
    chosen = sheet.chosen.get("time", [])
    return chosen[0] if chosen and chosen[0] in sheet.spelt_as("pseudotime") else None


def _sample_columns(sheet: Table) -> list[int]:
    found = [
        c for role in ("sample", "replicate", "subject", "batch", "time") for c in sheet.candidates(role)
    ]
    return list(dict.fromkeys(condition_columns(sheet) + found))


def _groups(sheet: Table, columns: list[int]) -> pd.Series:
    """Numbers the combinations of labels, as they first appear."""
    labels = pd.DataFrame({column: sheet.text(column) for column in columns})
    return labels.groupby(list(labels), sort=False).ngroup()


def _binned(sheet: Table, column: int, bins: int) -> Table:
    """The cells that have a pseudotime, with their bin's mean as their time. A lineage's bins are equally full."""
    if not isinstance(bins, Integral) or bins < 2:
        raise InputError(f"`bins` must be a whole number of at least 2, not {bins!r}.")
    sheet = sheet.rows(~sheet.text(column).str.lower().isin(["inf", "-inf"]))  # scanpy's unreachable cells
    sheet = sheet.rows(sheet.numbers(column).notna())
    if sheet.cells.empty:
        raise InputError(f"No cell of {sheet.name} has a pseudotime. Fill in {sheet.headers[column]!r}.")
    times, lineage = sheet.numbers(column), sheet.find("lineage")
    lineages = pd.Series("", times.index) if lineage is None else sheet.text(lineage)
    by_lineage = times.groupby(lineages)
    numbers = (by_lineage.rank(method="min") - 1) * bins // by_lineage.transform("size")
    means = times.groupby([lineages, numbers]).transform("mean").map("{:.6g}".format)
    chosen = sheet.chosen | {"time": [len(sheet.headers)], "pseudotime": [column]}
    if lineage is not None:
        chosen["condition"] = list(dict.fromkeys([*condition_columns(sheet), lineage]))
    return replace(sheet.with_column("bin", means), chosen=chosen)


def _sums(counts: Any, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Groups × genes, in one pass over a matrix that may be sparse or on the disk."""
    from scipy.sparse import csc_array

    members = csc_array((np.ones(len(rows)), (groups, rows)), (groups.max() + 1, counts.shape[0]))
    if getattr(counts, "format", None) == "csc":
        starts = range(0, counts.shape[1], _CHUNK // 5)
        return np.vstack([dense(counts[:, i : i + _CHUNK // 5].T @ members.T) for i in starts]).T
    starts = range(0, counts.shape[0], _CHUNK)
    return reduce(
        np.add, (dense(members[:, i : i + _CHUNK].tocsr() @ counts[i : i + _CHUNK]) for i in starts)
    )


def _pooled_sheet(sheet: Table, names: int, groups: pd.Series, notes: list[str]) -> Table:
    """One row for each group. Depths are summed, and other columns that differ between its cells are dropped."""
    cells = sheet.cells[~groups.duplicated()].copy()
    depths = sheet.candidates("library_size") + sheet.candidates("size_factor")
    for column in depths:
        cells[column] = sheet.numbers(column).groupby(groups).sum().to_numpy()
    varies = sheet.cells.groupby(groups).nunique(dropna=False).max() > 1
    dropped = [column for column in cells if column == names or (varies[column] and column not in depths)]
    mixed = {sheet.headers[c]: c for c in dropped if c not in (names, *sheet.chosen.get("pseudotime", []))}
    mixed.pop("", None)
    # Cells of one named sample had one treatment. Otherwise a column of a few labels may be the treatment.
    if not sheet.candidates("sample") or sheet.candidates("sample") == [names]:
        for header, column in mixed.items():
            is_known = is_technical(header) or _KINDS_OF_CELL.search(header_key(header))
            if (
                not is_known
                and "condition" not in sheet.chosen
                and sheet.cells[column].nunique() <= _MOST_CONDITIONS
            ):
                known = [sheet.headers[other] for other in condition_columns(sheet)]
                raise InputError(
                    f"In {sheet.name}, the column {header!r} tells apart cells that would be summed. Give"
                    f" {columns_call('condition', *known, header)} if they may respond differently, or"
                    f" {columns_call('condition', *known)} to sum them."
                )
    if mixed:
        notes.append(
            f"Cells were summed whatever their {listed(mixed, 8)}. To keep them apart, use `columns`."
        )
    # A sample whose cells span several times is a replicate, as a donor is.
    subjects = {"subject": sheet.candidates("subject") + sheet.candidates("sample")}
    return replace(sheet, cells=cells, chosen=sheet.chosen | subjects).without(dropped)
