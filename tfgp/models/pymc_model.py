"""The PyMC model: priors as free variables, and the data as one observed variable."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size

from tfgp.models.dense import dense_covariance
from tfgp.models.equations import Equations, Form
from tfgp.models.observation import OBSERVATIONS
from tfgp.models.priors import NotLoaded
from tfgp.models.table import Table, values_graph
from tfgp.ops.base import Tensor
from tfgp.ops.marginal import LowRankMarginal

STANDARDISED, WEIGHTS, OBSERVED = "standardised", "weights", "expression"


class Graph(NamedTuple):
    model: pm.Model
    values: Tensor
    equations: Equations
    parameters: list[Tensor]  # the free variables other than the weights, in the order of θ


def build(form: Form, table: Table, data: Mapping) -> Graph:
    """A conjugate model has its weights integrated out; any other has them as a free variable."""
    with pm.Model(check_bounds=bool(table.own_distributions), model=None) as model:
        standardised = None
        if table.coordinates:
            standardised = pm.Normal(STANDARDISED, shape=(data["coordinate_count"],))
        own = {}
        for name, distribution, entries, size in table.own_distributions:
            if isinstance(distribution, NotLoaded):
                distribution()
            own[entries] = model.register_rv(change_dist_size(distribution, (size,)), name)
        parameters = list(model.free_RVs)
        values = values_graph(standardised, own, form.names, data)
        if form.conjugate:
            equations = Equations(form, data, values)
            _observe_marginal(equations)
        else:
            equations = Equations(form, data, values, pm.Normal(WEIGHTS, shape=tuple(data["free"].shape)))
            observation = OBSERVATIONS[form.kind]
            pm.CustomDist(
                OBSERVED,
                equations.mean(equations.predictor),
                *equations.scatter,
                logp=observation.logp,
                random=observation.random,
                observed=data["value"],
            )
    return Graph(model, values, equations, parameters)


def add_parameters(graph: Graph, table: Table) -> pm.Model:
    """Name each parameter, in the user's units, for people who work with the PyMC model themselves."""
    with graph.model as model:
        for name, parameter in table.parameters.items():
            if parameter.dim:
                model.add_coord(parameter.dim, parameter.labels)
                pm.Deterministic(name, graph.equations.p[name], dims=parameter.dim)
            else:
                pm.Deterministic(name, graph.equations.p[name][0])
    return model


def _observe_marginal(equations: Equations) -> None:
    data, (mean, variance) = equations.data, equations.gaussian
    if equations.form.dense:
        pm.MvNormal(OBSERVED, mean, dense_covariance(equations), observed=data["value"])
        return
    pm.CustomDist(
        OBSERVED,
        *(mean, variance, equations.design, data["row"], data["curve"], data["free"]),
        logp=_marginal_logp,
        random=_marginal_random,
        signature="(n),(n),(r,k),(n),(n),(c,k)->(n)",
        observed=data["value"],
    )


def _marginal_logp(value: Tensor, mean: Tensor, variance: Tensor, design: Tensor, *index: Tensor) -> Tensor:
    return LowRankMarginal()(design, value - mean, variance, *index)[0][0]


def _marginal_random(*arguments: np.ndarray, rng: np.random.Generator, size: Tensor) -> np.ndarray:
    mean, variance, design, row, curve, free = arguments
    weights = rng.standard_normal(free.shape) * free
    return rng.normal(mean + np.einsum("nk,nk->n", design[row], weights[curve]), np.sqrt(variance))
