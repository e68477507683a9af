"""Stretches of time across which a band is only as right as the ODE, since no sample can contradict it."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from tfgp.analysis.summary import flat_draws

if TYPE_CHECKING:
    from tfgp.fit import Fit

_WIDEST = 1.25  # in lengthscales


def sampling_gaps(fit: "Fit") -> dict[str, list[tuple[float, float]]]:
    """The first and last time of each, for the conditions that have any."""
    design, found = fit.model.problem.design, {}
    if "lengthscale" not in fit.model.problem.table.slices:
        return {}
    lengthscale = np.median(flat_draws(fit, "lengthscale"), axis=0).min()
    for condition, samples in design.data.samples.groupby("condition", sort=False):
        times = np.union1d(np.maximum(samples["time"], design.start), [design.start, design.times[-1]])
        if gaps := [(a, b) for a, b in pairwise(times) if b - a > _WIDEST * lengthscale]:
            found[str(condition)] = gaps
    return found
