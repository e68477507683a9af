"""Covariances of a GP and the ODEs that it drives, for use in any PyMC model.

X has two columns, time and output. An output is an index into `decay`, or `ACTIVITY`, or `MRNA`. The GP has
the kernel exp(-(t - t')²/lengthscale²), with no factor 2, and every ODE state is zero at time 0.
"""

from typing import ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant, Variable
from pytensor.raise_op import Assert

from tfgp.errors import InputError
from tfgp.ops.base import Tensor
from tfgp.ops.closed_form import ClosedForm
from tfgp.ops.fourier import FourierFeatures, frequencies_needed
from tfgp.ops.grid import Grid
from tfgp.ops.response import response

ACTIVITY = -1
MRNA = -2


def _floats(value: Tensor) -> Tensor:
    return value.astype("float64") if isinstance(value, Variable) else pt.constant(np.asarray(value, float))


class _ODECovariance(pm.gp.cov.Covariance):
    _target_depth: ClassVar[int]  # the ODEs between the GP and a target

    def __init__(
        self, lengthscale: Tensor, decay: Tensor, sensitivity: Tensor, protein_decay: Tensor
    ) -> None:
        super().__init__(input_dim=2)
        self.lengthscale = _floats(lengthscale).squeeze()
        self.protein_decay = _floats(protein_decay).squeeze()
        self.decay, self.sensitivity = pt.broadcast_arrays(
            pt.atleast_1d(_floats(decay)), _floats(sensitivity)
        )

    def _rows(self, X: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's depth, gene (0 where it has none) and sensitivity."""
        output = pt.as_tensor_variable(X)[:, 1]
        lowest = -self._target_depth
        valid = pt.eq(output, pt.round(output)) & (output >= lowest) & (output < self.decay.shape[0])
        message = f"An output must index `decay`, or be ACTIVITY{' or MRNA' if lowest == MRNA else ''}."
        output = Assert(message)(output, pt.all(valid)).astype("int64")
        gene = pt.maximum(output, 0)
        depth = self._target_depth + pt.minimum(output, 0)
        return depth, gene, pt.switch(output < 0, 1.0, self.sensitivity[gene])

    def full(self, X: Tensor, Xs: Tensor | None = None) -> Tensor:
        X = pt.as_tensor_variable(X)
        both = X if Xs is None else pt.concatenate([X, Xs])
        depth, gene, sensitivity = self._rows(both)
        own = pt.switch(pt.eq(depth, self._target_depth), self.decay[gene], self.protein_decay)
        rates = pt.stack([own, pt.full_like(own, self.protein_decay)], axis=1)
        unit = ClosedForm()(self.lengthscale, rates, both[:, 0], depth)
        covariance = unit * sensitivity * sensitivity[:, None]
        return covariance if Xs is None else covariance[: X.shape[0], X.shape[0] :]

    def diag(self, X: Tensor) -> Tensor:
        return pt.diagonal(self.full(X))

    def factor(self, X: np.ndarray, shortest: float | None = None) -> Tensor:
        """Φ with K = ΦΦᵀ, for an X of numbers and times that are not negative.

        The rank is chosen for lengthscales down to `shortest`: by default the lengthscale itself if it is a
        number, else a fortieth of the last time. Below that, Φ is NaN rather than wrong.
        """
        X = np.asarray(X.data if isinstance(X, Constant) else X, dtype=float)
        if X[:, 0].min() < 0:
            raise InputError("`factor` needs times of 0 or later; the ODEs start at time 0.")
        span = X[:, 0].max() or 1.0
        if shortest is None:
            shortest = float(self.lengthscale.data) if isinstance(self.lengthscale, Constant) else span / 40
        cascade = self._target_depth == 2
        grid = Grid.through(np.append(X[:, 0], span), shortest / 5, order=6, graded=cascade)
        count = frequencies_needed(span, shortest, cutoff=10)
        curves = FourierFeatures()([1.0], self.lengthscale[None], grid.nodes, [span, 0.0], [count])[:1]
        steps = [0.0], grid.edges, grid.polynomials
        if cascade:
            protein = response(curves[0][None], self.protein_decay[None], grid.nodes[None], [0], *steps)
            curves.append(protein[0])
        times, position = np.unique(X[:, 0], return_inverse=True)
        source = pt.zeros_like(self.decay, dtype="int64")
        targets = response(curves[-1][None], self.decay, times + 0 * self.decay[:, None], source, *steps)
        table = pt.concatenate([grid.interpolation(times) @ pt.stack(curves), targets])
        depth, gene, sensitivity = self._rows(X)
        factor = table[depth + gene, position] * sensitivity[:, None]
        return pt.switch(self.lengthscale >= shortest, factor, np.nan)


class LinearODE(_ODECovariance):
    """The covariance of dx_j/dt = sensitivity_j f(t) - decay_j x_j, with a GP on the activity f.

    `lengthscale` is the GP's; `decay` and `sensitivity` have an entry for each gene. Each may be a number or a PyMC
    variable. A row of X is a time and an output: a gene's index, or `ACTIVITY`.

    Example:
        >>> X = [[1.0, 0], [2.0, 1], [2.0, tfgp.cov.ACTIVITY]]
        >>> tfgp.cov.LinearODE(3.0, decay=[0.5, 1.0], sensitivity=[1.0, 2.0])(X)
    """

    _target_depth = 1

    def __init__(self, lengthscale: Tensor, decay: Tensor, sensitivity: Tensor) -> None:
        super().__init__(lengthscale, decay, sensitivity, protein_decay=1.0)


class CascadeODE(_ODECovariance):
    """As `LinearODE`, but df/dt = y(t) - protein_decay f, with a GP on the TF's mRNA y."""

    _target_depth = 2
