"""Draws of the activity and of expression at any times, from a fit's draws of parameters and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tfgp.errors import InputError
from tfgp.inference.draws import evenly_thinned
from tfgp.models import programs
from tfgp.models.problem import Problem

_DEFAULT_POINTS = 97
_MOST_NUMBERS = 20_000_000  # in one array of draws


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
        return self._at(programs.activity, times) / self.scale[:, :, None, None]

    def expression(self, times: np.ndarray) -> np.ndarray:
        """(draws, genes, curves, times), of at most a thousand draws."""
        size = len(self.problem.design.genes) * self.weights.shape[1] * len(times)
        most = np.clip(_MOST_NUMBERS // size, 200, 1000)
        return self.thinned(most)._at(programs.expression, times)

    def thinned(self, most: int) -> "Curves":
        """At most so many draws, evenly spaced."""
        return self.subset(evenly_thinned(len(self.weights), most))

    def subset(self, draws: np.ndarray) -> "Curves":
        values = self.values[draws] if len(self.values) > 1 else self.values
        return replace(self, values=values, weights=self.weights[draws], scale=self.scale[draws])

    def evaluate(self, function: Callable) -> Sequence[np.ndarray]:
        """The outputs of a function of values and weights, for every draw."""
        return function(self.values if len(self.values) > 1 else self.values[0], self.weights)

    def _at(self, builder: Callable, times: np.ndarray) -> np.ndarray:
        design = self.problem.design
        elapsed, position = np.unique(np.minimum(design.since_start(times), design.span), return_inverse=True)
        return self.evaluate(self.problem.predictor(builder, elapsed))[0].swapaxes(2, 3)[..., position]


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
