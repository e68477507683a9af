"""The slope and the curvature of a `Marginal`, from nodes that are drawn from each gene's posterior.

The slope is the mean of the slopes that the likelihood would have if each gene's parameters were known. The
curvature is the mean of those curvatures, less the variance of those slopes (Louis 1982). Gains enter by their moments.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tfgp.quadrature.marginal import Marginal
from tfgp.quadrature.nodes import AtNodes, Nodes

_STEP = 0.02  # in prior SDs


class Expansion(NamedTuple):
    """Of the log likelihood about `centre`. Minus its Hessian is `complete` - `missing`."""

    centre: np.ndarray
    gradient: np.ndarray
    complete: np.ndarray
    missing: np.ndarray


def expansion(marginal: Marginal, point: np.ndarray, at: AtNodes) -> Expansion:
    """The two halves of the nodes of `at` must be independent draws."""
    own, grid, (genes, draws) = at.likelihood, marginal.grid, at.pull.shape
    mean, second, third, fourth = (
        x[..., None] for x in grid.gain.moments(at.precision, at.pull, marginal.sign[:, None])
    )
    square, responses, drive, errors = (
        mean * mean + second,
        marginal.responses,
        marginal.drive,
        marginal.errors,
    )
    designs = responses.design(point[drive])
    design = designs[at.nodes.decay, at.nodes.variant]

    # At a gain g, the slope by the drive is g·linear - g²·quadratic, and by the errors of_errors + g·of_gain.
    pulls = np.stack([at.of_data, at.of_curve], axis=2)[:, :, :, None] * grid.on_curve.T
    by_curve = (pulls.reshape(genes, draws, -1, len(grid.time)) @ design).reshape(genes, 2 * draws, -1)
    linear, quadratic = np.moveaxis((by_curve @ responses.spread).reshape(genes, draws, 2, -1), 2, 0)
    to_errors = own.cells_by_samples * own.slope[:, None]
    of_errors = at.weighted * own.slope[:, None] - own.tilt[:, None] - at.mimic_data @ to_errors
    of_gain = (at.mimic_curve - at.responses) @ to_errors
    of_masses, bends = _of_masses(marginal, point, at.nodes)

    slopes = np.concatenate(
        [mean * linear - square * quadratic, of_masses, of_errors + mean * of_gain], axis=2
    )
    first, last = slopes.reshape(genes, 2, draws // 2, -1).mean(axis=2).swapaxes(0, 1)
    # Centring at an estimate loses variance, which the halves' difference makes up.
    missing = _gram(slopes - (first + last)[:, None] / 2) / draws + _gram(first - last) / 4
    along = np.concatenate([linear - (2 * mean + third / second) * quadratic, 0 * of_masses, of_gain], axis=2)
    missing += _gram(along * np.sqrt(second)) / draws
    missing[drive, drive] += (
        _gram(quadratic * np.sqrt((fourth - second**2 - third**2 / second).clip(0))) / draws
    )

    # The responses' own curvature can have either sign, so it counts with what is missing.
    shape = designs.shape
    node = np.ravel_multi_index((at.nodes.decay, at.nodes.variant), shape[:2]).ravel()
    by_node = csr_array(
        (np.full(len(node), 1 / draws), (node, np.arange(len(node)))), (shape[0] * shape[1], len(node))
    )
    pull = by_node @ (mean * at.of_data - square * at.of_curve).reshape(len(node), -1)
    missing[drive, drive] += responses.bend(point[drive], designs, pull.reshape(shape[:3]))

    # A gene's precision is that without a departure, less the Gram matrix of `absorbed`.
    directions = at.directions.reshape(genes, -1, shape[2])
    absorbed = (directions @ own.precision).reshape(at.directions.shape)
    weighted = by_node * square.ravel()
    by_gene = weighted.toarray().reshape(-1, genes, draws).sum(axis=2)
    precision = by_gene @ own.precision.reshape(genes, -1)
    for i, rows in enumerate(np.split(np.argsort(node), np.bincount(node).cumsum()[:-1])):
        scaled = absorbed.reshape(len(node), -1, shape[2])[rows] * np.sqrt(
            square.reshape(-1, 1, 1)[rows] / draws
        )
        precision[i] -= _gram(scaled).ravel()
    wide = (designs[:, :, :, None] * grid.on_curve[:, :, None]).reshape(-1, len(responses.spread))
    wide = (wide @ responses.spread).reshape(len(precision), shape[2], -1)
    complete = np.zeros_like(missing)
    complete[drive, drive] = np.tensordot(
        wide, precision.reshape(-1, shape[2], shape[2]) @ wide, ([0, 1], [0, 1])
    )

    design *= mean[..., None] / draws
    blocks = []
    for cells in (slice(c[0], c[-1] + 1) for c in map(np.flatnonzero, grid.on_curve.T)):
        lost = (absorbed[..., cells] @ design[:, :, cells]).reshape(genes, -1, shape[3])
        blocks.append(-lost.mT @ directions)
        blocks[-1][:, :, cells] += design[:, :, cells].sum(axis=1).mT
    coupling = responses.spread.T @ np.tensordot(np.concatenate(blocks, axis=1), to_errors, ([0, 2], [0, 1]))
    complete[drive, errors], complete[errors, drive] = coupling, coupling.T
    mimicked = np.tensordot(to_errors, directions.mT @ directions @ to_errors, ([0, 1], [0, 1])) / draws
    alone = np.diag(np.sum(own.weights * own.slope**2, axis=0)) - _gram(own.explained * own.slope[:, None])
    complete[errors, errors] = alone - mimicked
    complete[drive.stop : errors.start, drive.stop : errors.start] = np.diag(bends)
    return Expansion(point, (first + last).sum(axis=0) / 2, complete, missing)


def _gram(rows: np.ndarray) -> np.ndarray:
    stacked = rows.reshape(-1, rows.shape[-1])
    return stacked.T @ stacked


def _of_masses(marginal: Marginal, point: np.ndarray, nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """By the shared parameters that weigh the nodes: the slopes, (genes, draws, shared), and the total curvature."""
    values, slopes, bends = marginal.values(point), [], []
    z = dict(zip(marginal.shared, point[marginal.curves.stop :], strict=False))
    lag = nodes.variant // len(marginal.grid.links.nodes)
    for axis, index in zip(marginal.axes, (nodes.decay, nodes.departure, lag), strict=True):
        for name in axis.powers:
            moved = marginal.shared[name].at(z[name] + _STEP * np.array([[-1], [0], [1]]))
            low, here, high = np.take_along_axis(np.log(axis.masses(values | {name: moved})), index[None], 2)
            slopes.append((high - low) / (2 * _STEP))
            bends.append((2 * here - low - high).mean(axis=1).sum() / _STEP**2)
    return np.stack(slopes, axis=2), np.array(bends)
