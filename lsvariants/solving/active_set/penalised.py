"""The Newton step of a sparse problem by the method of multipliers, on a pattern that never changes.

An active row gets a large curvature ρ in place of an equality, and refinement takes out what that
leaves. Nothing is assembled anew for a face. Where multipliers are not unique they share their
change in proportion to ρ, which is least for those that are nearest their limits.
"""

from dataclasses import replace

import numpy as np

from ...arrays import EPS, TINY, Array, Weight, at, largest
from ...functions import Face
from ...functions.curvature import Curvature
from ..condensed import RHO, Linearised, is_condensable, system_for
from ..effort import condensed_work, step_work
from ..linalg.factors import PIVOTING
from ..linalg.sparse_kkt import USUAL_CG_STEPS, iteration_work
from ..linalg.work import SPARSE_CALLS, Budget
from ..problem import Block, Problem, Step

LEAST_SHARE = 1e-2  # of the most room; ρ goes with its square
MOST_REFINEMENTS = 8
NEGLIGIBLE = EPS / 100  # a correction of x, relative to x, that no longer shows in the multipliers
SETTLED = 1e-3  # a last correction, relative to x, that an ill-conditioned face does not explain
REFINEMENT = 0.5  # of a plain step's work
FEWEST_UNKNOWNS = 30  # below which dense algebra is quicker


def _is_penalisable(block: Block, face: Face) -> bool:
    """Whether its curvature is condensed, or diagonal but for a term of rank one or two."""
    curvature = face.curvature
    is_plain = curvature is None or curvature.fold is None and curvature.groups is None
    return is_condensable(block) or is_plain and block.D.has_sparse_gram


def suits_penalties(problem: Problem, faces: list[Face]) -> bool:
    """Whether the faces have this form, and neither fixing their variables nor conjugate gradients would be quicker."""
    if problem.size < FEWEST_UNKNOWNS or problem.has_dense_data or problem.has_grouped_tasks:
        return False
    if not all(map(_is_penalisable, problem.blocks, faces)):
        return False
    active = [block for block, face in zip(problem.blocks, faces, strict=True) if face.active.size]
    work = sum(condensed_work(block.D) for block in problem.blocks)
    if not all(block.D.is_selection for block in active):
        return work < 5 * SPARSE_CALLS + PIVOTING * sum(block.D.factor_work for block in problem.blocks)
    iterating = USUAL_CG_STEPS * iteration_work(problem.entries)
    return work < (5 * SPARSE_CALLS if active else iterating)


