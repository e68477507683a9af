"""The front that every motif shares."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pymc as pm

from tfgp.data import read
from tfgp.models import pymc_model
from tfgp.models.describing import describe
from tfgp.models.design import Design
from tfgp.models.problem import Problem
from tfgp.models.settings import Motif, Settings
from tfgp.ops.compiling import Data

if TYPE_CHECKING:
    import xarray as xr

    from tfgp.fit import Fit


class Model:
    """A motif applied to data. docs/api.md lists the arguments; printing a model shows its priors."""

    motif: Motif
    defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, data: Any, targets: Any = None, **settings: Any) -> None:
        self.settings = Settings.checked({**self.defaults, "targets": targets, **settings})
        design = Design(read(data), self.settings, self.motif)
        self.problem = Problem(design, self.settings, self.motif)
        self.data, self.targets, self.tfs = design.data, design.targets, design.tfs

    @cached_property
    def pymc(self) -> pm.Model:
        problem = self.problem
        return pymc_model.add_parameters(
            pymc_model.build(problem.form, problem.table, Data(problem.arrays)), problem.table
        )

    def fit(self, method: str = "nuts", seed: int | None = None, **options: Any) -> "Fit":
        """Fit by "nuts", "laplace", "variational" or "ml". One seed gives one result.

        Options: `draws`, `starts` (of the optimiser), `progress` and `pointwise` (whether to keep pointwise log
        likelihoods; by default unless they are huge). NUTS also takes `tune`, `chains`, `cores` and
        `target_accept`. Serious findings of `fit.check()` are warned.
        """
        from tfgp.fitting import fit

        return fit(self, method, seed, **options)

    def log_marginal_likelihood(self, params: Mapping[str, Any] | None = None) -> float:
        """The density of the values with the latent curve integrated out: exactly if conjugate, else by MAP-Laplace.

        What `params` lacks comes from `fixed`.
        """
        from tfgp.fitting import log_marginal_likelihood

        return log_marginal_likelihood(self.problem, params or {})

    def prior_predictive(self, draws: int = 500, seed: int | None = None) -> "xr.DataTree":
        """Parameters, activity and data from the prior. `tfgp.plots.plot_predictive` draws the result."""
        from tfgp.analysis.predictive import prior_predictive

        return prior_predictive(self.problem, draws, seed)

    def saved_as(self) -> tuple[str, dict[str, Any]]:
        """The name of the class that gives the motif, and the arguments that it takes beside the settings."""
        return next(cls.__name__ for cls in type(self).__mro__ if "motif" in vars(cls)), {}

    def with_problem(self, problem: Problem) -> Self:
        """This model at another resolution, or without its priors."""
        other = copy(self)
        vars(other).pop("pymc", None)
        other.problem, other.settings = problem, problem.settings
        return other

    def __repr__(self) -> str:
        return describe(type(self).__name__, self.problem)
