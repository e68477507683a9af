"""Any gene against a fitted activity."""

from typing import Any

from matplotlib.axes import Axes

from tfgp.data import read
from tfgp.genome.ranked_gene import ranked_gene
from tfgp.plots import style
from tfgp.results.posterior import Posterior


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
