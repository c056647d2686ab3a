"""Sparse factorisations of the KKT system, and conjugate gradients where those would fill in."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ...arrays import Matrix
from .basis import Basis
from .factors import sparse_inverse
from .kkt import REGULARISATION, Curved, Solver, augmented


def iterative_solver(curved: Curved, basis: Basis) -> Solver:
    """Conjugate gradients, for a face with no equations. Further Newton steps mend what is left."""
    k = len(basis.free)
    parts = [curvature.sparse_parts(basis.sparse(D.matrix)) for D, curvature in curved]
    L, W = (sparse.vstack(matrices, format="csr") for matrices in zip(*parts, strict=True))
    L, sizes = L[np.diff(L.indptr) > 0], np.maximum(L.power(2).sum(axis=0), REGULARISATION)
    Lt, Wt = L.T.tocsr(), W.T.tocsr()
    H = LinearOperator((k, k), lambda p: Lt @ (L @ p) - Wt @ (W @ p) + 1e-14 * sizes * p, dtype=float)
    return lambda g, e: (cg(H, -g, rtol=1e-9, maxiter=1000, M=sparse.diags_array(1 / sizes))[0], e)


def sparse_solver(curved: Curved, basis: Basis, E: Matrix, careful: bool) -> Solver:
    k = len(basis.free)
    H, stack = sparse.csr_array((k, k)), [(E, 0.0)]
    for D, curvature in curved:
        L, W = curvature.sparse_parts(basis.sparse(D.matrix))
        counts = np.diff(L.indptr).astype(float)
        if counts @ counts <= 30 * L.nnz or k <= 2000:  # LᵀL stays sparse, or is small
            H = H + L.T @ L
        else:
            stack.append((L[counts > 0], 1.0))
        stack.append((W[np.diff(W.indptr) > 0], -1.0))
    U = sparse.vstack([rows for rows, _ in stack], format="csr")
    C = np.concatenate([np.full(rows.shape[0], sign) for rows, sign in stack])
    K = sparse.block_array([[H, U.T], [U, sparse.diags_array(-C)]], format="csc")
    # Equalities that end in different columns are independent, and a long stretch of them is too
    # ill-conditioned to bear any regularisation.
    last = E.sorted_indices().indices[E.indptr[1:] - 1] if np.diff(E.indptr).all() else [0, 0]
    independent = np.bincount(last).max(initial=0) <= 1
    definite = bool((H.diagonal() > 0).all() and (C >= 0).all() and not careful and (not independent or not E.shape[0]))
    slight = 1e-15 if careful else REGULARISATION
    on_equalities = 0.0 if independent else 1e-9 if definite else slight
    shifted = K + sparse.diags_array(np.append(slight * np.maximum(H.diagonal(), 1.0), -on_equalities * (C == 0)))
    invert = sparse_inverse(shifted.tocsc(), definite)
    return augmented(K.dot, invert, k, K.shape[0], refinements=2)
