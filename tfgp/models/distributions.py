"""The observed variables that PyMC lacks."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param

from tfgp.ops.base import Tensor
from tfgp.ops.gamma import LogGamma
from tfgp.ops.marginal import MixedModel, Nesting


def as_observed(kind: str, values: Any) -> Any:
    """Gaussian draws as the assay would give them: counts are whole, and they and normalised values not negative."""
    if kind == "gaussian":
        return values
    return (values.round() if kind == "counts" else values).clip(0, np.inf)


class NormalByGeneRV(SymbolicRandomVariable):
    """exp(log_factor) × (mean + each gene's departure + error). `MixedModel` describes the other arguments."""

    name, _print_name = "normal_by_gene", ("MvNormalByGene", r"\operatorname{MvNormalByGene}")
    extended_signature = "[rng],(n),(n),(n),(r,k),(s,k),(n),(z),(g),(h),(c)->[rng],(n)"


def normal_by_gene(
    mean: Tensor,
    variance: Tensor,
    log_factor: Tensor,
    local: Tensor,
    scale: Tensor,
    nesting: Nesting,
    kind: str,
) -> Tensor:
    inputs = [
        normalize_rng_param(None),
        mean,
        variance,
        log_factor,
        local,
        scale,
        *map(pt.as_tensor, nesting),
    ]
    rng, mean, variance, log_factor, local, scale, *_ = dummies = [x.type() for x in inputs]
    group = np.repeat(nesting.group_label, np.diff(nesting.group_start))[nesting.cell]
    rng, effects = pt.random.normal(0.0, pt.abs(scale), rng=rng, dtype="float64", return_next_rng=True)
    centre = mean + pt.sum(local[nesting.cell_row[nesting.cell]] * effects[group], axis=1)
    rng, values = pt.random.normal(centre, pt.sqrt(variance), rng=rng, dtype="float64", return_next_rng=True)
    return NormalByGeneRV(inputs=dummies, outputs=[rng, as_observed(kind, pt.exp(log_factor) * values)])(
        *inputs
    )


@_logprob.register(NormalByGeneRV)
def _normal_by_gene_logp(op: Any, values: list[Tensor], rng: Tensor, *inputs: Tensor, **_: Any) -> Tensor:
    mean, variance, log_factor, local, scale, *nesting = inputs
    no_design, no_weights = pt.zeros((local.shape[0], 0)), pt.zeros((nesting[-1].shape[0] - 1, 0))
    residual = values[0] * pt.exp(-log_factor) - mean
    return (
        MixedModel()(no_design, local, scale, residual, variance, no_weights, *nesting)[0][0]
        - log_factor.sum()
    )


class NegativeBinomialRV(SymbolicRandomVariable):
    """Of a mean and a biological CV. PyMC's own would round estimated counts, which are not whole numbers."""

    name, _print_name = "negative_binomial", ("NegativeBinomial", r"\operatorname{NegativeBinomial}")
    extended_signature = "[rng],(),()->[rng],()"


def count_shape(noise: Tensor) -> Tensor:
    return 1 / (noise * noise + 1e-8)  # finite at noise = 0, which is Poisson


def negative_binomial(mean: Tensor, noise: Tensor) -> Tensor:
    inputs = [normalize_rng_param(None), mean, noise]
    rng, mean, noise = dummies = [x.type() for x in inputs]
    shape = count_shape(noise)
    rng, rate = pt.random.gamma(shape, scale=mean / shape, rng=rng, return_next_rng=True)
    rng, counts = pt.random.poisson(pt.minimum(rate, 1e15), rng=rng, return_next_rng=True)
    return NegativeBinomialRV(inputs=dummies, outputs=[rng, counts.astype("float64")])(*inputs)


def count_logp(value: Tensor, mean: Tensor, noise: Tensor) -> Tensor:
    shape = count_shape(noise)
    ways = LogGamma()(value + shape)[0] - LogGamma()(shape)[0] - LogGamma()(value + 1.0)[0]
    return ways + shape * pt.log(shape) + value * pt.log(mean) - (value + shape) * pt.log(mean + shape)


@_logprob.register(NegativeBinomialRV)
def _negative_binomial_logp(op: Any, values: list[Tensor], rng: Tensor, *inputs: Tensor, **_: Any) -> Tensor:
    return count_logp(values[0], *inputs)
