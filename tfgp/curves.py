"""Draws of the activity and of expression at any times, from a fit's draws of parameters and weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tfgp.errors import InputError
from tfgp.models import programs
from tfgp.models.problem import Problem

_DEFAULT_POINTS = 97
_MOST_NUMBERS = 20_000_000  # in one array of draws
_BATCH = 200


@dataclass(frozen=True, eq=False)
class Curves:
    problem: Problem
    values: np.ndarray  # (draws, entries) as the equations use them; one row for a point estimate
    weights: np.ndarray  # (draws, curves, features)
    scale: np.ndarray  # (draws, TFs): the activity is reported divided by this
    mode: "Curves | None" = None  # a point estimate's most probable curve

    def times(self, times: object = None) -> np.ndarray:
        """The user's times, sorted and distinct; by default a fine grid that includes the sampling times."""
        design = self.problem.design
        first, last = min(design.times[0], design.start), design.times[-1]
        if times is None:
            grid = np.linspace(first, last, _DEFAULT_POINTS)
            apart = np.abs(grid[:, None] - design.times).min(axis=1) > 1e-6 * design.span
            return np.union1d(grid[apart], design.times)
        try:
            wanted = np.unique(np.asarray(times, dtype=float))
        except (TypeError, ValueError):
            raise InputError(f"`times` must be numbers in the data's time unit, not {times!r}.") from None
        slack = 1e-9 * design.span
        if not (len(wanted) and first - slack <= wanted[0] and wanted[-1] <= last + slack):
            raise InputError(
                f"The fit describes times from {first:g} to {last:g}, and the data say nothing beyond them. "
                "Ask for `times` in that range."
            )
        return wanted

    def activity(self, times: np.ndarray) -> np.ndarray:
        """(draws, TFs, curves, times)"""
        return self._evaluate(programs.activity, times, slice(None)) / self.scale[:, :, None, None]

    def expression(self, times: np.ndarray) -> np.ndarray:
        """(draws, genes, curves, times), of at most a thousand draws."""
        size = len(self.problem.design.genes) * self.weights.shape[1] * len(times)
        most = np.clip(_MOST_NUMBERS // size, 200, 1000)
        return self._evaluate(programs.expression, times, self.thinned(most))

    def thinned(self, most: int) -> np.ndarray:
        return np.linspace(0, len(self.weights) - 1, min(most, len(self.weights))).astype(int)

    def values_of(self, draw: int) -> np.ndarray:
        return self.values[draw if len(self.values) > 1 else 0]

    def _evaluate(self, builder: Callable, times: np.ndarray, draws: slice | np.ndarray) -> np.ndarray:
        design, weights = self.problem.design, self.weights[draws]
        elapsed, position = np.unique(np.minimum(design.since_start(times), design.span), return_inverse=True)
        if len(self.values) > 1:
            function = self.problem.predictor(builder, elapsed)
            result = np.array([function(v, w)[0] for v, w in zip(self.values[draws], weights, strict=True)])
            return result.swapaxes(2, 3)[..., position]
        # At one set of parameters, many draws go through the equations together, as so many more curves.
        copies = min(len(weights), max(1, _BATCH * 20 // len(design.link_gene) // weights.shape[1]), _BATCH)
        function = self.problem.predictor(builder, elapsed, copies)
        batches = np.resize(
            weights, (-(-len(weights) // copies), copies * weights.shape[1], weights.shape[2])
        )
        result = np.concatenate([function(self.values[0], batch)[0] for batch in batches], axis=2)
        result = result.reshape(*result.shape[:2], -1, weights.shape[1]).transpose(2, 0, 3, 1)
        return result[: len(weights), :, :, position]


def band_table(
    draws: np.ndarray,
    middle: np.ndarray | None,
    name: str,
    labels: list[str],
    curves: pd.DataFrame,
    times: np.ndarray,
) -> pd.DataFrame:
    """Draws of (labels, curves, times) as a long table with the median and the central 95%."""
    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    index = (
        pd.DataFrame({name: labels})
        .merge(curves, how="cross")
        .merge(pd.Series(times, name="time"), how="cross")
    )
    median = median if middle is None else middle[0]
    return index.assign(median=median.ravel(), lower=lower.ravel(), upper=upper.ravel())
