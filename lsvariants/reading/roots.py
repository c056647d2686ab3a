"""A factor F with FᴴF = P for the matrix of a quadratic form, as sparse as P allows."""

from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from ..arrays import Array, Matrix
from .forms import DENSE_SHARE, NoRule

SAFE_PIVOT = 1e-8  # beside a unit diagonal; with a smaller one the rank is in doubt, and only pivoting can tell
LARGEST_DENSE = 4000  # rows of a singular block that is factorised dense


def root_of(P: Matrix) -> Matrix:
    """It has a row for each unit of rank. The diagonal is scaled to 1 first, so that the rank is free of units."""
    scales = np.sqrt(np.abs(P.diagonal()))
    if not sparse.issparse(P) and np.count_nonzero(P) > DENSE_SHARE * P.size:
        units = np.where(scales > 0, scales, 1.0)
        return _pivoted_cholesky(P / units / units[:, None]) * scales
    used = np.flatnonzero(scales)
    inverse = sparse.diags_array(1 / scales[used])
    unit = sparse.csr_array(inverse @ sparse.csr_array(P)[used][:, used] @ inverse)
    unit.eliminate_zeros()
    back = sparse.csr_array((scales[used], (np.arange(len(used)), used)), shape=(len(used), len(scales)))
    return back if unit.nnz == len(used) else sparse.csr_array(_sparse_root(unit) @ back)


def _sparse_root(P: Matrix) -> Matrix:
    """An LU factorisation that keeps to the diagonal is LDLᴴ. A singular matrix is taken block by block."""
    with suppress(RuntimeError):  # exactly singular
        lu = splu(P.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        if (pivots := lu.U.diagonal().real).min() > SAFE_PIVOT and (lu.perm_r == lu.perm_c).all():
            return sparse.csr_array(sparse.diags_array(pivots**-0.5) @ lu.U)[:, lu.perm_c]
    labels = connected_components(abs(P), directed=False)[1]
    sizes, order = np.bincount(labels), np.argsort(labels, kind="stable")
    if sizes.max() > LARGEST_DENSE:
        raise NoRule
    blocks = [
        _pivoted_cholesky(P[block][:, block].toarray()) if len(block) > 1 else np.ones((1, 1))
        for block in np.split(order, np.cumsum(sizes)[:-1])
    ]
    return sparse.csr_array(sparse.block_diag(list(map(sparse.csr_array, blocks))))[:, np.argsort(order)]


def _pivoted_cholesky(P: Array) -> Array:
    R, pivots, rank, _ = get_lapack_funcs("pstrf", (P,))(P)
    return np.triu(R[:rank])[:, np.argsort(pivots)]
