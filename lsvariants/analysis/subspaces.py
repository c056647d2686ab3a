"""The directions that a set of rows leaves free, in a scaled problem whose numbers are near 1."""

import numpy as np
from scipy import linalg, sparse

from .. import inputs
from ..arrays import Array, Matrix, picked
from ..solving.active_set.regions import regions_of

NEGLIGIBLE = 1e-11


def significant(rows: sparse.csr_array) -> Array:
    """The rows that are more than rounding errors."""
    return np.flatnonzero(rows.power(2).sum(axis=1) > NEGLIGIBLE**2)


def dense(matrix: Matrix) -> Array:
    if not sparse.issparse(matrix):
        return matrix
    inputs.refuse_huge(1, 8 * matrix.shape[0] * matrix.shape[1], "this analysis")  # an SVD needs several copies
    return matrix.toarray()


def r_factor(M: Array) -> Array:
    """R of M = QR, or of each matrix in a stack."""
    return np.asarray(np.linalg.qr(M, mode="r"))


def dense_null_space(M: Array) -> Array:
    inputs.refuse_huge(1, 4 * M.shape[1] ** 2, "this analysis")
    _, values, Vt = linalg.svd(M, full_matrices=len(M) < M.shape[1], lapack_driver="gesvd")
    return Vt[np.count_nonzero(values > NEGLIGIBLE * values.max(initial=1.0)) :].T


def null_space(rows: sparse.csr_array, units: Array) -> Matrix:
    """An orthonormal basis of rows @ dx = 0, sparse if the rows only fix entries or fuse pairs of them."""
    basis, rest = fused(rows, units)
    return basis @ dense_null_space(dense(rest)) if rest.nnz else basis


def fused(rows: sparse.csr_array, units: Array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """A basis of what the rows that fix an entry or fuse a pair (of any graph) leave free, and the other rows in it."""
    rows = rows[significant(rows)]
    rows.eliminate_zeros()
    size, counts = len(units), np.diff(rows.indptr)
    pairs = np.flatnonzero(counts == 2)
    ends = rows.indices[rows.indptr[pairs, None] + [0, 1]]
    in_user_units = rows.data[rows.indptr[pairs, None] + [0, 1]] / units[ends]
    fuses = in_user_units[:, 0] == -in_user_units[:, 1]
    count, run = regions_of(size, [ends[fuses]])
    free = np.setdiff1d(np.arange(count), run[rows.indices[rows.indptr[:-1][counts == 1]]])
    entries = units.min() / units
    basis = picked(run, count, entries / np.sqrt(np.bincount(run, entries**2))[run])[:, free]
    return basis, rows[np.setdiff1d(np.flatnonzero(counts > 1), pairs[fuses])] @ basis
