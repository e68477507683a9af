"""Turn a graph into a function once, with its data as inputs, so that other data compile nothing.

PyTensor's Numba backend is the fast way to run a graph, but takes seconds to compile. An optimiser makes too
few calls to repay that, so a graph can also run as straight-line NumPy around the coarse Ops.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import pytensor
import pytensor.scalar as ps
from pytensor.graph import Constant, FunctionGraph, graph_replace
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import ancestors, graph_inputs, toposort
from pytensor.link.utils import fgraph_to_python
from pytensor.tensor.shape import Shape, Shape_i

from tfgp.ops import stacked
from tfgp.ops.base import KernelOp, Tensor
from tfgp.ops.native import NativeDensity, compile_density

# Stacks go through in parts whose largest array has about this many numbers, to stay in the processor's cache.
_NUMBERS_AT_ONCE = 100_000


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
    """A function of `inputs`, in NumPy. `bind` gives it the arrays that its shared variables are named after."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        outputs = merged(outputs)
        self.data, self.ranks = _data_of(inputs, outputs), [variable.ndim for variable in inputs]
        settled = [v for v in _settled(inputs, outputs, shapes=True) if not isinstance(v, Constant)]
        stand_ins = {v: v.type() for v in settled}
        self.run = _with_numpy(
            [*stand_ins.values(), *inputs], graph_replace(outputs, stand_ins, strict=False)
        )
        # The large arrays of a graph are around its kernels, so their sizes say how many draws fit together.
        kernels = [v for v in ancestors(outputs) if v.owner and isinstance(v.owner.op, KernelOp)]
        bulky = [*kernels, *(v.owner.inputs[0] for v in kernels)]
        self.prepare = _with_numpy([*self.data, *inputs], [*settled, *outputs, *bulky])
        self.settled_count, self.output_count = len(settled), len(outputs)

    def bind(self, arrays: Mapping[str, np.ndarray]) -> Callable:
        return _Bound(self, [arrays[variable.name] for variable in self.data])


class _Bound:
    """Any input may be a stack along a new first axis, and then so is every output.

    What depends only on the data and on shapes is calculated in the first call, so later ones must have the
    same shapes.
    """

    def __init__(self, program: Program, data: list[np.ndarray]) -> None:
        self._program, self._data, self._at_once = program, data, 0

    @np.errstate(all="ignore")  # as in machine code, a failure shows in the result
    def __call__(self, *inputs: np.ndarray, keep: int | None = None) -> Sequence[np.ndarray]:
        """The outputs, or the first `keep` of them."""
        stacks = [x.ndim > rank for x, rank in zip(inputs, self._program.ranks, strict=True)]

        def part(draws: int | slice) -> list[np.ndarray]:
            return [x[draws] if stack else x for x, stack in zip(inputs, stacks, strict=True)]

        if not self._at_once:
            prepared, count = self._program.prepare(*self._data, *part(0)), self._program.settled_count
            self._run = partial(self._program.run, *prepared[:count])
            self._outputs = prepared[count : count + self._program.output_count]
            self._at_once = 1 + _NUMBERS_AT_ONCE // max(1, *map(np.size, prepared[count:]))
        if not any(stacks):
            return self._run(*inputs)[:keep]
        draws = len(inputs[stacks.index(True)])
        if draws == 1:
            return [x[None] for x in self._run(*part(0))[:keep]]
        results = [np.empty((draws, *x.shape), x.dtype) for x in self._outputs[:keep]]
        for start in range(0, draws, self._at_once):
            some = slice(start, start + self._at_once)
            for result, x in zip(results, self._run(*part(some)), strict=False):
                result[some] = x
        return results


class NativeProgram:
    """A log density and its gradient as machine code. Bound to data, it takes a centre and a root."""

    def __init__(self, position: Tensor, outputs: Sequence[Tensor]) -> None:
        outputs = merged(outputs)
        self._data = _data_of([position], outputs)
        # Numba's rewrites fold what is constant, and can then simplify further.
        settled = [v for v in _settled([position], outputs, shapes=False) if _data_of([], [v])]
        stand_ins = {v: v.type() for v in settled}
        self._prepare = _with_numpy(self._data, settled)
        with _sources_in_cache():
            body = graph_replace(outputs, stand_ins, strict=False)
            self._function = compile_density([*stand_ins.values(), position], body)

    def bind(self, arrays: Mapping[str, np.ndarray]) -> Callable[..., NativeDensity]:
        return partial(NativeDensity, self._function, self._prepare(*(arrays[v.name] for v in self._data)))


def _data_of(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    return [v for v in graph_inputs(outputs) if v not in inputs and not isinstance(v, Constant)]


def _settled(inputs: Sequence[Tensor], outputs: Sequence[Tensor], shapes: bool) -> list[Tensor]:
    """The last variables that do not depend on the inputs, or with `shapes` only on their shapes."""
    varying = set(inputs)
    settled: dict[Tensor, None] = {}  # an ordered set
    for node in toposort(outputs):
        read = node.inputs
        if shapes and isinstance(node.op, Shape | Shape_i):
            read = []
        elif shapes and isinstance(getattr(node.op, "scalar_op", None), ps.Second):
            read = node.inputs[1:]
        if varying.intersection(read):
            varying.update(node.outputs)
            settled |= {v: None for v in node.inputs if v not in varying}
    return list(settled | {v: None for v in outputs if v not in varying})


def _sources_in_cache() -> AbstractContextManager:
    """Left to itself, PyTensor leaves each generated function in the temporary folder for good."""
    sources = pytensor.config.generated_src_dir or str(pytensor.config.base_compiledir / "sources")
    return pytensor.config.change_flags(generated_src_dir=sources)


def _with_numpy(inputs: list[Tensor], outputs: list[Tensor]) -> Callable:
    with _sources_in_cache():
        return fgraph_to_python(FunctionGraph(inputs, outputs, clone=True), stacked.body)
