"""How many threads the linear algebra gets."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from ..data import Data

_controller = cache(ThreadpoolController)


def threads_for(data: Data) -> AbstractContextManager[Any]:
    """One. NumPy and SciPy each bring a pool, and on short alternating calls the two wait on each other."""
    return _controller().limit(limits=1, user_api="blas")
