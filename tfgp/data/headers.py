"""Times and replicates from the headers of a genes × times table."""

import re

import numpy as np
import pandas as pd

from tfgp.data.design import numbering_note
from tfgp.data.times import Time, in_one_unit, parse_time
from tfgp.errors import InputError

_WITH_REPLICATE = re.compile(r"(.+?)(?:[ _.-]*(?:r|rep|replicate)[ _.]?|(?<=[a-z])[_ -])(\d+)", re.IGNORECASE)


def read_headers(
    headers: list[str], name: str, time_unit: str | None, notes: list[str]
) -> tuple[pd.DataFrame, str | None]:
    """The time and replicate of each column, from headers such as `2h` or `2h_rep1`."""
    times: list[Time] = []
    replicates: list[str | None] = []
    for header in _without_counters(headers, name, notes):
        match = _WITH_REPLICATE.fullmatch(header)
        if time := parse_time(header):
            replicates.append(None)
        elif match and (time := parse_time(match[1])):
            replicates.append(match[2])
        else:
            raise _not_understood(name, f"its header {header!r} is not a time")
        times.append(time)
    if not times:
        raise _not_understood(name, "it has no column of numbers")
    numbers, unit = in_one_unit(times, None, time_unit, f"the header of {name}")
    design = pd.DataFrame({"time": numbers, "replicate": replicates})
    if not any(replicates):
        design["replicate"] = (design.groupby("time").cumcount() + 1).astype(str)
        if design["replicate"].nunique() > 1:
            notes.append(numbering_note("their columns"))
    elif not all(replicates):
        raise InputError(f"Only some headers of {name} name a replicate. Write them all like 2h_rep1.")
    return design, unit


def _without_counters(headers: list[str], name: str, notes: list[str]) -> list[str]:
    """Repeated headers as they were before pandas or R made them unique, as in 2, 2.1, 2.2 or 2...3."""
    headers = [re.sub(r"\.\.\.\d+$|_duplicated_\d+$", "", header) for header in headers]
    plain: list[str] = []
    for header in headers:
        stem, counter = re.split(r"[._](?=\d+$)|$", header, maxsplit=1)
        is_next = counter == str(plain.count(stem)) or (header == f"{stem}_{plain.count(stem) + 1}")
        plain.append(stem if stem in plain and is_next else header)
    changed = {header: stem for header, stem in zip(headers, plain, strict=True) if header != stem}
    if not changed:
        return headers
    header, stem = next(iter(changed.items()))
    times = [parse_time(header) for header in headers]
    if all(times):  # then 2.1 may also be a time of its own
        numbers = np.sort([time[0] for time in times if time])
        has_fractions = any(time and time[0] % 1 for time in map(parse_time, plain))
        stems = len(set(changed.values()))
        if (has_fractions and stems == 1) or np.allclose(np.diff(numbers), 0.1):
            return headers
        if has_fractions or stems <= max(1, len(set(plain)) / 2):
            raise InputError(
                f"In {name}, the header {header} may be a time, or a repeat of {stem} that pandas or R renamed."
                " Write times with their unit, as in 0.1h, and replicates as in 0h_rep2."
            )
    notes.append(f"Headers such as {header} are taken as repeats of {stem}, which pandas or R renamed.")
    return plain


def _not_understood(name: str, cause: str) -> InputError:
    return InputError(
        f"Cannot tell the times of {name}: {cause}. If its columns are samples, give a sample sheet with the"
        " columns sample and time (`samples`). Otherwise use times as headers, or the columns gene, time and"
        " value, or say which is which with `columns`."
    )
