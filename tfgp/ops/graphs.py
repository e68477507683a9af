"""Running PyTensor graphs: for many draws without compiling, or as a density that is compiled once for all data."""

import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

import cloudpickle
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import Apply, Constant, FunctionGraph, Op, graph_replace, vectorize_graph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import ancestors, graph_inputs, toposort

from tfgp.interrupts import interruptible
from tfgp.ops import native
from tfgp.ops.base import KernelOp, Tensor, source_version

_NUMBERS_AT_ONCE = 1_000_000  # in the largest intermediate array of a batch of draws
_DENSITIES: dict[str, Callable] = {}


def double_precision() -> Any:
    """A context or decorator under which graphs are in float64, whatever the user's `floatX`."""
    return pytensor.config.change_flags(floatX="float64")


class _Data(Op):
    """A constant whose shape is not part of the graph's types. PyTensor's own compiler folds it away."""

    __props__ = ()

    def make_node(self, constant: Tensor) -> Apply:
        return Apply(self, [constant], [pt.tensor(dtype=constant.dtype, shape=(None,) * constant.ndim)])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: Sequence[list]) -> None:
        storage[0][0] = inputs[0].copy()

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False]]


def as_data(array: Any) -> Tensor:
    """An array that `compiled_density` takes as an input, so that other values and shapes compile nothing."""
    return _Data()(pt.constant(np.array(array, order="C")))


def merged(outputs: Sequence[Tensor]) -> list[Tensor]:
    """The same outputs with each repeated calculation done once."""
    graph = FunctionGraph(outputs=list(outputs), clone=True, copy_inputs=False)
    MergeOptimizer().rewrite(graph)
    return list(graph.outputs)


