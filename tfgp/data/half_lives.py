"""Measured mRNA half-lives."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.api.types import is_timedelta64_dtype

from tfgp.data.columns import MISSING, Columns, columns_call, words
from tfgp.data.genes import MOST_REPEATED, gene_column, name_columns, read_names, without_summaries
from tfgp.data.logs import is_logged
from tfgp.data.sources import Source, load_table, with_roles
from tfgp.data.table import Table
from tfgp.data.timecourse import TimeCourse
from tfgp.data.times import in_unit_of_data, parse_time, read_times, unit_in_header, unit_named
from tfgp.errors import InputError
from tfgp.wording import listed

HALF_LIFE_ROLES = ("half_life", "decay_rate")
_HALF_LIFE = r"half ?li[fv]e|\bt ?(1 2|12|half|½)\b|\bhl\b"
_LIFETIME = r"life ?time|mean life|\btau\b|(decay|residence) time|time constant"
_RATE = (
    r"\brate|\bdecay|\bdeg(radation)?\b|\bk ?(d|deg\w*|decay|loss)?\b|\b(lambda|gamma|delta|[λγδ])\b|\bper\b"
)
_PER_TIME = r"(1\s*|[(\[])/\s*[a-z]|\b(s|min|hr?|d|day|hour)\s*(\^?\(?[-−]1|⁻¹)"
_NO_UNIT = r"(?i)\b[a-z]\b(?![)\]])|[a-z]+ ?\d+"  # in a caption: a lone letter, or the day of `day 3`
_LONGEST = 10  # times the experiment; longer half-lives are more likely in another unit
_STATISTIC = r"\b(sd|se|sem|std\w*|err\w*|ci\d*|cv|lower|upper|r2|p ?val\w*)\b"


def read_half_lives(
    source: Source | pd.Series | Mapping[str, float | str],
    time_unit: str | None = None,
    columns: Columns | None = None,
    data: TimeCourse | None = None,
) -> pd.Series:
    """Half-lives by gene. Genes with none are left out.

    Args:
        source: a path or DataFrame of genes and their half-lives or decay rates; or a Series or dict by gene.
        time_unit: the unit of the result, and of numbers that have none. By default that of `data`.
        columns: which column is the gene, the half_life or the decay_rate.
        data: if given, its genes get the names that they have there, by whichever ID the table shares.
    """
    span = np.inf if data is None else np.ptp(data.samples["time"]) or np.inf
    if isinstance(source, Mapping | pd.Series):
        span = np.inf  # these are typed for the data, or were read before
        series = pd.Series(source)
        source = series.to_frame(series.name if isinstance(series.name, str) else "half_life")
        source = source.rename_axis("gene")
    (table,) = with_roles([load_table(source, "half-lives")], columns, ("gene", *HALF_LIFE_ROLES))
    table = without_summaries(table, [])
    names = read_names(table, [])
    genes = names["gene"]
    if data is not None:
        time_unit = time_unit or data.time_unit
        for _, column in names.items():  # the gene column is the last, and so wins
            genes = data.find_genes(column).fillna(genes)
    replicates = pd.concat(
        [_half_lives(table, c, genes, time_unit, span) for c in _value_columns(table)], axis=1
    )
    rows = pd.DataFrame({"gene": genes, "half_life": _geometric_mean(replicates)}).dropna().drop_duplicates()
    repeated = rows["gene"].duplicated()
    if repeated.mean() > MOST_REPEATED:
        row = repeated.idxmax()
        problem = f"{rows['gene'][row]} has another half-life above. Keep one, or their mean."
        raise table.error(row, gene_column(table), problem)
    rows["copy"] = rows.groupby("gene").cumcount()
    copies = rows.pivot(index="gene", columns="copy", values="half_life").reindex(rows["gene"].unique())
    return _geometric_mean(copies).rename("half_life").rename_axis("gene")


def _geometric_mean(values: pd.DataFrame) -> pd.Series:
    return values.prod(axis=1, min_count=1) ** (1 / values.count(axis=1))


def _says(pattern: str, header: str) -> bool:
    return bool(re.search(pattern, " ".join(words(header))))


def _value_columns(table: Table) -> list[int]:
    """The column of half-lives or rates, or those of its replicates."""
    if chosen := table.chosen.get("half_life") or table.chosen.get("decay_rate"):
        return chosen
    names = name_columns(table)
    found = [
        column
        for column, header in enumerate(table.headers)
        if header and column not in names and not _says(_STATISTIC, header) and _holds_times(table, column)
    ]
    if any(parse_time(table.headers[column]) for column in found):
        raise InputError(
            f"There is no header in {table.name}. Put the line gene,half_life above the numbers."
        )
    for pattern in (_HALF_LIFE, r"\bdecay|\bk? ?deg", _RATE):
        found = [column for column in found if _says(pattern, table.headers[column])] or found
    headers = [table.headers[column] for column in found]
    if (
        len({re.sub(r"(?i)((?<![a-z])r|rep(licate)?)[ _.]?\d+|[_.]\d$", "", header) for header in headers})
        != 1
    ):
        raise InputError(
            f"Cannot tell which column of {table.name} ({listed(table.headers, 8)}) holds the half-lives. Keep just"
            f" two columns, or give {columns_call('half_life', (headers or table.headers)[-1])} when reading them."
        )
    return found


def _holds_times(table: Table, column: int) -> bool:
    if is_timedelta64_dtype(table.cells[column]) or table.holds_numbers(column):
        return True
    return any(map(parse_time, table.text(column).unique()[:50]))


def _half_lives(table: Table, column: int, genes: pd.Series, time_unit: str | None, span: float) -> pd.Series:
    header = table.headers[column]
    if is_logged(header):
        raise InputError(
            f"In {table.name}, the column {header!r} holds logarithms. Give the half-lives themselves."
        )
    table = table.rows(~table.text(column).isin(MISSING))
    times = read_times(table, column)
    if (wrong := times["number"] <= 0).any():
        row = wrong.idxmax()
        raise table.error(row, column, f"give a positive number for {genes[row]}, or leave the cell empty.")
    captions = [line for line in table.caption.splitlines() if _meaning(line)]
    meaning = "half-life" if table.chosen.get("half_life") else _meaning(header)
    if meaning == "rate" or table.chosen.get("decay_rate"):
        times["number"] = np.log(2) / times["number"]
    elif meaning == "lifetime":
        times["number"] *= np.log(2)
    elif meaning is None:
        is_plain = all(word in ("value", "time") or unit_named(word) for word in words(header))
        said = {_meaning(line) for line in captions}
        if said - {"half-life"} or not (is_plain or said):
            raise InputError(
                f"In {table.name}, the column {header!r} may hold half-lives or decay rates. Call it half_life or"
                f" decay_rate, or give {columns_call('half_life', header)} or {columns_call('decay_rate', header)}."
            )
    if times["unit"].isna().all():
        times["unit"] = unit_in_header(re.sub(_NO_UNIT, " ", " ".join(captions).replace("_", " ")))
    if times["unit"].isna().all() and (typical := times["number"].median()) > _LONGEST * span:
        raise InputError(
            f"The half-lives in {table.name} have no unit, and are about {typical:.3g} where the experiment lasts"
            f" {span:g}. Write their unit in the header, as in 'half_life (min)'."
        )
    return in_unit_of_data(times, time_unit, table.name).reindex(genes.index)


def _meaning(label: str) -> str | None:
    if _says(_HALF_LIFE, label):
        return "half-life"
    if _says(_LIFETIME, label):
        return "lifetime"
    return "rate" if _says(_RATE, label) or re.search(_PER_TIME, label.lower()) else None
