"""Replicated data beside the real data."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from tfgp.errors import InputError
from tfgp.models.layer import MRNA
from tfgp.plots.layout import MOST_TARGETS, WIDTH, gene_axes, gene_height, keep_outer_labels
from tfgp.plots.panels import Names, chosen
from tfgp.plots.style import Style, add_legend, draw_band, draw_points, new_figure, plain, time_label

_GROUPS = ("posterior_predictive", "prior_predictive")


def plot_predictive(idata: xr.DataTree, genes: Names = None) -> Figure:
    """Each gene's data over the central 95% of the replicated data; by default the first 12 genes.

    `idata` is what `fit.posterior_predictive()` or `model.prior_predictive()` returns. Values are as measured:
    counts are not divided by their size factors.
    """
    group = next((name for name in _GROUPS if name in getattr(idata, "children", ())), None)
    if group is None:
        raise InputError(
            "There are no replicated data here. Pass fit.posterior_predictive() or model.prior_predictive()."
        )
    observed = idata["observed_data"]
    labels = {name: observed[f"observed_{name}"].to_numpy() for name in ("gene", "condition", "time")}
    data = pd.DataFrame(labels).assign(value=observed[MRNA.name].to_numpy())
    draws = idata[group][MRNA.name].to_numpy().reshape(-1, len(data))
    known = data["gene"].unique().tolist()
    shown = known[:MOST_TARGETS] if genes is None else chosen("gene", genes, known)
    styles = {name: Style.numbered(i) for i, name in enumerate(data["condition"].unique())}

    figure = new_figure(WIDTH, gene_height(len(shown)) + 0.6)
    axes = gene_axes(figure, len(shown))
    for ax, gene in zip(axes, shown, strict=True):
        for condition, points in data[data["gene"] == gene].groupby("condition", sort=False):
            draw_band(ax, _band(draws, points), styles[condition])
            draw_points(ax, points, styles[condition])
        ax.set_title(plain(gene), fontsize="medium")
        ax.set(xlabel=time_label(observed.attrs.get("time_unit")), ylabel="Measured value")
    keep_outer_labels(axes)
    part = f" (first {len(shown)} of {len(known)} genes)" if genes is None and shown != known else ""
    figure.suptitle(f"Data and the 95% {group.replace('_', ' ')} band{part}", fontsize="medium")
    if len(styles) > 1:
        handles = {name: style.handle(marker=True) for name, style in styles.items()}
        add_legend(figure, handles, loc="outside lower center", ncols=min(len(handles), 4), handlelength=3)
    return figure


def _band(draws: np.ndarray, points: pd.DataFrame) -> pd.DataFrame:
    """Replicates at one time are pooled."""
    rows = [
        (time, *np.nanquantile(draws[:, at_time.index], [0.5, 0.025, 0.975]))
        for time, at_time in points.groupby("time")
    ]
    return pd.DataFrame(rows, columns=["time", "median", "lower", "upper"])
