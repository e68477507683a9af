"""Progress bars for a terminal and for Jupyter."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def bar(
    label: str, items: Iterable | None = None, total: int | None = None, show: bool | None = None
) -> tqdm:
    """By default a bar shows where a person is watching, once the work has taken half a second."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    hidden = not (watched if show is None else show)
    return tqdm(items, label, total, leave=False, disable=hidden, delay=0 if show else 0.5, mininterval=0.25)
