"""How many threads the linear algebra gets."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock, local

from threadpoolctl import LibController, ThreadpoolController

_owner = Lock()
_lifted = local()  # in the thread that owns the limit: the numbers of threads before it
PARALLEL_WORK = 1e8  # from which sharing out one call gains more than the woken threads then cost the next calls


@cache
def _pools() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set(counts: list[int]) -> None:
    """`threadpool_limits` would cost a tenth of a small solve."""
    for pool, count in zip(_pools(), counts, strict=True):
        pool.set_num_threads(count)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy and SciPy each bring a pool, and on short alternating calls the two wait on each other.

    The limit is the whole process's, yet only the thread that set it can lift it. So of overlapping
    solves one owns the limit from start to end, and the others leave it alone.
    """
    if not _owner.acquire(blocking=False):
        yield
        return
    try:
        _lifted.threads = [pool.get_num_threads() for pool in _pools()]
        _set([1] * len(_pools()))
        yield
    finally:
        if threads := vars(_lifted).pop("threads", None):
            _set(threads)
        _owner.release()


@contextmanager
def _callers_threads() -> Iterator[None]:
    _set(_lifted.threads)
    try:
        yield
    finally:
        _set([1] * len(_pools()))


def blas_threads_for(work: float) -> AbstractContextManager[object]:
    """Give a large dense factorisation the threads that the caller had."""
    return _callers_threads() if work >= PARALLEL_WORK and hasattr(_lifted, "threads") else nullcontext()
