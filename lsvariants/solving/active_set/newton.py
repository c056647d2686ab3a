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
from .elimination import Elimination, Holds
from .runs import runs_of

SHORTEST_CHAIN = 40  # pins; fewer are cheaper as equations
LARGEST_DENSE = 400  # unknowns and equations, for a problem with no dense matrix
LARGEST_ORTHOGONAL = 1500


class Care(IntEnum):
    QUICK = 0
    CAREFUL = 1  # by singular values, which is slow but works at any condition number
    FORGIVING = 2  # likewise, and what the certificate forgives as rounding is not corrected


class NewtonSystem:
    def __init__(self, problem: Problem, faces: list[Face], x: Array, steady: bool, care: Care) -> None:
        self.problem, self.faces, self.care = problem, faces, care
        runs = None if care else runs_of(problem, faces, steady)
        self.elimination: Elimination = runs or Holds(problem, faces, x)
        curved = [(b.D, face.curvature) for b, face in zip(problem.blocks, faces, strict=True) if face.curvature]
        k, equations = len(self.elimination.basis.free), sum(map(len, self.elimination.pins))
        most_unknowns, most_entries = (LARGEST_ORTHOGONAL, 2e7) if care else (LARGEST_DENSE, 2e5)
        tallest = max([0] + [D.shape[0] for D, _ in curved if not isinstance(D, Dense | Selection)])
        small = k + equations <= most_unknowns and tallest * k <= most_entries
        is_dense = small or any(block.fits_data and isinstance(block.D, Dense) for block in problem.blocks)
        has_chains = equations >= max(SHORTEST_CHAIN, k // 3) and not (care and small)
        if is_dense and has_chains and isinstance(self.elimination, Holds):
            self.elimination.eliminate_chains()
        self.basis, self.pins, self.unknowns = self.elimination.basis, self.elimination.pins, k - equations
        self.kept: Array | None = None
        self.solve = self._dense_solver(curved, x) if is_dense else self._large_solver(curved, x)

    @property
    def has_equalities(self) -> bool:
        """Whether a constraint is among the equations. One more step then meets it to the last digit."""
        return any(self.problem.blocks[pin.block].function.is_constraint for pin in self.pins)

    def _large_solver(self, curved: kkt.Curved, x: Array) -> kkt.Solver:
        basis = self.basis
        if not (self.pins or self.care):
            if all(kkt.is_diagonal(D, curvature, basis) and not curvature.groups for D, curvature in curved):
                return self._dense_solver(curved, x)  # which keeps a diagonal as a vector
            # The factors of a banded or grid-like system stay sparse; those of scattered data fill in.
            if any(type(D) is Map for D, _ in curved) and len(basis.free) > LARGEST_DENSE:
                return kkt.iterative_solver(curved, basis)
        E = sparse.vstack([sparse.csr_array((0, basis.size)), *(pin.sparse() for pin in self.pins)], format="csr")
        return kkt.sparse_solver(curved, basis, basis.sparse(E), careful=bool(self.care))

    def _dense_solver(self, curved: kkt.Curved, x: Array) -> kkt.Solver:
        blocks, k = self.problem.blocks, len(self.basis.free)
        E = np.zeros((0, k))
        if self.pins:
            E = np.vstack([pin.dense(self.basis) for pin in self.pins])
            norms = [np.ones(len(b.c)) if b.rotated else b.D.row_norms for b in blocks]
            lengths = np.concatenate([pin.sizes(norms[pin.block]) for pin in self.pins])
            void = np.einsum("ij,ij->i", E, E) <= np.square(1e-14 * lengths)
            if void.any():
                # A pin that no step can move is either met already, or must push its multiplier until something gives.
                E[void] = 0.0
                unmet = np.abs(self._pin_residuals(self._start(x)[1])) > 4 * self._pin_noise(x)
                self.kept = ~void | unmet
                E = E[self.kept]
        if not k + len(E):
            return lambda g, e: (g, e)
        if self.care and k + len(E) <= 2 * LARGEST_ORTHOGONAL:
            blur = float(np.max(self.problem.blur))
            force_noise = DUAL_ROUNDING * blur * self.problem.data_force([face.u for face in self.faces])
            pin_noise, forgiving = 4 * norm(self._pin_noise(x)), self.care is Care.FORGIVING
            return orthogonal_solver(curved, self.basis, E, force_noise, pin_noise, blur, forgiving)
        return kkt.dense_solver(curved, self.basis, E)

    def _pin_residuals(self, residuals: list[Array]) -> Array:
        return np.concatenate([np.zeros(0), *(pin.of(residuals[pin.block]) for pin in self.pins)])

    def _pin_noise(self, x: Array) -> Array:
        sizes = [pin.sizes(self.problem.blocks[pin.block].row_sizes(x)) for pin in self.pins]
        return PRIMAL_ROUNDING * np.concatenate([np.zeros(0), *sizes])

    def _start(self, x: Array) -> tuple[Array, list[Array]]:
        """x moved onto the eliminated pins, and how far each Dx − c then is from its face's z."""
        x = self.elimination.placed(x, self.faces)
        return x, [block.z(x) - face.z for block, face in zip(self.problem.blocks, self.faces, strict=True)]

    def step(self, x: Array, faces: list[Face]) -> Step:
        """The step from `faces`, which have this system's pins. The elimination adds its multipliers later."""
        self.faces, blocks, basis = faces, self.problem.blocks, self.basis
        x, residuals = self._start(x)
        if self.care is Care.FORGIVING:
            for block, residual in zip(blocks, residuals, strict=True):
                residual *= (np.abs(residual) > PRIMAL_ROUNDING / 2 * block.row_sizes(x)).any()
        gradient = np.zeros(len(basis.free))
        for block, face, residual in zip(blocks, faces, residuals, strict=True):
            gradient += basis.pull(block.D, face.u + face.curvature.times(residual) if face.curvature else face.u)
        unmet = self._pin_residuals(residuals)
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
        for pin in self.pins:
            pin.spread(multipliers[: len(pin)], du[pin.block])
            multipliers = multipliers[len(pin) :]
        return Step(x + dx, dz, du)
