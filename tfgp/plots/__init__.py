"""Pictures of fits. Each returns a Matplotlib figure or axes, for the user to change or save."""

from tfgp.plots.overview import plot_fit
from tfgp.plots.panels import plot_activity, plot_gene
from tfgp.plots.predictive import plot_predictive

__all__ = ["plot_activity", "plot_fit", "plot_gene", "plot_predictive"]
