"""One HTML file, with no script and nothing to fetch, that a collaborator can read."""

import base64
import io
import platform
import re
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from tfgp import __version__
from tfgp.files import replacing

_LIBRARIES = ("pymc", "pytensor", "nutpie", "arviz", "numpy")


def write_page(path: str | PathLike, template: str, **contents: Any) -> Path:
    """Every template takes `title`, `findings` and `seed`. A failure leaves any old file whole."""
    loader = PackageLoader("tfgp.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["with_code"] = _with_code
    versions = {"tfgp": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    page = environment.get_template(template).render(versions=versions, **contents)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
    return Path(path)


def embedded(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _with_code(message: str) -> Markup:
    """A message as text, with the names that it has in backticks set as code."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(message)))
