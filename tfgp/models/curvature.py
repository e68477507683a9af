"""The log joint density's gradient and Hessian in the weights, as graphs that can be differentiated again."""

from typing import NamedTuple

import pytensor.tensor as pt

from tfgp.models.equations import Equations
from tfgp.ops.base import Tensor


class Expansion(NamedTuple):
    """Curves are independent given the parameters, so each matrix is (C, F·M, F·M)."""

    log_joint: Tensor
    gradient: Tensor
    precision: Tensor  # minus the Hessian
    gauss_newton: Tensor  # the part of it that is always positive definite


def _derivative(elementwise: Tensor, x: Tensor) -> Tensor:
    return pt.grad(elementwise.sum(), x, disconnected_inputs="ignore")


def expand(equations: Equations) -> Expansion:
    data, weights, tfs = equations.data, equations.weights, equations.form.tfs
    free, log_joint = data["free"], equations.log_joint
    curves, rank = free.shape

    bend = -_derivative(_derivative(equations.pointwise, equations.predictor), equations.predictor)
    by_row = pt.zeros((curves, data["design_shape"][0]))[data["curve"], data["row"]].inc(bend)
    if equations.form.response is None:
        jacobian, from_response = equations.design[None], 0.0
    else:
        basis = equations.basis
        slope = _derivative(equations.production, equations.latent_by_link)
        inputs = slope[:, :, :, None] * (basis if tfs == 1 else basis[data["link_tf"]])[:, :, None, :]
        table = equations.by_weights(inputs.reshape((*inputs.shape[:2], -1)), by_link=True)
        table = table.reshape((data["design_shape"][0], tfs, curves, -1))
        jacobian = table.transpose(2, 0, 1, 3).reshape((curves, -1, rank))

        by_link = pt.grad(log_joint, equations.production) * _derivative(slope, equations.latent_by_link)
        by_node = pt.grad(None, equations.latent, known_grads={equations.latent_by_link: by_link})
        by_node = by_node.transpose(2, 0, 1)
        blocks = (basis.mT * by_node[:, :, None, :]) @ basis
        from_response = (blocks[:, :, :, None, :] * pt.eye(tfs)[:, None, :, None]).reshape(
            (curves, rank, rank)
        )

    mask, identity = free[:, :, None] * free[:, None, :], pt.eye(rank)
    precision = identity + mask * ((jacobian.mT * by_row[:, None, :]) @ jacobian - from_response)
    gauss_newton = identity + mask * ((jacobian.mT * pt.abs(by_row)[:, None, :]) @ jacobian)
    return Expansion(log_joint, pt.grad(log_joint, weights), precision, gauss_newton)
