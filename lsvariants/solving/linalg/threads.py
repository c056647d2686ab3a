"""How many threads the linear algebra gets."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from threading import Lock, local

from threadpoolctl import ThreadpoolController

_owner = Lock()
_lifted = local()  # in the thread that owns the limit: the numbers of threads before it
PARALLEL_WORK = 1e7  # from which one call is long enough to share out


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy and SciPy each bring a pool, and on short alternating calls the two wait on each other.

    The limit is the whole process's, yet only the thread that set it can lift it. So of overlapping
    solves one owns the limit from start to end, and the others leave it alone.
    """
    with ExitStack() as stack:
        if _owner.acquire(blocking=False):
            stack.callback(_owner.release)
            _lifted.threads = _pools().info()
            stack.enter_context(_pools().limit(limits=1))
            stack.callback(delattr, _lifted, "threads")
        yield


def blas_threads_for(work: float) -> AbstractContextManager[object]:
    """Give a large dense factorisation the threads that the caller had."""
    if work < PARALLEL_WORK or not hasattr(_lifted, "threads"):
        return nullcontext()
    return _pools().limit(limits=_lifted.threads)
