"""The default model fitted to one regulon, reduced to what a screen shows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfgp.analysis.features import rise_times, whole_window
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
    peak: np.ndarray


def fit_regulon(task: RegulonTask) -> RegulonFit | str:
    """The fit, or what went wrong: one TF's failure must not lose the others."""
    try:
        spec = _specification(task)
        if not applies(spec):
            return "there are too many conditions and times; select fewer"
        return _summary(regulon_curves(spec, np.random.default_rng(task.seed), DRAWS), task)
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


def _summary(curves: Curves, task: RegulonTask) -> RegulonFit:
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
    return RegulonFit(band, *np.swapaxes(events, 0, 1))
