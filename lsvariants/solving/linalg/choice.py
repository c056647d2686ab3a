"""The one place where a linear solver is chosen for the KKT system of a face."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ...arrays import Matrix
from . import dense_kkt, sparse_kkt
from .basis import Basis
from .kkt import Curved, Solver
from .kronecker_kkt import kronecker_solver
from .threads import blas_threads_for
from .work import BLAS, PASS, SVD, Budget

SURPLUS = 50  # rows or unknowns beyond twice the others, from which a smaller system is worth its set-up


def _iterating_is_quicker(curved: Curved, k: int, size: int) -> bool:
    """On k of the columns. A map's `factor_work` is for its shorter side, and goes with the cube of that."""
    iterating = sparse_kkt.USUAL_CG_STEPS * sparse_kkt.iteration_work(sum(D.entries for D, _ in curved), k / size)
    return iterating < sum(min(k / min(D.shape), 1.0) ** 3 * D.factor_work for D, _ in curved)


def kkt_solver(
    curved: Curved, basis: Basis, E: Matrix, budget: Budget, by_svd: Callable[[], Solver] | None = None
) -> Solver:
    """The first line that fits is taken, and its work is paid from the budget.

    no equalities, tasks that share a matrix         factors of one task's size
    E is sparse, no equalities, H nearly diagonal    as if E were dense
    E is sparse, no equalities, H would fill in      conjugate gradients
    E is sparse                                      banded or sparse factors
    `by_svd` is given, after a stall                 singular values
    far more equalities than unknowns                their R factor
    far more unknowns than full rows                 Woodbury's identity
    anything else                                    Cholesky with a Schur complement, or LU
    """
    k, equalities = len(basis.free), E.shape[0]
    if not k + equalities:
        return lambda g, e: (g, e)
    if not (equalities or by_svd) and curved and (by_tasks := kronecker_solver(curved, basis, budget)):
        return by_tasks
    full_rows = dense_kkt.full_rows(curved, basis) if k > SURPLUS else k
    if sparse.issparse(E):
        if equalities or by_svd or full_rows > SURPLUS:
            if not (equalities or by_svd) and _iterating_is_quicker(curved, k, basis.size):
                return sparse_kkt.iterative_solver(curved, basis, budget)
            return sparse_kkt.sparse_solver(curved, basis, E, by_svd is not None, budget)
        E = np.zeros((0, k))
    rows = equalities + full_rows
    solver: Callable[..., Solver]
    if by_svd is not None:
        work, solver = SVD * BLAS * (k + rows) * k * min(k, rows), lambda *_: by_svd()
    elif equalities > 2 * k + SURPLUS:
        work, solver = 4 * BLAS * rows * k * k, dense_kkt.compressed_solver
    elif k > 2 * rows + SURPLUS:
        work, solver = k * rows * (BLAS * rows + 4 * PASS), dense_kkt.low_rank_solver
    else:
        size, products = k + equalities, dense_kkt.product_rows(curved, basis) if k > SURPLUS else 0
        work = size**2 * (BLAS * size / 3 + 2 * PASS) + products * k * (BLAS * k / 2 + 2 * PASS)
        solver = dense_kkt.dense_solver
    budget.spend(work)
    with blas_threads_for(work):
        return solver(curved, basis, E)
