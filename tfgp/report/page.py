"""The report of a fit."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tfgp.analysis.summary import RESPONDS, nuisances, strongest_targets, summarise
from tfgp.models.describing import describe
from tfgp.plots import layout, overview
from tfgp.plots.panels import Panels
from tfgp.report.methods import METHOD_NAMES, methods_paragraph
from tfgp.report.rendering import embedded, write_page
from tfgp.report.tables import condition_table, parameter_table, peak_table, target_table, timing_table
from tfgp.results.posterior import Posterior

_MOST_PANELS = 24


def write_report(fit: Posterior, motif: str, findings: pd.DataFrame, path: str | PathLike) -> Path:
    panels, summary = Panels(fit), summarise(fit)
    shown = strongest_targets(fit, _MOST_PANELS)
    activity = _figure(panels, layout.activity_height(len(fit.design.tfs)))
    targets = _figure(panels, layout.gene_height(len(shown)))
    overview.draw_regulators(activity, panels, log=fit.has_positive_activity)
    overview.draw_genes(targets, panels, shown)
    return write_page(
        path,
        "report.html.jinja",
        title=f"Activity of {'the TF' if fit.design.tfs == ['TF'] else ', '.join(fit.design.tfs)}",
        seed=fit.seed,
        fit=fit,
        design=panels.design,
        method=METHOD_NAMES[fit.method],
        findings=findings.to_dict("records"),
        activity_image=embedded(activity),
        marks_samples=panels.marks_samples,
        motif=motif,
        model=describe(motif, fit.spec),
        timing=None if fit.spec.settings.paper else timing_table(fit),
        conditions=None if fit.spec.settings.paper else condition_table(fit),
        peaks=peak_table(fit),
        falling=_falling_tfs(fit),
        targets=target_table(fit, summary),
        responds=RESPONDS,
        target_image=embedded(targets),
        shown=shown,
        parameters=parameter_table(summary[~summary["parameter"].isin(nuisances(fit))]),
        methods=methods_paragraph(fit),
    )


def _falling_tfs(fit: Posterior) -> list[str]:
    """Those whose largest change from the start is downwards, which the table of peaks does not show."""
    activity = fit.activity()
    level = np.log(activity["median"]) if fit.has_positive_activity else activity["median"]
    curves = [activity[label] for label in ("tf", *fit.design.curves.columns)]
    change = (level - level.groupby(curves).transform("first")).groupby(activity["tf"], sort=False)
    return [str(tf) for tf, own in change if -own.min() > own.max()]


def _figure(panels: Panels, height: float) -> Figure:
    """Outside pyplot, so that no window opens and no notebook shows it."""
    figure = Figure((layout.WIDTH, height + 0.4), layout="constrained")
    overview.add_key(figure, panels)
    return figure
