"""What every layout of input is turned into, before its values are interpreted."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from tfgp.data.table import Table
from tfgp.data.wording import listed


@dataclass(frozen=True)
class Measurements:
    matrix: pd.DataFrame  # genes × samples
    design: pd.DataFrame  # one row per sample, in the user's order
    time_unit: str | None
    sd: pd.DataFrame | None = None
    from_long_table: bool = False


def note_unused(table: Table, used: Iterable[int | None], notes: list[str]) -> None:
    taken = set(used)
    unused = [header for column, header in enumerate(table.headers) if header and column not in taken]
    if unused:
        notes.append(f"These columns of {table.name} are not used: {listed(unused, 8)}.")
