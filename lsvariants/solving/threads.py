"""How many threads the linear algebra gets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock, _limit = Lock(), ExitStack()
_solves = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy and SciPy each bring a pool, and on short alternating calls the two wait on each other.

    The limit belongs to the whole process, so of overlapping solves the first sets it and the last lifts it.
    """
    global _solves
    with _lock:
        if not _solves:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _solves += 1
    try:
        yield
    finally:
        with _lock:
            _solves -= 1
            if not _solves:
                _limit.close()
