"""The parts of an AnnData that the other readers take. The anndata package is optional."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tfgp.data.columns import header_key, roles_among
from tfgp.data.logs import Log
from tfgp.data.values import LARGEST_LOG2, all_whole
from tfgp.errors import InputError


def is_anndata(source: Any) -> bool:
    return all(hasattr(type(source), attribute) for attribute in ("obs", "var_names", "layers"))


@contextmanager
def open_h5ad(path: Path) -> Iterator[Any]:
    """The file's AnnData, with X left on the disk."""
    try:
        import anndata

        data = anndata.read_h5ad(path, backed="r")
    except ImportError:
        raise InputError(f"Reading {path.name} needs the anndata package: pip install anndata.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error}). Check its name, and that it is whole.") from None
    with closing(data.file):
        yield data


def anndata_values(data: Any, values: str | None, notes: list[str]) -> tuple[Any, pd.DataFrame, str]:
    """The samples × genes matrix as it is stored, the genes' names, and the log that was taken, if any."""
    if values in (None, "counts"):
        for name in data.layers:
            if header_key(name or "") in ("counts", "rawcounts"):
                notes.append(f"The values are those of the AnnData's layer {name!r}.")
                return data.layers[name], _names(data.var), ""
        if data.raw is not None and not _holds_counts(data.X) and _holds_counts(data.raw.X):
            notes.append("The values are the counts in the AnnData's raw.X.")
            return data.raw.X, _names(data.raw.var), ""
    if data.X is None:
        raise InputError("The AnnData has no values. Put them in X, or counts in the layer 'counts'.")
    if "log1p" not in data.uns or _holds_counts(data.X) or _is_linear(data.X):
        return data.X, _names(data.var), ""
    log = str(Log(data.uns["log1p"].get("base") or np.e, 1))
    if values == "gaussian" or not (_first_rows(data.X) < 0).any():
        return data.X, _names(data.var), log
    if data.raw is None or (_first_rows(data.raw.X) < 0).any():
        raise InputError(
            "The AnnData's X is scaled, which cannot be undone. Put counts in the layer 'counts'."
        )
    notes.append("The AnnData's X is scaled, so the values are those of its raw.X.")
    return data.raw.X, _names(data.raw.var), log


def dense(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def _first_rows(matrix: Any) -> np.ndarray:
    return dense(matrix[:50])


def _holds_counts(matrix: Any) -> bool:
    return matrix is not None and all_whole((rows := _first_rows(matrix)).T) and not (rows < 0).any()


def _is_linear(matrix: Any) -> bool:
    """The record of a logarithm stays when X is replaced."""
    return bool(np.nanmax(rows := _first_rows(matrix)) > LARGEST_LOG2 and np.nanmin(rows) >= 0)


def _names(var: pd.DataFrame) -> pd.DataFrame:
    others = [name for name in var if name != "gene" and roles_among([str(name)]) & {"gene", "other_id"}]
    return var[others].rename_axis("gene").reset_index()
