"""The base of the coarse Ops: one Numba kernel that serves every linker and every shape."""

import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from tfgp.interrupts import interruptible
from tfgp.ops import native

type Tensor = Any

# Reordered sums vectorise. NaN and infinity keep their meaning, so that a failure shows in the result.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
subroutine = numba.njit(no_cpython_wrapper=True, **_OPTIONS)


def disconnected(count: int) -> list[Tensor]:
    """The cotangents of inputs that are data."""
    return [DisconnectedType()() for _ in range(count)]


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
    differentiable: ClassVar[int] = 0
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

    def gradients(self, inputs: Sequence[Tensor], found: Sequence[Tensor]) -> list[Tensor]:
        """What `pullback` returns, from the gradients by the differentiable inputs."""
        shaped = [pt.specify_shape(g, x.type.shape) for g, x in zip(found, inputs, strict=False)]
        return shaped + disconnected(len(inputs) - len(shaped))


@cache
def source_version() -> int:
    """Numba's cache does not see a change in a function that a kernel calls; this does."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


@cache
@interruptible()
def _compiled(op: KernelOp) -> Any:
    # One read-only signature, so that constants and intermediate results share one compilation.
    signature = tuple(
        numba.types.Array(getattr(numba, kind), rank, "C", readonly=True) for kind, rank in _kinds(op.takes)
    )
    return native.with_disk_cache(
        op.kernel,
        f"{type(op).__name__} {source_version()}",
        lambda cached: numba.njit(signature, cache=cached, nogil=True, **_OPTIONS)(op.kernel),
    )


@register_funcify_default_op_cache_key(KernelOp)
def _numba_body(op: KernelOp, node: Apply, **_: Any) -> tuple[Callable, int]:
    names = [f"x{i}" for i in range(len(node.inputs))]
    call = f"kernel(({''.join(f'np.ascontiguousarray({name}), ' for name in names)}))"
    scope: dict[str, Any] = {"__name__": __name__, "kernel": native.linked(op.compiled), "np": np}
    # Numba needs a function with this very number of arguments.
    exec(f"def body({', '.join(names)}): return {call}{'[0]' if len(node.outputs) == 1 else ''}", scope)
    return subroutine(scope["body"]), 2 * source_version() + native.enabled()
