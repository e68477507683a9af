"""The folder of results, which gets all of a command's files or none."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfgp.errors import InputError


class OutputFolder:
    """Made before any work, so that a folder that cannot be used is refused at once."""

    def __init__(self, path: str, overwrite: bool) -> None:
        self.path, self._overwrite = Path(path).expanduser(), overwrite
        self._check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A folder to write in. Its files move to `path` only if the block ends without an error."""
        with tempfile.TemporaryDirectory(dir=self._nearest_existing(), prefix=".tfgp-") as temporary:
            yield Path(temporary)
            self._check()  # another run may have finished meanwhile
            drafts = sorted(Path(temporary).iterdir())
            for draft in drafts:
                if (self.path / draft.name).is_dir():
                    raise InputError(f"Cannot write {self.path / draft.name}: it is a folder. Move it away.")
            self.path.mkdir(parents=True, exist_ok=True)
            for draft in drafts:
                draft.replace(self.path / draft.name)
        print(f"Wrote {', '.join(draft.name for draft in drafts)} in {self.path}")

    def _nearest_existing(self) -> Path:
        path = self.path.resolve()
        return next(place for place in (path, *path.parents) if place.exists())

    def _check(self) -> None:
        existing = self._nearest_existing()
        if not existing.is_dir():
            raise InputError(f"{existing} is a file, and --out must be a folder. Choose another name.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise InputError(f"You may not write in {existing}. Choose another --out.")
        occupied = self.path.is_dir() and any(not p.name.startswith(".tfgp-") for p in self.path.iterdir())
        if occupied and not self._overwrite:
            raise InputError(
                f"{self.path} already exists and is not empty. Choose another --out, or add --overwrite to "
                "replace the results in it."
            )
