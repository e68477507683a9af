"""When the activity rises, peaks and falls, and how curves differ. Each is worked out draw by draw."""

import numpy as np
import pandas as pd

from tfgp.errors import InputError, unknown_name
from tfgp.results.curves import Curves, band_table

type Window = tuple[float, float] | None

_POINTS = 241
_EVIDENT = 0.9  # a share of the draws
_EVENTS = ("onset", "peak", "end", "duration")


def _window(curves: Curves, between: Window, points: int) -> np.ndarray:
    whole = curves.range
    try:
        first, last = whole if between is None else map(float, between)
    except (TypeError, ValueError):
        raise InputError(f"`between` must be two times, (first, last), not {between!r}.") from None
    if not curves.spec.settings.period:
        first, last = max(first, whole[0]), min(last, whole[1])
    if not first < last:
        raise InputError(
            f"`between` must be (first, last) and overlap the times {whole[0]:g} to {whole[1]:g}."
        )
    return curves.dense_times(first, last, points)


def _labels(curves: Curves) -> pd.DataFrame:
    design = curves.spec.design
    return pd.DataFrame({"tf": design.tfs}).merge(design.curves, how="cross")


def _each_curve(curves: Curves, times: np.ndarray) -> np.ndarray:
    """(TFs · curves, draws, times)"""
    activity = curves.activity(times)
    return activity.reshape(len(activity), -1, len(times)).swapaxes(0, 1)


