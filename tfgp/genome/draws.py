"""The draws of a fit that genes are ranked against."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tfgp.conditioning import CurveSampler
from tfgp.results.curves import Curves
from tfgp.results.posterior import Posterior

_DRAWS = 96
_REFITS = 4  # draws of the parameters at which the activity is inferred again without some genes


class RankingDraws:
    def __init__(self, fit: Posterior) -> None:
        self._fit, self.all = fit, replace(fit.curves.thinned(_DRAWS), mode=None)

    @cached_property
    def _sampler(self) -> CurveSampler:
        params = self._fit.params
        if "lengthscale" in params:
            params["lengthscale"] = self.all.values["lengthscale"].min()
        return CurveSampler(self._fit.spec, params)

    def without(self, genes: np.ndarray) -> Curves:
        """The activity inferred again, with these targets of the fit given no say in it."""
        rng, kept, copies = (
            np.random.default_rng(self._fit.seed),
            self.all.thinned(_REFITS),
            _DRAWS // _REFITS,
        )
        heard = ~np.isin(self._fit.design.link_gene, genes)
        values = {**kept.values, "sensitivity": kept.values["sensitivity"] * heard}
        latent = [
            self._sampler.draw({name: x[i] for name, x in values.items()}, copies, rng)
            for i in range(len(kept))
        ]
        values = {name: x.repeat(copies, 0) for name, x in values.items()}
        return Curves(kept.spec, self._sampler.spec.basis.grid, values, np.concatenate(latent), None)
