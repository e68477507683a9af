"""Single panels: one TF's activity, or one gene with its data."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tfgp.analysis.gaps import sampling_gaps
from tfgp.errors import InputError, known_names
from tfgp.plots.style import (
    BAND_ALPHA,
    Style,
    add_legend,
    draw_band,
    draw_points,
    gap_handle,
    level_label,
    plain,
    single_axes,
    time_label,
)
from tfgp.results import normalised_tfs

if TYPE_CHECKING:
    from tfgp.fit import Fit

type Names = str | Iterable[str] | None


def chosen(kind: str, names: Names, known: list[str]) -> list[str]:
    """The user's choice among `known`; all of them by default."""
    if names is None:
        return known
    wanted = known_names(kind, str(names) if np.isscalar(names) else names, known)
    if not wanted:
        raise InputError(f"No {kind} is chosen. Name at least one.")
    return wanted


def rows_of(table: pd.DataFrame, labels: dict[Any, Any]) -> pd.DataFrame:
    return table[np.all([table[key].astype(str) == str(label) for key, label in labels.items()], axis=0)]


class Panels:
    """Draws any number of panels of one fit, working out its bands only once."""

    def __init__(self, fit: "Fit", conditions: Names = None) -> None:
        self.fit, self.design = fit, fit.model.problem.design
        shown = chosen("condition", conditions, self.design.data.conditions)
        self.curves = self.design.curves[self.design.curves["condition"].isin(shown)]
        self._band_alpha = BAND_ALPHA if len(self.curves) < 3 else 0.7 * BAND_ALPHA
        self._sampling_times = self.design.data.samples.groupby("condition")["time"].unique()
        self._gaps = {name: gaps for name, gaps in sampling_gaps(fit).items() if name in shown}
        # If the conditions were sampled at different times, the reader must see where each curve has data.
        self.marks_samples = min(map(len, self._sampling_times)) < len(self.design.times)

    @cached_property
    def _activity(self) -> pd.DataFrame:
        return self.fit.activity()

    @cached_property
    def _expression(self) -> pd.DataFrame:
        return self.fit.expression()

    @cached_property
    def _observations(self) -> pd.DataFrame:
        return self.fit.observations()

    def check_log_axis(self, tfs: list[str]) -> None:
        """Call this before making a figure, so that a refusal leaves none open."""
        if (self._activity["lower"][self._activity["tf"].isin(tfs)] <= 0).any():
            raise InputError("This activity is not always positive, so it has no log axis. Leave `log` out.")

    def activity(self, ax: Axes, tf: str, log: bool) -> None:
        for band, style in self._by_curve(self._activity[self._activity["tf"] == tf]):
            line = self._draw(ax, band, style)
            if self.marks_samples:
                sampled = np.isin(band["time"], self._sampling_times[band["condition"].iloc[0]])
                line.set(marker=style.marker, markevery=sampled.tolist(), ms=4, mfc="white")
        self.label_activity(ax, tf, log)

    def label_activity(self, ax: Axes, tf: str, log: bool) -> None:
        problem = self.fit.model.problem
        if log:
            ax.set_yscale("log")
        elif problem.motif.activity is None:
            ax.axhline(0, color="0.8", lw=0.8, zorder=0)
        ax.set_title(f"{plain(tf)} {'protein' if problem.motif.cascade else 'activity'}", fontsize="medium")
        ax.set_xlabel(time_label(self.design.data.time_unit))
        if normalised_tfs(problem)[self.design.tfs.index(tf)]:
            ax.set_ylabel("Activity (unit RMS)")
        elif problem.motif.activity is pt.exp and problem.settings.latent_start == 0:
            ax.set_ylabel("Activity (fold change)")
        else:
            ax.set_ylabel("Activity")

    def gene(self, ax: Axes, name: str) -> None:
        for band, style in self._by_curve(self._expression[self._expression["gene"] == name]):
            self._draw(ax, band, style)
        for points, style in self._by_curve(self._observations[self._observations["gene"] == name]):
            draw_points(ax, points, style)
        ax.set_title(plain(name) + ("" if name in self.design.targets else " mRNA"), fontsize="medium")
        ax.set_xlabel(time_label(self.design.data.time_unit))
        ax.set_ylabel(level_label(self.design.data.kind))

    def _draw(self, ax: Axes, band: pd.DataFrame, style: Style) -> Line2D:
        return draw_band(ax, band, style, self._band_alpha, self._gaps.get(band["condition"].iloc[0], []))

    def _by_curve(self, table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, Style]]:
        for curve in self.curves.to_dict("records"):
            yield rows_of(table, curve), self._style(curve)

    def handles(self, markers: bool = False) -> dict[str, Artist]:
        """Legend entries for the curves, if the model has more than one, and for gaps."""
        curves = self.curves.to_dict("records") if len(self.design.curves) > 1 else []
        entries: dict[str, Artist] = {
            self.label(curve): self._style(curve).handle(markers) for curve in curves
        }
        return entries | ({"sparsely sampled": gap_handle()} if self._gaps else {})

    def label(self, curve: dict[Any, Any]) -> str:
        parts = [curve["condition"]] if len(self.design.data.conditions) > 1 else []
        return ", ".join(parts + ([f"replicate {curve['replicate']}"] if "replicate" in curve else []))

    def _style(self, curve: dict[Any, Any]) -> Style:
        """By position in the whole model, so that a condition looks the same whichever others are shown."""
        conditions = self.design.data.conditions
        condition = conditions.index(curve["condition"])
        if "replicate" not in curve:
            return Style.numbered(condition)
        replicate = self.design.curves["replicate"].unique().tolist().index(curve["replicate"])
        return Style.numbered(condition if len(conditions) > 1 else replicate, replicate)


def plot_activity(
    fit: "Fit", ax: Axes | None = None, conditions: Names = None, tf: str | None = None, log: bool = False
) -> Axes:
    """One TF's activity (by default the first's) with its 95% band. `log` suits activities that are exp(f)."""
    panels, name = Panels(fit, conditions), chosen("TF", tf, fit.model.tfs)[0]
    if log:
        panels.check_log_axis([name])
    ax = ax or single_axes()
    panels.activity(ax, name, log)
    if handles := panels.handles():
        add_legend(ax, handles)
    return ax


def plot_gene(fit: "Fit", name: str, ax: Axes | None = None, conditions: Names = None) -> Axes:
    """One gene's fitted level with its 95% band, and its data, with 95% error bars where their sd is known."""
    panels = Panels(fit, conditions)
    try:
        name = chosen("gene", name, panels.design.genes)[0]
    except InputError as error:
        advice = "For a gene that the fit did not use, import plot_ranked_gene from tfgp.plots.genome."
        raise InputError(f"{error} {advice}") from None
    ax = ax or single_axes()
    panels.gene(ax, name)
    if handles := panels.handles(markers=True):
        add_legend(ax, handles)
    return ax
