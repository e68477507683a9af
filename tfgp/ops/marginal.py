"""The likelihood of a two-level linear mixed model, with its Gaussian effects integrated out.

    residual = design[row] · w[curve] + (local[row] × local_scale[group]) · e[group] + N(0, variance)

Both w and e are standard normal. Each group lies within one curve, so the cost is linear in the groups.
Observations that share a row and a curve form a cell, and enter through their sums.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import uint64

from tfgp.ops.base import KernelOp, Tensor, subroutine
from tfgp.ops.cholesky import factorise


class Nesting(NamedTuple):
    """Observations within cells within groups within curves."""

    cell: np.ndarray  # of each observation
    cell_row: np.ndarray
    group_label: np.ndarray  # its row of `local_scale`
    group_start: np.ndarray  # each group's first cell, and then the number of cells
    curve_start: np.ndarray  # each curve's first group, and then the number of groups

    @classmethod
    def of(cls, curve: np.ndarray, group: np.ndarray, row: np.ndarray, curves: int) -> Self:
        """From each observation's labels. The groups come out sorted by curve, and then by label."""
        cells, cell = np.unique(np.column_stack([curve, group, row]), axis=0, return_inverse=True)
        groups, first = np.unique(cells[:, :2], axis=0, return_index=True)
        curve_start = np.searchsorted(groups[:, 0], np.arange(curves + 1))
        return cls(
            cell.ravel(), cells[:, 2].copy(), groups[:, 1].copy(), np.append(first, len(cells)), curve_start
        )


@subroutine
def _invert(root: np.ndarray, precision: np.ndarray) -> float:
    """Fill the lower triangle of `root` so that rootᵀ·root = precision⁻¹, and return its log determinant."""
    factorise(precision)
    product, log_volume = 1.0, 0.0
    for j in range(len(root)):
        reciprocal = 1 / precision[j, j]
        for k in range(j):
            entry = 0.0
            for i in range(k, j):
                entry += precision[j, i] * root[i, k]
            root[j, k] = -entry * reciprocal
        root[j, j], product = reciprocal, product * reciprocal
        if product < 1e-100:  # one logarithm serves many rows
            product, log_volume = 1.0, log_volume + math.log(product)
    return log_volume + math.log(product)