class PenalisedSystem:
    has_equalities = True
    has_failed = False  # as on a face that has no optimum, where ρ's rounding outweighs the slope

    def __init__(self, problem: Problem, faces: list[Face], budget: Budget) -> None:
        self.problem, self._system, self._budget = problem, system_for(problem), budget
        self.unknowns = problem.size - sum(face.active.size for face in faces)
        self._blocks = list(map(Penalised, faces, self._system.explicit))
        self._solve = self._system.factorised(problem.blocks, [each.linearised() for each in self._blocks], budget)

    def step(self, x: Array, faces: list[Face]) -> Step:
        blocks, last, work = self.problem.blocks, 0.0, REFINEMENT * step_work(self.problem)
        for each, block, face in zip(self._blocks, blocks, faces, strict=True):
            each.start(block.z(x) - face.z)
        for _ in range(MOST_REFINEMENTS):
            self._budget.spend(work)
            gradient = self.problem.stationarity(
                [f.u + each.trial for f, each in zip(faces, self._blocks, strict=True)]
            )
            dx, solved = self._solve(gradient, np.concatenate([each.shifts() for each in self._blocks]))
            x, size = x + dx, largest(dx)
            for each, block in zip(self._blocks, blocks, strict=True):
                each.move(block.D.dot(dx), solved[: len(each.explicit)])
                solved = solved[len(each.explicit) :]
            # The next correction would be smaller by the same factor.
            if size * size <= NEGLIGIBLE * (last or size) * largest(x) or 0 < last < 2 * size:
                break
            last = size
        self.has_failed = not size <= SETTLED * max(largest(x), 1.0)
        return Step(x, [each.dz for each in self._blocks], [each.du for each in self._blocks])

    def misses_constraints(self, x: Array) -> bool:
        return False  # the refinement meets them to the last digit

    def complete(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        """The step has all its multipliers already."""


class Penalised:
    """One block's part of the step. Its dz is followed by increments, since ρ would amplify the rounding of Dx − c.

    The active rows of a block that `is_eliminated` are left alone. `copies` are problems with rooms of their own.
    """

    def __init__(self, face: Face, explicit: Array, is_eliminated: bool = False, copies: int = 1) -> None:
        self.explicit, self.curvature, self._face = explicit, face.curvature, face
        self.is_penalised, rows = bool(face.active.size) and not is_eliminated, len(face.z)
        if face.curvature and face.curvature.rows < rows:  # the level of a bound has none
            height, direction = face.curvature.height + np.zeros(face.curvature.rows), face.curvature.direction
            self.curvature = Curvature(
                rows, _padded(height, rows), None if direction is None else _padded(direction, rows)
            )
        if self.is_penalised:
            curvature, self._penalty = self.curvature or Curvature(rows, 0.0), np.zeros(rows)
            if face.tied is None:
                rooms = np.zeros(rows)
                rooms[face.active] = at(face.room(), face.active) + TINY
                shares = rooms.reshape(copies, -1) / (rooms.reshape(copies, -1).max(axis=1, keepdims=True) + TINY)
                self._penalty = RHO * np.maximum(shares.ravel(), LEAST_SHARE) ** 2 * (rooms != 0)
            else:  # they may move together
                curvature = Curvature(rows, 0.0, np.zeros(rows))
                self._penalty[face.active], curvature.direction[face.active] = RHO, face.tied / len(face.tied) ** 0.5  # type: ignore[index]
            self._penalty[explicit] = 0.0
            self.curvature = replace(curvature, height=curvature.height + self._penalty)

    def linearised(self) -> Linearised:
        """The explicit rows hand their curvature over to the linear system."""
        curvature = self.curvature or Curvature(len(self._face.z), 0.0)
        height = curvature.height + np.zeros(curvature.rows)
        compliance = 1 / height
        if self.explicit.size:
            compliance[self._face.active] = height[self.explicit] = 0.0
            self.curvature = replace(curvature, height=height)
        self._compliance = np.minimum(compliance[self.explicit], EPS**-2)
        return Linearised(compliance, height, curvature.direction, self._face.normal)

    def _times(self, dz: Array) -> Array:
        return self.curvature.times(dz) if self.curvature else np.zeros(len(dz))

    def start(self, dz: Array) -> None:
        """`trial` is the change of u if x stays where it is, and `_tangent` the part of that along the normal."""
        self.dz, self._tangent = dz, self._along_normal(dz)
        self.trial = self._times(dz) + self._tangent

    def _along_normal(self, dz: Array) -> Weight:
        normal = self._face.normal
        return 0.0 if normal is None else RHO * (normal @ dz) * normal

    def shifts(self) -> Array:
        return self.dz[self.explicit] - self._compliance * (
            self.trial[self.explicit] - at(self._tangent, self.explicit)
        )

    def move(self, dz: Array, explicit_du: Array) -> None:
        self.dz, self.du = self.dz + dz, self.trial + self._times(dz)
        self.du[self.explicit] += explicit_du
        self.trial = self.du
        if self.is_penalised:
            self.trial = self.du + (self._penalty * self.dz if self._face.tied is None else self._times(self.dz))
        if self._face.normal is not None:
            moved, left = self._along_normal(dz), self._along_normal(self.dz)
            self.du, self.trial, self._tangent = (
                self.du + moved,
                self.trial + moved + left,
                self._tangent + moved + left,
            )


def _padded(vector: Array, rows: int) -> Array:
    return np.append(vector, np.zeros(rows - len(vector)))
