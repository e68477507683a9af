"""A PyMC model's posterior as a density over one vector, with whatever the user has added to the model."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph import ancestors, graph_replace, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from scipy.optimize import least_squares

from tfgp.errors import InputError
from tfgp.models.structure import Structure
from tfgp.ops.base import Tensor
from tfgp.ops.graphs import as_data, compiled_density, double_precision, for_draws, interpreted, merged
from tfgp.ops.whitening import Whiten, Whitening

type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]  # the log density and its gradient

_IMPOSSIBLE = -1e300


class Target:
    """θ is the transformed values of the free variables other than the curve's weights.

    Attributes:
        collapsed: the weights can be integrated out exactly. A *position* is then θ, and otherwise θ and they.
        curves_independent: given θ, the rows of the weights are independent.
        genes_apart: given the curve and what they share, genes are independent, and `by_gene` has their parts.
        genes: the gene of each entry of θ, or -1.
        start: a θ in the bulk of the prior.
        standard: which entries of θ have a standard normal prior.
        added: the names of the user's own terms.
    """

    @double_precision()
    def __init__(self, model: pm.Model, structure: Structure) -> None:
        self.model, self.structure = model, structure
        self.variables = [rv for rv in model.free_RVs if rv is not structure.weights]
        if discrete := [rv.name for rv in self.variables if not rv.dtype.startswith("float")]:
            raise InputError(
                f"{discrete[0]} is discrete, and every method here needs gradients. Sum it out, or use "
                "pm.sample(model=model.pymc)."
            )
        ours = {structure.weights, *structure.standardised, *structure.observed}
        others = [term for term in (*model.basic_RVs, *model.potentials) if term not in ours]
        self.added = [term.name for term in others if term not in structure.genes]
        self._others = self._log_density_of(others)
        self._weights = model.rvs_to_values[structure.weights]
        self.curves_independent = self._weights not in ancestors([self._others])
        self.collapsed = structure.collapsed is not None and self.curves_independent
        self.weights_shape = tuple(
            len(model.coords[dim]) for dim in model.named_vars_to_dims[structure.weights.name]
        )

        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            point = model.initial_point(0) if set(others) & set(self.variables) else {}
        starts, genes = [], []
        for rv in self.variables:
            if own := structure.standardised.get(rv):
                starts.append(np.zeros(len(own.gene) if rv.ndim else ()))
                genes.append(own.gene)
            else:
                starts.append(point[model.rvs_to_values[rv].name])
                known = structure.genes.get(rv, np.empty(0))
                genes.append(known if len(known) == starts[-1].size else np.full(starts[-1].size, -1))
        self._shapes = [x.shape for x in starts]
        self.start = np.concatenate([np.empty(0), *(x.ravel() for x in starts)])
        self.genes, self.size = np.concatenate([np.empty(0, int), *genes]), len(self.start)
        self.genes_apart = structure.by_gene is not None and not self.added and bool(np.any(self.genes >= 0))
        ends = np.cumsum([x.size for x in starts], dtype=int)
        self.slices = {
            rv: slice(end - x.size, end) for rv, x, end in zip(self.variables, starts, ends, strict=True)
        }
        self.standard = np.zeros(self.size, bool)
        for rv in structure.standardised:
            self.standard[self.slices[rv]] = rv not in structure.shrunk
        # Small effects that the data pin would make a funnel with their SD, and a false mode at its mouth.
        self._raw = {rv: model.rvs_to_values[rv] for rv in self.variables}
        self._shrinkage = dict(
            zip(structure.shrunk, model.replace_rvs_by_values([*structure.shrunk.values()]), strict=True)
        )
        self._raw |= {rv: self._raw[rv].type() for rv in structure.shrunk}

    def _of_raw(self, graphs: Sequence[Tensor]) -> list[Tensor]:
        """From graphs of the transformed values to graphs of the parts of θ."""
        scaled = {self.model.rvs_to_values[rv]: self._raw[rv] * x for rv, x in self._shrinkage.items()}
        return graph_replace(list(graphs), scaled, strict=False)

    def _log_density_of(self, terms: list[Tensor], total: bool = True) -> Tensor:
        if not terms:
            return pt.constant(0.0)
        density = self.model.logp(terms) if total else self.model.logp(terms, sum=False)[0]
        return rewrite_graph(density, include=(), custom_rewrite=in2out(local_check_parameter_to_ninf_switch))

    def _of_values(self, graphs: Sequence[Tensor]) -> list[Tensor]:
        """The structure's graphs in terms of the transformed values, without the factors that cancel."""
        cancelling = self.structure.cancelling
        found = merged(self.model.replace_rvs_by_values([*cancelling, *graphs]))
        ones = {x: as_data(np.ones(size)) for x, size in zip(found, cancelling.values(), strict=False)}
        return graph_replace(found[len(ones) :], ones, strict=False)

    def _of_position(self, graphs: Sequence[Tensor], position: Tensor, with_weights: bool) -> list[Tensor]:
        parts = [
            (self._raw[rv], self.slices[rv].start, shape)
            for rv, shape in zip(self.variables, self._shapes, strict=True)
        ]
        parts += [(self._weights, self.size, self.weights_shape)] * with_weights
        replacements = {}
        for value, first, shape in parts:
            part = (
                position[as_data(first) : as_data(first + math.prod(shape))]
                if shape
                else position[as_data(first)]
            )
            part = part.reshape(as_data(shape), ndim=len(shape)) if len(shape) > 1 else part
            replacements[value] = value.type.filter_variable(part.astype(value.dtype), allow_convert=True)
        return graph_replace(self._of_raw(graphs), replacements, strict=False)

    def _log_density(self, position: Tensor) -> list[Tensor]:
        """The density and, if the genes are to jump, the posterior of any weights that are integrated out."""
        structure, with_weights = self.structure, not self.collapsed
        graphs = [structure.log_likelihood]
        if self.collapsed and (collapsed := structure.collapsed):
            graphs = [collapsed.log_likelihood, collapsed.mean.ravel(), collapsed.root.ravel()]
        rest, *extras = self._of_values(graphs if self.genes_apart else graphs[:1])
        rest += self._others
        standard = np.append(self.standard, np.ones(math.prod(self.weights_shape) * with_weights))
        prior = -pt.sum(as_data(standard / 2) * position * position) - as_data(
            standard.sum() * math.log(2 * math.pi) / 2
        )
        for rv, shrinkage in self._shrinkage.items():
            rest += pt.sum(
                pt.log(shrinkage) - (self.model.rvs_to_values[rv] ** 2 + math.log(2 * math.pi)) / 2
            )
        rest, *extras = self._of_position([rest, *extras], position, with_weights)
        return [rest + prior, *extras]

    @cached_property
    @double_precision()
    def _compiled(self) -> Callable[..., Density]:
        y = pt.dvector()
        blanks = [
            pt.tensor(dtype=str(x.dtype), shape=(None,) * x.ndim) for x in Whitening.identity(1).arrays()
        ]
        height, *extras = self._log_density(Whiten()(y, *blanks)[0])
        return compiled_density(height, y, blanks, extras, gradient=True)

    def whitened(self, whitening: Whitening) -> Density:
        """The density of y, for the position that a `Whitening` makes of it. It omits the constant Jacobian."""
        return self._compiled(*whitening.arrays(), entries=len(whitening.centre))

    @cached_property
    def density(self) -> Density:
        """Of the position itself."""
        return self.whitened(Whitening.identity(len(self.position_genes)))

    @cached_property
    def with_weights(self) -> Callable[[np.ndarray, np.random.Generator], np.ndarray]:
        """From a position to θ and the weights, which are drawn if they are integrated out. It needs `genes_apart`."""
        if not self.collapsed:
            return lambda position, _: position
        (curves, rank), size = self.weights_shape, self.size
        density = self._compiled(
            *Whitening.identity(size).arrays(), entries=size + curves * rank * (1 + rank)
        )

        def drawn(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            _, mean, root = np.split(density(theta)[1], [size, size + curves * rank])
            spread = rng.standard_normal((curves, 1, rank)) @ root.reshape(curves, rank, rank)
            return np.concatenate([theta, mean + spread.ravel()])

        return drawn

    @cached_property
    @double_precision()
    def by_gene(self) -> Callable[[np.ndarray], np.ndarray]:
        """From θ and the weights to each gene's part of the log density, without its standard normal priors."""
        position, (parts,) = pt.dvector(), self._of_values([self.structure.by_gene])
        for variable, genes in self.structure.genes.items():
            if len(own := np.flatnonzero(genes >= 0)):
                terms = self._log_density_of([variable], total=False).ravel()
                parts = parts[as_data(genes[own])].inc(terms[as_data(own)])
        (parts,) = self._of_position([parts], position, with_weights=True)
        parts = pt.where(parts > _IMPOSSIBLE, parts, _IMPOSSIBLE)  # one gene's failure is not the others'
        function = compiled_density(parts[0], position, [], [parts], gradient=False)
        bound = function(entries=int(self.genes.max()) + 1)
        return lambda x: bound(x)[1]

    @double_precision()
    def interpreted_density(self) -> Density:
        """The same, for so few calls that compiling would not pay."""
        position = pt.dvector()
        height = self._log_density(position)[0]
        return interpreted([position], [height, pt.grad(height, position, disconnected_inputs="ignore")])

    @property
    def position_genes(self) -> np.ndarray:
        return np.append(self.genes, np.full(0 if self.collapsed else math.prod(self.weights_shape), -1))

    @double_precision()
    def evaluate(self, graphs: Sequence[Tensor], theta: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """Expressions in the model's variables, for each draw."""
        return self._for_draws(self.model.replace_rvs_by_values(graphs), theta, {self._weights: weights})

    def _for_draws(self, graphs: Sequence[Tensor], theta: np.ndarray, more: dict) -> list[np.ndarray]:
        parts = {
            self._raw[rv]: theta[:, self.slices[rv]].reshape(-1, *shape).astype(self._raw[rv].dtype)
            for rv, shape in zip(self.variables, self._shapes, strict=True)
        }
        return for_draws(self._of_raw(graphs), parts | more)

    @double_precision()
    def log_priors(self, theta: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """For each variable, the prior density of its transformed entries given its parents."""
        terms = [
            -(self.model.rvs_to_values[rv] ** 2 + math.log(2 * math.pi)) / 2
            if rv in self.structure.standardised
            else self.model.logp([rv], sum=False)[0]
            for rv in self.variables
        ]
        found = self._for_draws(terms, theta, {self._weights: weights})
        return {rv.name: x for rv, x in zip(self.variables, found, strict=True)}

    @double_precision()
    def conditional_weights(self, theta: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a collapsed model: the weights given each θ, from standard normal draws, and the pointwise terms."""
        collapsed, noise = self.structure.collapsed, pt.dmatrix()
        mean, root, pointwise = self._of_values([collapsed.mean, collapsed.root, collapsed.pointwise])  # type: ignore[union-attr]
        weights = mean + pt.sum(noise[:, :, None] * root, axis=1)
        weights, pointwise = self._for_draws([weights, pointwise], theta, {noise: normal})
        return weights, pointwise

    @double_precision()
    def nearest(self, wanted: Mapping[Tensor, np.ndarray]) -> np.ndarray:
        """The θ at which these variables have these values. NaN leaves an entry free."""
        position, given = pt.dvector(), np.concatenate(list(wanted.values()))
        values = pt.concatenate([x.ravel() for x in self._of_values(list(wanted))])
        function = interpreted([position], self._of_position([values], position, with_weights=False))
        size = np.abs(given) + 1e-6 * np.abs(function(self.start)[0]) + 1e-300

        def misses(theta: np.ndarray) -> np.ndarray:
            relative = np.arcsinh((function(theta)[0] - given) / size)
            return np.append(relative[~np.isnan(given)], 1e-4 * (theta - self.start))

        return least_squares(misses, self.start).x if self.size else self.start

    @double_precision()
    def theta_of(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Rows of θ, from (draws, entries) of every parameter."""
        model = self.model
        given = {model[name]: model[name].type() for name in values}
        graphs = [model.rvs_to_transforms[rv].forward(rv, *rv.owner.inputs) for rv in self.variables]
        graphs = [
            z / self.structure.shrunk.get(rv, 1.0) for rv, z in zip(self.variables, graphs, strict=True)
        ]
        draws = {
            x: own if x.ndim else own[:, 0] for x, own in zip(given.values(), values.values(), strict=True)
        }
        theta = np.column_stack(for_draws(graph_replace(graphs, given, strict=False), draws))
        return np.nan_to_num(theta, posinf=9, neginf=-9)  # of a draw that was rounded to its bound

    def joined(self, theta: np.ndarray, weights: Any) -> np.ndarray:
        """Positions, from rows of θ and their weights."""
        return theta if self.collapsed else np.hstack([theta, weights.reshape(len(theta), -1)])

    def split(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """θ, and the weights unless they are integrated out."""
        if self.collapsed:
            return positions, None
        return positions[:, : self.size], positions[:, self.size :].reshape(-1, *self.weights_shape)
