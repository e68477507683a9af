"""The whole fit in one figure: the activity, then the targets."""

from matplotlib.figure import Figure, FigureBase

from tfgp.analysis.summary import strongest_targets
from tfgp.plots import layout
from tfgp.plots.panels import Names, Panels, chosen
from tfgp.plots.style import GREY, add_legend, new_figure
from tfgp.results.posterior import Posterior


def plot_fit(fit: Posterior, genes: Names = None, log: bool = False, conditions: Names = None) -> Figure:
    """A figure of each TF's activity, then of the targets with their data. `fit.plot()` is the same.

    Args:
        genes: the targets to draw; by default the 12 with the clearest effect.
        log: put the activity on a log axis.
        conditions: the conditions to draw; by default all.

    A cascade shows the TF's mRNA beside its protein.
    """
    panels, known = Panels(fit, conditions), fit.design.genes
    shown = strongest_targets(fit, layout.MOST_TARGETS) if genes is None else chosen("gene", genes, known)
    if log:
        panels.check_log_axis(fit.design.tfs)
    heights = [layout.activity_height(len(fit.design.tfs)), layout.gene_height(len(shown))]
    figure = new_figure(layout.WIDTH, sum(heights) + 0.5)
    upper, lower = layout.stacked(figure, heights)
    draw_regulators(upper, panels, log)
    draw_genes(lower, panels, shown)
    if genes is None and len(shown) < len(fit.design.targets):
        title = f"The {len(shown)} of {len(fit.design.targets)} targets with the clearest effect"
        lower.suptitle(title, fontsize="medium")
    add_key(figure, panels)
    errors = " and error bars" if (panels.design.mrna.sd > 0).any() else ""
    marks = ". Open markers: sampling times" if panels.marks_samples else ""
    lower.supxlabel(f"Bands{errors}: 95%{marks}", fontsize="small", color=GREY, x=0.99, ha="right")
    return figure


def draw_regulators(figure: FigureBase, panels: Panels, log: bool) -> None:
    tfs = panels.design.tfs
    mrnas = panels.design.genes[len(panels.design.targets) :]
    axes = layout.activity_axes(figure, len(mrnas) + len(tfs))
    for ax, name in zip(axes, mrnas, strict=False):
        panels.gene(ax, name)
    for ax, tf in zip(axes[len(mrnas) :], tfs, strict=True):
        panels.activity(ax, tf, log)


def draw_genes(figure: FigureBase, panels: Panels, genes: list[str]) -> None:
    axes = layout.gene_axes(figure, len(genes))
    for ax, name in zip(axes, genes, strict=True):
        panels.gene(ax, name)
    layout.keep_outer_labels(axes)


def add_key(figure: Figure, panels: Panels) -> None:
    if handles := panels.handles(markers=True):
        add_legend(figure, handles, loc="outside upper center", ncols=min(len(handles), 4), handlelength=3)
