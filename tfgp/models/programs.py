"""The functions that inference and prediction call. Each is built once for all models of one form."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from tfgp.models import pymc_model
from tfgp.models.curvature import expand
from tfgp.models.dense import dense_covariance
from tfgp.models.equations import Equations, Form, parts
from tfgp.models.observation import OBSERVATIONS, kept_positive
from tfgp.models.shear import shear
from tfgp.models.table import Table
from tfgp.ops.base import Tensor
from tfgp.ops.compiling import Data, NativeProgram, Program, merged
from tfgp.ops.transport import Transport

_MOST_KEPT = 256
_KEPT: OrderedDict[tuple, Program | NativeProgram] = OrderedDict()


def bound(
    builder: Callable, form: Form, arrays: Mapping, table: Table | None = None, *options: Any
) -> Callable:
    """`builder`'s function for these arrays. Only functions of θ need the `table`."""
    layout = None if table is None else (bool(table.coordinates), table.own_distributions)
    key = (builder, form, layout, options)
    if key not in _KEPT:
        _KEPT[key] = builder(form, Data(arrays), *(() if table is None else (table,)), *options)
        if len(_KEPT) > _MOST_KEPT:
            _KEPT.popitem(last=False)
    _KEPT.move_to_end(key)
    return _KEPT[key].bind(arrays)


def _gradient(cost: Tensor, x: Tensor) -> Tensor:
    return pt.grad(cost, x, disconnected_inputs="ignore")


def _equations(form: Form, data: Data) -> tuple[Tensor, Tensor, Equations]:
    values, weights = pt.dvector("values"), pt.dmatrix("weights")
    return values, weights, Equations(form, data, values, weights)


# Functions of the parameters' values


def marginal(form: Form, data: Data) -> Program:
    """values → a conjugate model's log marginal likelihood, and its gradient."""
    values = pt.dvector("values")
    equations = Equations(form, data, values)
    if form.dense:
        root = pt.linalg.cholesky(dense_covariance(equations))
        white = pt.linalg.solve_triangular(root, data["value"] - equations.gaussian[0], lower=True, b_ndim=1)
        logp = -pt.sum(white * white / 2 + pt.log(pt.diagonal(root)) + np.log(2 * np.pi) / 2)
    else:
        logp = equations.marginal[0][0]
    return Program([values], [logp, _gradient(logp, values)])


def conditional(form: Form, data: Data) -> Program:
    """values → a conjugate model's log marginal likelihood, and its weights' mean and covariance root."""
    values = pt.dvector("values")
    logp, *_, mean, root, _ = Equations(form, data, values).marginal
    return Program([values], [logp[0], mean, root])


def expansion(form: Form, data: Data) -> Program:
    """values, weights → an `Expansion`."""
    values, weights, equations = _equations(form, data)
    return Program([values, weights], expand(equations))


def joint(form: Form, data: Data) -> Program:
    """values, weights → `log_joint`, and its gradients."""
    values, weights, equations = _equations(form, data)
    logp = equations.log_joint
    return Program([values, weights], [logp, *pt.grad(logp, [values, weights], disconnected_inputs="ignore")])


def laplace_slopes(form: Form, data: Data) -> Program:
    """values, weights, covariance → the gradients of log joint - ½ log det(precision), for both."""
    values, weights, equations = _equations(form, data)
    covariance, terms = pt.dtensor3("covariance"), expand(equations)
    cost = terms.log_joint - 0.5 * pt.sum(covariance * terms.precision)
    return Program(
        [values, weights, covariance], pt.grad(cost, [values, weights], disconnected_inputs="ignore")
    )


def mode_slopes(form: Form, data: Data) -> Program:
    """values, weights, direction → how the log joint's slope in that direction of the weights changes."""
    values, weights, equations = _equations(form, data)
    direction = pt.dmatrix("direction")
    cost = pt.sum(direction * pt.grad(equations.pointwise.sum(), weights))
    return Program([values, weights, direction], [_gradient(cost, values)])


