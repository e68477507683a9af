"""Times as people write them: 2, 2.5h, 30 min, T0, day 3, 1h30min."""

import re
from collections.abc import Iterable

import pandas as pd
from pandas.api.types import is_timedelta64_dtype

from tfgp.data.columns import words
from tfgp.data.layout import GROUPED_DIGITS
from tfgp.data.table import Table
from tfgp.errors import InputError

_SECONDS = {
    "ms": 0.001,
    "s": 1,
    "min": 60,
    "h": 3600,
    "d": 86400,
    "wk": 604800,
    "mo": 2629800,
    "yr": 31557600,
}
_SPELLINGS = {
    "ms": "ms msec milliseconds",
    "s": "s sec secs second seconds",
    "min": "m min mins minute minutes",
    "h": "h hr hrs hour hours hpi hpf hpt zt",
    "d": "d day days dpi dpf dpt",
    "wk": "w wk wks week weeks",
    "mo": "mo month months",
    "yr": "yr yrs year years",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"

type Time = tuple[float, str | None]


def unit_named(word: str) -> str | None:
    return _UNITS.get(word.strip().lower())


def unit_in_header(header: str) -> str | None:
    """The unit of a header such as `Time (min after IR)`, `t1/2 (mean, h) rep1`, `halfLifeMin` or `k (1/h)`."""
    # Neither w/o nor the 4 h of `after 4 h` is the column's unit.
    text = re.sub(r"(?i)\bw/o?|(?<![\w/.])\d+(\.\d+)?\s*[a-z]+", " ", header)
    text = re.sub(r"(?i)^(time(?:point)?|halflife)|(?=⁻)", r"\1 ", text)
    in_brackets = " ".join(re.findall(r"[(\[](.*?)[)\]]", text))
    return next(filter(None, map(unit_named, words(in_brackets) + words(text))), None)


def parse_time(label: str) -> Time | None:
    """The number and its unit, if it has one. None if the label is not a time."""
    text = label.strip().lower().replace("−", "-")
    # R puts X before a header that starts with a digit.
    text = re.sub(r"^(time|t|x)[ _=]*(?=[-\d])", "", text)
    text = re.sub(r"^ct(?=[ _]?\d)", "zt", text)  # circadian time
    text = re.sub(rf"^(hour|day|week|zt)[ _]*({_NUMBER})$", r"\2\1", text)
    if both := re.fullmatch(r"(\d+)\s*h\s*(\d+)\s*(?:m|min)", text):
        return int(both[1]) + int(both[2]) / 60, "h"
    match = re.fullmatch(rf"({_NUMBER})[\s_.]*([a-z]*)", text)
    if not match or (match[2] and match[2] not in _UNITS) or re.fullmatch(r"[1-9]\d*,\d00", match[1]):
        return None
    return float(match[1].replace(",", ".")), _UNITS.get(match[2])


def in_one_unit(
    times: Iterable[Time], stated: str | None, wanted: str | None, where: str
) -> tuple[pd.Series, str | None]:
    """Times as numbers, and their unit.

    `stated` is the unit in the column's header and `wanted` the one the user asked for. A bare number is
    in the first of the two that is given.
    """
    times = list(times)
    wanted = (unit_named(wanted) or wanted) if wanted else None
    units = {unit for _, unit in times if unit} | ({stated} if stated else set())
    if not units:
        return pd.Series([number for number, _ in times], dtype=float), wanted
    if wanted and wanted not in _SECONDS:
        raise InputError(
            f"Cannot convert times to {wanted!r}. Choose `time_unit` from {', '.join(_SECONDS)}."
        )
    bare = [number for number, unit in times if number and not unit]
    if bare and not (stated or wanted):
        raise InputError(
            f"In {where}, the time {bare[0]:g} has no unit although others have one. Add its unit,"
            " or give `time_unit`."
        )
    target = wanted or stated or ("h" if "h" in units else max(units, key=_SECONDS.__getitem__))

    def convert(number: float, unit: str) -> float:
        return number if unit == target else number * _SECONDS[unit] / _SECONDS[target]

    return pd.Series([convert(number, unit or stated or target) for number, unit in times]), target


def read_times(table: Table, column: int) -> pd.DataFrame:
    """Each row's number and unit. The unit is in the cell, in a column of units or in the header, if anywhere."""
    labels = table.labels(column)
    if is_timedelta64_dtype(table.cells[column]):
        labels = (table.cells[column] / pd.Timedelta(hours=1)).map("{}h".format)
    # Whether a mark separates thousands or decimals depends on the rest of the table.
    if (grouped := labels.str.fullmatch(GROUPED_DIGITS.pattern)).any():
        labels = labels.mask(grouped, table.rows(grouped).numbers(column).astype(str))
    parsed: dict[str, Time] = {}
    for row, label in labels.drop_duplicates().items():
        if (time := parse_time(label)) is None:
            raise table.error(row, column, f"{label!r} is not a time. Write it as in 2.5, 2h or 30min.")
        parsed[label] = time
    times = pd.DataFrame(parsed.values(), list(parsed), ["number", "unit"]).astype({"unit": object})
    times = times.loc[labels].set_axis(labels.index)
    for other in table.candidates("unit"):
        text = table.text(other)
        units = text.map(
            {label: unit_named(" ".join(re.findall("[a-zA-Z]+", label)[-1:])) for label in text.unique()}
        )
        if units.notna().any():  # otherwise they are the units of the values
            if (wrong := units.isna() & (text != "")).any():
                raise table.error(
                    wrong.idxmax(), other, f"this is no unit of time. Use {', '.join(_SECONDS)}."
                )
            times["unit"] = times["unit"].where(times["unit"].notna(), units)
    return times.assign(
        unit=times["unit"].where(times["unit"].notna(), unit_in_header(table.headers[column]))
    )


def as_numbers(
    times: pd.DataFrame, stated: str | None, wanted: str | None, where: str
) -> tuple[pd.Series, str | None]:
    """`in_one_unit` for the rows of `read_times`."""
    rows = times.fillna({"unit": ""})
    distinct = [(number, unit or None) for number, unit in rows.drop_duplicates().itertuples(index=False)]
    numbers, unit = in_one_unit(distinct, stated, wanted, where)
    positions = rows.groupby(["number", "unit"], sort=False).ngroup()
    return pd.Series(numbers.to_numpy(float)[positions], times.index), unit


def in_unit_of_data(times: pd.DataFrame, time_unit: str | None, where: str) -> pd.Series:
    """Times that accompany expression data, which must then have a unit if they do."""
    if time_unit is None and len(units := times["unit"].dropna()):
        raise InputError(
            f"The times in {where} are in {units.iloc[0]}, but the data's have no unit to convert them to. Give"
            " `time_unit` when reading the data."
        )
    return as_numbers(times, None, time_unit, where)[0]
