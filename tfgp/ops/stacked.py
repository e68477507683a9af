"""PyTensor's Ops as NumPy calls that also take stacks of their arguments, along one more leading axis.

A call costs far more than the arithmetic on arrays this small, so many draws go through a graph together.
Indices and shapes are the same for all of them.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
import scipy.special
from pytensor.graph import Apply, Op
from pytensor.tensor.basic import Alloc, Join, ScalarFromTensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
    unflatten_index_variables,
)

from tfgp.ops.base import KernelOp


def body(op: Op, node: Apply, **_: Any) -> Callable:
    """What calculates the node."""
    ranks = [getattr(variable.type, "ndim", 0) for variable in node.inputs]
    rank = ranks[0] if ranks else 0
    if isinstance(op, Elemwise) and (elementwise := _ufunc(op, node)):
        return elementwise
    if isinstance(op, DimShuffle):
        return _shuffle(op, rank)
    if isinstance(op, Sum):
        axes = tuple(axis - rank for axis in (range(rank) if op.axis is None else op.axis))
        return partial(np.add.reduce, axis=axes, dtype=node.outputs[0].dtype)
    if isinstance(op.core_op if isinstance(op, Blockwise) else op, Dot):
        return np.matmul
    if isinstance(op, SpecifyShape | ScalarFromTensor):
        return lambda x, *_: x[()]
    if isinstance(op, Reshape):
        return lambda x, shape: x.reshape((*x.shape[: x.ndim - rank], *shape.tolist()))
    if isinstance(op, Alloc):
        return partial(_alloc, rank)
    if isinstance(op, Join):
        return partial(_join, rank, op.axis % rank - rank)
    if isinstance(op, Subtensor | AdvancedSubtensor) and _indexes_in_place(op):
        return lambda x, *indices: x[_index(op, x.ndim > rank, indices)]
    if isinstance(op, IncSubtensor | AdvancedIncSubtensor) and _indexes_in_place(op):
        return partial(_write, op, ranks)
    if isinstance(op, KernelOp):
        each = _one_at_a_time(op.compiled, ranks, node)
        return lambda *arrays: each(*map(np.ascontiguousarray, arrays))
    return _one_at_a_time(partial(_perform, op, node), ranks, node)


def _ufunc(op: Elemwise, node: Apply) -> Callable | None:
    scalar, dtype = op.scalar_op, node.outputs[0].dtype
    if isinstance(scalar, ps.Second):
        return lambda like, x: x if like.shape == x.shape else np.full(np.broadcast(like, x).shape, x)
    if isinstance(scalar, ps.Cast | ps.Identity):
        return lambda x: x.astype(dtype, copy=False)
    if isinstance(scalar, ps.Add | ps.Mul) and len(node.inputs) != 2:
        return lambda *terms: reduce(np.add if isinstance(scalar, ps.Add) else np.multiply, terms)
    if (spec := getattr(scalar, "nfunc_spec", None)) is None:
        return None
    name = spec[0].rpartition(".")[2]
    return getattr(scipy.special if spec[0].startswith("scipy") else np, name)


def _shuffle(op: DimShuffle, rank: int) -> Callable:
    index = (..., *(None if axis == "x" else slice(None) for axis in op.new_order), *[0] * len(op.drop))
    order = (*op.shuffle, *op.drop)
    if order == tuple(range(rank)):
        return lambda x: x[index]
    stacked = (0, *(axis + 1 for axis in order))
    return lambda x: x.transpose(stacked if x.ndim > rank else order)[index]


def _aligned(x: np.ndarray, rank: int, wanted: int) -> np.ndarray:
    """A stack of arrays of `rank`, ready to broadcast against a stack of arrays of rank `wanted`."""
    return x.reshape(len(x), *[1] * (wanted - rank), *x.shape[1:]) if x.ndim > rank else x


def _alloc(rank: int, x: np.ndarray, *shape: int) -> np.ndarray:
    return np.full((*x.shape[: x.ndim - rank], *shape), _aligned(x, rank, len(shape)))


def _join(rank: int, axis: int, *parts: np.ndarray) -> np.ndarray:
    if stack := max(part.shape[:-rank] for part in parts):
        parts = tuple(np.broadcast_to(part, stack + part.shape[-rank:]) for part in parts)
    return np.concatenate(parts, axis)


def _indexes_in_place(op: Any) -> bool:
    """NumPy moves the axes of index arrays to the front if a slice lies between them."""
    at = [i for i, entry in enumerate(op.idx_list) if not isinstance(entry, slice)]
    return not at or at[-1] - at[0] < len(at)


def _index(op: Any, stacked: bool, indices: tuple) -> tuple:
    index = indices if op.idx_list == (0,) else unflatten_index_variables(indices, op.idx_list)
    return (slice(None), *index) if stacked else index


def _write(op: Any, ranks: list[int], x: np.ndarray, y: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    x, stacked = x.copy(), x.ndim > ranks[0] or y.ndim > ranks[1]
    if stacked and x.ndim == ranks[0]:
        x = np.repeat(x[None], len(y), axis=0)
    index = _index(op, stacked, indices)
    if stacked:
        y = _aligned(y, ranks[1], x[:1][index].ndim - 1)
    if op.set_instead_of_inc:
        x[index] = y
    elif isinstance(op, IncSubtensor) or op.ignore_duplicates:
        x[index] += y
    elif x.ndim == 1:
        np.add.at(x, index, y)
    else:
        # `add.at` is ten times as fast on vectors.
        places = np.arange(x.size).reshape(x.shape)[index]
        np.add.at(x.reshape(-1), places.ravel(), np.full(places.shape, y).ravel())
    return x


def _perform(op: Op, node: Apply, *arrays: np.ndarray) -> list:
    storage: list[list] = [[None] for _ in node.outputs]
    op.perform(node, arrays, storage)
    return [cell[0] for cell in storage]


def _one_at_a_time(function: Callable, ranks: list[int], node: Apply) -> Callable:
    def each(*arrays: np.ndarray) -> Any:
        stacks = [i for i, x in enumerate(arrays) if getattr(x, "ndim", 0) > ranks[i]]
        if stacks:
            rows, own = [], list(arrays)
            for draw in range(len(arrays[stacks[0]])):
                for i in stacks:
                    own[i] = arrays[i][draw]
                rows.append(function(*own))
        results = [np.array(column) for column in zip(*rows, strict=True)] if stacks else function(*arrays)
        return results[0] if len(node.outputs) == 1 else results

    return each
