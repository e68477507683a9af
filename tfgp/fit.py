"""The result of fitting a model, as users meet it."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd
import pymc as pm
import xarray as xr

from tfgp.analysis import checks, features, prediction, predictive, summary
from tfgp.analysis.features import Window
from tfgp.conditioning import log_marginal_likelihood
from tfgp.models.specification import Specification
from tfgp.results import importance
from tfgp.results.posterior import Posterior
from tfgp.results.saving import save

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class FittedModel(Protocol):
    spec: Specification
    tfs: list[str]
    targets: list[str]

    @property
    def pymc(self) -> pm.Model: ...

    def description(self) -> dict[str, Any]: ...


class Fit(Posterior):
    """Draws from one method, in the user's units. All that it knows is in `model` and `idata`."""

    def __init__(self, model: FittedModel, idata: xr.DataTree) -> None:
        super().__init__(model.spec, idata)
        self.model = model

    @cached_property
    def log_likelihood(self) -> float:
        """The log marginal likelihood at `params`."""
        return log_marginal_likelihood(self.spec, self.params)

    def resampled(self, seed: int | None = None) -> "Fit":
        """This approximation corrected towards the exact posterior by importance resampling."""
        return Fit(self.model, importance.resample(self.idata, self.seed if seed is None else seed))

    def summary(self) -> pd.DataFrame:
        """Each parameter and half-life with its 95% interval, and the evidence that each target responds."""
        return summary.summarise(self)

    def to_arviz(self, genes: Any = None, prior: bool = False) -> xr.DataTree:
        """The part of `idata` that ArviZ's plots and tables take as it is.

        It has the shared parameters and the half-life, delay and effect of `genes`, by default the few clearest
        targets. What is fixed, and so has no trace, is left out. `prior` adds draws from the prior, for
        `az.plot_prior_posterior`.
        """
        tree = summary.for_arviz(self, genes)
        if prior:
            draws, posterior = (
                predictive.prior_predictive(self.spec, self.model.pymc, 500, self.seed),
                tree["posterior"],
            )
            tree["prior"] = draws["prior"].to_dataset()[list(posterior.data_vars)].sel(gene=posterior["gene"])
        return tree

    def peaks(self, between: Window = None) -> pd.DataFrame:
        """The time and height of the highest activity in a window, with 95% intervals."""
        return features.extremes(self.curves, between, highest=True)

    def troughs(self, between: Window = None) -> pd.DataFrame:
        """As `peaks`, for the lowest activity."""
        return features.extremes(self.curves, between, highest=False)

    def timing(self, between: Window = None) -> pd.DataFrame:
        """For the largest change of each curve: `onset`, `peak`, `end` and `duration`, with 95% intervals.

        The onset is when half of the change is first reached, and the end when it is back to half. What the
        experiment does not show is missing.
        """
        return features.timing(self.curves, between)

    def lag(self, a: str, b: str, between: Window = None) -> pd.DataFrame:
        """How far the onset of `b` is behind that of `a`, and the `probability` that `a` is first.

        They are two TFs or two conditions.
        """
        return features.lag(self.curves, a, b, between)

    def difference(self, a: str, b: str, between: Window = None) -> pd.DataFrame:
        """Activity in condition, or of TF, `a` minus `b`. `probability` is that its mean is positive."""
        return features.difference(self.curves, a, b, between)

    def predict(self, activity: Any, times: Any = None) -> pd.DataFrame:
        """The targets under another activity, as `expression` gives them.

        `activity` is on the scale of `fit.activity()`. It is a function of time, or a table of time and value (or
        median), with a column tf or condition if there are several.
        """
        return prediction.predict(self.curves, activity, times)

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

    # Plots, reports and ranking load on first use, since Matplotlib is slow to import.

    def plot(self, **options: Any) -> "Figure":
        """The activity, then each target with its data. Options: `genes`, `conditions` and `log`."""
        from tfgp.plots import plot_fit

        return plot_fit(self, **options)

    def plot_activity(self, ax: "Axes | None" = None, conditions: Any = None, **options: Any) -> "Axes":
        """One TF's activity. Options: `tf`, `log`, and `color` and `label` to lay it over another fit's."""
        from tfgp.plots import plot_activity

        return plot_activity(self, ax=ax, conditions=conditions, **options)

    def plot_gene(self, name: str, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """One gene with its data. Options: `conditions`, `color` and `label`."""
        from tfgp.plots import plot_gene

        return plot_gene(self, name, ax=ax, **options)

    def report(self, path: str | PathLike) -> Path:
        """Write one self-contained HTML file."""
        from tfgp.report import write_report

        return write_report(self, type(self.model).__name__, self.check(), path)

    def rank(self, data: Any, **options: Any) -> pd.DataFrame:
        """Score every gene of `data` as a target of this TF, best first."""
        from tfgp.genome.ranking import rank

        return rank(self, data, **options)

    def save(self, path: str | PathLike) -> Path:
        """Write one netCDF file, which `tfgp.load` and ArviZ open. A failed save leaves any old file whole."""
        return save(self.spec, self.idata, self.model.description(), path)

    def __reduce__(self) -> tuple:
        return Fit, (self.model, self.idata)

    def __repr__(self) -> str:
        sizes = self.idata["posterior"].sizes
        return (
            f"<{type(self.model).__name__} fit of {', '.join(self.model.tfs)} by {self.method}: "
            f"{len(self.model.targets)} targets, {sizes['chain']} × {sizes['draw']} draws, seed {self.seed}>"
        )
