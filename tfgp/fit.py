"""The result of fitting a model."""

import json
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from tfgp.analysis import checks, features, importance, predictive, summary
from tfgp.analysis.convergence import Convergence, convergence
from tfgp.curves import Curves, band_table
from tfgp.inference.resolution import log_marginal_likelihood
from tfgp.results import curves_of
from tfgp.saving import save

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from tfgp.models import Model

type Window = tuple[float, float] | None


class Fit:
    """Draws from one method, in the user's units. All that it knows is in `model` and `idata`."""

    def __init__(self, model: "Model", idata: xr.DataTree) -> None:
        self.model, self.idata = model, idata
        self.facts: dict[str, Any] = json.loads(idata.attrs["facts"])
        self.method: str = self.facts["method"]
        self.seed: int = self.facts["seed"]

    @cached_property
    def curves(self) -> Curves:
        """Draws of the activity and expression at any times, as arrays."""
        return curves_of(self.idata, self.model.problem)

    @property
    def params(self) -> dict[str, Any]:
        """The estimate, or the posterior medians. `fixed=` accepts it."""
        return self.model.problem.table.as_params(np.median(summary.reported_values(self), axis=0))

    @cached_property
    def log_likelihood(self) -> float:
        """The log marginal likelihood at `params`."""
        problem, mode = self.model.problem, self.curves.mode
        if mode is not None:
            return log_marginal_likelihood(problem, mode.values[0], mode.weights[0])
        return log_marginal_likelihood(problem, problem.table.flatten(self.params))

    @cached_property
    def convergence(self) -> Convergence | None:
        """For a NUTS fit: its divergences, highest R-hat and lowest bulk ESS."""
        return convergence(self) if self.method == "nuts" else None

    @cached_property
    def pareto_k(self) -> float | None:
        """How heavy the tail of the importance weights is, for a Laplace or variational fit. Below 0.7 is usable."""
        return importance.pareto_k(self.idata)

    def resampled(self, seed: int | None = None) -> "Fit":
        """This approximation corrected towards the exact posterior by importance resampling."""
        return Fit(self.model, importance.resample(self.idata, self.seed if seed is None else seed))

    def summary(self) -> pd.DataFrame:
        """Each parameter and half-life with its 95% interval, and the evidence that each target responds."""
        return summary.summarise(self)

    def activity(self, times: Any = None) -> pd.DataFrame:
        """The TF's activity: median, lower and upper (95%). For "ml" the median is the most probable curve."""
        return self._band(Curves.activity, "tf", self.model.tfs, times)

    def expression(self, times: Any = None) -> pd.DataFrame:
        """Each gene's level without noise, technical offsets or size factors, with its 95% band."""
        return self._band(Curves.expression, "gene", self.model.problem.design.genes, times)

    def _band(self, evaluate: Any, name: str, labels: list[str], times: Any) -> pd.DataFrame:
        curves = self.curves
        times = curves.times(times)
        middle = None if curves.mode is None else evaluate(curves.mode, times)
        return band_table(evaluate(curves, times), middle, name, labels, curves.problem.design.curves, times)

    def observations(self) -> pd.DataFrame:
        """The data on the scale of `expression`: gene, condition, replicate, time, value and sd."""
        return predictive.corrected_observations(self)

    def peaks(self, between: Window = None) -> pd.DataFrame:
        """The time and height of the highest activity in a window, with 95% intervals."""
        return features.extremes(self.curves, between, highest=True)

    def troughs(self, between: Window = None) -> pd.DataFrame:
        """As `peaks`, for the lowest activity."""
        return features.extremes(self.curves, between, highest=False)

    def difference(self, a: str, b: str, between: Window = None) -> pd.DataFrame:
        """Activity in condition `a` minus `b`. `probability` is that its mean over the window is positive."""
        return features.difference(self.curves, a, b, between)

    def check(self) -> pd.DataFrame:
        """What is wrong with this fit and what to do: code, severity ("serious" or "note"), gene, message."""
        return self._findings.copy()

    @cached_property
    def _findings(self) -> pd.DataFrame:
        return checks.check(self)

    def posterior_predictive(self, seed: int | None = None) -> xr.DataTree:
        """Add replicated data to `idata`, and return it. `tfgp.plots.plot_predictive` draws the result."""
        self.idata["posterior_predictive"] = predictive.posterior_predictive(
            self, self.seed if seed is None else seed
        )
        return self.idata

    def plot(self, **options: Any) -> "Figure":
        """The activity, then each target with its data."""
        from tfgp.plots import plot_fit

        return plot_fit(self, **options)

    def plot_activity(self, ax: "Axes | None" = None, conditions: Any = None, **options: Any) -> "Axes":
        from tfgp.plots import plot_activity

        return plot_activity(self, ax=ax, conditions=conditions, **options)

    def plot_gene(self, name: str, ax: "Axes | None" = None, **options: Any) -> "Axes":
        from tfgp.plots import plot_gene

        return plot_gene(self, name, ax=ax, **options)

    def report(self, path: str | PathLike) -> Path:
        """Write one self-contained HTML file."""
        from tfgp.report import write_report

        return write_report(self, path)

    def rank(self, data: Any, **options: Any) -> pd.DataFrame:
        """Score every gene of `data` as a target of this TF, best first."""
        from tfgp.analysis.genome.ranking import rank

        return rank(self, data, **options)

    def save(self, path: str | PathLike) -> Path:
        """Write one netCDF file, which `tfgp.load` and ArviZ open. A failed save leaves any old file whole."""
        return save(self.model, self.idata, path)

    def __repr__(self) -> str:
        sizes = self.idata["posterior"].sizes
        return (
            f"<{type(self.model).__name__} fit of {', '.join(self.model.tfs)} by {self.method}: "
            f"{len(self.model.targets)} targets, {sizes['chain']} × {sizes['draw']} draws, seed {self.seed}>"
        )
