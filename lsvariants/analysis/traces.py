"""trace((G + P)⁻¹G), for the curvature G of a loss and P of all else, at about the cost of one factorisation."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from ..arrays import Array, Matrix, stacked_rows
from ..solving.linalg.sparse_kkt import are_independent
from .subspaces import NEGLIGIBLE

WELL_CONDITIONED = 1e-9  # the least reciprocal condition number at which normal equations keep six digits
STEP = 1e-20  # imaginary, so nothing cancels however small it is
WIDEST_BAND = 32  # on each side of the diagonal
LONGEST_ROW = 100  # entries, in a row that is squared
SHIFT = 1e-10  # of the diagonal, far above the rounding that is all a singular direction has for a pivot
FILLED = 0.005  # a matrix with this share of entries has nearly dense factors


def dense_trace(G: Array, P: Array) -> float | None:
    """By Cholesky's factors; None where they would be too inexact."""
    H = G + P
    if not (H.diagonal() > NEGLIGIBLE**2).all():
        return None
    units = np.outer(root := H.diagonal() ** -0.5, root)
    H *= units
    factor, failed = lapack.dpotrf(H.T, lower=True)
    if failed or lapack.dpocon(factor, np.abs(H).sum(axis=0).max(), uplo="L")[0] < WELL_CONDITIONED:
        return None
    if not P.any():
        return float(len(H))
    products = lapack.dpotri(factor, lower=True, overwrite_c=True)[0] * (G * units).T  # below the diagonal
    return float(2 * products.sum() - products.trace())


def sparse_trace(parts: list[tuple[Matrix, Matrix]], E: Matrix) -> float:
    """On E·dx = 0, where each curvature is LᵀL − WᵀW for a pair in `parts`, the loss's first.

    The trace is the derivative of log det(t·G + P) at t = 1. With t = 1 + i·STEP, that is the sum
    of Im/Re over the pivots of one factorisation, divided by STEP: exact, and as sparse as a solve.
    """
    if not (size := E.shape[1]):
        return 0.0
    diagonal, groups = np.zeros(size, dtype=complex), []
    for k, pair in enumerate(parts):
        for U, sign in zip(pair, (1.0, -1.0), strict=True):
            root = 1.0 if k else np.sqrt(1 + 1j * STEP)
            if (counts := np.diff(U.indptr)).max(initial=0) > 1:
                groups.append((root * (U if counts.all() else U[counts > 0]), sign))
            else:
                diagonal += sign * root**2 * np.bincount(U.indices, U.data**2, size)
    diagonal += NEGLIGIBLE * (diagonal.real <= 0)  # so that a direction without curvature counts 0
    pivots = _band_pivots(diagonal, *_border(groups, E)) if groups or E.shape[0] else diagonal
    if pivots is None:
        # Off a band, short rows are cheaper squared. Along one, that would double the digits that are lost.
        H = sum((sign * (U.T @ U) for U, sign in groups if _is_short(U)), sparse.diags_array(diagonal))
        U, corner = _border([(U, sign) for U, sign in groups if not _is_short(U)], E)
        if not len(corner) and H.nnz > FILLED * size**2:
            G, *rest = ((L.T @ L - W.T @ W).toarray() for L, W in parts)
            if (found := dense_trace(G, sum(rest, np.zeros_like(G)))) is not None:
                return found
        K = sparse.block_array([[H, U.T], [U, sparse.diags_array(corner)]], format="csc")
        K += sparse.diags_array(np.append(SHIFT * H.diagonal().real, 0 * corner))
        pivots = splu(K, "MMD_AT_PLUS_A", diag_pivot_thresh=1e-3, options={"SymmetricMode": True}).U.diagonal()
    return float(np.sum(pivots.imag / pivots.real) / STEP)


def _is_short(U: Matrix) -> bool:
    """Whether UᵀU is about as sparse as U."""
    return bool(np.square(np.diff(U.indptr), dtype=float).sum() <= LONGEST_ROW * U.nnz)


def _border(groups: list[tuple[Matrix, float]], E: Matrix) -> tuple[Matrix, Array]:
    """U and the corner C of [[H, Uᵀ], [U, C]], which adds sign·UᵀU to H for each group and imposes E."""
    slack = np.full(E.shape[0], 0.0 if are_independent(E) else -NEGLIGIBLE)  # an implied equality has no pivot
    corner = np.concatenate([*(np.full(U.shape[0], -sign) for U, sign in groups), slack])
    return stacked_rows([*(U for U, _ in groups), E], E.shape[1]), corner


def _band_pivots(diagonal: Array, U: Matrix, corner: Array) -> Array | None:
    """Those of [[diagonal, Uᵀ], [U, corner]], with each row of U placed amid its columns; None if that is no band."""
    size, counts = len(diagonal), np.diff(U.indptr)
    middles = np.add.reduceat(U.indices, U.indptr[:-1], dtype=float) / counts
    place = np.empty(size + len(corner), dtype=np.intp)
    place[np.argsort(np.append(np.arange(size), middles), kind="stable")] = np.arange(len(place))
    rows, columns = np.repeat(place[size:], counts), place[U.indices]
    if (width := int(np.abs(rows - columns).max())) > WIDEST_BAND:
        return None
    band = np.zeros((3 * width + 1, len(place)), dtype=complex, order="F")
    band[2 * width, place] = np.append(diagonal, corner)
    band[2 * width + rows - columns, columns] = band[2 * width + columns - rows, rows] = U.data
    factors, _, is_singular = lapack.zgbtrf(band, width, width, overwrite_ab=True)
    return None if is_singular else factors[2 * width]
