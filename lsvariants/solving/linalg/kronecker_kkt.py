"""The Newton system of tasks that share their matrix, and whose coefficients form groups across the tasks.

With G the Gram matrix of the support, H = (G + Λ) ⊗ I − Σ_j w_j w_jᵀ, where w_j lies in row j of X. By
Woodbury's identity it takes B = (G + Λ)⁻¹ and the capacitance I − B ∘ WWᵀ, each of the support's size.
"""

import numpy as np
from scipy.linalg import lapack

from ...arrays import Array, row_dots
from .basis import Basis
from .factors import cholesky_inverse
from .kkt import Curved, Solver, diagonal_of
from .maps.kronecker import Kronecker
from .work import BLAS, PASS, Budget


def kronecker_solver(curved: Curved, basis: Basis, budget: Budget) -> Solver | None:
    """None if H has another form, or is singular."""
    (D, loss), *others = curved
    if not (isinstance(D, Kronecker) and basis.is_selection and loss.is_uniform and loss.direction is None):
        return None
    if not all(each.is_selection and curvature.fold is None for each, curvature in others):
        return None
    is_free, whole = np.zeros(basis.size, dtype=bool), Basis(np.arange(basis.size), basis.size)
    is_free[basis.free] = True
    support = np.flatnonzero(D.of_x.split(is_free).all(axis=1))
    diagonal = D.of_x.split(sum((diagonal_of(*pair, whole) for pair in others), np.zeros(basis.size)))[support]
    W = _flat_directions(D, others)
    if W is None or len(support) * D.tasks < len(basis.free) or (diagonal != diagonal[:, :1]).any():
        return None
    budget.spend(len(support) ** 2 * (BLAS * len(support) + 8 * PASS))
    G, W = loss.height * D.one.gram(support, D.one.shape[0]), W[support]
    G.reshape(-1)[:: len(G) + 1] += diagonal[:, 0]
    factor, failed = lapack.dpotrf(G.T, lower=True, overwrite_a=True)
    if failed:
        return None
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    B = lower + lower.T
    B.reshape(-1, order="A")[:: len(B) + 1] /= 2
    if (invert := cholesky_inverse(np.eye(len(B)) - B * (W @ W.T), safely=False)) is None:
        return None

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        plain = B @ D.of_x.split(-g)
        return D.of_x.flattened(plain + B @ (invert(row_dots(W, plain))[:, None] * W)), e

    return solve


def _flat_directions(D: Kronecker, others: Curved) -> Array | None:
    """The rows w_j; None unless each group lies in a row of X of its own."""
    directed = [(each, curvature) for each, curvature in others if curvature.direction is not None]
    if not directed:
        return np.zeros((D.one.shape[1], D.tasks))
    (selection, curvature), *more = directed
    if more or curvature.groups is None or curvature.rows < selection.shape[0] or not selection.is_one_to_one:
        return None
    rows = selection.columns // D.tasks if D.of_x.interleave else selection.columns % D.one.shape[1]
    firsts = rows[curvature.groups.starts]
    if (rows != firsts[curvature.groups.labels]).any() or np.bincount(firsts).max() > 1:
        return None
    return D.of_x.split(selection.adjoint(np.sqrt(curvature.height) * curvature.direction))
