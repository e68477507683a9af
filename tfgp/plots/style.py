"""Colours, labels and figures that every plot shares. Nothing here changes Matplotlib's global settings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

# Okabe and Ito's palette, which colour-blind readers can tell apart; yellow last, as it is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#555555"
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
LINES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
BAND_ALPHA = 0.2
_HATCHED: dict[str, Any] = {"hatch": "////", "facecolor": "none", "linewidth": 0, "alpha": 0.35}


class Style(NamedTuple):
    """How one curve and its data look. Lines and markers repeat what colour says, for print in grey."""

    colour: str
    line: Any
    marker: str

    @classmethod
    def numbered(cls, colour: int, shape: int | None = None) -> "Style":
        shape = colour if shape is None else shape
        return cls(COLOURS[colour % len(COLOURS)], LINES[shape % len(LINES)], MARKERS[shape % len(MARKERS)])

    def handle(self, marker: bool = False) -> Line2D:
        return Line2D([], [], color=self.colour, ls=self.line, marker=self.marker if marker else "", ms=4)


class _ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: Any) -> None:
        # Jupyter shows a cell's value, and then every figure that is still open.
        if "inline" in plt.get_backend():
            plt.close(self)


def new_figure(width: float, height: float) -> Figure:
    """A pyplot figure that Jupyter shows once, whether or not it is the cell's value."""
    return plt.figure(figsize=(width, height), layout="constrained", FigureClass=_ShownOnce)


def single_axes() -> Axes:
    return _tidy(new_figure(5.5, 3.4).add_subplot())


def axes_grid(figure: FigureBase, count: int, columns: int) -> list[Axes]:
    grid = figure.add_gridspec(math.ceil(count / columns), columns)
    return [_tidy(figure.add_subplot(grid[index])) for index in range(count)]


def _tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")
    ax.locator_params(axis="x", steps=[1, 2, 5, 10])
    return ax


def plain(name: object) -> str:
    """A user's name as text: Matplotlib would read what lies between dollar signs as mathematics."""
    return str(name).replace("$", r"\$")


def time_label(unit: str | None) -> str:
    return f"Time ({plain(unit)})" if unit else "Time"


def stretch_early_times(ax: Axes, start: float, knee: float, sampled: np.ndarray) -> None:
    """A time axis of asinh(t/knee), with ticks at those sampling times that have room for a label."""

    def forward(time: Any) -> Any:
        return np.arcsinh((time - start) / knee)

    ax.set_xscale("function", functions=(forward, lambda x: start + knee * np.sinh(x)))
    ends = forward(np.array([min(start, sampled[0]), max(sampled[-1], ax.dataLim.x1)]))
    ax.set_xlim(start + knee * np.sinh(ends + np.ptp(ends) * np.array([-0.03, 0.03])))
    ticks, room = [sampled[-1]], np.ptp(forward(sampled)) / 8
    for time in sampled[::-1]:
        if forward(ticks[-1]) - forward(time) >= room and not 0 < forward(time) < room:
            ticks.append(time)
    ax.set_xticks(ticks, [f"{time:g}" for time in ticks])


def level_label(kind: str) -> str:
    return "Normalised counts" if kind == "counts" else "Expression"


def add_legend(owner: Axes | Figure, handles: Mapping[str, Artist], **options: Any) -> Legend:
    if isinstance(owner, Axes) and (earlier := owner.get_legend()):  # of a fit that this one is laid over
        labels = (text.get_text().replace(r"\$", "$") for text in earlier.get_texts())
        handles = {label: x for label, x in zip(labels, earlier.legend_handles, strict=True) if x} | dict(
            handles
        )
    blanks = ["?"] * len(handles)
    legend = owner.legend(list(handles.values()), blanks, frameon=False, fontsize="small", **options)
    # Set afterwards, because a legend drops labels that start with an underscore.
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set_text(plain(label))
    return legend


def draw_band(
    ax: Axes,
    band: pd.DataFrame,
    style: Style,
    alpha: float = BAND_ALPHA,
    gaps: Sequence[tuple[float, float]] = (),
) -> Line2D:
    """One curve from a table of time, median, lower and upper. Across `gaps` it is hatched and faint."""
    time, colour = band["time"].to_numpy(), style.colour
    inside = [(first < time) & (time < last) for first, last in gaps]
    firm = ~np.any([*inside, np.zeros(len(time), bool)], axis=0)
    ax.fill_between(time, band["lower"], band["upper"], firm, color=colour, alpha=alpha, lw=0)
    line = ax.plot(time, band["median"].where(firm), color=colour, ls=style.line, lw=1.6)[0]
    for first, last in gaps:
        part = band[band["time"].between(first, last)]
        ax.fill_between(part["time"], part["lower"], part["upper"], edgecolor=colour, **_HATCHED)
        ax.plot(part["time"], part["median"], color=colour, ls=style.line, lw=0.8, alpha=0.5)
    return line


def gap_handle() -> Patch:
    return Patch(edgecolor=GREY, **_HATCHED)


def draw_points(ax: Axes, points: pd.DataFrame, style: Style, dodge: Any = 0.0) -> None:
    """Data from a table of time, value and perhaps sd. Error bars cover 95%, as the bands do."""
    known = "sd" in points and points["sd"].notna().any()
    ax.errorbar(
        points["time"].to_numpy(float) + dodge,
        points["value"].to_numpy(float),
        1.96 * points["sd"].to_numpy() if known else None,
        fmt=style.marker,
        color=style.colour,
        ms=3.5,
        mec="white",
        mew=0.3,
        elinewidth=0.7,
        zorder=3,
    )
