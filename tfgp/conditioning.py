"""The latent curve when every parameter is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm

from tfgp.inference.latent import MapLaplace
from tfgp.inference.target import Target
from tfgp.models.pymc_model import build
from tfgp.models.specification import Specification
from tfgp.threads import one_blas_thread

_NO_PARAMETERS = np.empty(0)


@one_blas_thread()
def log_marginal_likelihood(spec: Specification, params: Mapping[str, Any]) -> float:
    target = Target(*build(spec.with_values(params)))
    density = target.interpreted_density()
    if target.collapsed:
        return float(density(_NO_PARAMETERS)[0])
    return float(MapLaplace(target, density).conditional(_NO_PARAMETERS).log_marginal)


class CurveSampler:
    """Builds the model once, for any number of parameter values. `params` sets the finest time scale."""

    def __init__(self, spec: Specification, params: Mapping[str, Any]) -> None:
        self.spec = spec.with_values(params)
        self._model, self._structure = build(self.spec)

    def draw(self, values: Mapping[str, np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, TFs, nodes, curves), for each parameter's entries in `values`."""
        for name, parameter in self.spec.parameters.items():
            pm.set_data({name: values[name] if parameter.dim else values[name][0]}, model=self._model)
        target, theta = Target(self._model, self._structure), _NO_PARAMETERS[None]
        normal = rng.standard_normal((count, *target.weights_shape))
        if target.collapsed:
            weights = target.conditional_weights(theta, normal)[0]
        else:
            weights = MapLaplace(target).conditional(_NO_PARAMETERS, tolerance=1e-3).draw(normal)
        return target.evaluate([self._structure.latent], theta, weights)[0]
