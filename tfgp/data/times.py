"""Times as people write them: 2, 2.5h, 30 min, T0, day 3, 1h30min."""

import re
from collections.abc import Iterable

import pandas as pd

from tfgp.data.columns import split_unit
from tfgp.errors import InputError

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "wk": 604800}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "m min mins minute minutes",
    "h": "h hr hrs hour hours hpi hpf hpt",
    "d": "d day days dpi dpf",
    "wk": "w wk wks week weeks",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"

type Time = tuple[float, str | None]


def unit_named(word: str) -> str | None:
    return _UNITS.get(word.strip().lower())


def unit_in_header(header: str) -> str | None:
    """The unit of a header such as `Time (min after IR)`, `t1/2 (mean, h)`, `half_life_min` or `Days`."""
    name, suffix = split_unit(header)
    remark = [word.rstrip(".,;") for word in suffix.split() if word != "in"]
    candidates = remark[:1] + remark[-1:] + re.findall(r"[^\W_]+", name)[-1:]
    return next(filter(None, map(unit_named, candidates)), None)


def parse_time(label: str) -> Time | None:
    """The number and its unit, if it has one. None if the label is not a time."""
    text = label.strip().lower().replace("−", "-")
    # R puts X before a header that starts with a digit.
    text = re.sub(r"^(time|t|x)[ _=]*(?=[-\d])", "", text)
    text = re.sub(rf"^(hour|day|week)[ _]*({_NUMBER})$", r"\2\1", text)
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
