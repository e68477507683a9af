"""All that leans on private parts of Numba, PyTensor and nutpie.

It buys two things: machine code that a later process loads without rewriting the graph again, and a log density
that nutpie's threads call side by side without Python's lock. Where those parts are missing, or the environment
variable TFGP_PUBLIC_APIS is set, `enabled()` is false and callers take their public route.
"""

import ctypes
import os
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

import numba
import numpy as np
import pytensor
from numba.extending import intrinsic, overload
from pytensor.compile.mode import get_mode
from pytensor.graph import Apply, Op
from pytensor.graph.traversal import ancestors

try:
    import llvmlite.binding
    from numba.core import cgutils
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, NUMBA_CACHE_PATH
    from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key, numba_typify
    from pytensor.link.utils import fgraph_to_python
except ImportError:
    _IMPORTED = False
else:
    _IMPORTED = True

_DOUBLES = numba.types.CPointer(numba.float64)
_DENSITY = numba.int64(numba.uint64, _DOUBLES, _DOUBLES, _DOUBLES, numba.types.CPointer(numba.int64))
_RECORDER = numba.int64(numba.uint64, numba.uint64, _DOUBLES, _DOUBLES, numba.types.voidptr)
# It returns nutpie's codes: 4 and 3 for a density and a gradient that are not finite, 1 for any other failure.
_ENTRY = """
def entry(size, position, gradient, height, table):
    arguments = ({data}carray(position, (size,)),)
    try:
        value, slope = graph(*arguments)
        height[0], total = value.item(), 0.0
        for i in range(table[0]):
            gradient[i] = slope[i]
            total += slope[i]
        return 4 if not np.isfinite(height[0]) else 0 if np.isfinite(total) else 3
    except Exception:
        return 1
"""
_NODE_BODIES: dict[tuple, Callable] = {}


class UnsupportedGraphError(Exception):
    """The graph calls back into Python, so it is no C function."""


def enabled() -> bool:
    return _IMPORTED and not os.environ.get("TFGP_PUBLIC_APIS")


def with_disk_cache(function: Callable, key: str, build: Callable[[bool], Any]) -> Any:
    """`build(cached)` compiles `function`. Its machine code is kept in PyTensor's folder under `key`."""
    if not (enabled() and pytensor.config.numba__cache):
        return build(False)
    # Numba files the code of all processors under one name, and jobs that start together can swap them.
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    chosen = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    name = sha256(
        repr([key, processor, chosen, pytensor.__version__, numba.__version__]).encode()
    ).hexdigest()
    CACHED_SRC_FUNCTIONS[function] = name
    try:
        return build(True)
    except OSError:  # the folder is full or cannot be written
        return build(False)
    except Exception:  # a damaged file can fail in any way, and is no loss
        damaged = list(NUMBA_CACHE_PATH.glob(f"*{name}*"))
        if not damaged:
            raise
        for path in damaged:
            path.unlink(missing_ok=True)
        return build(True)


def linked(dispatcher: Any) -> Any:
    """A compiled function as others call it, with its arguments in one tuple."""
    return _by_symbol(dispatcher) if enabled() else numba.njit(lambda arrays: dispatcher(*arrays))


