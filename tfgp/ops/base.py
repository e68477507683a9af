"""The base of the coarse Ops: one Numba kernel that serves every linker and every shape."""

import inspect
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

type Tensor = Any

# Reordered sums vectorise. NaN and infinity keep their meaning, so that a failure shows in the result.
NUMBA_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_DTYPES = {"f": "float64", "i": "int64"}


def disconnected(count: int) -> list[Tensor]:
    """The cotangents of inputs that are data."""
    return [DisconnectedType()() for _ in range(count)]


def is_disconnected(cotangent: Tensor) -> bool:
    return isinstance(cotangent.type, DisconnectedType)


class KernelOp(Op):
    """An Op whose body is `kernel`, a function of contiguous arrays that returns a tuple of new ones.

    `takes` and `gives` list the kind and rank of each array: "f2" is a float matrix, "i1" an integer vector.
    Only the first `differentiable` inputs, and the first output, carry gradients.
    """

    __props__ = ()
    takes: ClassVar[str]
    gives: ClassVar[str]
    differentiable: ClassVar[int]
    kernel: ClassVar[Callable[..., tuple[np.ndarray, ...]]]

    def make_node(self, *inputs: Tensor) -> Apply:
        checked = []
        for value, (kind, rank) in zip(inputs, self.takes.split(), strict=True):
            tensor = pt.as_tensor_variable(value).astype(_DTYPES[kind])
            if tensor.ndim != int(rank):
                raise TypeError(f"{type(self).__name__} takes arrays of kinds {self.takes}")
            checked.append(tensor)
        outputs = [pt.tensor(dtype=_DTYPES[k], shape=(None,) * int(rank)) for k, rank in self.gives.split()]
        return Apply(self, checked, outputs)

    def __call__(self, *inputs: Tensor, **kwargs: Any) -> list[Tensor]:
        return super().__call__(*inputs, **kwargs | {"return_list": True})

    def run(self, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        """The Op applied to NumPy arrays."""
        return _compiled(type(self))(*map(np.ascontiguousarray, arrays))

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: Sequence[list]) -> None:
        for cell, result in zip(storage, self.run(*inputs), strict=True):
            cell[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [
            [i < self.differentiable and j == 0 for j in range(len(node.outputs))]
            for i in range(len(node.inputs))
        ]


@cache
def source_version(op_type: type) -> int:
    """Numba's and PyTensor's caches do not see a change in a function that a kernel calls; this does."""
    return zlib.crc32(inspect.getsource(inspect.getmodule(op_type)).encode())  # type: ignore[arg-type]


@cache
def _compiled(op_type: type[KernelOp]) -> Callable:
    # One read-only signature, so that constants and intermediate results share one compilation.
    signature = tuple(
        numba.types.Array(getattr(numba, _DTYPES[kind]), int(rank), "C", readonly=True)
        for kind, rank in op_type.takes.split()
    )
    return numba.njit(signature, cache=True, no_cfunc_wrapper=True, **NUMBA_OPTIONS)(op_type.kernel)


@register_funcify_default_op_cache_key(KernelOp)
def _numba_body(op: KernelOp, node: Apply, **_: Any) -> tuple[Callable, int]:
    names = [f"x{i}" for i in range(len(node.inputs))]
    call = f"kernel({', '.join(f'np.ascontiguousarray({name})' for name in names)})"
    source = f"def body({', '.join(names)}): return {call}{'[0]' if len(node.outputs) == 1 else ''}"
    body = compile_numba_function_src(source, "body", {"kernel": _compiled(type(op)), "np": np})
    return numba_njit(body), source_version(type(op))
