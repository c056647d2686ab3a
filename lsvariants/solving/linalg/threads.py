"""How many threads the linear algebra gets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller, _owner = cache(ThreadpoolController), Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy and SciPy each bring a pool, and on short alternating calls the two wait on each other.

    The limit is the whole process's, yet only the thread that set it can lift it. So of overlapping
    solves one owns the limit from start to end, and the others leave it alone.
    """
    with ExitStack() as stack:
        if _owner.acquire(blocking=False):
            stack.callback(_owner.release)
            stack.enter_context(_controller().limit(limits=1, user_api="blas"))
        yield