@cache
def _by_symbol(dispatcher: Any) -> Any:
    """An ordinary call copies the function into each caller, where LLVM optimises it all over again."""
    (compiled,) = dispatcher.overloads.values()
    symbol, signature = f"{dispatcher.__module__}.{dispatcher.__name__}", compiled.signature
    llvmlite.binding.add_symbol(
        symbol, compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    )

    def emit(context: Any, builder: Any, _: Any, packed: Any) -> Any:
        convention, result, takes = context.call_conv, signature.return_type, signature.args
        function = cgutils.get_or_insert_function(
            builder.module, convention.get_function_type(result, takes), symbol
        )
        status, value = convention.call_function(
            builder, function, result, takes, cgutils.unpack_tuple(builder, packed[0])
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    return intrinsic(lambda _, arrays: (signature.return_type(arrays), emit))


@intrinsic
def _pointer(context: Any, address: Any) -> tuple:
    return numba.types.voidptr(address), lambda _, builder, __, arguments: builder.inttoptr(
        arguments[0], cgutils.voidptr_t
    )


def compile_density(inputs: list[Any], outputs: list[Any], key: str) -> Any:
    """A C function from data and then a position to a log density and a vector. `key` names its content."""
    data, at = [], 1
    for variable in inputs[:-1]:
        rank = getattr(variable.type, "ndim", 0)
        shape = "".join(f"table[{at + 1 + axis}], " for axis in range(rank))
        array = f"carray(pointer(table[{at}]), ({shape}), np.{variable.dtype.replace('bool', 'bool_')})"
        data.append(f"{array}{'' if isinstance(variable.type, pytensor.tensor.TensorType) else '.item()'}, ")
        at += 1 + rank
    for variable in ancestors(outputs):
        if variable.owner and hasattr(variable.owner.op, "compiled"):
            linked(variable.owner.op.compiled)  # cached machine code needs the symbols too

    def graph(*_: Any) -> None:
        """Numba asks for the body only if the entry is not in its cache."""

    body = cache(lambda: _rewritten(inputs, outputs))
    overload(graph, jit_options={"no_cpython_wrapper": True, "no_cfunc_wrapper": True}, strict=False)(
        lambda *_: body()
    )
    scope = {"__name__": __name__, "np": np, "carray": numba.carray, "pointer": _pointer, "graph": graph}
    exec(_ENTRY.format(data="".join(data)), scope)
    with warnings.catch_warnings(action="ignore"):
        return with_disk_cache(
            scope["entry"], key, lambda cached: numba.cfunc(_DENSITY, cache=cached)(scope["entry"])
        )


def _rewritten(inputs: list[Any], outputs: list[Any]) -> Callable:
    mode = get_mode("NUMBA").including("local_remove_all_assert")
    graph = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore").maker.fgraph
    # Left to itself, PyTensor leaves each generated function in the temporary folder for good.
    sources = pytensor.config.generated_src_dir or str(pytensor.config.base_compiledir / "sources")
    with pytensor.config.change_flags(generated_src_dir=sources):
        return fgraph_to_python(graph, _node_body, type_conversion_fn=numba_typify)


def _node_body(op: Op, node: Apply, **_: Any) -> Callable:
    """As PyTensor's linker does, but nodes that are alike share one function, and none is cached apart."""
    body, key = numba_funcify_and_cache_key(op, node=node)
    if key is None:
        raise UnsupportedGraphError(op)
    return _NODE_BODIES.setdefault((key, *(v.type for v in (*node.inputs, *node.outputs))), body)


class BoundDensity:
    """What `compile_density` returns, with its data. They reach it as a table of addresses and shapes.

    The table begins with how many entries of the vector are wanted.
    """

    def __init__(self, function: Any, data: Sequence[np.ndarray], entries: int) -> None:
        self._function, self._arrays = function, [np.array(array, order="C") for array in data]
        self._table = np.array([entries] + [n for x in self._arrays for n in (x.ctypes.data, *x.shape)])
        self._entries = entries
        self._call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)(
            function.address
        )
        self._address = self._table.ctypes.data

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        size = len(position)
        buffer = np.empty(size + self._entries + 1)
        buffer[:size], at = position, buffer.ctypes.data
        failed = self._call(size, at, at + 8 * size, at + 8 * (len(buffer) - 1), self._address)
        return (-np.inf, np.zeros(self._entries)) if failed else (buffer[-1], buffer[size:-1])

    def for_nutpie(self, size: int, start: Callable[[int], np.ndarray]) -> Any:
        """What `nutpie.compile_pymc_model` returns, without compiling again. None if nutpie has changed."""
        try:
            from nutpie.compile_pymc import CompiledPyMCModel

            return CompiledPyMCModel(
                dims={},
                compiled_logp_func=self._function,
                compiled_expand_func=_recorder(),
                initial_point_func=start,
                shared_data={},
                shared_var_keys={},
                user_data=self._table,
                n_expanded=size,
                shape_info=(["y"], [slice(0, size)], [(size,)]),
                logp_func=self,
                expand_func=None,
                _n_dim=size,
                _shapes={"y": (size,)},
                _coords={},
            )
        except (ImportError, TypeError):
            return None


def _record(size: int, _: int, position: Any, stored: Any, __: Any) -> int:
    for i in range(size):
        stored[i] = position[i]
    return 0


@cache
def _recorder() -> Any:
    """nutpie's hook for what to keep of a draw."""
    return with_disk_cache(_record, "record", lambda cached: numba.cfunc(_RECORDER, cache=cached)(_record))
