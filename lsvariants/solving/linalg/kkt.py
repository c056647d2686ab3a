"""Solve  H·p + Eᵀλ = −g,  E·p = e,  the equality-constrained least-squares problem of one face.

H may be singular and the rows of E dependent. A slight regularisation then turns the answer into
a very long step along the direction in which the face has no optimum, which the caller cuts short
at the first kink; and where the step is merely not unique, into the shortest one.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from ...arrays import EPS, Array, Matrix
from ...functions.curvature import Curvature
from .basis import Basis, RunBasis
from .factors import dense_inverse, sparse_inverse
from .maps import Dense, Map, Selection

REGULARISATION = 1e-11
SAFE_PIVOT = 1e-8  # above this a system needs no regularisation

Curved: TypeAlias = list[tuple[Map, Curvature]]
Solver: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]


def _refined(apply: Callable[[Array], Array], invert: Callable[[Array], Array], right: Array, times: int = 1) -> Array:
    """Solve with a regularised inverse, and take the regularisation back out."""
    solution = invert(right)
    for _ in range(times):
        solution += invert(right - apply(solution))
    return solution


def is_diagonal(D: Map, curvature: Curvature, basis: Basis) -> bool:
    if not isinstance(D, Selection) or curvature.fold is not None:
        return False
    return type(basis) is Basis or isinstance(basis, RunBasis) and curvature.groups is None


def _diagonal_parts(D: Map, curvature: Curvature, basis: Basis) -> tuple[Array, Array | None]:
    """The diagonal Λ and the rows W with DᵀHD = Λ − WᵀW, for a selection D."""
    assert isinstance(D, Selection)
    columns, values = D.columns[: curvature.rows], D.values[: curvature.rows]
    diagonal = basis.diagonal(np.bincount(columns, curvature.height * values**2, basis.size))
    if curvature.direction is None:
        return diagonal, None
    along = np.sqrt(curvature.height) * curvature.direction
    if curvature.groups is None:
        return diagonal, basis.adjoint(D, np.append(along, np.zeros(D.shape[0] - curvature.rows)))[None]
    entries, position = along * values, np.full(basis.size, -1)
    position[basis.free] = np.arange(len(basis.free))
    rows = ((entries != 0) & (position[columns] >= 0)).nonzero()[0]
    labels = curvature.groups.labels[rows]
    ranks = np.cumsum(np.diff(labels, prepend=-1) > 0)
    W = np.zeros((ranks[-1] if rows.size else 0, len(basis.free)))
    W[ranks - 1, position[columns[rows]]] = entries[rows]
    return diagonal, W


def _hessian(curved: Curved, basis: Basis) -> Array:
    k, H = len(basis.free), None
    diagonal, flat = np.zeros(k), []
    for D, curvature in curved:
        if is_diagonal(D, curvature, basis):
            entries, W = _diagonal_parts(D, curvature, basis)
            diagonal += entries
            flat += [] if W is None else [W]
            continue
        if isinstance(D, Dense) and type(basis) is Basis and curvature.is_uniform:
            part = D.gram(basis.free, curvature.rows)
            if curvature.direction is not None:
                along = basis.adjoint(D, np.append(curvature.direction, np.zeros(D.shape[0] - curvature.rows)))
                part -= along[:, None] * along
            if curvature.height != 1:
                part *= curvature.height
        else:
            L = curvature.root(basis.matrix(D))
            part = L.T @ L
        H = part if H is None else np.add(H, part, out=H)
    H = np.zeros((k, k)) if H is None else H
    H.reshape(-1)[:: k + 1] += diagonal
    for W in flat:
        if len(W) < 50:
            H -= W.T @ W
        else:  # many small groups
            rows = sparse.csr_array(W)
            blocks = (rows.T @ rows).tocoo()
            H[blocks.row, blocks.col] -= blocks.data
    return H


def dense_solver(curved: Curved, basis: Basis, E: Array) -> Solver:
    k = len(basis.free)
    if len(E) > 2 * k + 50:
        return _compressed_solver(curved, basis, E)
    full_rows = len(E) + sum(curvature.rows for D, curvature in curved if not is_diagonal(D, curvature, basis))
    groups = sum(k * len(c.groups.sizes) // c.rows for _, c in curved if c.groups)  # each active one is a row too
    if k > 2 * (full_rows + groups) + 50:
        return _low_rank_solver(curved, basis, E)
    H = _hessian(curved, basis)
    if not len(E):
        factor, failed = lapack.dpotrf(H.T, lower=True, clean=False)
        if not failed and (np.square(factor.diagonal()) > SAFE_PIVOT * np.maximum(H.diagonal(), 1.0)).all():
            return lambda g, e: (lapack.dpotrs(factor, -g, lower=True)[0], e)
    sizes = np.maximum(H.diagonal(), 1.0)
    units = 1 / np.sqrt(sizes)
    lengths = np.sqrt(np.square(E) @ np.square(units))
    units = np.concatenate([units, 1 / np.where(lengths > 0, lengths, 1.0)])
    K = np.zeros((len(units), len(units)))
    K[:k, :k], K[k:, :k], K[:k, k:] = H, E, E.T
    K *= units
    K *= units[:, None]
    shifted = K.copy()
    diagonal = shifted.reshape(-1)[:: len(K) + 1]
    diagonal[:k] += REGULARISATION
    diagonal[k:] -= REGULARISATION
    invert = dense_inverse(shifted)

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        solution = units * _refined(K.dot, invert, units * np.concatenate([-g, e]))
        return solution[:k], solution[k:]

    return solve


def _compressed_solver(curved: Curved, basis: Basis, E: Array) -> Solver:
    """For many more pins than unknowns, as at an exact fit: only their R factor can be met."""
    lengths = np.where(E.any(axis=1), np.linalg.norm(E, axis=1), 1.0)
    Q, R = np.linalg.qr(E / lengths[:, None])
    solve_square = dense_solver(curved, basis, R) if len(R) else lambda g, e: (g, e)

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        e = e / lengths
        p, multipliers = solve_square(g, e @ Q)
        unmet = e - Q @ (e @ Q)
        unmet -= Q @ (unmet @ Q)
        return p, (Q @ multipliers - unmet / REGULARISATION) / lengths

    return solve


def _low_rank_solver(curved: Curved, basis: Basis, E: Array) -> Solver:
    """For many unknowns and few full rows U: eliminate p from [[Λ, Uᵀ], [U, −C]] (Woodbury).

    C is 1 for a row that adds its square to H, −1 for one that subtracts it, and 0 for a pin.
    """
    k = len(basis.free)
    diagonal, stack = np.zeros(k), [(E, 0.0)]
    for D, curvature in curved:
        if is_diagonal(D, curvature, basis):
            entries, W = _diagonal_parts(D, curvature, basis)
            diagonal += entries
            stack += [] if W is None else [(W, -1.0)]
        else:
            stack.append((curvature.root(basis.matrix(D)), 1.0))
    U, C = (
        np.vstack([rows for rows, _ in stack]),
        np.concatenate([np.full(len(rows), sign) for rows, sign in stack]),
    )
    inverse = 1 / np.where(diagonal > 0, diagonal * (1 + REGULARISATION), REGULARISATION)
    if not len(U):
        return lambda g, e: (_refined(diagonal.__mul__, inverse.__mul__, -g), e)
    rooted = U * np.sqrt(inverse)
    capacitance = rooted @ rooted.T
    sizes = np.where(capacitance.diagonal() > 0, np.minimum(capacitance.diagonal(), 1.0), 1.0)
    capacitance.reshape(-1)[:: len(U) + 1] += C + (C == 0) * np.maximum(
        REGULARISATION * sizes, 10 * EPS * capacitance.diagonal()
    )
    invert_small = dense_inverse(capacitance)

    def apply(v: Array) -> Array:
        return np.concatenate([diagonal * v[:k] + v[k:] @ U, U @ v[:k] - C * v[k:]])

    def invert(right: Array) -> Array:
        lower = invert_small(U @ (inverse * right[:k]) - right[k:])
        return np.concatenate([inverse * (right[:k] - lower @ U), lower])

    return _augmented(apply, invert, k, k + len(U), refinements=1)


def _augmented(
    apply: Callable[[Array], Array], invert: Callable[[Array], Array], k: int, size: int, refinements: int
) -> Solver:
    """A solver from a system whose unknowns are p, then λ, then any others."""

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        solution = _refined(apply, invert, np.concatenate([-g, e, np.zeros(size - k - len(e))]), refinements)
        return solution[:k], solution[k : k + len(e)]

    return solve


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
    # Pins that end in different columns are independent, and a long stretch of them is too
    # ill-conditioned to bear any regularisation.
    last = E.sorted_indices().indices[E.indptr[1:] - 1] if np.diff(E.indptr).all() else [0, 0]
    independent = np.bincount(last).max(initial=0) <= 1
    definite = bool((H.diagonal() > 0).all() and (C >= 0).all() and not careful and (not independent or not E.shape[0]))
    slight = 1e-15 if careful else REGULARISATION
    on_equalities = 0.0 if independent else 1e-9 if definite else slight
    shifted = K + sparse.diags_array(np.append(slight * np.maximum(H.diagonal(), 1.0), -on_equalities * (C == 0)))
    invert = sparse_inverse(shifted.tocsc(), definite)
    return _augmented(K.dot, invert, k, K.shape[0], refinements=2)
