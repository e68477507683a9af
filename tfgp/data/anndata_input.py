"""An AnnData as the two tables that the other readers take. The anndata package is optional."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tfgp.errors import InputError


def is_anndata(source: Any) -> bool:
    return all(hasattr(type(source), attribute) for attribute in ("obs", "var_names", "layers"))


def read_h5ad(path: Path) -> Any:
    try:
        import anndata

        return anndata.read_h5ad(path)
    except ImportError:
        raise InputError(f"Reading {path.name} needs the anndata package: pip install anndata.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error}). Check its name, and that it is whole.") from None


def anndata_frames(data: Any, values: str | None, notes: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An AnnData's genes × samples matrix and its sample sheet."""
    matrix = data.X
    if "counts" in data.layers and values in (None, "counts"):
        matrix = data.layers["counts"]
        notes.append("The values are those of the AnnData's layer 'counts'.")
    if matrix is None:
        raise InputError("The AnnData has no values. Put them in X, or counts in the layer 'counts'.")
    dense = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    genes = pd.Index(data.var_names, name="gene")
    return pd.DataFrame(dense.T, genes, list(data.obs_names)), data.obs