def _from_lowest(times: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One cycle, cut open where it is lowest, so that a peak at midnight is not split in two."""
    cut = np.median(draws, axis=0)[:-1].argmin()
    return times + times[cut], np.roll(draws[:, :-1], -cut, axis=1)[
        :, np.arange(len(times)) % (len(times) - 1)
    ]


def _highest(draws: np.ndarray) -> np.ndarray:
    """The index of each draw's maximum, among the times at which the curve is evidently high.

    Across a gap in the samples draws wander freely, and some go higher than at the real peak. So a time counts
    only if the median there is at least halfway up to the height that the band's lower edge reaches.
    """
    lower, median = np.quantile(draws, [0.025, 0.5], axis=0)
    return np.where(median >= (median.min() + lower.max()) / 2, draws, -np.inf).argmax(axis=1)


def interval(draws: np.ndarray, period: float | None = None) -> np.ndarray:
    """The median and the central 95%. Infinity stands for a time after the experiment, and comes out missing."""
    ends = np.quantile(np.minimum(draws, 1e300), [0.5, 0.025, 0.975])
    ends = np.where((ends < 1e200) & (ends[0] < 1e200), ends, np.nan)
    return ends - period * np.floor(ends[0] / period) if period else ends


def _with_intervals(table: pd.DataFrame, names: tuple[str, ...], rows: list) -> pd.DataFrame:
    columns = [f"{name}{end}" for name in names for end in ("", "_lower", "_upper")]
    return table.join(pd.DataFrame(np.reshape(rows, (len(table), -1)), columns=columns))


def extremes(curves: Curves, between: Window, highest: bool) -> pd.DataFrame:
    """Each draw's own maximum or minimum. One at an end of the window means that the activity may go further."""
    window, sign, rows = _window(curves, between, _POINTS), 1 if highest else -1, []
    period = None if between else curves.spec.settings.period
    for signed in sign * _each_curve(curves, window):
        times, draws = _from_lowest(window, signed) if period else (window, signed)
        where = draws.argmax(axis=1) if curves.spec.settings.paper else _highest(draws)
        rows.append([interval(times[where], period), interval(sign * draws[np.arange(len(draws)), where])])
    return _with_intervals(_labels(curves), ("time", "height"), rows)


def _crossing(times: np.ndarray, excess: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """When each row of `excess` first rises through zero, where that is `allowed`."""
    reached = (excess >= 0) & allowed
    after, draws = np.maximum(reached.argmax(axis=1), 1), np.arange(len(excess))
    low, high = excess[draws, after - 1], excess[draws, after]
    share = np.clip(-low / np.where(high > low, high - low, 1), 0, 1)
    return np.where(reached.any(axis=1), times[after - 1] + share * np.diff(times)[after - 1], np.inf)


def _events(times: np.ndarray, draws: np.ndarray, period: float | None) -> dict[str, np.ndarray]:
    """Draws of each of `_EVENTS`, for one curve. They are infinite where it does not show them."""
    if period:
        times, draws = _from_lowest(times, draws)
    change = draws - (draws.min(axis=1, keepdims=True) if period else draws[:, :1])
    lower, upper = np.quantile(draws - draws[:, :1], [0.025, 0.975], axis=0)
    if max(lower.max(), -upper.min()) <= 1e-9 * np.abs(draws).max():
        return dict.fromkeys(_EVENTS, np.full(len(draws), np.inf))
    change *= 1 if period or lower.max() >= -upper.min() else -1
    top, index = _highest(change), np.arange(len(times))
    excess = change - change[np.arange(len(change)), top][:, None] / 2
    first = change.argmin(axis=1) % (len(times) - 1) if period else np.zeros(len(change))
    first = np.where(first < top, first, 0)[:, None]
    onset = np.minimum(_crossing(times, excess, index > first), times[top])
    # Under a wide band most draws dip somewhere, though the curve stays up. A real fall shows in them at one time.
    fallen = np.mean((excess < 0) & (index > top[:, None]), axis=0).max() >= _EVIDENT
    end = _crossing(times, -excess, (index > top[:, None]) & fallen)
    still_rising = np.median(change, axis=0).argmax() == len(times) - 1
    return {
        "onset": onset,
        "peak": times[top] + (np.inf if still_rising else 0),
        "end": end,
        "duration": end - onset,
    }


def rise_times(times: np.ndarray, draws: np.ndarray, period: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the onset and of the peak of one curve's largest rise. Both are infinite if it shows none.

    As in `extremes`, a peak at the last time means that the curve may go further.
    """
    risen = draws if period else np.maximum(draws - draws[:, :1], 0)
    onset = _events(times, risen, period)["onset"]
    if period:
        times, draws = _from_lowest(times, draws)
    return onset, np.where(np.isfinite(onset).any(), times[_highest(draws)], np.inf)


def whole_window(curves: Curves) -> np.ndarray:
    """Times fine enough to read events from."""
    return _window(curves, None, _POINTS)


def timing(curves: Curves, between: Window) -> pd.DataFrame:
    times, period = _window(curves, between, _POINTS), None if between else curves.spec.settings.period
    events = [_events(times, draws, period) for draws in _each_curve(curves, times)]
    rows = [
        [interval(own[name], None if name == "duration" else period) for name in _EVENTS] for own in events
    ]
    return _with_intervals(_labels(curves), _EVENTS, rows)


def _pair(curves: Curves, a: str, b: str, times: np.ndarray) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The labels that `a` and `b` share, and the (draws, labels, times) of each.

    With separate replicates, a condition's activity is the mean of its replicates'.
    """
    design, activity, (a, b) = curves.spec.design, curves.activity(times), (str(a), str(b))
    conditions, own = design.data.conditions, design.curves["condition"].to_numpy()
    if a in design.tfs and a not in conditions:
        if b not in design.tfs:
            raise unknown_name("TF", b, design.tfs)
        return design.curves, activity[:, design.tfs.index(a)], activity[:, design.tfs.index(b)]

    def mean(name: str) -> np.ndarray:
        if name not in conditions:
            raise unknown_name("condition", name, conditions)
        if name in own:
            return activity[:, :, own == name].mean(axis=2)
        # It was sampled only at the start, and the other is compared with that.
        start = curves.activity(np.array([design.start]))[:, :, design.timeline.reference_curve]
        return np.broadcast_to(start, activity[:, :, 0].shape)

    return pd.DataFrame({"tf": design.tfs}), mean(a), mean(b)


def difference(curves: Curves, a: str, b: str, between: Window) -> pd.DataFrame:
    times = _window(curves, between, _POINTS // 3 + 1)
    labels, first, second = _pair(curves, a, b, times)
    table = band_table((first - second)[:, None], None, "unused", [""], labels, times).drop(columns="unused")
    positive = np.mean(np.trapezoid(first - second, times) > 0, axis=0)
    return table.assign(probability=np.repeat(positive, len(times)))


def lag(curves: Curves, a: str, b: str, between: Window) -> pd.DataFrame:
    times, period = _window(curves, between, _POINTS), None if between else curves.spec.settings.period
    labels, *both = _pair(curves, a, b, times)
    rows, probability = [], []
    for pair in zip(*(x.swapaxes(0, 1) for x in both), strict=True):
        first, second = (_events(times, draws, period)["onset"] for draws in pair)
        shown = np.isfinite(first + second).all()
        lags = second - first if shown else np.full(len(first), np.inf)
        if period and shown:  # the shorter way round
            lags -= period * np.round(np.median(lags) / period)
        rows.append(interval(lags))
        probability.append(np.mean(lags > 0) if shown else np.nan)
    return _with_intervals(labels, ("lag",), rows).assign(probability=probability)
