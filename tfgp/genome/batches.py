"""One function over many batches of work, on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from tfgp.errors import InputError
from tfgp.progress import bar
from tfgp.threads import one_blas_thread


def split(items: Any, size: int) -> list:
    """A list or an array in consecutive batches."""
    return [items[first : first + size] for first in range(0, len(items), size)]


def in_batches[Batch, Result](
    work: Callable[[Batch], Result],
    batches: Sequence[Batch],
    label: str,
    client: Any,
    progress: bool | None,
    threads: bool = True,
) -> list[Result]:
    """The results in the order of `batches`. Batches never depend on who runs them, so results do not either."""
    if client is not None and not hasattr(client, "submit"):
        raise InputError(
            f"`client` must be a Dask client, not {client!r}. Make one with distributed.Client(address), or "
            "leave `client` out to use this machine's cores."
        )
    results = _here(work, batches, threads) if client is None else _on_cluster(work, batches, client)
    return list(bar(label, results, len(batches), progress))


def _here(work: Callable, batches: Sequence, threads: bool) -> Iterator:
    # NumPy releases the interpreter's lock, so threads suffice, and they share the data.
    with one_blas_thread():
        yield from Parallel(-1 if threads else 1, backend="threading", return_as="generator")(
            map(delayed(work), batches)
        )


def _on_one_thread(work: Callable, batch: Any) -> Any:
    """BLAS rounds differently on several, and random draws would then part ways."""
    with one_blas_thread():
        return work(batch)


def _on_cluster(work: Callable, batches: Sequence, client: Any) -> Iterator:
    # Each task carries its own data: what is scattered would be gone for good with its worker.
    futures = [client.submit(partial(_on_one_thread, work), batch, pure=False) for batch in batches]
    try:
        yield from (future.result() for future in futures)
    finally:
        client.cancel(futures)
