"""What a model's builder knows that lets a method fit it faster. None of it changes the posterior."""

from typing import NamedTuple

import numpy as np

from tfgp.ops.base import Tensor


class Standardised(NamedTuple):
    """About the entries of a free variable whose transformed value is standard normal."""

    gene: np.ndarray  # given the curve and the entries of gene -1, different genes' entries are independent
    lowest: np.ndarray  # where maximum likelihood stops
    highest: float
    keeps_prior: bool  # under maximum likelihood


class Collapsed(NamedTuple):
    """The likelihood with the weights integrated out, and their Gaussian posterior."""

    log_likelihood: Tensor
    pointwise: Tensor
    mean: Tensor
    root: Tensor  # the covariance is rootᵀ·root, by row of the weights


class Structure(NamedTuple):
    """Graphs are in terms of the model's random variables."""

    weights: Tensor  # standard normal, (curves, features); the rows are independent given the parameters
    standardised: dict[Tensor, Standardised]
    genes: dict[Tensor, np.ndarray]  # as in `Standardised`, for the variables with the user's own priors
    shrunk: dict[
        Tensor, Tensor
    ]  # for some of the standardised: their SD given the data and the other variables
    observed: list[Tensor]
    log_likelihood: Tensor  # of `observed`
    by_gene: Tensor | None  # each gene's part of that; None in the paper's model
    pointwise: Tensor
    collapsed: Collapsed | None
    cancelling: dict[Tensor, int]  # vectors, and their lengths, that cancel once the values are transformed
    latent: Tensor  # the curve at the nodes of its grid, (TFs, nodes, curves)
