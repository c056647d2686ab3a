"""One Newton step on the optimality conditions, with every block held to its face.

The step makes z = Dx − c and Σ Dᵀu = 0 hold to first order. Simple pins are eliminated, and the
others become equations of the linear system.
"""

from enum import IntEnum

import numpy as np
from scipy import sparse

from ...arrays import Array, norm
from ...functions import Face
from ..linalg import kkt
from ..linalg.maps import Dense, Map, Selection
from ..linalg.svd import orthogonal_solver
from ..problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Problem, Step
from .elimination import Elimination, FixedVariables
from .runs import runs_of

SHORTEST_CHAIN = 40  # pins; fewer are cheaper as equations
LARGEST_DENSE = 400  # unknowns and equations, for a problem with no dense matrix
LARGEST_ORTHOGONAL = 1500


class Fallback(IntEnum):
    QUICK = 0
    CAREFUL = 1  # by singular values, which is slow but works at any condition number
    FORGIVING = 2  # likewise, and what the certificate forgives as rounding is not corrected


class NewtonSystem:
    def __init__(self, problem: Problem, faces: list[Face], x: Array, steady: bool, fallback: Fallback) -> None:
        self.problem, self.faces, self.fallback = problem, faces, fallback
        runs = None if fallback else runs_of(problem, faces, steady)
        self.elimination: Elimination = runs or FixedVariables(problem, faces, x)
        curved = [(b.D, face.curvature) for b, face in zip(problem.blocks, faces, strict=True) if face.curvature]
        k, equations = len(self.elimination.basis.free), sum(map(len, self.elimination.equalities))
        most_unknowns, most_entries = (LARGEST_ORTHOGONAL, 2e7) if fallback else (LARGEST_DENSE, 2e5)
        tallest = max([0] + [D.shape[0] for D, _ in curved if not isinstance(D, Dense | Selection)])
        small = k + equations <= most_unknowns and tallest * k <= most_entries
        is_dense = small or any(block.fits_data and isinstance(block.D, Dense) for block in problem.blocks)
        has_chains = equations >= max(SHORTEST_CHAIN, k // 3) and not (fallback and small)
        if is_dense and has_chains and isinstance(self.elimination, FixedVariables):
            self.elimination.eliminate_chains()
        self.basis, self.equalities, self.unknowns = self.elimination.basis, self.elimination.equalities, k - equations
        self.kept: Array | None = None
        self.solve = self._dense_solver(curved, x) if is_dense else self._large_solver(curved, x)

    @property
    def has_equalities(self) -> bool:
        """Whether a constraint is among the equations. One more step then meets it to the last digit."""
        return any(self.problem.blocks[equality.block].function.is_constraint for equality in self.equalities)

    def _large_solver(self, curved: kkt.Curved, x: Array) -> kkt.Solver:
        basis = self.basis
        if not (self.equalities or self.fallback):
            if all(kkt.is_diagonal(D, curvature, basis) and not curvature.groups for D, curvature in curved):
                return self._dense_solver(curved, x)  # which keeps a diagonal as a vector
            # The factors of a banded or grid-like system stay sparse; those of scattered data fill in.
            if any(type(D) is Map for D, _ in curved) and len(basis.free) > LARGEST_DENSE:
                return kkt.iterative_solver(curved, basis)
        E = sparse.vstack(
            [sparse.csr_array((0, basis.size)), *(equality.sparse() for equality in self.equalities)], format="csr"
        )
        return kkt.sparse_solver(curved, basis, basis.sparse(E), careful=bool(self.fallback))

    def _dense_solver(self, curved: kkt.Curved, x: Array) -> kkt.Solver:
        blocks, k = self.problem.blocks, len(self.basis.free)
        E = np.zeros((0, k))
        if self.equalities:
            E = np.vstack([equality.dense(self.basis) for equality in self.equalities])
            norms = [np.ones(len(b.c)) if b.rotated else b.D.row_norms for b in blocks]
            lengths = np.concatenate([equality.sizes(norms[equality.block]) for equality in self.equalities])
            void = np.einsum("ij,ij->i", E, E) <= np.square(1e-14 * lengths)
            if void.any():
                # A pin that no step can move is either met already, or must push its multiplier until something gives.
                E[void] = 0.0
                unmet = np.abs(self._equality_residuals(self._start(x)[1])) > 4 * self._equality_noise(x)
                self.kept = ~void | unmet
                E = E[self.kept]
        if not k + len(E):
            return lambda g, e: (g, e)
        if self.fallback and k + len(E) <= 2 * LARGEST_ORTHOGONAL:
            amplification = float(np.max(self.problem.amplification))
            gradient_noise = (
                DUAL_ROUNDING * amplification * self.problem.loss_gradient_size([face.u for face in self.faces])
            )
            equality_noise, forgiving = 4 * norm(self._equality_noise(x)), self.fallback is Fallback.FORGIVING
            return orthogonal_solver(curved, self.basis, E, gradient_noise, equality_noise, amplification, forgiving)
        return kkt.dense_solver(curved, self.basis, E)

    def _equality_residuals(self, residuals: list[Array]) -> Array:
        return np.concatenate([np.zeros(0), *(equality.of(residuals[equality.block]) for equality in self.equalities)])

    def _equality_noise(self, x: Array) -> Array:
        sizes = [equality.sizes(self.problem.blocks[equality.block].row_sizes(x)) for equality in self.equalities]
        return PRIMAL_ROUNDING * np.concatenate([np.zeros(0), *sizes])

    def _start(self, x: Array) -> tuple[Array, list[Array]]:
        """x moved onto the eliminated pins, and how far each Dx − c then is from its face's z."""
        x = self.elimination.placed(x, self.faces)
        return x, [block.z(x) - face.z for block, face in zip(self.problem.blocks, self.faces, strict=True)]

    def step(self, x: Array, faces: list[Face]) -> Step:
        """The step from `faces`, which have this system's pins. The elimination adds its multipliers later."""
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
