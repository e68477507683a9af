"""How many panels go in a row, and how high the rows are."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from tfgp.plots.style import axes_grid

WIDTH = 8.0  # inches
MOST_TARGETS = 12  # in one figure, unless the user names them
_ACTIVITY_HEIGHT, _GENE_HEIGHT = 2.7, 1.8  # inches a row
_ACTIVITY_COLUMNS = 3


def stacked(figure: Figure, heights: list[float]) -> list[FigureBase]:
    grid = figure.add_gridspec(len(heights), height_ratios=heights)
    return [figure.add_subfigure(grid[row]) for row in range(len(heights))]


def activity_height(count: int) -> float:
    return _ACTIVITY_HEIGHT * math.ceil(count / _ACTIVITY_COLUMNS)


def activity_axes(figure: FigureBase, count: int) -> list[Axes]:
    return axes_grid(figure, count, min(count, _ACTIVITY_COLUMNS))


def gene_height(count: int) -> float:
    return _GENE_HEIGHT * math.ceil(count / _gene_columns(count)) + 0.4


def gene_axes(figure: FigureBase, count: int) -> list[Axes]:
    return axes_grid(figure, count, _gene_columns(count))


def keep_outer_labels(axes: list[Axes]) -> None:
    """In a grid from `gene_axes`."""
    columns = _gene_columns(len(axes))
    for index, ax in enumerate(axes):
        ax.yaxis.label.set_visible(index % columns == 0)
        ax.xaxis.label.set_visible(index + columns >= len(axes))


def _gene_columns(count: int) -> int:
    return 3 if count in (5, 6, 9) else min(count, 4)
