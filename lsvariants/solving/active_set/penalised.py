"""The Newton step of a sparse problem by the method of multipliers, on a pattern that never changes.

An active row gets a large curvature ρ in place of an equality, and refinement takes out what that
leaves. Nothing is assembled anew for a face. Where multipliers are not unique they share their
change in proportion to ρ, which is least for those that are nearest their limits.
"""

from dataclasses import replace

import numpy as np

from ...arrays import EPS, TINY, Array, Weight, at, joined, largest, padded
from ...functions import Face
from ...functions.curvature import Curvature
from ..condensed import RHO, Linearised, is_condensable, system_for
from ..effort import condensed_work, step_work
from ..linalg.dense_kkt import SMALL_GRAM
from ..linalg.factors import PIVOTING
from ..linalg.sparse_kkt import USUAL_CG_STEPS, iteration_work
from ..linalg.work import SPARSE_CALLS, Budget
from ..problem import Block, Problem, Step

LEAST_SHARE = 1e-2  # of the most room; ρ goes with its square
MOST_REFINEMENTS = 8
NEGLIGIBLE = EPS / 100  # a correction of x, relative to x, that no longer shows in the multipliers
SETTLED = 1e-3  # a last correction, relative to x, that an ill-conditioned face does not explain
REFINEMENT = 0.5  # of a plain step's work
ELIMINATING = 5 * SPARSE_CALLS  # a step that eliminates assembles about five sparse matrices
FEW_FREE = 60  # entries of a short x that its kinks leave free, up to which dense algebra is the quicker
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
        return work < ELIMINATING + PIVOTING * sum(block.D.factor_work for block in problem.blocks)
    if active and problem.size <= SMALL_GRAM and problem.size - sum(face.active.size for face in faces) <= FEW_FREE:
        return False
    iterating = USUAL_CG_STEPS * iteration_work(problem.entries)
    return work < (ELIMINATING if active else iterating)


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
            shifts = [each.shifts() for each in self._blocks if each.explicit.size]
            dx, solved = self._solve(gradient, joined(shifts))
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


def _on_all_rows(curvature: Curvature, rows: int) -> Curvature:
    """The level of a bound has no curvature."""
    if curvature.rows == rows:
        return curvature
    height, direction = curvature.height + np.zeros(curvature.rows), curvature.direction
    return Curvature(rows, padded(height, rows), None if direction is None else padded(direction, rows))


def _penalty(face: Face, copies: int) -> Array:
    """ρ on the active rows, times the square of each one's share of the most room in its problem."""
    rooms = np.zeros((copies, len(face.z) // copies))
    rooms.ravel()[face.active] = at(face.room(), face.active) + TINY
    shares = np.maximum(rooms / (rooms.max(axis=1, keepdims=True) + TINY), LEAST_SHARE)
    return (RHO * shares * shares * (rooms != 0)).ravel()


def _tie_curvature(face: Face, signs: Array) -> Curvature:
    """ρ on the tied rows, but for the direction in which they move together."""
    height, direction = np.zeros((2, len(face.z)))
    height[face.active], direction[face.active] = RHO, signs / len(signs) ** 0.5
    return Curvature(len(face.z), height, direction)


class Penalised:
    """One block's part of the step. Its dz is followed by increments, since ρ would amplify the rounding of Dx − c.

    The active rows of a block that `is_eliminated` are left alone. `copies` are problems with rooms of their own.
    """

    def __init__(self, face: Face, explicit: Array, is_eliminated: bool = False, copies: int = 1) -> None:
        self.explicit, self._face, rows = explicit, face, len(face.z)
        self.curvature = face.curvature and _on_all_rows(face.curvature, rows)
        self.is_penalised = face.active.size > 0 and not is_eliminated and len(explicit) < rows
        if self.is_penalised and face.tied is not None:
            self.curvature = _tie_curvature(face, face.tied)
        elif self.is_penalised:
            self._penalty, own = _penalty(face, copies), self.curvature or Curvature(rows, 0.0)
            self._penalty[explicit] = 0.0
            self.curvature = Curvature(rows, own.height + self._penalty, own.direction, own.groups)

    def linearised(self) -> Linearised:
        """The explicit rows hand their curvature over to the linear system."""
        curvature = self.curvature or Curvature(len(self._face.z), 0.0)
        height = curvature.height + np.zeros(curvature.rows)
        compliance = 1 / height
        if self.explicit.size:
            compliance[self._face.active] = height[self.explicit] = 0.0
            self.curvature = self.curvature and replace(curvature, height=height)
            self._compliance = np.minimum(compliance[self.explicit], EPS**-2)
        return Linearised(compliance, height, curvature.direction, self._face.normal)

    def start(self, dz: Array) -> None:
        """`trial` is the change of u if x stays where it is, and `_tangent` the part of that along the normal."""
        self.dz, self._tangent = dz, self._along_normal(dz)
        self.trial = self.curvature.times(dz) if self.curvature else np.zeros(len(dz))
        if self._face.normal is not None:
            self.trial = self.trial + self._tangent

    def _along_normal(self, dz: Array) -> Weight:
        normal = self._face.normal
        return 0.0 if normal is None else RHO * (normal @ dz) * normal

    def shifts(self) -> Array:
        rows = self.explicit
        return self.dz[rows] - self._compliance * (self.trial[rows] - at(self._tangent, rows))

    def move(self, dz: Array, explicit_du: Array) -> None:
        self.dz, self.du = self.dz + dz, self.trial + self.curvature.times(dz) if self.curvature else self.trial
        if self.explicit.size:
            self.du[self.explicit] += explicit_du
        self.trial = self.du
        if self.is_penalised and self.curvature:
            self.trial = self.du + (
                self._penalty * self.dz if self._face.tied is None else self.curvature.times(self.dz)
            )
        if self._face.normal is not None:
            moved, left = self._along_normal(dz), self._along_normal(self.dz)
            self.du, self.trial = self.du + moved, self.trial + moved + left
            self._tangent = self._tangent + moved + left
