"""Single panels: one TF's activity, or one gene with its data."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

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
    GREY,
    Style,
    add_legend,
    draw_band,
    draw_points,
    gap_handle,
    level_label,
    plain,
    single_axes,
    stretch_early_times,
    time_label,
)
from tfgp.results.posterior import Posterior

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

    def __init__(
        self, fit: Posterior, conditions: Names = None, color: Any = None, label: str | None = None
    ) -> None:
        self.fit, self.design, self._color, self._name = fit, fit.design, color, label
        shown = chosen("condition", conditions, self.design.data.conditions)
        self.curves = self.design.curves[self.design.curves["condition"].isin(shown)]
        self._band_alpha = BAND_ALPHA if len(self.curves) < 3 else 0.7 * BAND_ALPHA
        self._sampling_times = {
            name: np.unique(self.design.timeline.folded(own["time"]))
            for name, own in self.design.data.samples.groupby("condition")
            if name not in self.design.timeline.start_only
        }
        self._gaps = {name: gaps for name, gaps in sampling_gaps(fit).items() if name in shown}
        # If the conditions were sampled at different times, the reader must see where each curve has data.
        self.marks_samples = len({tuple(times) for times in self._sampling_times.values()}) > 1

    @cached_property
    def _activity(self) -> pd.DataFrame:
        return self.fit.activity()

    @cached_property
    def _expression(self) -> pd.DataFrame:
        return self.fit.expression()

    @cached_property
    def _observations(self) -> pd.DataFrame:
        return self.fit.observations()

    @cached_property
    def _measurements(self) -> pd.DataFrame:
        return self.fit.measurements()

    def _time_axis(self, ax: Axes) -> None:
        """It runs on the design's clock, so that a densely sampled first hour can be read."""
        ax.set_xlabel(time_label(self.design.data.time_unit))
        if (spline := self.fit.spec.spline) and spline.clock.knee < self.design.span:
            stretch_early_times(ax, self.design.start, spline.clock.knee, self.design.times)

    def _dodge(self, points: pd.DataFrame) -> np.ndarray:
        """Shifts in time that keep the error bars of replicates apart."""
        times = np.union1d(self.design.times, points["time"])
        gaps = np.diff(times)
        room = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))[
            np.searchsorted(times, points["time"])
        ]
        replicates = np.unique(self.design.data.samples["replicate"].astype(str))
        place = np.searchsorted(replicates, points["replicate"].astype(str)) - (len(replicates) - 1) / 2
        return place / len(replicates) * 0.35 * room * points["sd"].notna().to_numpy()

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
        for points, style in self._by_curve(self._measurements[self._measurements["tf"] == tf]):
            draw_points(ax, points, style._replace(marker="D"), self._dodge(points))
        self.label_activity(ax, tf, log)

    def label_activity(self, ax: Axes, tf: str, log: bool) -> None:
        spec = self.fit.spec
        if log:
            ax.set_yscale("log")
        elif spec.motif.activity is None:
            ax.axhline(0, color="0.8", lw=0.8, zorder=0)
        ax.set_title(f"{plain(tf)} {spec.motif.activity_name}", fontsize="medium")
        self._time_axis(ax)
        if spec.normalised[self.design.tfs.index(tf)]:
            ax.set_ylabel("Activity (unit RMS)")
        elif spec.motif.activity == pt.exp and spec.settings.latent_start == 0:
            ax.set_ylabel("Activity (fold change)")
        else:
            ax.set_ylabel("Activity")

    def gene(self, ax: Axes, name: str) -> None:
        for band, style in self._by_curve(self._expression[self._expression["gene"] == name]):
            self._draw(ax, band, style)
        observed = self._observations[self._observations["gene"] == name]
        for points, style in self._by_curve(observed):
            draw_points(ax, points, style, self._dodge(points))
        start = observed[observed["condition"].isin(self.design.timeline.start_only)]
        draw_points(ax, start, Style(GREY, "", "o"), self._dodge(start))
        ax.set_title(plain(name) + ("" if name in self.design.targets else " mRNA"), fontsize="medium")
        self._time_axis(ax)
        ax.set_ylabel(level_label(self.design.data.kind))

    def _draw(self, ax: Axes, band: pd.DataFrame, style: Style) -> Line2D:
        return draw_band(ax, band, style, self._band_alpha, self._gaps.get(band["condition"].iloc[0], []))

    def _by_curve(self, table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, Style]]:
        for curve in self.curves.to_dict("records"):
            yield rows_of(table, curve), self._style(curve)

    def handles(self, markers: bool = False) -> dict[str, Artist]:
        """Legend entries for the curves, if the model has more than one, and for gaps."""
        curves = self.curves.to_dict("records") if len(self.design.curves) > 1 or self._name else []
        entries: dict[str, Artist] = {
            self.label(curve): self._style(curve).handle(markers) for curve in curves
        }
        if len(self._measurements):
            entries["measured"] = Style(GREY, "", "D").handle(marker=True)
        return entries | ({"sparsely sampled": gap_handle()} if self._gaps else {})

    def label(self, curve: dict[Any, Any]) -> str:
        several = (
            self.curves["condition"].nunique() > 1 if self._name else len(self.design.data.conditions) > 1
        )
        parts = ([self._name] if self._name else []) + [curve["condition"]] * several
        return ", ".join(parts + ([f"replicate {curve['replicate']}"] if "replicate" in curve else []))

    def _style(self, curve: dict[Any, Any]) -> Style:
        """By position in the whole model, so that a condition looks the same whichever others are shown."""
        conditions = self.design.curves["condition"].unique().tolist()
        style = Style.numbered(condition := conditions.index(curve["condition"]))
        if "replicate" in curve:
            replicate = self.design.curves["replicate"].unique().tolist().index(curve["replicate"])
            style = Style.numbered(condition if len(conditions) > 1 else replicate, replicate)
        return style if self._color is None else style._replace(colour=self._color)


def plot_activity(
    fit: Posterior,
    ax: Axes | None = None,
    conditions: Names = None,
    tf: str | None = None,
    log: bool = False,
    color: Any = None,
    label: str | None = None,
) -> Axes:
    """Draw one TF's activity with its 95% band, and return the axes. `fit.plot_activity()` is the same.

    Args:
        ax: the axes to draw on; by default new ones.
        conditions: the conditions to draw; by default all.
        tf: which TF; by default the first.
        log: use a log axis, which suits activities that are fold changes.
        color, label: to tell this fit from another on the same axes.
    """
    panels, name = Panels(fit, conditions, color, label), chosen("TF", tf, fit.design.tfs)[0]
    if log:
        panels.check_log_axis([name])
    ax = ax or single_axes()
    panels.activity(ax, name, log)
    if handles := panels.handles():
        add_legend(ax, handles)
    return ax


def plot_gene(
    fit: Posterior,
    name: str,
    ax: Axes | None = None,
    conditions: Names = None,
    color: Any = None,
    label: str | None = None,
) -> Axes:
    """Draw one gene's fitted level with its 95% band and its data, and return the axes.

    Data with a known sd get 95% error bars. The options are those of `plot_activity`.
    """
    panels = Panels(fit, conditions, color, label)
    try:
        name = panels.design.data.gene_name(str(name))
    except InputError as error:
        advice = "For a gene that the fit did not use, import plot_ranked_gene from tfgp.plots.genome."
        raise InputError(f"{error} {advice}") from None
    ax = ax or single_axes()
    panels.gene(ax, name)
    if handles := panels.handles(markers=True):
        add_legend(ax, handles)
    return ax
