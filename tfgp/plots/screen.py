"""Pictures of a screen."""

from numbers import Integral

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from tfgp.errors import InputError
from tfgp.genome.overlap import CALLED_FDR
from tfgp.genome.screen_result import ScreenResult
from tfgp.plots import style
from tfgp.timescales import Clock

_DIRECTIONS = {
    "up": ("rises", style.COLOURS[1], "^"),
    "down": ("falls", style.COLOURS[0], "v"),
    "rhythmic": ("rises in its cycle", style.COLOURS[1], "o"),
}


def plot_screen(screen: ScreenResult, top: int) -> Figure:
    """The best TFs over time, in a panel for each condition: rising ones first, each in order of onset."""
    if not (isinstance(top, Integral) and top >= 1):
        raise InputError(
            f"`top` counts the TFs to show, so it must be a whole number from 1 up, not {top!r}."
        )
    best = screen.table[screen.table["tf"].isin(list(screen.fits))].head(top)
    if best.empty:
        raise InputError("No TF was fitted, so there is nothing to plot. The table's `note` says why.")
    best = best.sort_values(["direction", "onset"], ascending=[False, True])
    activity = screen.activity()
    activity = activity[activity["tf"].isin(best["tf"])]
    limit, count = max(activity["median"].abs().max(), 1e-9), activity["condition"].nunique()
    figure = style.new_figure(min(3.5 + 2.5 * count, 14), 1.6 + 0.2 * max(len(best), 6))
    axes = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for ax, (condition, own) in zip(axes, activity.groupby("condition", sort=False), strict=True):
        wide = own.pivot(index="tf", columns="time", values="median").loc[best["tf"]]
        mesh = _draw_heat(ax, wide, limit)
        ax.set(xlabel=style.time_label(screen.time_unit), title=_title(screen, str(condition)))
        ax.tick_params(labelsize="small")
    marks = np.where(best["fdr"] <= CALLED_FDR, " *", "")
    axes[0].set_yticks(np.arange(len(best)), best["tf"].map(style.plain) + marks)
    axes[0].set_ylabel(f"TF (* FDR ≤ {CALLED_FDR:.0%})")
    axes[0].invert_yaxis()
    figure.colorbar(mesh, ax=axes, shrink=0.8, label=_activity_label(screen))
    return figure


def draw_onsets(figure: Figure, screen: ScreenResult, order: pd.DataFrame) -> None:
    """Each TF's onset with its interval, in a panel for each condition of `order`."""
    groups = order.groupby("condition", sort=False)
    axes = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=groups.size() + 1)[:, 0]
    for ax, (condition, own) in zip(axes, groups, strict=True):
        for direction, rows in own.groupby("direction"):
            _, colour, marker = _DIRECTIONS[str(direction)]
            ax.hlines(rows["place"], rows["onset_lower"], rows["onset_upper"], colour, lw=2, alpha=0.5)
            ax.plot(rows["onset"], rows["place"], marker, color=colour)
        ax.set_yticks(own["place"], own["tf"].map(style.plain))
        ax.set_ylim(len(own) + 1, 0.4)
        ax.set_title(_title(screen, str(condition)), fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
        _time_axis(ax, screen, [str(condition)], [style.GREY])
    axes[-1].set_xlabel(style.time_label(screen.time_unit).replace("Time", "Onset", 1))
    looks = [look for direction, look in _DIRECTIONS.items() if direction in set(order["direction"])]
    handles = {label: style.Style(colour, "", marker).handle(marker=True) for label, colour, marker in looks}
    style.add_legend(figure, handles, loc="outside upper right", ncols=2)


def draw_curve(ax: Axes, screen: ScreenResult, tf: str) -> None:
    """One TF's activity with its band, in every condition."""
    band, conditions = screen.fits[tf].band, screen.comparison.conditions
    looks = {name: style.Style.numbered(index) for index, name in enumerate(conditions)}
    ax.axhline(0, color="0.8", lw=0.8, zorder=0)
    for name, look in looks.items():
        style.draw_band(ax, band[band["condition"] == name], look)
    if len(looks) > 1:
        handles = {name: look.handle() for name, look in looks.items()}
        style.add_legend(ax, handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
    ax.margins(y=0.05 + 0.04 * len(looks))
    _time_axis(ax, screen, conditions, [look.colour for look in looks.values()])
    ax.set(xlabel=style.time_label(screen.time_unit), ylabel=_activity_label(screen))


def _time_axis(ax: Axes, screen: ScreenResult, conditions: list[str], colours: list[str]) -> None:
    """It runs on the design's clock, with a row of ticks for each condition's sampling times."""
    timeline, points = screen.comparison.timeline, screen.comparison.points
    for row, (name, colour) in enumerate(zip(conditions, colours, strict=True)):
        times = points["time"][points["condition"] == name]
        raised = offset_copy(
            ax.get_xaxis_transform(), ax.get_figure(root=True), y=4 + 5 * row, units="points"
        )
        ax.plot(times, np.zeros(len(times)), "|", color=colour, ms=4, transform=raised)
        ax.update_datalim([(times.min(), 0), (times.max(), 0)], updatey=False)
    elapsed = timeline.since_start(timeline.times)
    if not timeline.period and (knee := Clock(elapsed, elapsed[-1]).knee) < elapsed[-1]:
        style.stretch_early_times(ax, timeline.start, knee, timeline.times)


def _title(screen: ScreenResult, condition: str) -> str:
    return style.plain(condition) if len(screen.comparison.data.conditions) > 1 else ""


def _activity_label(screen: ScreenResult) -> str:
    return "Difference in activity" if screen.comparison.contrast else "Activity (unit RMS)"


def _draw_heat(ax: Axes, wide: pd.DataFrame, limit: float) -> QuadMesh:
    """A table of TFs × times, with each cell reaching halfway to the next time."""
    times = wide.columns.to_numpy(float)
    time_edges = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    row_edges = np.arange(len(wide) + 1) - 0.5
    return ax.pcolormesh(time_edges, row_edges, wide, cmap="RdBu_r", vmin=-limit, vmax=limit)
