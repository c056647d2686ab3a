"""One Newton step on the KKT conditions, with every block kept on its face.

The step makes z = Dx − c and Σ Dᵀu = 0 hold to first order. Simple equalities are eliminated, and the
others become rows of the linear system.
"""

from enum import IntEnum
from functools import lru_cache, partial

import numpy as np
from scipy import sparse

from ...arrays import EPS, Array, Matrix, joined, norm, row_dots, stacked_rows, total
from ...functions import Face
from ..linalg.choice import kkt_solver
from ..linalg.kkt import Curved, Solver
from ..linalg.svd import orthogonal_solver
from ..linalg.work import Budget
from ..problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Problem, Step
from .elimination import Elimination, FixedVariables
from .penalised import PenalisedSystem, suits_penalties
from .pivoting import PivotRule
from .regions import fused_regions, room_shares
from .runs import runs_of

SHORTEST_CHAIN = 40  # equalities; fewer are cheaper as rows of the system
LARGEST_DENSE = 250  # unknowns and equalities of a sparse problem, up to which dense algebra is the quicker
LARGEST_ORTHOGONAL = 1500  # and up to which singular values can be afforded
VOID = 50 * EPS  # what is left of an equality that the eliminated ones imply


class Fallback(IntEnum):
    NONE = 0
    ELIMINATION = 1  # of the equalities, where they were penalised
    SVD = 2  # slow, but it works at any condition number
    FORGIVING = 3  # likewise, and what the certificate forgives as rounding is not corrected


def newton_system(
    problem: Problem, faces: list[Face], x: Array, rule: PivotRule, fallback: Fallback, budget: Budget
) -> "NewtonSystem | PenalisedSystem":
    runs = runs_of(problem, faces, rule is PivotRule.HOMOTOPY) if fallback < Fallback.SVD else None
    is_cheap = runs is not None and (len(runs.basis.free) <= LARGEST_DENSE or problem.blocks[0].D.is_selection)
    if not (is_cheap or fallback) and suits_penalties(problem, faces):
        return PenalisedSystem(problem, faces, budget)
    return NewtonSystem(problem, faces, x, runs, fallback, budget)


@lru_cache(maxsize=8)
def _no_rows(size: int) -> Matrix:
    return sparse.csr_array((0, size))  # which SciPy is slow to make


def _elimination(problem: Problem, faces: list[Face], x: Array, by_svd: bool, budget: Budget) -> Elimination:
    has_links = problem.size > LARGEST_DENSE and any(b.D.is_stencil and not b.D.is_selection for b in problem.blocks)
    regions = fused_regions(problem, faces, budget) if has_links and not by_svd else None
    return regions or FixedVariables(problem, faces, x)


def _is_dense(problem: Problem, unknowns: int, equations: int, by_svd: bool) -> bool:
    """Whether dense algebra suits the system: it is small, or dense anyway, or compresses to a small R factor."""
    is_small = unknowns + equations <= (LARGEST_ORTHOGONAL if by_svd else LARGEST_DENSE)
    return is_small or problem.has_dense_data or 2 * unknowns < equations and unknowns <= 2 * LARGEST_DENSE


