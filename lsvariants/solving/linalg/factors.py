"""Factorise a square matrix in the way that suits its pattern."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from ...arrays import Array, Matrix, largest

WIDEST_BAND = 16  # on each side of the diagonal
SAFE_PIVOT = 1e-8  # √EPS: above this a Cholesky factor keeps half its digits, and needs no regularisation


def cholesky_inverse(matrix: Array) -> Callable[[Array], Array] | None:
    """For a symmetric matrix; None unless it is safely positive definite."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
    if failed or not (np.square(factor.diagonal()) > SAFE_PIVOT * np.maximum(matrix.diagonal(), 1.0)).all():
        return None
    return lambda right: lapack.dpotrs(factor, right, lower=True)[0]


def is_definite(matrix: Matrix) -> bool:
    """Whether a Gram matrix is safely so. A sparse one is tried on a random vector, which a singular one would lose."""
    if not sparse.issparse(matrix):
        return cholesky_inverse(matrix) is not None
    probe = np.random.default_rng(0).standard_normal(matrix.shape[0])
    shifted = sparse.csc_array(matrix + SAFE_PIVOT**1.5 * sparse.eye_array(len(probe)))
    return largest(sparse_inverse(shifted, definite=True)(matrix @ probe) - probe) < SAFE_PIVOT**0.5


def dense_inverse(matrix: Array) -> Callable[[Array], Array]:
    """For a symmetric matrix, which is overwritten."""
    factors, order, _ = lapack.dgetrf(matrix.T, overwrite_a=True)
    return lambda right: lapack.dgetrs(factors, order, right)[0]


class Band:
    """The LU factors of a matrix whose entries lie at these depths below the diagonal of these columns."""

    def __init__(self, depths: Array, columns: Array, values: Array, size: int) -> None:
        self._below, self._above = depths.max(initial=0), -depths.min(initial=0)
        band = np.zeros((2 * self._below + self._above + 1, size), order="F")
        band[self._below + self._above + depths, columns] = values
        self._factors, self._order, singular = lapack.dgbtrf(band, self._below, self._above, overwrite_ab=True)
        self.is_singular = bool(singular)

    def solve(self, right: Array, transposed: bool = False) -> Array:
        return lapack.dgbtrs(self._factors, self._below, self._above, right, self._order, trans=transposed)[0]


def sparse_inverse(matrix: Matrix, definite: bool) -> Callable[[Array], Array]:
    """For a symmetric matrix in compressed columns. A quasi-`definite` one needs no pivoting."""
    size = matrix.shape[0]
    if size <= 6000 and matrix.nnz > 20 * size:  # the factors would fill in anyway
        return dense_inverse(matrix.toarray())
    order, place = reverse_cuthill_mckee(matrix, symmetric_mode=True), np.empty(size, dtype=np.intp)
    place[order] = np.arange(size)
    columns = np.repeat(place, np.diff(matrix.indptr))
    depths = place[matrix.indices] - columns
    if depths.max(initial=0) <= WIDEST_BAND:  # as along a signal
        band = Band(depths, columns, matrix.data, size)
        return lambda right: band.solve(right[order])[place]
    if definite:
        return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    return splu(matrix).solve
