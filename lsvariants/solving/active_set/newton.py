"""One Newton step on the KKT conditions, with every block kept on its face.

The step makes z = Dx − c and Σ Dᵀu = 0 hold to first order. Simple equalities are eliminated, and the
others become rows of the linear system.
"""

from enum import IntEnum

import numpy as np

from ...arrays import EPS, Array, norm, stacked_rows
from ...functions import Face
from ..linalg import dense_kkt, sparse_kkt
from ..linalg.kkt import Curved, Solver
from ..linalg.svd import orthogonal_solver
from ..problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Problem, Step
from .elimination import Elimination, FixedVariables
from .pivoting import PivotRule
from .runs import runs_of

SHORTEST_CHAIN = 40  # equalities; fewer are cheaper as rows of the system
# Unknowns and equalities, and entries of a sparse matrix made dense, up to which dense algebra is the quicker.
LARGEST_DENSE, LARGEST_ORTHOGONAL = (400, 2e5), (1500, 2e7)
SURPLUS = 50  # rows or unknowns beyond twice the others, from which a smaller system is worth its set-up
VOID = 50 * EPS  # what is left of an equality that the eliminated ones imply


class Fallback(IntEnum):
    NONE = 0
    SVD = 1  # slow, but it works at any condition number
    FORGIVING = 2  # likewise, and what the certificate forgives as rounding is not corrected


class NewtonSystem:
    def __init__(self, problem: Problem, faces: list[Face], x: Array, rule: PivotRule, fallback: Fallback) -> None:
        self.problem, self.faces, self.fallback = problem, faces, fallback
        runs = None if fallback else runs_of(problem, faces, rule is PivotRule.HOMOTOPY)
        self.elimination: Elimination = runs or FixedVariables(problem, faces, x)
        curved = [(b.D, face.curvature) for b, face in zip(problem.blocks, faces, strict=True) if face.curvature]
        k, equations = len(self.elimination.basis.free), sum(map(len, self.elimination.equalities))
        most_unknowns, most_entries = LARGEST_ORTHOGONAL if fallback else LARGEST_DENSE
        tallest = max((D.shape[0] for D, _ in curved if not (D.is_dense or D.is_selection)), default=0)
        is_small = k + equations <= most_unknowns and tallest * k <= most_entries
        is_dense = is_small or any(block.fits_data and block.D.is_dense for block in problem.blocks)
        if is_dense and equations >= max(SHORTEST_CHAIN, k // 3) and not (fallback and is_small):
            self.elimination.eliminate_chains()
        self.basis, self.equalities, self.unknowns = self.elimination.basis, self.elimination.equalities, k - equations
        self.kept: Array | None = None
        self.solve = self._linear_solver(curved, x, is_dense)

    @property
    def has_constraints(self) -> bool:
        """Whether a constraint is among the equalities. One more step then meets it to the last digit."""
        return any(self.problem.blocks[equality.block].function.is_constraint for equality in self.equalities)

    def _linear_solver(self, curved: Curved, x: Array, is_dense: bool) -> Solver:
        """The one place where a linear solver is chosen. The first line that fits is taken.

        large and sparse, scattered, no equalities    conjugate gradients, since factors would fill in
        large and sparse, and more than a diagonal    sparse or banded factors
        after a stall                                 singular values
        far more equalities than unknowns             their R factor
        far more unknowns than full rows              Woodbury's identity
        anything else                                 Cholesky, or LU
        """
        basis, k = self.basis, len(self.basis.free)
        is_plain = not (self.equalities or self.fallback)
        if not is_dense and not (is_plain and not dense_kkt.full_rows(curved, basis)):
            if is_plain and k > LARGEST_DENSE[0] and not all(D.is_stencil for D, _ in curved):
                return sparse_kkt.iterative_solver(curved, basis)
            rows = stacked_rows([equality.sparse() for equality in self.equalities], basis.size)
            return sparse_kkt.sparse_solver(curved, basis, basis.sparse(rows), careful=bool(self.fallback))
        E = self._dense_equalities(x)
        if not k + len(E):
            return lambda g, e: (g, e)
        if self.fallback and k + len(E) <= 2 * LARGEST_ORTHOGONAL[0]:
            gradient_noise = DUAL_ROUNDING * self.problem.loss_gradient_size([face.u for face in self.faces])
            noise = gradient_noise, norm(self._equality_noise(x))
            return orthogonal_solver(curved, basis, E, *noise, forgiving=self.fallback is Fallback.FORGIVING)
        if len(E) > 2 * k + SURPLUS:
            return dense_kkt.compressed_solver(curved, basis, E)
        if k > SURPLUS and k > 2 * (len(E) + dense_kkt.full_rows(curved, basis)) + SURPLUS:
            return dense_kkt.low_rank_solver(curved, basis, E)
        return dense_kkt.dense_solver(curved, basis, E)

    def _dense_equalities(self, x: Array) -> Array:
        if not self.equalities:
            return np.zeros((0, len(self.basis.free)))
        E = np.vstack([equality.dense(self.basis) for equality in self.equalities])
        norms = [np.ones(len(b.c)) if b.rotated else b.D.row_norms for b in self.problem.blocks]
        lengths = np.concatenate([equality.sizes(norms[equality.block]) for equality in self.equalities])
        if not (void := np.einsum("ij,ij->i", E, E) <= np.square(VOID * lengths)).any():
            return E
        # One that no step can move is either met already, or must push its multiplier until something gives.
        E[void] = 0.0
        self.kept = ~void | (np.abs(self._equality_residuals(self._start(x)[1])) > self._equality_noise(x))
        return E[self.kept]

    def _equality_residuals(self, residuals: list[Array]) -> Array:
        return np.concatenate([np.zeros(0), *(equality.of(residuals[equality.block]) for equality in self.equalities)])

    def _equality_noise(self, x: Array) -> Array:
        sizes = [equality.sizes(self.problem.blocks[equality.block].row_sizes(x)) for equality in self.equalities]
        return 4 * PRIMAL_ROUNDING * np.concatenate([np.zeros(0), *sizes])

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
        gradient = np.zeros(len(basis.free))
        for block, face, residual in zip(blocks, faces, residuals, strict=True):
            gradient += basis.adjoint(block.D, face.u + face.curvature.times(residual) if face.curvature else face.u)
        unmet = self._equality_residuals(residuals)
        if self.kept is None:
            move, multipliers = self.solve(gradient, -unmet)
        else:
            multipliers = np.zeros(len(unmet))
            move, multipliers[self.kept] = self.solve(gradient, -unmet[self.kept])
        dx = basis.expand(move)
        dz = [residual + block.D.dot(dx) for block, residual in zip(blocks, residuals, strict=True)]
        du = [
            face.curvature.times(d) if face.curvature else np.zeros(len(d)) for face, d in zip(faces, dz, strict=True)
        ]
        for equality in self.equalities:
            equality.spread(multipliers[: len(equality)], du[equality.block])
            multipliers = multipliers[len(equality) :]
        return Step(x + dx, dz, du)
