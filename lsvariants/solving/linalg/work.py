"""The account of work. It counts operations and not seconds, so that results repeat.

A unit is about one multiply-add in a compiled sparse factorisation, or a nanosecond.
"""

import numpy as np

BLAS = 0.06  # a multiply-add in a dense product or factorisation
SVD = 25  # times a Cholesky factorisation's
PASS = 1.5  # reading or writing one stored entry
NUMPY_CALLS = 1.5e5  # of one Newton step, whatever its size
SPARSE_CALLS = 1.5e6  # of SciPy, to assemble one sparse system
ASSEMBLY = 40  # for each entry of that system


class OverBudget(np.linalg.LinAlgError):
    """The next piece of work would cost more than is left."""


class Budget:
    def __init__(self, limit: float) -> None:
        self.limit, self.spent = limit, 0.0

    def spend(self, work: float) -> None:
        """Call it before the work is done."""
        if self.spent + work > self.limit:
            raise OverBudget
        self.spent += work


def band_work(size: int, bandwidth: int) -> float:
    """Of a banded Cholesky factorisation, for which LAPACK makes a few calls for each column."""
    return size * (35 + bandwidth * (4 * PASS + BLAS / 2 * bandwidth * (1 - 2 * bandwidth / (3 * size + 3))))


def fill_work(size: int, bandwidth: float, degree: float) -> float:
    """Of a sparse factorisation in a good order, from the narrowest band and the entries in a row.

    A full band costs size·b²/2. A band with few entries is a mesh, whose separators of b unknowns
    are the only dense parts: size·b·degree in a plane, and size·b·(b²/size) in more dimensions.
    """
    return size * bandwidth * min(bandwidth, 2 * degree + bandwidth**2 / max(size, 1)) / 2
