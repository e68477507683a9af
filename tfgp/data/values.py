"""What kind of numbers a matrix holds."""

import numpy as np
import pandas as pd

from tfgp.data.measurements import Measurements
from tfgp.data.timecourse import KINDS
from tfgp.errors import InputError, unknown_name

MANY_GENES = 200
_LARGEST_LOG2 = 30
_MAY_BE_LOGGED = (
    "The values may be log-transformed, but are taken as they are. If they are log2, set `values` to 'log2'."
)


def declared_kind(values: str | None) -> str | None:
    if values is None:
        return None
    kind = str(values).lower().replace("normalized", "normalised")
    if kind not in (*KINDS, "log2"):
        raise unknown_name("kind of values", values, [*KINDS, "log2"])
    return kind


def interpret(data: Measurements, declared: str | None, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """The matrix on a linear scale, and its kind."""
    matrix, kind = data.matrix, declared or _infer(data, notes)
    if data.sd is not None and kind != "gaussian":
        raise InputError(
            f"An sd column goes with Gaussian values, not with {kind!r}. Remove it, or `values`."
        )
    if kind == "log2":
        _refuse(matrix, matrix.to_numpy() > 2 * _LARGEST_LOG2, "is too large for a log2 value")
        return _undo_log2(matrix, notes), "normalised"
    if kind != "gaussian":
        _refuse(matrix, matrix.to_numpy() < 0, f"is negative, which {kind!r} values cannot be")
        if declared and len(matrix) >= MANY_GENES and _looks_logged(matrix.to_numpy()):
            notes.append(_MAY_BE_LOGGED)
    return matrix, kind


def _infer(data: Measurements, notes: list[str]) -> str:
    values = data.matrix.to_numpy()
    if data.sd is not None:
        return "gaussian"
    negative = np.nanmin(values) < 0
    if _all_whole(values):
        if not negative:
            return "counts"
        if len(values) >= MANY_GENES:
            _refuse(data.matrix, values < 0, "is negative, although the other values look like counts")
    if len(values) < MANY_GENES or data.from_long_table:
        # Few genes have no telling distribution, but logged ones sit in a narrow band well above zero.
        if _looks_logged(values) and (len(values) >= MANY_GENES or np.nanmedian(values) > 4):
            notes.append(_MAY_BE_LOGGED)
        return "gaussian"
    if negative or _looks_logged(values):
        raise InputError(
            f"The values look log-transformed: they run from {np.nanmin(values):.3g} to"
            f" {np.nanmax(values):.3g}. Set `values` to 'log2' if they are log2 expression, or to 'gaussian'"
            " to fit them as they are. Raw counts are best, if you have them."
        )
    totals = np.nansum(values, axis=0)
    if totals.max() < 1.02 * totals.min():
        notes.append(
            "Every sample has the same total, so the values are taken as normalised, like TPM or CPM."
        )
        return "normalised"
    if _looks_like_estimated_counts(values, totals):
        notes.append("The values are taken as estimated read counts, as from salmon, kallisto or RSEM.")
        return "counts"
    raise InputError(
        "The values are not whole numbers, and could be estimated counts or normalised expression. Set"
        " `values` to 'counts' (salmon, kallisto, RSEM), 'normalised' (TPM, FPKM, scaled counts) or"
        " 'gaussian'."
    )


def _all_whole(values: np.ndarray) -> bool:
    return not any((sample > np.floor(sample)).any() for sample in values.T)


def _looks_logged(values: np.ndarray) -> bool:
    return bool(np.nanmax(values) < _LARGEST_LOG2) and not _all_whole(values)


def _looks_like_estimated_counts(values: np.ndarray, totals: np.ndarray) -> bool:
    """Until they are scaled, uniquely mapped genes have whole counts and libraries differ in depth."""
    some = values[:, :: max(1, values.shape[1] // 20)]
    if np.mean(some[some > 0] % 1 == 0) > 0.2:
        return True
    return bool((some == 0).any() and np.median(totals) > 2e6 and totals.max() > 2 * totals.min())


def _undo_log2(matrix: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    # A floor at exactly zero is the mark of log2(x + 1).
    if np.nanmin(matrix.to_numpy()) == 0 and len(matrix) >= MANY_GENES:
        notes.append("The smallest value is 0, so the values are taken as log2(x + 1), which was undone.")
        return np.exp2(matrix) - 1
    notes.append("The log2 transform was undone.")
    return np.exp2(matrix)


def _refuse(matrix: pd.DataFrame, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        gene, sample = np.argwhere(wrong)[0]
        raise InputError(
            f"The value {matrix.iat[gene, sample]:g} of {matrix.index[gene]} in sample"
            f" {matrix.columns[sample]} {problem}. Correct it, or set `values` to the right one of counts,"
            " normalised, log2 and gaussian."
        )
