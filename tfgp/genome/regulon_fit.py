"""The default model fitted to one regulon, reduced to what a screen shows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from tfgp.analysis.features import interval, rise_times, whole_window
from tfgp.data import TimeCourse
from tfgp.models.linear import LINEAR
from tfgp.models.settings import Settings
from tfgp.models.specification import Specification
from tfgp.quadrature.regulon import applies, regulon_curves
from tfgp.results.curves import Curves, band_table

DRAWS = 400
_DELAY_RANGE = 2.2  # the shared delay is within this factor of its usual value, with a probability of 95%


class RegulonTask(NamedTuple):
    """All that a worker needs."""

    data: TimeCourse  # of the leading targets alone
    settings: Settings  # with the regulon as `targets`
    contrast: tuple[str, str] | None
    conditions: list[str]  # the labels of the curves
    sign: float  # of the change that is timed
    seed: int


class RegulonFit(NamedTuple):
    band: pd.DataFrame  # tf, condition, time, median, lower, upper
    onset: np.ndarray  # (conditions, draws); infinite where the curve shows none
    times: np.ndarray  # (conditions, 2, 3): the median, lower and upper limit of the onset and of the peak


def fit_regulon(task: RegulonTask) -> RegulonFit | str:
    """The fit, or what went wrong: one TF's failure must not lose the others."""
    try:
        spec = _specification(task)
        if not applies(spec):
            return "there are too many conditions and times; select fewer"
        rng = np.random.default_rng(task.seed)
        return _summary(regulon_curves(spec, rng, DRAWS), task, rng)
    except Exception as error:
        return str(error) or type(error).__name__


def _specification(task: RegulonTask) -> Specification:
    """The time to make an mRNA is much the same for every TF. Under a wide prior, a late TF would pass for an early
    one with slow targets, and the TFs' order would be lost.
    """
    spec = Specification.of(task.data, task.settings, LINEAR)
    usual = spec.defaults["shared_delay"].priors[0].at(0)
    priors = {"shared_delay": (usual / _DELAY_RANGE, usual * _DELAY_RANGE)}
    return Specification(spec.design, replace(task.settings, priors=priors), LINEAR)


def _summary(curves: Curves, task: RegulonTask, rng: np.random.Generator) -> RegulonFit:
    design, shown, fine = curves.spec.design, curves.times(), whole_window(curves)
    period, names = design.timeline.period, design.curves["condition"].tolist()
    draws = curves.activity(np.concatenate([shown, fine]))[:, 0]
    last = design.data.samples.groupby("condition")["time"].max()[names].to_numpy()
    if task.contrast:
        treated, control = map(names.index, task.contrast)
        draws, last = draws[:, [treated]] - draws[:, [control]], last.min(keepdims=True)
    last = np.full(len(last), np.inf) if period else last
    labels = pd.DataFrame({"condition": task.conditions})
    band = band_table(draws[:, None, :, : len(shown)], None, "tf", design.tfs, labels, shown)
    # Beyond a condition's last sample its curve is only the prior's.
    band = band[band["time"] <= np.repeat(last, len(shown))]
    events = [
        rise_times(fine[fine <= end], task.sign * own[:, fine <= end], period)
        for own, end in zip(draws[:, :, len(shown) :].swapaxes(0, 1), last, strict=True)
    ]
    times = []
    for (onset, peak), end in zip(events, last, strict=True):
        shift = _delay_shifts(curves, np.inf if period else onset - design.start, rng)
        times.append([_widened(own, np.minimum(own + shift, end), period) for own in (onset, peak)])
    return RegulonFit(band, np.array([onset for onset, _ in events]), np.array(times))


def _delay_shifts(curves: Curves, room: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """By draw, how the TF's times move if the shared delay has its usual, wide prior. They fall by `room` at most.

    The data cannot tell this shift, which all TFs have in common. It widens their times, but not their order.
    """
    prior, fitted = curves.spec.defaults["shared_delay"].priors[0], curves.values["shared_delay"][:, 0]
    scores = np.linspace(-4, 4, 161)
    possible = ndtr(np.interp(fitted + room, prior.at(scores), scores))
    return fitted - prior.at(ndtri(possible * rng.random(len(fitted))))


def _widened(draws: np.ndarray, shifted: np.ndarray, period: float | None) -> np.ndarray:
    """The median of `draws`, with limits that hold 95% of them and of the `shifted` ones."""
    (median, lower, upper), wide = interval(draws), interval(np.where(np.isfinite(draws), shifted, np.inf))
    limits = np.array([median, np.minimum(lower, wide[1]), np.maximum(upper, wide[2])])
    return limits - period * np.floor(median / period) if period else limits
