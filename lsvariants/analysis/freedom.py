"""Degrees of freedom: Σ ∂ŷ_i/∂y_i, from the faces on which a solution lies.

While the faces stay the same, a change dy moves x by the dx that keeps the active rows active and
minimises Σ ½dzᵀ·curvature·dz. That is linear, dx = K·dy, and the answer is trace(AK) = trace(KA).
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from .. import inputs
from ..arrays import Array, Matrix, stacked_rows
from ..functions import Envelope, Face
from ..model import Model
from ..modelling.parameters import Value
from ..solving.active_set.elimination import FixedVariables
from ..solving.active_set.equations import Equalities, equations_of
from ..solving.active_set.runs import runs_of
from ..solving.engine import Run, Settings
from ..solving.linalg.basis import Basis
from ..solving.linalg.kkt import Curved, is_diagonal
from ..solving.linalg.maps import Dense, Map, Selection
from ..solving.linalg.sparse_kkt import are_independent
from ..solving.outcome import Outcome
from ..solving.paths.sweep import solve_point
from ..solving.problem import Block, Problem
from .pencil import Pencil, Pencils, is_wide, seen_directions
from .strengths import require_model
from .subspaces import NEGLIGIBLE, dense_null_space, fused
from .traces import dense_trace, sparse_trace

SMALL = 10_000  # entries of a matrix for which dense algebra costs less than SciPy's calls on sparse ones
LARGEST = 2e7  # entries of a sparse matrix that is made dense to be decomposed once
SHORTEST_CHAIN = 10  # equalities; fewer are cheaper to keep than to eliminate


def degrees_of_freedom(model: Model, *, solver: str | None = None, **parameters: Value) -> float:
    """Σ ∂ŷ_i/∂y_i at the solution, the intercept included. Other keywords are parameters, as in `solve`.

    For the lasso it counts the nonzeros, for total variation the runs, and for ridge it is Σ σ²/(σ² + γ).

    >>> ls.degrees_of_freedom(ls.total_variation(None, [0, 1, 5, 6], gamma=2))
    2.0
    """
    freedom, values = Freedom(require_model(model)), model.workspace.parameters.complete(parameters)
    with model.workspace.engine() as engine:
        return freedom.at(solve_point(Run(engine, Settings.checked(solver, None)), values, carry=True))


class Freedom:
    """Counts at one point after another."""

    def __init__(self, model: Model) -> None:
        pieces = model.formulation.pieces
        if not all(piece.function.is_exact for piece in pieces):
            raise ValueError(
                "model has a term of your own that is not affine, or a worst case that only the conic solver finds, "
                "so its degrees of freedom are not known"
            )
        if sum(piece.fits_data for piece in pieces) != 1:
            raise ValueError(
                "model fits y under several matrices, so it has no one fit whose degrees of freedom to count"
            )
        self._coefficients, self._pencils = model.data.n + model.data.intercept, Pencils(Pencil)

    def at(self, outcome: Outcome) -> float:
        problem, point = outcome.problem, outcome.point
        if _has_dense_factors(problem.blocks[0].D) and (shared := self._pencils.shared(problem)):
            pencil, factor = shared
            return pencil.trace(factor)
        # A multiplier just inside its limit keeps a row that is about to move among the active ones.
        pairs = [
            (block, block.function.locate(z, u * (1 - 1e-10), block.weight, 1.0))
            for block, z, u in zip(problem.blocks, point.z, point.u, strict=True)
            if np.any(block.weight)
        ]
        (loss, face), *others = sorted(pairs, key=lambda pair: not pair[0].fits_data)
        rest = problem.with_blocks([block for block, _ in others])
        return _Linearised(loss, face, rest, [face for _, face in others], self._coefficients).trace(point.x)


def _has_dense_factors(D: Map) -> bool:
    return D.is_dense or D.bandwidth > D.shape[1] / 8 and not D.is_stencil and D.shape[0] * D.shape[1] <= LARGEST


class _Linearised:
    """The loss on its face, whose equalities move with y, and the `rest` of the problem on theirs."""

    def __init__(self, loss: Block, face: Face, rest: Problem, faces: list[Face], coefficients: int) -> None:
        self.loss, self.face, self.rest, self.faces, self.coefficients = loss, face, rest, faces, coefficients
        self.curved: Curved = [(b.D, f.curvature) for b, f in zip(rest.blocks, faces, strict=True) if f.curvature]
        self.fitted = equations_of(0, loss.D, face)
        # Whether nothing but the loss decides where x goes, as when the trace is a rank.
        self.is_projection = not self.fitted and not self.curved and not face.is_nonlinear
        self.is_plain = not self.fitted and rest.size == coefficients and face.curvature is not None

    def trace(self, x: Array) -> float:
        elimination = runs_of(self.rest, self.faces, False) or FixedVariables(self.rest, self.faces, x)
        basis, equations = elimination.basis, sum(map(len, elimination.equalities))
        if not len(basis.free):
            return 0.0
        if (follows := self._follows_y()) and not equations:
            return float(len(basis.free))
        is_sparse = not self.loss.D.is_dense and len(self.loss.c) * len(basis.free) > SMALL
        if is_sparse and (found := self._sparse_trace(basis, bool(equations), follows)) is not None:
            return found
        if equations >= SHORTEST_CHAIN and isinstance(elimination, FixedVariables):
            elimination.eliminate_chains()
        return self._dense_trace(elimination.basis, elimination.equalities)

    @property
    def _is_exact_fit(self) -> bool:
        return self.face.tied is None and len(self.face.active) == len(self.loss.c)

    def _follows_y(self) -> bool:
        """Whether each direction that is left counts 1: the loss sees every entry of x, and nothing holds it back."""
        D, curvature = self.loss.D, self.face.curvature
        if not (D.is_diagonal and D.is_one_to_one):
            return False
        if self._is_exact_fit:
            return True
        return self.is_projection and curvature is not None and bool(np.all(curvature.height > 0))

    def _sparse_trace(self, basis: Basis, has_equations: bool, follows: bool) -> float | None:
        within, E = basis.sparse, sparse.csr_array((0, len(basis.free)))
        if has_equations:  # the solver fuses runs along a line, but not the regions of an image
            each = (equations_of(0, b.D, face) for b, face in zip(self.rest.blocks, self.faces, strict=True))
            rows = stacked_rows([equality.sparse() for some in each for equality in some], self.rest.size)
            N, E = fused(rows, self.rest.x_units)
            E = E[np.diff(E.indptr) > 0]

            def within(matrix: Matrix) -> Matrix:
                return sparse.csr_array(matrix) @ N

        if follows and are_independent(E):  # the knots of a trend, and its order
            return float(E.shape[1] - E.shape[0])
        if self.face.curvature is None or not self.is_plain:
            return None
        curved = [(self.loss.D, self.face.curvature), *self.curved]
        return sparse_trace([curvature.sparse_parts(within(D.matrix)) for D, curvature in curved], E)

    def _dense_trace(self, basis: Basis, equalities: list[Equalities]) -> float:
        k, curvature = len(basis.free), self.face.curvature
        inputs.refuse_huge(1, 8 * len(self.loss.c) * k, "this analysis")  # an SVD needs several copies
        Z, E = basis.matrix(self.loss.D), np.vstack([np.zeros((0, k)), *(each.dense(basis) for each in equalities)])
        # The diagonal Λ holds what acts on single entries, less the rows W along which a norm is flat.
        diagonal, flat, roots = np.zeros(k), [np.zeros((0, k))], [np.zeros((0, k))]
        for D, each in self.curved:
            if not is_diagonal(D, each, basis):
                roots.append(each.root(basis.matrix(D)))
            elif each.direction is None:
                entries = each.height * D.values[: each.rows] ** 2
                diagonal += basis.diagonal(np.bincount(D.columns[: each.rows], entries, basis.size))
            else:
                L, W = each.sparse_parts(basis.sparse(D.matrix))
                diagonal += L.power(2).sum(axis=0)
                flat.append(W[np.diff(W.indptr) > 0].toarray())
        P, W = np.vstack(roots), np.vstack(flat)
        # How the loss's offset moves with y = Ax: a term's own scalars are no part of A.
        Y = Z
        if len(own := np.arange(self.coefficients, basis.size)):
            Y = Z - self.loss.D.dense(own) @ basis.matrix(Selection(own, np.ones(len(own)), basis.size))
            if isinstance(self.loss.function, Envelope):  # nor are the rows that say how far each residual can move
                Y[len(Y) // 2 :] = 0.0
        if self._is_exact_fit and Y is Z and len(Z) <= k and not len(E) and dense_trace(Z @ Z.T, np.zeros(1)):
            return float(len(Z))  # the rows are independent, and each follows its own y
        N = None
        if is_wide(k, len(Z) + len(E) + len(P) + len(W)):
            N = seen_directions(np.vstack([Z, Y[:0] if Y is Z else Y, E, P, W]), diagonal)
        if len(E):
            N = dense_null_space(E) if N is None else N @ dense_null_space(E @ N)
        if N is not None:
            if not N.shape[1]:
                return 0.0
            on = np.flatnonzero(diagonal)
            P, diagonal = np.vstack([P @ N, np.sqrt(diagonal[on, None]) * N[on]]), np.zeros(N.shape[1])
            Z, Y, W = Z @ N, Y @ N, W @ N
        L = curvature.root(Z) if curvature else Z[:0]
        if self.is_plain and (found := dense_trace(L.T @ L, np.diag(diagonal) + P.T @ P - W.T @ W)) is not None:
            return found
        if len(W):
            values, vectors = linalg.eigh(np.diag(diagonal) + P.T @ P - W.T @ W)
            P = (vectors * np.sqrt(values * (values > NEGLIGIBLE * values[-1]))).T
        else:
            P = np.vstack([P, np.diag(np.sqrt(diagonal))[diagonal > 0]])
        return self._least_squares_trace(Z, Y, np.vstack([L, P]))

    def _least_squares_trace(self, Z: Array, Y: Array, L: Array) -> float:
        """At any condition number, and with the loss's own equalities. L is a root of all the curvature."""
        target = np.zeros_like(L)
        if self.face.curvature is not None:
            moved = self.face.curvature.root(Y)
            target[: len(moved)] = moved
        if not self.fitted:
            units = np.maximum(np.linalg.norm(L, axis=0), 1.0)  # a heavy weight must not hide the other columns
            return float(np.sum(_inverse(L / units).T * (target / units)))
        whole = Basis(np.arange(Z.shape[1]), Z.shape[1])
        EZ, EY = (np.vstack([replace(each, D=Dense(M)).dense(whole) for each in self.fitted]) for M in (Z, Y))
        forced, free = _inverse(EZ) @ EY, dense_null_space(EZ)
        return float(np.trace(forced + free @ _inverse(L @ free) @ (target - L @ forced)))


def _inverse(M: Array) -> Array:
    return linalg.pinv(M, atol=NEGLIGIBLE, rtol=1e-13)
