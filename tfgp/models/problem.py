"""A model at one resolution, as numbers and functions. This is all that inference sees of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from tfgp.errors import InputError
from tfgp.models import programs
from tfgp.models.arrays import curve_offset_design, data_arrays, time_arrays
from tfgp.models.basis import Discretisation, Resolution
from tfgp.models.defaults import default_parameters
from tfgp.models.design import Design
from tfgp.models.equations import Form
from tfgp.models.priors import Prior, central_pair
from tfgp.models.settings import Motif, Settings
from tfgp.models.table import Table
from tfgp.ops.grid import Grid

_MOST_DENSE_OBSERVATIONS = 3000


class Problem:
    def __init__(
        self,
        design: Design,
        settings: Settings,
        motif: Motif,
        resolution: Resolution | None = None,
        table: Table | None = None,
    ) -> None:
        table = table or Table(default_parameters(design, settings, motif), settings)
        self.design, self.table, self.settings, self.motif = design, table, settings, motif
        self.form = Form(
            names=tuple(table.parameters),
            kind=design.data.kind,
            kernel=settings.kernel,
            tfs=len(design.tfs),
            response=motif.response,
            response_parameters=tuple(name for name, _ in motif.parameters),
            activity=motif.activity,
            cascade=motif.cascade,
            shifted=bool(settings.latent_start),
            dense=settings.solver == "dense",
        )
        self.conjugate = self.form.conjugate
        self._check()
        self.resolution = resolution or Resolution(self._shortest_lengthscale())
        linear = motif.response is None
        self.space = Discretisation(settings.kernel, design.elapsed, self.resolution, linear, motif.cascade)
        self.theta_genes = table.coordinate_genes
        self.weights_shape = (len(design.curves), len(design.tfs) * self.space.rank)
        self._functions: dict[Callable, Callable] = {}

    def at(self, resolution: Resolution) -> "Problem":
        return Problem(self.design, self.settings, self.motif, resolution, self.table)

    def without_priors(self) -> "Problem":
        """For maximum likelihood, whose bounds and starts come from the default priors alone."""
        settings = self.settings
        own = tuple((name, central_pair(given)) for name, given in self.motif.parameters)
        if not settings.priors and settings.half_lives is None and own == self.motif.parameters:
            return self
        fixed = {name: value for name, value in settings.fixed.items() if name != "half_life_scale"}
        plain = replace(settings, priors={}, half_lives=None, fixed=fixed)
        return Problem(self.design, plain, replace(self.motif, parameters=own))

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        own_sizes = [own.size for own in self.table.own_distributions]
        count = len(self.table.coordinates)
        return {
            **self.table.arrays,
            **data_arrays(self.design, self.settings, self.space.rank),
            **time_arrays(self.space, self.space.grid, self.design.elapsed, self.form.cascade),
            "coordinate_count": np.array(count),
            "theta_sizes": np.array([count] * bool(count) + own_sizes, dtype=int),
        }

    def function(self, builder: Callable) -> Callable:
        """One of the functions of the parameters' values in `programs`, for these data."""
        return self._bound(builder, None)

    def function_of_theta(self, builder: Callable) -> Callable:
        return self._bound(builder, self.table)

    def _bound(self, builder: Callable, table: Table | None) -> Callable:
        if builder not in self._functions:
            self._functions[builder] = programs.bound(builder, self.form, self.arrays, table)
        return self._functions[builder]

    def values(self, theta: np.ndarray) -> np.ndarray:
        """For one θ, or for each row of a matrix."""
        return self.function_of_theta(programs.parameters)(theta)[0]

    def predictor(self, builder: Callable, elapsed: np.ndarray) -> Callable:
        """`programs.activity` or `.expression` at sorted times since the start."""
        if builder is programs.activity and not self.form.cascade:
            grid = Grid(np.union1d([0, self.design.span], elapsed), order=1)
        else:
            grid = Grid(np.union1d(self.space.grid.split(2).edges, elapsed), order=6)
        arrays = self.arrays | time_arrays(self.space, grid, elapsed, self.form.cascade)
        arrays["curve_offset_design"] = curve_offset_design(self.design, elapsed)
        return programs.bound(builder, replace(self.form, interpolated=True), arrays)

    def _shortest_lengthscale(self) -> float:
        """The low end of the prior; the fit refines further if it needs to."""
        entries = self.table.of("lengthscale") if "lengthscale" in self.table.parameters else []
        lows = [
            e.prior.at(-2.8 if e.is_default else -1.8) * (0.7 if e.is_fixed else 1)
            for e in entries
            if isinstance(e.prior, Prior)
        ]
        return min([*lows, self.design.span / 5]) if lows else self.design.span / 8

    def _check(self) -> None:
        design = self.design
        if self.form.dense:
            if not self.conjugate or self.form.kernel != "se" or self.form.tfs > 1:
                raise InputError(
                    "solver='dense' needs a linear response, Gaussian values, the 'se' kernel and one TF. "
                    "Leave `solver` out."
                )
            if len(design.value) > _MOST_DENSE_OBSERVATIONS:
                raise InputError(
                    f"There are {len(design.value):,} observations and the limit of solver='dense' is "
                    f"{_MOST_DENSE_OBSERVATIONS:,}. Leave `solver` out."
                )
        for gene, entry in enumerate(self.table.of("noise")):
            exact = entry.is_fixed and entry.prior.offset == 0 and self.form.kind != "counts"
            if exact and (self.form.kind == "normalised" or np.any(design.sd[design.gene == gene] == 0)):
                raise InputError(
                    f"Noise is fixed at 0, but some values of {entry.label} have no positive `sd`, so they "
                    "would have to be fitted exactly. Let the noise be estimated, or give every sd."
                )
