"""Comparing two samplers, with the tolerance that their own Monte Carlo errors give."""

import numpy as np
from arviz_stats.base import array_stats

LEVELS = (0.1, 0.5, 0.9)


def assert_same_distribution(first, second, name):
    """Each is (chains, draws, ...). Shares of draws are compared, since a heavy tail makes a quantile itself noisy."""
    first, second = (x.reshape(*x.shape[:2], -1) for x in (first, second))
    pooled = np.concatenate([*first, *second])
    moves = np.ptp(pooled, axis=0) > 1e-9  # the activity is pinned at the start
    for level, quantile in zip(LEVELS, np.quantile(pooled, LEVELS, axis=0), strict=True):
        below = [1.0 * (x <= quantile)[:, :, moves] for x in (first, second)]
        ess = np.array([array_stats.ess(x, chain_axis=0, draw_axis=1, method="mean") for x in below])
        assert ess.min() > 20, f"the chains of {name} are too short to show a difference"
        error = np.sqrt(level * (1 - level) * np.sum(1 / ess, axis=0))
        scores = (below[0].mean(axis=(0, 1)) - below[1].mean(axis=(0, 1))) / error
        assert np.abs(scores).max() < 4.5, f"{name} at its {level:.0%} point: {scores.round(1)}"
