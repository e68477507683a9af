"""All that defines a model, as plain data. `pymc_model` builds the `pm.Model` from it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from tfgp.data import TimeCourse
from tfgp.errors import InputError
from tfgp.models.defaults import Defaults, with_one_noise
from tfgp.models.design import Design
from tfgp.models.latent import Basis, SplineBasis, paper_basis
from tfgp.models.layer import MEASURED
from tfgp.models.motif import Motif
from tfgp.models.parameters import Factor, by_entry, overlaid
from tfgp.models.priors import Prior, central_pair
from tfgp.models.settings import Settings

_MOST_DENSE_OBSERVATIONS = 3000
_QUIETEST = 0.05


class Specification:
    """Attributes:
    parameters: by name, each after those that its prior depends on.
    basis: the latent curve's. `spline` is the same, and None in the paper's model.
    normalised: which TFs have an activity whose scale nothing pins, and which is therefore at unit RMS.
    conjugate: the observations are Gaussian and linear in the curve, which can then be integrated out exactly.
    """

    def __init__(self, design: Design, settings: Settings, motif: Motif) -> None:
        self.design, self.settings, self.motif = design, settings, motif
        self.spline = None if settings.paper else SplineBasis(design, settings.kernel)
        defaults = Defaults(design, settings, motif, self.spline)
        self.slow_rate, self.defaults = defaults.slow_rate, {p.name: p for p in defaults}
        self.parameters = overlaid(*with_one_noise(list(self.defaults.values()), settings))
        self.conjugate = motif.response is None and (
            not settings.paper or all(layer.kind == "gaussian" for layer in design.layers)
        )
        self.shortest_lengthscale = self._shortest_lengthscale()
        self.basis: Basis = self.spline or paper_basis(
            design, settings.kernel, self.shortest_lengthscale, motif.response is None, bool(motif.rates)
        )
        self.normalised = self._normalise()
        self._check()

    @classmethod
    def of(cls, data: TimeCourse, settings: Settings, motif: Motif) -> Self:
        return cls(Design(data, settings, motif), settings, motif)

    def without_priors(self) -> "Specification":
        """For the paper's maximum likelihood, whose bounds and starts come from the default priors alone."""
        if not (settings := self.settings).paper:
            return self  # priors are its penalty
        own = tuple((name, central_pair(given)) for name, given in self.motif.parameters)
        if not settings.priors and settings.half_lives is None and own == self.motif.parameters:
            return self
        fixed = {name: value for name, value in settings.fixed.items() if name != "half_life_scale"}
        plain = replace(settings, priors={}, half_lives=None, fixed=fixed)
        return Specification(self.design, plain, replace(self.motif, parameters=own))

    def with_values(self, params: Mapping[str, Any]) -> "Specification":
        """This model with every parameter fixed. What `params` lacks comes from `fixed`."""
        known = self.defaults
        values = {
            name: np.full(len(p.labels), np.nan if p.neutral is None else p.neutral)
            for name, p in known.items()
        }
        for name, parameter in known.items():
            values[name][parameter.is_fixed] = [
                p.shift for p in np.array(parameter.priors)[parameter.is_fixed]
            ]
        for given in (self.settings.fixed, params):
            for parameter, entry, value in by_entry(known, given):
                values[parameter.name][entry] = parameter.checked(entry, value)
        fixed: dict[str, Any] = {}
        for name, parameter in known.items():
            if parameter.hyper:
                continue
            if np.isnan(values[name]).any():
                missing = parameter.entry_names[np.isnan(values[name]).argmax()]
                raise InputError(f"No value is given for {missing}. Add it to the parameters, or to `fixed`.")
            fixed[name] = (
                dict(zip(parameter.labels, values[name], strict=True)) if parameter.dim else values[name][0]
            )
        return Specification(self.design, replace(self.settings, fixed=fixed, priors={}), self.motif)

    @property
    def feature_scales(self) -> np.ndarray:
        """(curves, TFs · features): the factor of each feature. It is 0 for the start of a curve that is pinned there.

        It is small in a condition where most of a TF's targets are far quieter than elsewhere. If a control were
        expected to be as lively as the treatment, its calm would count against every target that responds strongly.
        """
        design, timeline = self.design, self.design.timeline
        pinned = ~timeline.has_own_start & (bool(self.spline) or self.settings.latent_start is not None)
        free = np.ones((len(pinned), len(self.design.tfs), self.basis.rank))
        free[pinned, :, 0] = 0
        for tf in range(len(design.tfs)) if self.spline and not self.motif.rates else ():
            change = np.median(design.mrna.change[design.link_gene[design.link_tf == tf]], axis=0)
            free[:, tf, 1:] = np.clip(2 * change / change.max(), _QUIETEST, 1)[:, None]
        return free.reshape(len(pinned), -1)

    def _shortest_lengthscale(self) -> float:
        """The low end of the prior."""
        if "lengthscale" not in self.parameters:
            return self.design.span / 8
        parameter = self.parameters["lengthscale"]
        lows = [
            p.at(-2.8) * (0.5 if p.family == "fixed" else 1) if isinstance(p, Prior) else default.at(-2.8) / 2
            for p, default in zip(parameter.priors, self.defaults["lengthscale"].priors, strict=True)
        ]
        return min(*lows, self.design.span / 5)

    def _normalise(self) -> np.ndarray:
        """The amplitude of such a TF is whatever gives unit RMS, and the priors of its gains follow from that."""
        design, parameters = self.design, self.parameters
        gains = {"sensitivity": design.link_tf}
        for layer in design.layers:
            if layer.assay == MEASURED:
                gains["measured_scale"] = np.array([design.tfs.index(tf) for tf in layer.rows])
        unpinned = self.motif.scale_free and not (self.settings.latent_start or parameters["amplitude"].given)
        free = np.full(len(design.tfs), unpinned)
        for name, tf in gains.items():
            given = [not isinstance(p, Prior) or p != Prior.fixed(0) for p in parameters[name].priors]
            free[tf[~parameters[name].is_default & given]] = False
        for name, tf in gains.items() if free.any() else ():
            factor = Factor("amplitude", power=-1, entries=tf if len(design.tfs) > 1 else None)
            parameters[name] = replace(parameters[name], factors=(*parameters[name].factors, factor))
        return free

    def _check(self) -> None:
        design, settings = self.design, self.settings
        if settings.solver == "dense":
            if not self.conjugate or settings.kernel != "se" or len(design.tfs) > 1 or len(design.layers) > 1:
                raise InputError(
                    "solver='dense' needs a linear response, Gaussian values of mRNA alone, the 'se' kernel and "
                    "one TF. Leave `solver` out."
                )
            if len(design.mrna.value) > _MOST_DENSE_OBSERVATIONS:
                raise InputError(
                    f"There are {len(design.mrna.value):,} observations and the limit of solver='dense' is "
                    f"{_MOST_DENSE_OBSERVATIONS:,}. Leave `solver` out."
                )
        for layer in design.layers:
            for row, prior in enumerate(self.parameters[f"{layer.assay.prefix}noise"].priors):
                exact = isinstance(prior, Prior) and prior == Prior.fixed(0) and layer.kind != "counts"
                if exact and (layer.kind == "normalised" or np.any(layer.sd[layer.row == row] == 0)):
                    raise InputError(
                        f"Noise is fixed at 0, but some values of {layer.rows[row]} have no positive `sd`, so "
                        "they would have to be fitted exactly. Let the noise be estimated, or give every sd."
                    )
