"""Dense factorisations of the KKT system."""

import numpy as np
from scipy import sparse

from ...arrays import EPS, Array, padded
from ...functions.curvature import Curvature
from .basis import SMALL_PRODUCT, Basis
from .factors import cholesky_inverse, dense_inverse
from .kkt import REGULARISATION, Curved, Solver, augmented, diagonal_of, is_diagonal, refined
from .maps import Dense, Map

SMALL_GRAM = 300  # columns of a sparse matrix, up to which its Gram matrix is kept dense
FEW_EQUALITIES = 4  # up to which their Schur complement is quicker than LU, and as accurate
MANY_GROUPS = 50  # from which their rank-one terms are summed as a sparse product


def full_rows(curved: Curved, basis: Basis) -> int:
    """About how many rows H has beside its diagonal. Each nonzero group is one too."""
    groups = sum(len(basis.free) * len(c.groups.sizes) // c.rows for _, c in curved if c.groups)
    return groups + sum(curvature.rows for D, curvature in curved if not is_diagonal(D, curvature, basis))


def _keeps_gram(D: Map, curvature: Curvature, basis: Basis) -> bool:
    return basis.is_selection and curvature.is_uniform and (D.is_dense or D.shape[1] > SMALL_GRAM and D.has_sparse_gram)


def product_rows(curved: Curved, basis: Basis) -> int:
    """The rows of dense matrices whose squares must be summed anew."""
    return sum(c.rows for D, c in curved if D.is_dense and not _keeps_gram(D, c, basis))


def _diagonal_parts(D: Map, curvature: Curvature, basis: Basis) -> tuple[Array, Array | None]:
    """The diagonal Λ and the rows W with DᵀHD = Λ − WᵀW, for a selection D."""
    columns, values = D.columns[: curvature.rows], D.values[: curvature.rows]
    diagonal = diagonal_of(D, curvature, basis)
    if curvature.direction is None:
        return diagonal, None
    along = np.sqrt(curvature.height) * curvature.direction
    if curvature.groups is None:
        return diagonal, basis.adjoint(D, padded(along, D.shape[0]))[None]
    entries, position = along * values, np.full(basis.size, -1)
    position[basis.free] = np.arange(len(basis.free))
    rows = ((entries != 0) & (position[columns] >= 0)).nonzero()[0]
    labels = curvature.groups.labels[rows]
    ranks = (np.bincount(labels) > 0).cumsum()[labels]
    W = np.zeros((ranks[-1] if rows.size else 0, len(basis.free)))
    W[ranks - 1, position[columns[rows]]] = entries[rows]
    return diagonal, W


def _dense_gram(D: Map, columns: Array, rows: int) -> Array:
    return D.gram(columns, rows).toarray(order="C")


def _hessian(curved: Curved, basis: Basis) -> Array:
    k, H = len(basis.free), None
    diagonal, flat = np.zeros(k), []
    for D, curvature in curved:
        if is_diagonal(D, curvature, basis):
            entries, W = _diagonal_parts(D, curvature, basis)
            diagonal += entries
            flat += [] if W is None else [W]
            continue
        is_plain = curvature.is_uniform and curvature.direction is None and curvature.rows == D.shape[0]
        if is_plain and not D.is_dense and D.shape[1] <= SMALL_GRAM:
            part = np.multiply(curvature.height, basis.matrix(Dense(basis.matrix(Dense(D.dense_gram)).T)), order="C")
        elif _keeps_gram(D, curvature, basis):
            part = D.gram(basis.free, curvature.rows) if D.is_dense else _dense_gram(D, basis.free, curvature.rows)
            if curvature.direction is not None:
                along = basis.adjoint(D, padded(curvature.direction, D.shape[0]))
                part -= along[:, None] * along
            if curvature.height != 1:
                part *= curvature.height
        elif not D.is_dense and basis.is_disjoint and D.shape[0] * k > SMALL_PRODUCT:
            L, W = curvature.sparse_parts(basis.sparse(D.matrix))
            part = (L.T @ L - W.T @ W).toarray(order="C")
        else:
            part = curvature.gram(basis.matrix(D))
        H = part if H is None else np.add(H, part, out=H)
    H = np.zeros((k, k)) if H is None else H
    H.reshape(-1)[:: k + 1] += diagonal
    for W in flat:
        if len(W) < MANY_GROUPS:
            H -= W.T @ W
        else:
            rows = sparse.csr_array(W)
            blocks = (rows.T @ rows).tocoo()
            H[blocks.row, blocks.col] -= blocks.data
    return H


def _by_schur_complement(H: Array, E: Array) -> Solver | None:
    """The multipliers first, from E·H⁻¹·Eᵀ. None unless that and H are safely definite."""
    if (invert := cholesky_inverse(H)) is None or not len(E):
        return invert and (lambda g, e: (invert(-g), e))
    responses = invert(E.T)
    if (invert_schur := cholesky_inverse(E.dot(responses))) is None:
        return None

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        multipliers = invert_schur(-e - g.dot(responses))
        return invert(-g - multipliers.dot(E)), multipliers

    return solve


def dense_solver(curved: Curved, basis: Basis, E: Array) -> Solver:
    """Cholesky if H is safely definite and there are few equalities, and else LU of the equilibrated system."""
    k, H = len(basis.free), _hessian(curved, basis)
    if len(E) <= min(FEW_EQUALITIES, k // 2) and (solver := _by_schur_complement(H, E)):
        return solver
    squares = 1 / np.maximum(H.diagonal(), 1.0)
    lengths = np.square(E).dot(squares)
    squares = np.concatenate([squares, 1 / (lengths + (lengths == 0))])
    units, K = np.sqrt(squares), np.zeros((len(squares), len(squares)))
    K[:k, :k], K[k:, :k], K[:k, k:] = H, E, E.T
    shifted = K * units  # pivoting pays no heed to the scales of the other side
    squares[k:] *= -1
    shifted.reshape(-1)[:: len(K) + 1] += REGULARISATION * units / squares
    invert_scaled = dense_inverse(shifted)
    return augmented(K.dot, lambda right: invert_scaled(units * right), k, len(K), refinements=1)


def compressed_solver(curved: Curved, basis: Basis, E: Array) -> Solver:
    """For many more equalities than unknowns, as at an exact fit: only their R factor can be met."""
    Q, R = np.linalg.qr(E)
    solve_square = dense_solver(curved, basis, R) if len(R) else lambda g, e: (g, e)

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        p, multipliers = solve_square(g, e @ Q)
        unmet = e - Q @ (e @ Q)
        unmet -= Q @ (unmet @ Q)
        return p, Q @ multipliers - unmet / REGULARISATION

    return solve


def low_rank_solver(curved: Curved, basis: Basis, E: Array) -> Solver:
    """For many unknowns and few full rows U: eliminate p from [[Λ, Uᵀ], [U, −C]] (Woodbury).

    C is 1 for a row that adds its square to H, −1 for one that subtracts it, and 0 for an equality.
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
        return lambda g, e: (refined(diagonal.__mul__, inverse.__mul__, -g), e)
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

    return augmented(apply, invert, k, k + len(U), refinements=1)
