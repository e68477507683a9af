"""An approximation laid over NUTS."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from tfgp.plots.layout import WIDTH, activity_axes, activity_height, gene_axes, gene_height, stacked
from tfgp.plots.panels import Panels, rows_of
from tfgp.plots.style import Style, add_legend, draw_band, new_figure, plain

# `analysis.comparison` has these types. It calls this module, which therefore cannot import it.
type Comparison = Any
type Quantity = Any

_MOST_CURVES, _MOST_DENSITIES = 9, 8
_EXACT, _APPROXIMATE = Style.numbered(0), Style.numbered(1)


def plot_comparison(comparison: Comparison) -> Figure:
    design = comparison.nuts.design
    worst = [comparison.quantities[row] for row in comparison.worst_first().index]
    shown = ([quantity for quantity in worst if quantity.name != "activity"] or worst)[:_MOST_DENSITIES]
    curves = min(len(design.tfs) * len(design.curves), _MOST_CURVES)
    heights = [activity_height(curves), gene_height(len(shown))]
    figure = new_figure(WIDTH, sum(heights) + 0.6)
    upper, lower = stacked(figure, heights)
    _draw_bands(upper, comparison, curves)
    for ax, quantity in zip(gene_axes(lower, len(shown)), shown, strict=True):
        _draw_densities(ax, quantity)
    lower.suptitle("Posterior densities where the fits differ most", fontsize="medium")
    method = comparison.approximation.method
    figure.suptitle(f"{method} against NUTS: {comparison.verdict or 'no verdict, as NUTS has not converged'}")
    handles = {"NUTS (reference)": _EXACT.handle(), method: _APPROXIMATE.handle()}
    add_legend(figure, handles, loc="outside lower center", ncols=2)
    return figure


def _draw_bands(figure: FigureBase, comparison: Comparison, count: int) -> None:
    panels = Panels(comparison.nuts)
    log = comparison.quantities[-1].logged
    places = [(tf, curve) for tf in panels.design.tfs for curve in panels.curves.to_dict("records")]
    bands = [(comparison.nuts.activity(), _EXACT), (comparison.approximation.activity(), _APPROXIMATE)]
    for ax, (tf, curve) in zip(activity_axes(figure, count), places, strict=False):
        for table, style in bands:
            band = rows_of(table, {"tf": tf, **curve})
            draw_band(ax, band, style)
            ax.plot(band["time"], band[["lower", "upper"]], color=style.colour, ls=style.line, lw=0.6)
        panels.label_activity(ax, tf, log)
        if len(panels.curves) > 1:
            ax.set_title(f"{ax.get_title()}\n{plain(panels.label(curve))}", fontsize="medium")
    if count < len(places):
        figure.suptitle(f"The first {count} of {len(places)} curves", fontsize="medium")


def _draw_densities(ax: Axes, quantity: Quantity) -> None:
    """Far tails are left out: they would squeeze both densities into a spike."""
    for draws, style in [(quantity.exact, _EXACT), (quantity.approximate, _APPROXIMATE)]:
        low, high = np.quantile(draws, [0.002, 0.998])
        if low == high:
            ax.axvline(low, color=style.colour, ls=style.line)
            continue
        grid, density, _ = array_stats.kde(draws[(low <= draws) & (draws <= high)])
        ax.plot(grid, density, color=style.colour, ls=style.line)
    ax.set_xlabel(("log " if quantity.logged else "") + plain(quantity.title), fontsize="small")
    ax.set(yticks=[], ylim=(0, None))
    ax.spines["left"].set_visible(False)