def interpreted(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable:
    """A function that runs each Op's NumPy code in turn, and so is ready at once."""
    mode = Mode(linker="py", optimizer=None)
    function = pytensor.function(list(inputs), merged(outputs), mode=mode, on_unused_input="ignore")
    return np.errstate(all="ignore")(function)  # as in machine code, a failure shows in the result


@double_precision()
def for_draws(outputs: Sequence[Tensor], draws: Mapping[Tensor, np.ndarray]) -> list[np.ndarray]:
    """Each output for each draw of the inputs. Draws lie along the first axis; a lone one stands for all."""
    outputs, count = merged(outputs), max(map(len, draws.values()))
    kernels = [v for node in toposort(outputs, draws) if isinstance(node.op, KernelOp) for v in node.outputs]
    first = interpreted(list(draws), [*outputs, *kernels])(*(x[0] for x in draws.values()))
    if count == 1:
        return [np.asarray(x)[None] for x in first[: len(outputs)]]
    results = [np.empty((count, *np.shape(x)), np.asarray(x).dtype) for x in first[: len(outputs)]]
    stacks = {
        v: pt.tensor(dtype=v.dtype, shape=(None, *v.type.shape)) for v, x in draws.items() if len(x) > 1
    }
    function = interpreted([stacks.get(v, v) for v in draws], vectorize_graph(outputs, stacks))
    step = 1 + _NUMBERS_AT_ONCE // max(1, *map(np.size, first))
    for start in range(0, count, step):
        some = slice(start, start + step)
        found = function(*(x[some] if len(x) > 1 else x[0] for x in draws.values()))
        for result, x in zip(results, found, strict=True):
            result[some] = x
    return results


def fingerprint(outputs: Sequence[Tensor]) -> str:
    """A hash of what a graph calculates from its inputs, in the order of `graph_inputs`."""
    numbers: dict[Tensor, int] = {}
    lines: list[Any] = []
    for variable in graph_inputs(outputs):
        numbers[variable] = len(numbers)
        lines.append(
            (str(variable.type), _content(variable.data) if isinstance(variable, Constant) else None)
        )
    for node in toposort(outputs):
        lines.append(
            (_content(node.op), [numbers[v] for v in node.inputs], [str(v.type) for v in node.outputs])
        )
        numbers |= {v: len(numbers) + i for i, v in enumerate(node.outputs)}
    return sha256(repr([lines, [numbers[v] for v in outputs], source_version()]).encode()).hexdigest()


def _content(value: Any) -> Any:
    """An Op's printed form will not do: a spline, say, prints as its address."""
    if value is None or isinstance(value, bool | int | float | str | slice):
        return value
    if isinstance(value, tuple | list):
        return [_content(item) for item in value]
    if isinstance(value, Mapping):
        return _content(list(value.items()))
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, sha256(value.tobytes()).hexdigest()
    kind = type(value)
    if kind.__module__.startswith(("pytensor.", "tfgp.")) and not hasattr(value, "fgraph"):
        if hasattr(value, "__props__"):
            return kind.__qualname__, [_content(getattr(value, name)) for name in value.__props__]
        if kind.__module__.startswith("pytensor.scalar"):
            return kind.__qualname__, str(value)
    try:
        return sha256(cloudpickle.dumps(value)).hexdigest()
    except (TypeError, pickle.PicklingError):
        return np.random.default_rng().bytes(16)  # unknown content is never taken for another's


@double_precision()
def compiled_density(
    log_density: Tensor, position: Tensor, blanks: Sequence[Tensor], extras: Sequence[Tensor], gradient: bool
) -> Callable:
    """A function of values for `blanks`, which returns one from a position to the log density and a vector.

    The vector is the gradient, if that is wanted, and then the `extras`; the keyword `entries` says how much of it.
    The graph's data and shared variables are read now. A graph that differs only in them compiles nothing.
    """
    arrays = {
        v: v.get_value() if isinstance(v, SharedVariable) else v.owner.inputs[0].data
        for v in ancestors([log_density, *extras])
        if isinstance(v, SharedVariable) or (v.owner and isinstance(v.owner.op, _Data))
    }
    stand_ins = {v: v.type() for v in arrays}
    height, *extras = graph_replace([log_density, *extras], stand_ins, strict=False)
    data = [*stand_ins.values(), *blanks]
    key = f"{fingerprint([*data, position, height, *extras])} {gradient} {native.enabled()}"
    if key not in _DENSITIES:
        vector = pt.concatenate([pt.grad(height, position), *extras] if gradient else extras)
        _DENSITIES[key] = _compile(data, position, merged([height, vector]), key)
    return partial(_DENSITIES[key], *arrays.values())


# With fastmath, fresh machine code rounds unlike its cached copy, and a seed's first fit would differ from the next.
@pytensor.config.change_flags(numba__fastmath=False)
@interruptible()
def _compile(data: list[Tensor], position: Tensor, outputs: list[Tensor], key: str) -> Callable:
    # What depends on the data alone is calculated once, and needs no machine code.
    varying, given = {position}, set(data)
    steady: dict[Tensor, Tensor] = {}
    for node in toposort(outputs):
        if varying.intersection(node.inputs):
            varying.update(node.outputs)
            steady |= {v: v.type() for v in node.inputs if v in given and v not in steady}
        elif given.intersection(node.inputs):
            given.update(node.outputs)
    prepare = interpreted(data, list(steady))
    inputs, outputs = [*steady.values(), position], graph_replace(outputs, steady, strict=False)
    if native.enabled():
        try:
            function = native.compile_density(inputs, outputs, key)
            return lambda *arrays, entries: native.BoundDensity(function, prepare(*arrays), entries)
        except native.UnsupportedGraphError:
            pass
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that an Op runs in object mode
        public = pytensor.function(inputs, outputs, mode="NUMBA", on_unused_input="ignore")
    return lambda *arrays, entries: partial(_finite, public, prepare(*arrays), entries)


def _finite(
    function: Callable, data: list[np.ndarray], entries: int, position: np.ndarray
) -> tuple[float, np.ndarray]:
    height, vector = function(*data, position)
    finite = np.isfinite(height + vector[:entries].sum())
    return (float(height), vector[:entries]) if finite else (-np.inf, np.zeros(entries))
