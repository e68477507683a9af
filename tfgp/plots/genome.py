"""Pictures of a screen, and of any gene against a fitted activity."""

from numbers import Integral
from typing import Any, Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

from tfgp.data import read
from tfgp.errors import InputError
from tfgp.genome.ranked_gene import ranked_gene
from tfgp.plots import style
from tfgp.results.posterior import Posterior


class Screened(Protocol):
    @property
    def table(self) -> pd.DataFrame: ...
    @property
    def time_unit(self) -> str | None: ...
    @property
    def logged(self) -> bool: ...
    def activity(self) -> pd.DataFrame: ...


def plot_ranked_gene(
    fit: Posterior, data: Any, gene: str, ax: Axes | None = None, tf: str | None = None
) -> Axes:
    """Any gene's data without technical offsets, and the curve that it would follow as a target of the TF."""
    data = read(data)
    bands, points = ranked_gene(fit, data, gene, tf)
    ax = ax or style.single_axes()
    conditions = fit.design.data.conditions
    looks = {name: style.Style.numbered(conditions.index(name)) for name in points["condition"].unique()}
    for _, band in bands.groupby("curve"):
        style.draw_band(ax, band, looks[band["condition"].iloc[0]])
    for name, look in looks.items():
        style.draw_points(ax, points[points["condition"] == name], look)
    if len(looks) > 1:
        style.add_legend(ax, {name: look.handle(marker=True) for name, look in looks.items()})
    ax.set_title(style.plain(gene), fontsize="medium")
    ax.set(xlabel=style.time_label(fit.design.data.time_unit), ylabel=style.level_label(data.kind))
    return ax


def plot_screen(screen: Screened, top: int, called_fdr: float) -> Figure:
    """The best TFs over time, in a panel for each condition: rising ones first, each in order of peak time."""
    if not (isinstance(top, Integral) and top >= 1):
        raise InputError(
            f"`top` counts the TFs to show, so it must be a whole number from 1 up, not {top!r}."
        )
    best = screen.table[screen.table["score"] > 0].head(top)
    if best.empty:
        raise InputError("No TF could be tested, so there is nothing to plot. The table's `note` says why.")
    best = best.sort_values(["direction", "peak_time"], ascending=[False, True])
    activity = screen.activity()
    activity = activity[activity["tf"].isin(best["tf"])]
    limit, count = max(activity["median"].abs().max(), 1e-9), activity["condition"].nunique()
    figure = style.new_figure(min(3.5 + 2.5 * count, 14), 1.6 + 0.2 * max(len(best), 6))
    axes = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for ax, (condition, own) in zip(axes, activity.groupby("condition", sort=False), strict=True):
        wide = own.pivot(index="tf", columns="time", values="median").loc[best["tf"]]
        mesh = _draw_heat(ax, wide, limit)
        ax.set(xlabel=style.time_label(screen.time_unit), title=style.plain(condition) if count > 1 else "")
        ax.tick_params(labelsize="small")
    marks = np.where(best["fdr"] <= called_fdr, " *", "")
    axes[0].set_yticks(np.arange(len(best)), best["tf"].map(style.plain) + marks)
    axes[0].set_ylabel(f"TF (* FDR ≤ {called_fdr:.0%})")
    axes[0].invert_yaxis()
    unit = "log₂ fold" if screen.logged else "share of level"
    figure.colorbar(mesh, ax=axes, shrink=0.8, label=f"Targets' transcription ({unit})")
    return figure


def _draw_heat(ax: Axes, wide: pd.DataFrame, limit: float) -> QuadMesh:
    """A table of TFs × times, with each cell reaching halfway to the next time."""
    times = wide.columns.to_numpy(float)
    time_edges = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    row_edges = np.arange(len(wide) + 1) - 0.5
    return ax.pcolormesh(time_edges, row_edges, wide, cmap="RdBu_r", vmin=-limit, vmax=limit)
