"""A log density as a C function, which a sampler's threads call side by side without Python's lock.

The machine code is cached on disk under a hash of the graph as it is before rewriting, so a later process
skips the rewrites as well as the compiler. Its data arrive through a table of addresses and shapes.
"""

import ctypes
import re
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
import pytensor
from numba.extending import overload
from pytensor.compile.mode import NUMBA
from pytensor.graph import Apply, Constant, Op
from pytensor.graph.traversal import ancestors
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key, numba_typify
from pytensor.link.utils import fgraph_to_python
from pytensor.tensor import TensorType

from tfgp.ops.arrow import Arrow, set_product, set_transposed_product
from tfgp.ops.base import KernelOp, Tensor, cached_on_disk, call_by_name

_NODE_BODIES: dict[tuple, Callable] = {}
_DOUBLES = numba.types.CPointer(numba.float64)
_SIGNATURE = numba.int64(numba.uint64, _DOUBLES, _DOUBLES, _DOUBLES, numba.types.CPointer(numba.int64))
# It returns nutpie's codes: 4 and 3 for a density and a gradient that are not finite, 1 for any other failure.
_ENTRY = """
def entry(size, position, gradient, height, table):
    {unpack}
    y, by_y = carray(position, (size,)), carray(gradient, (size,))
    x = np.empty(size)
    set_product(x, y, a0, a1, a2, a3, a4, a5)
    arguments = ({data}x,)
    try:
        value, by_x = graph(*arguments)
        height[0] = value.item()
        if not np.isfinite(height[0]):
            return 4
        return 0 if np.isfinite(set_transposed_product(by_y, by_x, a1, a2, a3, a4, a5)) else 3
    except Exception:
        return 1
"""


@numba.extending.intrinsic
def _pointer(context: Any, address: Any) -> tuple:
    void = numba.core.cgutils.voidptr_t
    return numba.types.voidptr(address), lambda _, builder, __, arguments: builder.inttoptr(
        arguments[0], void
    )


class NativeDensity:
    """The log density of y, where the model's position is centre + root·y. It omits root's determinant."""

    def __init__(self, function: Any, data: Sequence[np.ndarray], centre: np.ndarray, root: Arrow) -> None:
        self.function = function
        self._arrays = [np.array(array, order="C") for array in (centre, *root.arrays(), *data)]
        self.table = np.array([n for array in self._arrays for n in (array.ctypes.data, *array.shape)])
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
        self._call = prototype(function.address)

    def __call__(self, y: np.ndarray) -> tuple[float, np.ndarray]:
        y, gradient, height = np.ascontiguousarray(y), np.zeros(len(y)), np.zeros(1)
        failed = self._call(len(y), *(array.ctypes.data for array in (y, gradient, height, self.table)))
        return (-np.inf, np.zeros(len(y))) if failed else (height[0], gradient)


def compile_density(inputs: list[Tensor], outputs: list[Tensor]) -> Any:
    """`inputs` are the data and then the position. The result is the function of a `NativeDensity`."""
    kinds = [("float64", 1), ("float64", 2), ("int64", 1), ("uint32", 1), ("uint32", 1), ("float64", 1)]
    kinds += [(variable.dtype, variable.ndim) for variable in inputs[:-1]]
    unpack, at = [], 0
    for i, (dtype, rank) in enumerate(kinds):
        shape = "".join(f"table[{at + 1 + axis}], " for axis in range(rank))
        unpack.append(f"a{i} = carray(pointer(table[{at}]), ({shape}), np.{dtype.replace('bool', 'bool_')})")
        at += 1 + rank
    data = [
        f"a{i}{'' if isinstance(v.type, TensorType) else '.item()'}, " for i, v in enumerate(inputs[:-1], 6)
    ]
    source = _ENTRY.format(unpack="\n    ".join(unpack), data="".join(data))

    for variable in ancestors(outputs):
        if variable.owner and isinstance(variable.owner.op, KernelOp):
            call_by_name(variable.owner.op)  # cached machine code needs the name to be known too

    def graph(*_: Any) -> None:
        """Numba asks for the body only if the entry is not in its cache."""

    body = cache(lambda: _rewritten(inputs, outputs))
    overload(graph, jit_options={"no_cpython_wrapper": True, "no_cfunc_wrapper": True}, strict=False)(
        lambda *_: body()
    )
    names = {"np": np, "carray": numba.carray, "pointer": _pointer, "graph": graph}
    names |= {"set_product": set_product, "set_transposed_product": set_transposed_product}
    entry = cached_on_disk(source, names, _fingerprint(inputs, outputs))
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        return numba.cfunc(_SIGNATURE, cache=True)(entry)


def _rewritten(inputs: list[Tensor], outputs: list[Tensor]) -> Callable:
    # The graph's shapes agree by construction, and checking them would double its size.
    mode = NUMBA.including("local_remove_all_assert")
    graph = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore").maker.fgraph
    return fgraph_to_python(graph, _node_body, type_conversion_fn=numba_typify)


def _node_body(op: Op, node: Apply, **_: Any) -> Callable:
    """As PyTensor's linker does, but nodes that are alike share one function, and none is cached apart."""
    body, key = numba_funcify_and_cache_key(op, node=node)
    kinds = [variable.type for variable in (*node.inputs, *node.outputs)]
    return body if key is None else _NODE_BODIES.setdefault((key, *kinds), body)


def _fingerprint(inputs: list[Tensor], outputs: list[Tensor]) -> str:
    variables = list(ancestors(outputs))
    constants = [np.asarray(v.data).tolist() for v in variables if isinstance(v, Constant)]
    properties = [v.owner.op._props() for v in variables if v.owner and hasattr(v.owner.op, "_props")]
    text = pytensor.dprint([*inputs, *outputs], file="str", print_type=True, id_type="int")
    return re.sub(r"0x[0-9a-f]+", "", f"{text} {constants} {properties}")
