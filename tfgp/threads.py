"""BLAS threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The matrices here are small: more threads only contend, with each other and with the chains."""
    import scipy.linalg  # noqa: F401  Numba calls SciPy's BLAS, which must be loaded to be limited

    with _pools().limit(limits=1, user_api="blas"):
        yield
