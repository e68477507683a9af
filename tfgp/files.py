"""Writing a file so that it appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from tfgp.errors import InputError


@contextmanager
def replacing(path: str | PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".tfgp-") as folder:
        draft = Path(folder) / target.name
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
