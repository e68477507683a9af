"""One HTML file, with no script and nothing to fetch, that a collaborator can read."""

import base64
import io
import platform
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from tfgp import __version__
from tfgp.analysis.comparison import has_positive_activity
from tfgp.analysis.summary import RESPONDS
from tfgp.files import replacing
from tfgp.plots import layout, overview
from tfgp.plots.panels import Panels
from tfgp.report.methods import METHOD_NAMES, methods_paragraph
from tfgp.report.tables import parameter_table, peak_table, target_table

if TYPE_CHECKING:
    from tfgp.fit import Fit

_MOST_PANELS = 24
_LIBRARIES = ("pymc", "pytensor", "nutpie", "arviz", "numpy")


def write_report(fit: "Fit", path: str | PathLike) -> Path:
    """Write the report. A failure leaves any old file whole."""
    with replacing(path) as draft:
        draft.write_text(_page(fit), encoding="utf-8")
    return Path(path)


def _page(fit: "Fit") -> str:
    panels, summary = Panels(fit), fit.summary()
    shown = overview.strongest_targets(fit, _MOST_PANELS)
    activity = _figure(panels, layout.activity_height(len(fit.model.tfs)))
    targets = _figure(panels, layout.gene_height(len(shown)))
    overview.draw_regulators(activity, panels, log=has_positive_activity(fit))
    overview.draw_genes(targets, panels, shown)
    loader = PackageLoader("tfgp.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    libraries = {name: version(name) for name in _LIBRARIES}
    return environment.get_template("report.html.jinja").render(
        fit=fit,
        design=panels.design,
        method=METHOD_NAMES[fit.method],
        findings=fit.check().to_dict("records"),
        activity_image=_embedded(activity),
        marks_samples=panels.marks_samples,
        motif=type(fit.model).__name__,
        peaks=peak_table(fit),
        falling=_falling_tfs(fit),
        targets=target_table(fit, summary),
        responds=RESPONDS,
        target_image=_embedded(targets),
        shown=shown,
        parameters=parameter_table(summary),
        methods=methods_paragraph(fit),
        versions={"tfgp": __version__, "Python": platform.python_version(), **libraries},
    )


def _falling_tfs(fit: "Fit") -> list[str]:
    """Those whose largest change from the start is downwards, which the table of peaks does not show."""
    activity = fit.activity()
    level = np.log(activity["median"]) if has_positive_activity(fit) else activity["median"]
    curves = [activity[label] for label in ("tf", *fit.model.problem.design.curves.columns)]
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
