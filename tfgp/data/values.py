"""What kind of numbers a matrix holds."""

import re
from dataclasses import replace
from textwrap import shorten

import numpy as np
import pandas as pd

from tfgp.data.logs import LOGS, Log, is_logged, log_in_header
from tfgp.data.measurements import Measurements
from tfgp.data.timecourse import KINDS
from tfgp.errors import InputError, unknown_name
from tfgp.wording import listed

MANY_GENES = 200
FEWEST_SAMPLES = 4  # for their spread to say anything
LARGEST_LOG2 = 30
_MOST_CYCLES = 45  # of a qPCR
_NAME_THE_BASE = "set `values` to 'log2', 'log10', 'ln' or 'log1p'"


def declared_kind(values: str | None) -> str | None:
    if values is None:
        return None
    kind = str(values).lower().replace("normalized", "normalised")
    if kind not in (*KINDS, *LOGS):
        raise unknown_name("kind of values", values, [*KINDS, *LOGS])
    return kind


def interpret(data: Measurements, declared: str | None, notes: list[str]) -> tuple[Measurements, str]:
    """The data on a linear scale, and their kind."""
    stated, log = log_in_header(data.quantity), LOGS.get(declared or "")
    if stated and (declared == "counts" or (log and stated.base != log.base)):
        raise InputError(f"The data say that they are {stated}, not {declared}. Leave `values` out.")
    if declared != "gaussian" and (log := stated if stated and not (log and log.pseudocount) else log):
        return _undo(data, log, notes), "normalised" if data.sd is None else "gaussian"
    matrix, kind = data.matrix, declared or _infer(data, notes)
    if data.sd is not None and kind != "gaussian":
        raise InputError(
            f"An sd column goes with Gaussian values, not with {kind!r}. Remove it, or `values`."
        )
    if kind != "gaussian":
        _refuse(matrix, matrix.to_numpy() < 0, f"is negative, which {kind!r} values cannot be")
        if declared and len(matrix) >= MANY_GENES and _may_be_logs(matrix.to_numpy()):
            notes.append(
                f"The values are taken as they are, although they look like logs. If so, {_NAME_THE_BASE}."
            )
    return data, kind


def _infer(data: Measurements, notes: list[str]) -> str:
    values = data.matrix.to_numpy()
    if sign := _sign_of_logs(data):
        raise InputError(
            f"The values look log-transformed: {sign}. If they are, {_NAME_THE_BASE}; for qPCR, give -ΔCt as"
            " 'log2'. Set it to 'gaussian' to fit them as they are. Raw counts are best, if you have them."
        )
    if data.sd is not None:
        return "gaussian"
    if re.search("[tc]pm|[rf]pkm", data.quantity.lower()):
        return "normalised"
    negative = np.nanmin(values) < 0
    if all_whole(values):
        if not negative:
            return "counts"
        if len(values) >= MANY_GENES:
            _refuse(data.matrix, values < 0, "is negative, although the other values look like counts")
    totals = np.nansum(values, axis=0)
    if len(values) >= MANY_GENES and totals.max() < 1.02 * totals[totals > 0].min():
        notes.append(
            "Every sample has the same total, so the values are taken as normalised, like TPM or CPM."
        )
        return "normalised"
    if not negative and not _may_be_logs(values) and _looks_like_estimated_counts(values, totals):
        notes.append("The values are taken as estimated read counts, as from salmon, kallisto or RSEM.")
        return "counts"
    if len(values) < MANY_GENES:
        if _may_be_logs(values) and np.nanmedian(values) > 4:
            notes.append(f"The values are taken as levels. If they are logarithms, {_NAME_THE_BASE}.")
        return "gaussian"
    raise InputError(
        "The values are not whole numbers, and could be estimated counts or normalised expression. Set"
        " `values` to 'counts' (salmon, kallisto, RSEM), 'normalised' (TPM, FPKM, scaled counts) or"
        " 'gaussian'."
    )


def _sign_of_logs(data: Measurements) -> str | None:
    """What shows that the values are logarithms, if anything does."""
    if is_logged(data.quantity):
        return f"their column is called {data.quantity!r}"
    values = data.matrix.to_numpy()
    if all_whole(values):
        return None
    span = f"they run from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}"
    is_genome = len(values) >= MANY_GENES and data.sd is None
    if is_genome and (np.nanmin(values) < 0 or _may_be_logs(values)):
        return span
    if np.nanmax(values) > _MOST_CYCLES:
        return None
    first = data.design[data.design["time"] == data.design["time"].min()]
    for _, samples in first.groupby("condition"):
        if data.matrix[samples.index].mean(axis=1).abs().max() < 0.01:
            return "every gene starts at 0, as log fold changes do"
    for remark in filter(is_logged, data.remarks.splitlines()):
        return f"the table is labelled {shorten(remark, 80)!r}"
    low, high = data.matrix.min(axis=1), data.matrix.max(axis=1)
    # Noise, or the subtraction of a background, takes a level only a little below zero.
    if data.sd is not None and (data.matrix < -5 * data.sd).any(axis=None):
        return f"{span}, and noise does not explain the negative ones"
    if data.sd is None and (np.mean(values < 0) > 0.2 or low.min() < -0.25 * high.median()):
        return f"{span}, and levels are seldom negative"
    if values.shape[1] >= FEWEST_SAMPLES and low.median() > 5 and (high / low).median() < 2:
        return f"{span}, and each gene stays in a narrow band"
    return None


def all_whole(values: np.ndarray) -> bool:
    return not any((sample > np.floor(sample)).any() for sample in values.T)


def _may_be_logs(values: np.ndarray) -> bool:
    return bool(np.nanmax(values) < LARGEST_LOG2) and not all_whole(values)


def _looks_like_estimated_counts(values: np.ndarray, totals: np.ndarray) -> bool:
    """Until they are scaled, uniquely mapped genes have whole counts and libraries differ in depth."""
    some = values[:, :: max(1, values.shape[1] // 20)]
    share_whole = np.mean(some[some > 0] % 1 == 0)
    if len(values) < MANY_GENES:  # a few rounded levels are whole by chance
        return bool(share_whole >= 0.5)
    is_raw = (some == 0).any() and np.median(totals) > 2e6 and totals.max() > 2 * totals.min()
    return bool(share_whole > 0.2 or is_raw)


def _undo(data: Measurements, log: Log, notes: list[str]) -> Measurements:
    values = data.matrix.to_numpy()
    _refuse(data.matrix, values * np.log2(log.base) > 2 * LARGEST_LOG2, f"is too large for a {log} value")
    # In a genome, a floor at exactly zero is the mark of log(x + 1).
    if log.pseudocount is None and np.nanmin(values) == 0 and len(values) >= MANY_GENES:
        log = Log(log.base, 1)
    notes.append(f"The values are taken as {log}, which was undone.")
    powers = log.base**data.matrix
    sd = None if data.sd is None else data.sd * powers * np.log(log.base)
    return replace(data, matrix=(powers - (log.pseudocount or 0)).clip(lower=0), sd=sd)


def _refuse(matrix: pd.DataFrame, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        gene, sample = np.argwhere(wrong)[0]
        raise InputError(
            f"The value {matrix.iat[gene, sample]:g} of {matrix.index[gene]} in sample"
            f" {matrix.columns[sample]} {problem}. Correct it, or set `values` to the right one of"
            f" {listed([*KINDS, *LOGS], 8)}."
        )
