"""Peaks and troughs of the activity, and differences between conditions, with the uncertainty of whole curves."""

import numpy as np
import pandas as pd

from tfgp.curves import Curves, band_table
from tfgp.errors import InputError, unknown_name

_POINTS = 241


def _window(curves: Curves, between: tuple[float, float] | None, points: int) -> np.ndarray:
    whole = curves.times()
    try:
        first, last = (whole[0], whole[-1]) if between is None else map(float, between)
    except (TypeError, ValueError):
        raise InputError(f"`between` must be two times, (first, last), not {between!r}.") from None
    if not max(first, whole[0]) < min(last, whole[-1]):
        raise InputError(
            f"`between` must be (first, last) and overlap the times {whole[0]:g} to {whole[-1]:g}."
        )
    return np.linspace(max(first, whole[0]), min(last, whole[-1]), points)


def extremes(curves: Curves, between: tuple[float, float] | None, highest: bool) -> pd.DataFrame:
    """Each draw's own maximum or minimum. One at an end of the window means that the activity may go further."""
    design, times = curves.problem.design, _window(curves, between, _POINTS)
    activity = curves.activity(times)
    table = pd.DataFrame({"tf": design.tfs}).merge(design.curves, how="cross")
    where, height = (np.argmax, np.max) if highest else (np.argmin, np.min)
    for name, draws in [("time", times[where(activity, axis=-1)]), ("height", height(activity, axis=-1))]:
        quantiles = np.quantile(draws, [0.5, 0.025, 0.975], axis=0).reshape(3, -1)
        table[[name, f"{name}_lower", f"{name}_upper"]] = quantiles.T
    return table


def difference(curves: Curves, a: str, b: str, between: tuple[float, float] | None) -> pd.DataFrame:
    """With separate replicates, a condition's activity is the mean of its replicates'."""
    design, times = curves.problem.design, _window(curves, between, _POINTS // 3 + 1)
    for name in (a, b):
        if str(name) not in design.data.conditions:
            raise unknown_name("condition", name, design.data.conditions)
    activity = curves.activity(times)
    first, second = (
        activity[:, :, (design.curves["condition"] == str(c)).to_numpy()].mean(axis=2) for c in (a, b)
    )
    gap = first - second
    table = band_table(gap[:, :, None], None, "tf", design.tfs, pd.DataFrame(index=[0]), times)
    return table.assign(probability=np.repeat(np.mean(np.trapezoid(gap) > 0, axis=0), len(times)))
