"""Turn a graph into a function once, with its data as inputs, so that other data compile nothing.

PyTensor's Numba backend is the fast way to run a graph, but takes seconds to compile. An optimiser makes too
few calls to repay that, so a graph can also run as straight-line NumPy around the coarse Ops.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import scipy.special
from pytensor.graph import Apply, Constant, FunctionGraph, Op, graph_replace
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import graph_inputs
from pytensor.link.utils import fgraph_to_python
from pytensor.tensor.basic import ScalarFromTensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Reshape, Shape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from tfgp.ops.base import KernelOp, Tensor
from tfgp.ops.native import compile_density

_ONE_CALL: dict[type, Any] = {
    SpecifyShape: lambda x, *_: x,
    Reshape: lambda x, shape: x.reshape(shape),
    Shape: lambda x: np.array(x.shape, dtype=np.int64),
    ScalarFromTensor: lambda x: x[()],
}


class Data(dict[str, Tensor]):
    """Shared variables of any shape, made on first use from the arrays of the same names."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays

    def __missing__(self, name: str) -> Tensor:
        self[name] = pytensor.shared(self._arrays[name], name=name, borrow=True)
        return self[name]


def merged(outputs: Sequence[Tensor]) -> list[Tensor]:
    """The same outputs with each repeated calculation done once."""
    graph = FunctionGraph(outputs=list(outputs), clone=True, copy_inputs=False)
    MergeOptimizer().rewrite(graph)
    return list(graph.outputs)


class Program:
    """A function of `inputs`. `bind` gives it the arrays that its shared variables are named after.

    A `native` one is a log density and its gradient; see `compile_density`.
    """

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], native: bool = False) -> None:
        outputs = merged(outputs)
        data = [v for v in graph_inputs(outputs) if v not in inputs and not isinstance(v, Constant)]
        self._names = [variable.name for variable in data]

        # What depends on the data alone is calculated once, in `bind`.
        varying = set(inputs)
        settled: dict[Tensor, None] = {}  # an ordered set
        for node in FunctionGraph([*inputs, *data], outputs, clone=False).toposort():
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
                settled |= {v: None for v in node.inputs if v not in varying}
        settled |= {v: None for v in outputs if v not in varying}
        # Numba's rewrites fold what is constant, and can then simplify further.
        from_data = [v for v in settled if set(data) & set(graph_inputs([v])) or (v.owner and not native)]
        stand_ins = {v: v.type() for v in from_data}
        body = graph_replace(outputs, stand_ins, strict=False)
        # Left to itself, PyTensor leaves each generated function in the temporary folder for good.
        sources = pytensor.config.generated_src_dir or str(pytensor.config.base_compiledir / "sources")
        with pytensor.config.change_flags(generated_src_dir=sources):
            self._prepare = _with_numpy(data, from_data)
            self._run = (compile_density if native else _with_numpy)([*stand_ins.values(), *inputs], body)

    def bind(self, arrays: Mapping[str, np.ndarray]) -> Callable:
        prepared = self._prepare(*(arrays[name] for name in self._names))
        return partial(self._run, *prepared)


def _with_numpy(inputs: list[Tensor], outputs: list[Tensor]) -> Callable:
    if not outputs:
        return lambda *_: ()
    return fgraph_to_python(FunctionGraph(inputs, outputs, clone=True), _numpy_body)


def _numpy_body(op: Op, node: Apply, **_: Any) -> Callable:
    """The Op as one NumPy call where there is one; `perform` has far more overhead."""
    if isinstance(op, KernelOp):
        return op.run if len(node.outputs) > 1 else lambda *arrays: op.run(*arrays)[0]
    if isinstance(op, Elemwise) and (elementwise := _ufunc(op, node)):
        return elementwise
    if isinstance(op, DimShuffle):
        index = (*(None if axis == "x" else slice(None) for axis in op.new_order), *[0] * len(op.drop))
        order = (*op.shuffle, *op.drop)
        return lambda x: x.transpose(order)[index]
    if isinstance(op, Sum):
        return lambda x: np.add.reduce(x, axis=op.axis, dtype=node.outputs[0].dtype)
    if isinstance(op.core_op if isinstance(op, Blockwise) else op, Dot):
        return np.matmul
    if type(op) in _ONE_CALL:
        return _ONE_CALL[type(op)]
    if isinstance(op, Subtensor | AdvancedSubtensor) and op.idx_list == (0,):
        return lambda x, index: x[index]
    if isinstance(op, Subtensor) and op.idx_list == (slice(0, 1),):
        return lambda x, start, stop: x[start:stop]

    def perform(*arrays: np.ndarray) -> Any:
        storage: list[list] = [[None] for _ in node.outputs]
        op.perform(node, arrays, storage)
        return storage[0][0] if len(storage) == 1 else [cell[0] for cell in storage]

    return perform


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