def _marginal(
    design: np.ndarray,
    local: np.ndarray,
    local_scale: np.ndarray,
    residual: np.ndarray,
    variance: np.ndarray,
    free: np.ndarray,
    cell: np.ndarray,
    cell_row: np.ndarray,
    group_label: np.ndarray,
    group_start: np.ndarray,
    curve_start: np.ndarray,
) -> tuple[np.ndarray, ...]:
    (curves, rank), size, groups = free.shape, local.shape[1], len(group_start) - 1
    by_design, by_local, by_scale = np.zeros(design.shape), np.zeros(local.shape), np.zeros(local_scale.shape)
    mean, root, local_mean = np.zeros(free.shape), np.zeros((curves, rank, rank)), np.zeros((groups, size))
    precision, pull = np.zeros(len(cell_row)), np.zeros(len(cell_row))
    fitted, spread = (
        np.zeros(len(cell_row)),
        np.zeros(len(cell_row)),
    )  # each cell's posterior mean and variance
    for i in range(len(cell)):
        precision[cell[i]] += 1 / variance[i]
        pull[cell[i]] += residual[i] / variance[i]
    log_density, local_gram, work = 0.0, np.zeros((size, size)), np.zeros(size)
    by_group, cell_group = np.zeros(groups), np.empty(len(cell_row), np.uint64)

    for c in range(curves):
        first_group, first = curve_start[c], group_start[curve_start[c]]
        own_groups, cells = curve_start[c + 1] - first_group, group_start[curve_start[c + 1]] - first
        local_root, white = np.zeros((own_groups, size, size)), np.empty((cells, size))
        coupling, alone = np.zeros((own_groups, size, rank)), np.zeros((own_groups, size))
        weighted, reduced, solved = np.empty((cells, rank)), np.empty((cells, rank)), np.empty((cells, rank))
        total_pull, gram, covariance = np.zeros(rank), np.zeros((rank, rank)), np.zeros((rank, rank))

        # Eliminate each group's effects. `reduced` is the part of the design that they cannot mimic.
        for g in range(own_groups):
            label = uint64(group_label[first_group + g])
            begin, end = group_start[first_group + g], group_start[first_group + g + 1]
            for j in range(size):
                for k in range(size):
                    local_gram[j, k] = j == k
            for z in range(begin, end):
                for j in range(size):
                    work[j] = local[uint64(cell_row[z]), j] * local_scale[label, j]
                for j in range(size):
                    entry = precision[z] * work[j]
                    for k in range(size):
                        local_gram[j, k] += entry * work[k]
            by_group[first_group + g] = _invert(local_root[g], local_gram)
            for z in range(begin, end):
                row, at = uint64(cell_row[z]), uint64(z - first)
                for j in range(size):
                    work[j] = local[row, j] * local_scale[label, j]
                for k in range(rank):
                    reduced[at, k] = design[row, k] * free[c, k]
                    weighted[at, k] = reduced[at, k] * precision[z]
                for j in range(size):
                    entry = 0.0
                    for k in range(size):
                        entry += local_root[g, j, k] * work[k]
                    white[at, j] = entry
                    alone[g, j] += entry * pull[z]
                    for k in range(rank):
                        coupling[g, j, k] += entry * weighted[at, k]
            for z in range(begin, end):
                at = uint64(z - first)
                for j in range(size):
                    entry = white[at, j]
                    for k in range(rank):
                        reduced[at, k] -= entry * coupling[g, j, k]
                for k in range(rank):
                    total_pull[k] += reduced[at, k] * pull[z]

        if weighted.size:
            np.dot(weighted.T, reduced, gram)
        for k in range(rank):
            gram[k, k] += 1
        log_density += _invert(root[c], gram)
        if rank:
            np.dot(root[c].T, root[c], covariance)
        if reduced.size:
            np.dot(reduced, covariance, solved)
        for j in range(rank):
            for k in range(rank):
                mean[c, j] += covariance[j, k] * total_pull[k]
            log_density -= mean[c, j] ** 2 / 2

        # For either design X, the gradient is misfit · meanᵀ - precision · X · covariance.
        for g in range(own_groups):
            group, label = first_group + g, uint64(group_label[first_group + g])
            for j in range(size):
                entry = alone[g, j]
                for k in range(rank):
                    entry -= coupling[g, j, k] * mean[c, k]
                work[j] = entry
            for j in range(size):
                for k in range(size):
                    local_mean[group, k] += work[j] * local_root[g, j, k]
            for j in range(size):
                by_group[group] -= local_mean[group, j] ** 2 / 2
            for z in range(group_start[group], group_start[group + 1]):
                row, at = uint64(cell_row[z]), uint64(z - first)
                level, width, cell_group[z] = 0.0, 0.0, group
                for k in range(rank):
                    level += reduced[at, k] * mean[c, k]
                    width += reduced[at, k] * solved[at, k]
                for j in range(size):
                    level += white[at, j] * alone[g, j]
                    width += white[at, j] ** 2
                fitted[z], spread[z], misfit = level, width, pull[z] - precision[z] * level
                for k in range(rank):
                    by_design[row, k] += (misfit * mean[c, k] - precision[z] * solved[at, k]) * free[c, k]
                for j in range(size):
                    work[j] = misfit * local_mean[group, j]
                for j in range(size):
                    entry = white[at, j]
                    for k in range(rank):
                        entry -= solved[at, k] * coupling[g, j, k]
                    entry *= precision[z]
                    for k in range(size):
                        work[k] -= entry * local_root[g, j, k]
                for j in range(size):
                    by_local[row, j] += work[j] * local_scale[label, j]
                    by_scale[label, j] += work[j] * local[row, j]

    by_residual, by_variance, product = np.empty(len(cell)), np.empty(len(cell)), np.ones(groups)
    for i in range(len(cell)):
        weight, own = 1 / variance[i], cell_group[cell[i]]
        misfit = (residual[i] - fitted[cell[i]]) * weight
        by_residual[i], by_variance[i] = -misfit, (misfit**2 - (1 - spread[cell[i]] * weight) * weight) / 2
        by_group[own] -= misfit**2 * variance[i] / 2
        product[own] *= 2 * math.pi * variance[i]
        if not 1e-100 < product[own] < 1e100:
            product[own], by_group[own] = 1.0, by_group[own] - math.log(product[own]) / 2
    for g in range(groups):
        by_group[g] -= math.log(product[g]) / 2
        log_density += by_group[g]
    total = np.full(1, -math.inf if math.isnan(log_density) else log_density)
    return total, by_design, by_local, by_scale, by_residual, by_variance, mean, root, local_mean, by_group


class MixedModelOutputs(NamedTuple):
    log_density: Tensor  # of length 1; -inf if a factorisation fails
    by_design: Tensor
    by_local: Tensor
    by_local_scale: Tensor
    by_residual: Tensor
    by_variance: Tensor
    mean: Tensor  # of w given the data, (curves, rank)
    root: Tensor  # its covariance is rootᵀ·root, (curves, rank, rank)
    local_mean: Tensor  # of e given the data, (groups, size)
    by_group: Tensor  # each group's log density, if the design has no columns

    @property
    def leave_one_out(self) -> Tensor:
        """The log density of each observation given the others."""
        precision = self.by_residual**2 - 2 * self.by_variance
        return (np.log(precision / (2 * np.pi)) - self.by_residual**2 / precision) / 2


class MixedModel(KernelOp):
    """(design, local, local_scale, residual, variance, free, *nesting) → `MixedModelOutputs`.

    A weight is zero where `free`, which is (curves, rank), is 0. Either design may have no columns.
    """

    takes, gives, differentiable = "f2 f2 f2 f1 f1 f2 i1 i1 i1 i1 i1", "f1 f2 f2 f2 f1 f1 f2 f3 f2 f1", 5
    kernel = staticmethod(_marginal)

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return self.gradients(inputs, [cotangents[0][0] * gradient for gradient in outputs[1:6]])
