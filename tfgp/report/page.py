"""One HTML file, with no script and nothing to fetch, that a collaborator can read."""

import base64
import io
import platform
import re
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from tfgp import __version__
from tfgp.analysis.summary import RESPONDS, nuisances, strongest_targets, summarise
from tfgp.files import replacing
from tfgp.models.describing import describe
from tfgp.plots import layout, overview
from tfgp.plots.panels import Panels
from tfgp.report.methods import METHOD_NAMES, methods_paragraph
from tfgp.report.tables import condition_table, parameter_table, peak_table, target_table, timing_table
from tfgp.results.posterior import Posterior

_MOST_PANELS = 24
_LIBRARIES = ("pymc", "pytensor", "nutpie", "arviz", "numpy")


def write_report(fit: Posterior, motif: str, findings: pd.DataFrame, path: str | PathLike) -> Path:
    """Write the report. A failure leaves any old file whole."""
    with replacing(path) as draft:
        draft.write_text(_page(fit, motif, findings), encoding="utf-8")
    return Path(path)


def _page(fit: Posterior, motif: str, findings: pd.DataFrame) -> str:
    panels, summary = Panels(fit), summarise(fit)
    shown = strongest_targets(fit, _MOST_PANELS)
    activity = _figure(panels, layout.activity_height(len(fit.design.tfs)))
    targets = _figure(panels, layout.gene_height(len(shown)))
    overview.draw_regulators(activity, panels, log=fit.has_positive_activity)
    overview.draw_genes(targets, panels, shown)
    loader = PackageLoader("tfgp.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["with_code"] = _with_code
    libraries = {name: version(name) for name in _LIBRARIES}
    return environment.get_template("report.html.jinja").render(
        fit=fit,
        design=panels.design,
        method=METHOD_NAMES[fit.method],
        findings=findings.to_dict("records"),
        activity_image=_embedded(activity),
        marks_samples=panels.marks_samples,
        motif=motif,
        model=describe(motif, fit.spec),
        timing=None if fit.spec.settings.paper else timing_table(fit),
        conditions=None if fit.spec.settings.paper else condition_table(fit),
        peaks=peak_table(fit),
        falling=_falling_tfs(fit),
        targets=target_table(fit, summary),
        responds=RESPONDS,
        target_image=_embedded(targets),
        shown=shown,
        parameters=parameter_table(summary[~summary["parameter"].isin(nuisances(fit))]),
        methods=methods_paragraph(fit),
        versions={"tfgp": __version__, "Python": platform.python_version(), **libraries},
    )


def _with_code(message: str) -> Markup:
    """A message as text, with the names that it has in backticks set as code."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(message)))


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


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
