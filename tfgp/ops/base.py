"""The base of the coarse Ops: one Numba kernel that serves every linker and every shape."""

import zlib
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar

import llvmlite.binding
import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

type Tensor = Any

# Reordered sums vectorise. NaN and infinity keep their meaning, so that a failure shows in the result.
NUMBA_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def disconnected(count: int) -> list[Tensor]:
    """The cotangents of inputs that are data."""
    return [DisconnectedType()() for _ in range(count)]


def is_disconnected(cotangent: Tensor) -> bool:
    return isinstance(cotangent.type, DisconnectedType)


def _kinds(spec: str) -> list[tuple[str, int]]:
    return [({"f": "float64", "i": "int64"}[word[0]], int(word[1])) for word in spec.split()]


class KernelOp(Op):
    """An Op whose body is `kernel`, a function of contiguous arrays that returns a tuple of new ones.

    `takes` and `gives` list the kind and rank of each array: "f2" is a float matrix, "i1" an integer vector.
    Only the first `differentiable` inputs, and the first output, carry gradients.
    """

    __props__ = ()
    takes: ClassVar[str]
    gives: ClassVar[str]
    differentiable: ClassVar[int]
    kernel: ClassVar[Any]

    def make_node(self, *inputs: Tensor) -> Apply:
        checked = []
        for value, (kind, rank) in zip(inputs, _kinds(self.takes), strict=True):
            tensor = pt.as_tensor_variable(value).astype(kind)
            if tensor.ndim != rank:
                raise TypeError(f"{type(self).__name__} takes arrays of kinds {self.takes}")
            checked.append(tensor)
        outputs = [pt.tensor(dtype=k, shape=(None,) * rank) for k, rank in _kinds(self.gives)]
        return Apply(self, checked, outputs)

    def __call__(self, *inputs: Tensor, **kwargs: Any) -> list[Tensor]:
        return super().__call__(*inputs, **kwargs | {"return_list": True})

    @property
    def compiled(self) -> Any:
        """The kernel as machine code."""
        return _compiled(self)

    def run(self, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        """The Op applied to NumPy arrays."""
        return self.compiled(*map(np.ascontiguousarray, arrays))

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: Sequence[list]) -> None:
        for cell, result in zip(storage, self.run(*inputs), strict=True):
            cell[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [
            [i < self.differentiable and j == 0 for j in range(len(node.outputs))]
            for i in range(len(node.inputs))
        ]


@cache
def source_version() -> int:
    """Numba's cache does not see a change in a function that a kernel calls; this does."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def cached_on_disk(source: str, names: dict[str, Any], key: str) -> Callable:
    """The function `entry` that `source` defines. Numba keeps its machine code in PyTensor's cache folder."""
    full_key = f"{key} {source} {source_version()} {pytensor.__version__} {numba.__version__}"
    return compile_numba_function_src(
        source, "entry", {"__name__": __name__, **names}, cache_key=sha256(full_key.encode()).hexdigest()
    )


@cache
def _compiled(op: KernelOp) -> Any:
    # One read-only signature, so that constants and intermediate results share one compilation.
    signature = tuple(
        numba.types.Array(getattr(numba, kind), rank, "C", readonly=True) for kind, rank in _kinds(op.takes)
    )
    CACHED_SRC_FUNCTIONS[op.kernel] = f"tfgp_{type(op).__name__}_{source_version()}"
    return numba.njit(signature, cache=True, no_cfunc_wrapper=True, **NUMBA_OPTIONS)(op.kernel)


@cache
def call_by_name(op: KernelOp) -> Any:
    """A call to the kernel's machine code, for other compiled functions.

    An ordinary call copies the kernel into each caller, where LLVM optimises it all over again.
    """
    (kernel,) = _compiled(op).overloads.values()
    symbol, signature = f"tfgp_{type(op).__name__}", kernel.signature
    llvmlite.binding.add_symbol(symbol, kernel.library.get_pointer_to_function(kernel.fndesc.llvm_func_name))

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


@register_funcify_default_op_cache_key(KernelOp)
def _numba_body(op: KernelOp, node: Apply, **_: Any) -> tuple[Callable, int]:
    names = [f"x{i}" for i in range(len(node.inputs))]
    call = f"kernel(({''.join(f'np.ascontiguousarray({name}), ' for name in names)}))"
    source = f"def body({', '.join(names)}): return {call}{'[0]' if len(node.outputs) == 1 else ''}"
    scope = {"__name__": __name__, "kernel": call_by_name(op), "np": np}
    return numba_njit(compile_numba_function_src(source, "body", scope)), source_version()