def summarise(form: Form, data: Data) -> Program:
    """values, weights → weights, activity, effect, log likelihood, and its terms p(y_i | θ, w)."""
    values, weights, equations = _equations(form, data)
    return Program([values, weights], [*_summary(equations), equations.pointwise.sum(), equations.pointwise])


def draw_and_summarise(form: Form, data: Data) -> Program:
    """As `summarise` for a conjugate model, but with the weights drawn from standard normal numbers.

    The likelihood has them integrated out, and the terms are p(y_i | the other y, θ). Leave-one-out estimates
    from either kind of term are of the same quantity.
    """
    values, normal = pt.dvector("values"), pt.dmatrix("normal")
    equations = Equations(form, data, values)
    logp, _, slope, _, mean, root, leverage = equations.marginal
    weights = mean + (root @ normal[:, :, None])[:, :, 0]
    precision = (1 - leverage) / equations.gaussian[1]
    pointwise = 0.5 * (pt.log(precision / (2 * np.pi)) - slope * slope / precision)
    return Program([values, normal], [*_summary(Equations(form, data, values, weights)), logp[0], pointwise])


def _summary(equations: Equations) -> list[Tensor]:
    """A link's effect is the signed SD, over the samples, of what it adds to its gene, in SDs of that gene."""
    data = equations.data
    share, unit = data["cell_share"], equations.unit
    if "offset" in equations.p and equations.form.kind != "gaussian":
        unit *= pt.exp(equations.condition_offsets[data["link_gene"], 0][:, None])
    centred = unit - pt.sum(unit * share, axis=(1, 2), keepdims=True)
    spread = pt.sqrt(pt.sum(centred * centred * share, axis=(1, 2)))
    effect = equations.p["sensitivity"] * spread / data["link_scale"]
    return [equations.weights, equations.activity, effect]


def observation_moments(form: Form, data: Data) -> Program:
    """values, weights → the three arguments of an `Observation`, and its variance."""
    values, weights, equations = _equations(form, data)
    arguments = [equations.mean(equations.predictor), *equations.scatter]
    return Program([values, weights], [*arguments, OBSERVATIONS[form.kind].variance(*arguments)])


def activity(form: Form, data: Data) -> Program:
    """values, weights → (F, T, C)"""
    values, weights, equations = _equations(form, data)
    return Program([values, weights], [equations.activity])


def latent(form: Form, data: Data) -> Program:
    """values, weights → the GP at the nodes, and its basis."""
    values, weights, equations = _equations(form, data)
    return Program([values, weights], [equations.latent, equations.basis])


def expression(form: Form, data: Data) -> Program:
    """values, weights → (G, T, C), with each condition's baseline but none of the other offsets."""
    values, weights, equations = _equations(form, data)
    curves, offset = equations.expression, equations.condition_offsets if "offset" in form.names else 0.0
    if form.kind == "gaussian":
        return Program([values, weights], [curves + offset])
    positive = kept_positive(curves, data["gene_softness"][:, None, None])
    return Program([values, weights], [positive * pt.exp(offset)])


# Functions of θ, from the PyMC model


def _from_vector(graph: pymc_model.Graph, data: Data, theta: Tensor) -> dict[Tensor, Tensor]:
    """Each parameter's unconstrained value variable, as a part of θ."""
    variables = [graph.model.rvs_to_values[rv] for rv in graph.parameters]
    if len(variables) < 2:
        return {variable: variable.type.filter_variable(theta) for variable in variables}
    pieces = parts(theta, data["theta_sizes"], len(variables))
    return {v: v.type.filter_variable(piece) for v, piece in zip(variables, pieces, strict=True)}


def _of_theta(form: Form, data: Data, table: Table) -> tuple[Tensor, list[Tensor]]:
    """θ, and from it: values, the log prior with its Jacobian, and the value of each free variable."""
    graph, theta = pymc_model.build(form, table, data), pt.dvector("theta")
    log_prior = graph.model.logp(graph.parameters) if graph.parameters else pt.zeros(())
    values, *free = graph.model.replace_rvs_by_values([graph.values, *graph.parameters])
    return theta, graph_replace([values, log_prior, *free], _from_vector(graph, data, theta), strict=False)


