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
    """A fitted model, as `model.fit()` and `tfgp.load` return it. Times and rates are in the data's time unit.

    Start with `check`, `plot` and `report`. `activity`, `timing`, `peaks`, `difference` and `lag` describe the TF;
    `summary` and `expression` its targets; and `rank` looks for more targets. Intervals are the central 95%.

    Attributes:
        model: the model that was fitted.
        idata: the draws, as an ArviZ DataTree.
        method, seed: how they were made.
        facts: what the method found out, such as `elbo`.
    """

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
        """A table of each parameter and half-life, with rows named as in `half_life[CDKN1A]`.

        Returns:
            parameter, gene, median, lower, upper, unit, and a status where the value is no estimate. The rows of
            `sensitivity` also have `effect`, the TF's signed part in the gene's variation, and `p_responds`, the
            probability that the gene follows the TF.

        Example:
            >>> fit.summary().query("parameter == 'half_life'")
        """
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
        """When each curve is highest, and how high.

        Args:
            between: (first, last), the times to search; by default all. Use it to pick one of several pulses.

        Returns:
            By tf and condition: `time` and `height`, each with `_lower` and `_upper`. A time at an end of the
            window means that the activity may go higher outside it.

        Example:
            >>> fit.peaks(between=(0, 8))
        """
        return features.extremes(self.curves, between, highest=True)

    def troughs(self, between: Window = None) -> pd.DataFrame:
        """When each curve is lowest within `between`, and how low. The table is that of `peaks`."""
        return features.extremes(self.curves, between, highest=False)

    def timing(self, between: Window = None) -> pd.DataFrame:
        """When the largest change of each curve, up or down, begins and ends.

        Args:
            between: (first, last), the times to consider; by default all. Change is counted from the first.

        Returns:
            By tf and condition: `onset` (half of the change is first reached), `peak`, `end` (it is back to half)
            and `duration`, each with `_lower` and `_upper`. What the experiment does not show is missing: a curve
            that stays up has no `end`, and a missing `_upper` means "or later".
        """
        return features.timing(self.curves, between)

    def lag(self, a: str, b: str, between: Window = None) -> pd.DataFrame:
        """Which of two TFs, or of two conditions, starts first.

        Args:
            a, b: the names of both.
            between: (first, last), as for `timing`.

        Returns:
            The `lag` of b's onset behind a's, `lag_lower`, `lag_upper`, and the `probability` that a is first.

        Example:
            >>> fit.lag("control", "treated")
        """
        return features.lag(self.curves, a, b, between)

    def difference(self, a: str, b: str, between: Window = None) -> pd.DataFrame:
        """The activity in one condition minus that in another, or of one TF minus another's.

        Args:
            a, b: the names of both.
            between: (first, last), the times to compare; by default all.

        Returns:
            The median, lower and upper of a - b by time. `probability`, the same in each row of a curve, is that
            a is higher on average over those times.

        Example:
            >>> fit.difference("treated", "control", between=(8, 12))["probability"].iloc[0]
        """
        return features.difference(self.curves, a, b, between)

    def predict(self, activity: Any, times: Any = None) -> pd.DataFrame:
        """What the targets would do under another activity, starting from rest.

        Args:
            activity: on the scale of `fit.activity()`. A function of time, or a table of time and value (or
                median), with a column tf or condition if there are several.
            times: when to predict.

        Returns:
            A table like that of `expression`.

        Example:
            >>> fit.predict(lambda t: 1.5 * (0 < t < 6), times=[3, 6, 12])
        """
        return prediction.predict(self.curves, activity, times)

    def check(self) -> pd.DataFrame:
        """What may be wrong with this fit, and what to do about it. docs/results.md explains each code.

        Returns:
            A row for each finding: code, severity ("serious" or "note"), gene and message. Serious ones are first.

        Example:
            >>> print(*fit.check()["message"], sep="; ")
        """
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
        """A Matplotlib figure of the activity, then of each target with its data.

        Args:
            genes: the targets to draw; by default the 12 with the clearest effect.
            conditions: the conditions to draw; by default all.
            log: put the activity on a log axis, which suits `MichaelisMenten` and `Repression`.

        Example:
            >>> fit.plot(genes=["G1", "G2"]).savefig("fit.pdf")
        """
        from tfgp.plots import plot_fit

        return plot_fit(self, **options)

    def plot_activity(self, ax: "Axes | None" = None, conditions: Any = None, **options: Any) -> "Axes":
        """Draw one TF's activity with its 95% band, and return the Matplotlib axes.

        Args:
            ax: the axes to draw on; by default new ones.
            conditions: the conditions to draw; by default all.
            tf: which TF; by default the first.
            log: use a log axis.
            color, label: to tell this fit from another on the same axes.
        """
        from tfgp.plots import plot_activity

        return plot_activity(self, ax=ax, conditions=conditions, **options)

    def plot_gene(self, name: str, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw one of the fit's genes with its data and 95% band, and return the Matplotlib axes.

        `ax`, `conditions`, `color` and `label` are as in `plot_activity`.
        """
        from tfgp.plots import plot_gene

        return plot_gene(self, name, ax=ax, **options)

    def report(self, path: str | PathLike) -> Path:
        """Write the plots, tables, findings and methods as one HTML file that opens offline. Returns its path."""
        from tfgp.report import write_report

        return write_report(self, type(self.model).__name__, self.check(), path)

    def rank(self, data: Any, **options: Any) -> pd.DataFrame:
        """Score every gene as a target of this TF. docs/genome-wide.md explains the method.

        Args:
            data: the whole matrix, in the conditions and times of the fit.
            tf: which TF, if the fit has several.
            client: a Dask client, to use more machines.

        Returns:
            A row for each gene, best first: score, direction, effect, half_life, fdr, and whether the fit used it.

        Example:
            >>> fit.rank(data).query("fdr < 0.05")
        """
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
