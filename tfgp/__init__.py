"""Infer when a transcription factor was active from a time course of its targets' mRNA.

`read` takes your files, `screen` finds the TFs that change, and a model such as `Linear` gives one TF's activity
over time. docs/tutorial.md works through an analysis, and `datasets` has public data to try.

Example:
    >>> data = tfgp.read("data/simulated_pulse.csv")
    >>> fit = tfgp.Linear(data).fit("laplace", seed=1)
    >>> fit.timing()
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Names load on first use, so that `tfgp --help` and reading a file do not wait for PyMC.
_HOMES = {
    "read": "tfgp.data",
    "read_network": "tfgp.data",
    "TimeCourse": "tfgp.data",
    "simulate": "tfgp.simulation",
    "Linear": "tfgp.model",
    "MichaelisMenten": "tfgp.model",
    "Repression": "tfgp.model",
    "Cascade": "tfgp.model",
    "Nonlinear": "tfgp.model",
    "Model": "tfgp.model",
    "Motif": "tfgp.models.motif",
    "Fit": "tfgp.fit",
    "load": "tfgp.loading",
    "compare": "tfgp.analysis.comparison",
    "screen": "tfgp.genome.screening",
    "InputError": "tfgp.errors",
    "FitWarning": "tfgp.errors",
}
_MODULES = {"cov": "tfgp.cov", "datasets": "tfgp.data.datasets", "plots": "tfgp.plots"}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(_MODULES[name])
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'tfgp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
