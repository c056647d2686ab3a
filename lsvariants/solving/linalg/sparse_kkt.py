"""Sparse factorisations of the KKT system, and conjugate gradients where those would fill in."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ...arrays import EPS, Array, Matrix, stacked_rows
from ...functions.curvature import Curvature
from .basis import Basis
from .factors import Definiteness, pattern_of
from .kkt import REGULARISATION, Curved, Solver, augmented, diagonal_of, is_diagonal
from .maps import Map
from .maps.base import short_rows
from .work import ASSEMBLY, PASS, SPARSE_CALLS, Budget

CG_TOLERANCE, CG_STEPS, CG_CALLS = 1e-9, 1000, 3e4  # further Newton steps mend what is left
USUAL_CG_STEPS = 100
HEAVY = 1e8  # a greater curvature would round that of the loss away if they were summed, as in a long smoother
QUASI_DEFINITE = 1e-9  # the least regularisation of dependent equalities under which LDLᵀ needs no pivoting


def iteration_work(entries: float, share: float = 1.0) -> float:
    """Of one step of conjugate gradients on this share of the columns."""
    return CG_CALLS + 2 * PASS * share * entries


def iterative_solver(curved: Curved, basis: Basis, budget: Budget) -> Solver:
    """Conjugate gradients, for a face with no equalities."""
    k, entries = len(basis.free), sum(D.entries for D, _ in curved)
    work = iteration_work(entries, k / basis.size)
    budget.spend(SPARSE_CALLS + 2 * PASS * entries)
    parts = [curvature.sparse_parts(basis.sparse(D.matrix)) for D, curvature in curved]
    L, W = (sparse.vstack(matrices, format="csr") for matrices in zip(*parts, strict=True))
    L, sizes = L[np.diff(L.indptr) > 0], np.maximum(L.power(2).sum(axis=0), REGULARISATION)
    Lt, Wt = L.T.tocsr(), W.T.tocsr()

    def times(p: Array) -> Array:
        budget.spend(work)
        return Lt @ (L @ p) - Wt @ (W @ p) + 50 * EPS * sizes * p

    H, M = LinearOperator((k, k), times, dtype=float), sparse.diags_array(1 / sizes)
    return lambda g, e: (cg(H, -g, rtol=CG_TOLERANCE, maxiter=CG_STEPS, M=M)[0], e)


def sparse_hessian(curved: Curved, basis: Basis) -> tuple[Matrix, list[tuple[Matrix, float]]]:
    """H, but for the long rows and the heavy ones. Those come with the sign with which they add their squares."""
    diagonal, squares, long = np.zeros(len(basis.free)), [], []
    for D, curvature in curved:
        if curvature.direction is None and is_diagonal(D, curvature, basis):
            diagonal += diagonal_of(D, curvature, basis)
        elif _is_heavy(D, curvature):
            long.append((curvature.sparse_parts(basis.sparse(D.matrix))[0], 1.0))
        elif curvature.is_uniform and curvature.direction is None and basis.is_selection and D.has_sparse_gram:
            squares.append(curvature.height * D.gram(basis.free, curvature.rows))
        else:
            for rows, sign in zip(curvature.sparse_parts(basis.sparse(D.matrix)), (1.0, -1.0), strict=True):
                if rows.nnz and not (is_short := short_rows(rows)).all():
                    long.append((rows[~is_short], sign))
                    rows = rows[is_short]
                if rows.nnz:
                    squares.append(sign * (rows.T @ rows))
    return sum(squares, sparse.diags_array(diagonal, format="csr")), long


def _is_heavy(D: Map, curvature: Curvature) -> bool:
    return D.is_stencil and curvature.direction is None and np.max(curvature.height) > HEAVY


def sparse_solver(curved: Curved, basis: Basis, E: Matrix, careful: bool, budget: Budget) -> Solver:
    """Factorise [[H, Uᵀ], [U, −C]], with the equalities and the long rows in U, and C as for Woodbury's identity."""
    budget.spend(SPARSE_CALLS * (1 + (E.shape[0] > 0)))
    k, (H, long) = len(basis.free), sparse_hessian(curved, basis)
    C = np.concatenate([np.zeros(E.shape[0]), *(np.full(rows.shape[0], sign) for rows, sign in long)])
    K, diagonal = H, H.diagonal()
    if len(C):
        U = stacked_rows([E, *(rows for rows, _ in long)], k)
        K = sparse.block_array([[H, U.T], [U, sparse.diags_array(-C)]], format="csr")
    slight = 4 * EPS if careful else REGULARISATION
    if not len(C):
        definiteness, on_equalities = Definiteness.POSITIVE, 0.0
    elif E.shape[0] and are_independent(E):  # and a long stretch of them is too ill-conditioned to bear regularisation
        definiteness, on_equalities = Definiteness.NONE, 0.0
    elif (diagonal > 0).all() and (C >= 0).all() and not careful:
        definiteness, on_equalities = Definiteness.QUASI, QUASI_DEFINITE
    else:
        definiteness, on_equalities = Definiteness.NONE, slight
    shift = np.append(slight * np.maximum(diagonal, 1.0), -on_equalities * (C == 0))
    pattern, values = pattern_of(K + sparse.diags_array(shift, format="csr"), definiteness)
    budget.spend(ASSEMBLY * K.nnz + pattern.work)
    return augmented(K.dot, pattern.inverse(values), k, K.shape[0], refinements=2)


def are_independent(E: Matrix) -> bool:
    """True of rows that end in different columns."""
    if not np.diff(E.indptr).all():
        return False
    return bool(np.bincount(E.sorted_indices().indices[E.indptr[1:] - 1]).max(initial=0) <= 1)