def _has_long_chains(unknowns: int, equations: int, by_svd: bool) -> bool:
    """Whether eliminating equalities would shrink a dense system by much. Singular values see them better as rows."""
    is_affordable = by_svd and unknowns + equations <= LARGEST_ORTHOGONAL
    return max(SHORTEST_CHAIN, unknowns // 3) <= equations <= 2 * unknowns and not is_affordable


class NewtonSystem:
    """The rows of E are the equalities that are left, each times its weight; those of weight zero are left out."""

    def __init__(
        self,
        problem: Problem,
        faces: list[Face],
        x: Array,
        runs: Elimination | None,
        fallback: Fallback,
        budget: Budget,
    ) -> None:
        self.problem, self.faces, self.fallback, by_svd = problem, faces, fallback, fallback >= Fallback.SVD
        self.elimination = runs or _elimination(problem, faces, x, by_svd, budget)
        unknowns, equations = len(self.elimination.basis.free), sum(map(len, self.elimination.equalities))
        self.unknowns, is_dense = unknowns - equations, _is_dense(problem, unknowns, equations, by_svd)
        if is_dense and _has_long_chains(unknowns, equations, by_svd):
            self.elimination.eliminate_chains()
        self.basis, self.equalities = self.elimination.basis, self.elimination.equalities
        self._weights: Array | None = None
        E = self._dense_equalities(x, unknowns) if is_dense else self._sparse_equalities()
        curved = [(b.D, face.curvature) for b, face in zip(problem.blocks, faces, strict=True) if face.curvature]
        self._solve = kkt_solver(curved, self.basis, E, budget, partial(self._by_svd, curved, E, x) if by_svd else None)

    def complete(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        self.elimination.complete(step, faces, noise, room)

    @property
    def has_equalities(self) -> bool:
        return bool(self.equalities)

    def misses_constraints(self, x: Array) -> bool:
        """Whether one among the equalities is off by more than its last digit, which one more step then mends."""
        blocks = [(self.problem.blocks[e.block], self.faces[e.block], e) for e in self.equalities]
        return any(
            np.count_nonzero(np.abs(equality.of(block.z(x) - face.z)) > EPS * equality.sizes(block.row_sizes(x)))
            for block, face, equality in blocks
            if block.function.is_constraint
        )

    def _by_svd(self, curved: Curved, E: Array, x: Array) -> Solver:
        gradient_noise = DUAL_ROUNDING * self.problem.loss_gradient_size([face.u for face in self.faces])
        noise = gradient_noise, norm(self._equality_noise(x))
        return orthogonal_solver(curved, self.basis, E, *noise, forgiving=self.fallback is Fallback.FORGIVING)

    def _rooms(self) -> Array:
        rooms = [(self.faces[e.block].room() + np.zeros(len(self.faces[e.block].u)))[e.rows] for e in self.equalities]
        return room_shares(np.concatenate(rooms))

    def _sparse_equalities(self) -> Matrix:
        if not self.equalities:
            return _no_rows(len(self.basis.free))
        return self.basis.sparse(stacked_rows([equality.sparse() for equality in self.equalities], self.basis.size))

    def _dense_equalities(self, x: Array, unknowns: int) -> Array:
        if not self.equalities:
            return np.zeros((0, len(self.basis.free)))
        E = np.concatenate([equality.dense(self.basis) for equality in self.equalities])
        full_lengths = np.concatenate([e.sizes(self.problem.blocks[e.block].rounding_norms) for e in self.equalities])
        lengths = np.sqrt(row_dots(E, E))
        if np.count_nonzero(is_void := lengths <= VOID * full_lengths):
            # One that no step can move is either met already, or must push its multiplier until something gives.
            E[is_void], lengths[is_void] = 0.0, 1.0
            is_unmet = np.abs(self._equality_residuals(self._start(x)[1])) > self._equality_noise(x)
            self._weights = 1.0 * (~is_void | is_unmet)
        count = len(E) if self._weights is None else np.count_nonzero(self._weights)
        if count > 2 * unknowns and self.fallback < Fallback.SVD:
            # Surplus equalities share their multipliers' change by their rooms, so that few are pushed past a limit.
            self._weights = self._rooms() / lengths * (1.0 if self._weights is None else self._weights)
        return E if self._weights is None else (E * self._weights[:, None])[self._weights > 0]

    def _equality_residuals(self, residuals: list[Array]) -> Array:
        return joined([equality.of(residuals[equality.block]) for equality in self.equalities])

    def _equality_noise(self, x: Array) -> Array:
        sizes = [equality.sizes(self.problem.blocks[equality.block].row_sizes(x)) for equality in self.equalities]
        return 4 * PRIMAL_ROUNDING * joined(sizes)

    def _start(self, x: Array) -> tuple[Array, list[Array]]:
        """x moved onto the eliminated equalities, and how far each Dx − c then is from its face's z."""
        x = self.elimination.placed(x, self.faces)
        return x, [block.z(x) - face.z for block, face in zip(self.problem.blocks, self.faces, strict=True)]

    def step(self, x: Array, faces: list[Face]) -> Step:
        """The step from `faces`, which have this system's equalities. The elimination adds its multipliers later."""
        self.faces, blocks, basis = faces, self.problem.blocks, self.basis
        x, residuals = self._start(x)
        if self.fallback is Fallback.FORGIVING:
            for block, residual in zip(blocks, residuals, strict=True):
                residual *= (np.abs(residual) > PRIMAL_ROUNDING / 2 * block.row_sizes(x)).any()
        gradients = [
            basis.adjoint(block.D, face.u + face.curvature.times(residual) if face.curvature else face.u)
            for block, face, residual in zip(blocks, faces, residuals, strict=True)
        ]
        move, multipliers = self._solved(total(gradients), self._equality_residuals(residuals))
        dx = basis.expand(move)
        dz = [residual + block.D.dot(dx) for block, residual in zip(blocks, residuals, strict=True)]
        du = [f.curvature.times(d) if f.curvature else np.zeros(len(d)) for f, d in zip(faces, dz, strict=True)]
        for equality in self.equalities:
            equality.spread(multipliers[: len(equality)], du[equality.block])
            multipliers = multipliers[len(equality) :]
        return Step(x + dx, dz, du)

    def _solved(self, gradient: Array, unmet: Array) -> tuple[Array, Array]:
        if self._weights is None:
            return self._solve(gradient, -unmet)
        kept, multipliers = self._weights > 0, np.zeros(len(unmet))
        move, multipliers[kept] = self._solve(gradient, -(unmet * self._weights)[kept])
        return move, multipliers * self._weights