def parameters(form: Form, data: Data, table: Table) -> Program:
    theta, outputs = _of_theta(form, data, table)
    return Program([theta], outputs)


def parameter_slopes(form: Form, data: Data, table: Table) -> Program:
    """θ, a gradient by values → that gradient by θ, and the log prior's."""
    theta, (values, log_prior, *_) = _of_theta(form, data, table)
    cotangent = pt.dvector("cotangent")
    return Program(
        [theta, cotangent], [_gradient(pt.sum(values * cotangent), theta), _gradient(log_prior, theta)]
    )


def _sampled(form: Form, data: Data, table: Table, kind: str | None) -> tuple[Tensor, Tensor, Tensor]:
    """The sampler's position x, the PyMC model's log density there, and the same point as (θ, w)."""
    x = pt.dvector("x")
    if form.conjugate:
        graph = pymc_model.build(form, table, data)
        return x, graph_replace(graph.model.logp(), _from_vector(graph, data, x), strict=False), x
    any_theta, (values, log_prior, *_) = _of_theta(form, data, table)
    theta, white = parts(x, data["position_sizes"], 2)
    before = Equations(form, data, graph_replace(values, {any_theta: theta}, strict=False))
    probed = [data["surrogate_probes"][tf] @ before.basis[tf] for tf in range(form.tfs)]
    surrogate = pt.concatenate(probed, axis=1) * data["surrogate_free"]
    transported, *_ = Transport()(surrogate, white, data["surrogate_value"])
    flat, log_jacobian = transported[:-1], transported[-1]
    before.weights = flat.reshape(data["free"].shape, ndim=2)
    if kind is not None:
        theta, of_shear = shear(kind, theta, before, data, inverse=False)
        log_jacobian += of_shear
    values, log_prior = graph_replace([values, log_prior], {any_theta: theta}, strict=False)
    # Neither change of variable alters the costly part of the equations, so it is calculated once.
    after = Equations(form, data, values, before.weights)
    after.latent, after.unit = before.latent, before.unit
    logp = log_prior + after.log_joint - data["free"].size * np.log(2 * np.pi) / 2
    return x, logp + log_jacobian, pt.concatenate([theta, flat])


def log_density(form: Form, data: Data, table: Table, kind: str | None) -> NativeProgram:
    """The log posterior density of the sampler's position, and its gradient, as machine code."""
    x, logp, _ = _sampled(form, data, table, kind)
    (logp,) = merged([logp])
    return NativeProgram(x, [logp, pt.grad(logp, x)])


def from_position(form: Form, data: Data, table: Table, kind: str | None) -> Program:
    """The sampler's position → (θ, w) as one vector."""
    x, _, point = _sampled(form, data, table, kind)
    return Program([x], [point])


def sheared(form: Form, data: Data, kind: str) -> Program:
    """θ, its values, weights → the sampler's coordinates for θ."""
    theta, (values, weights, equations) = pt.dvector("theta"), _equations(form, data)
    return Program([theta, values, weights], [shear(kind, theta, equations, data, inverse=True)[0]])


def prior_draws(
    form: Form, table: Table, arrays: Mapping, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """θ from the prior."""
    parts = [rng.standard_normal((draws, len(table.coordinates)))]
    if table.own_distributions:
        graph = pymc_model.build(form, table, Data(arrays))
        for own in table.own_distributions:
            variable = graph.model[own.name]
            if (transform := graph.model.rvs_to_transforms[variable]) is not None:
                variable = transform.forward(variable, *variable.owner.inputs)
            parts.append(pm.draw(variable, draws, random_seed=rng, mode="FAST_COMPILE").reshape(draws, -1))
    return np.hstack(parts)
