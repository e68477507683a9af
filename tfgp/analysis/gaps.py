"""Stretches of time across which the paper's smooth curve can be too sure, since no sample can contradict it."""

from itertools import pairwise

import numpy as np

from tfgp.results.posterior import Posterior

_WIDEST = 1.25  # in lengthscales


def sampling_gaps(fit: Posterior) -> dict[str, list[tuple[float, float]]]:
    """The first and last time of each, for the conditions that have any. The default model's band widens instead."""
    design, found = fit.design, {}
    if not fit.spec.settings.paper or "lengthscale" not in fit.parameters:
        return {}
    lengthscale = np.median(fit.draws("lengthscale"), axis=0).min()
    for condition, samples in design.data.samples.groupby("condition", sort=False):
        times = np.union1d(np.maximum(samples["time"], design.start), [design.start, design.times[-1]])
        if gaps := [(a, b) for a, b in pairwise(times) if b - a > _WIDEST * lengthscale]:
            found[str(condition)] = gaps
    return found
