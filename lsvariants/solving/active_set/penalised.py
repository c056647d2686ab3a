"""The Newton step of a sparse problem by the method of multipliers, on a pattern that never changes.

An active row gets a large curvature ρ in place of an equality, and refinement takes out what that
leaves. Nothing is assembled anew for a face. Where multipliers are not unique they share their
change in proportion to ρ, which is least for those that are nearest their limits.
"""

from dataclasses import replace

import numpy as np

from ...arrays import EPS, TINY, Array, at, largest
from ...functions import Face
from ...functions.curvature import Curvature
from ..condensed import RHO, Linearised, is_condensable, system_for
from ..effort import step_work
from ..linalg.work import SPARSE_CALLS, Budget
from ..problem import Problem, Step

LEAST_SHARE = 1e-2  # of the most room; ρ goes with its square
MOST_REFINEMENTS = 8
NEGLIGIBLE = EPS / 100  # a correction of x, relative to x, that no longer shows in the multipliers
REFINEMENT = 0.5  # of a plain step's work
FEWEST_UNKNOWNS = 30  # below which dense algebra is quicker


def suits_penalties(problem: Problem, faces: list[Face]) -> bool:
    """Whether the faces have this form, and fixing their variables would save less than assembling them costs."""
    if problem.size < FEWEST_UNKNOWNS or problem.has_dense_data or problem.has_grouped_tasks:
        return False
    if not all(map(is_condensable, problem.blocks)):
        return False
    pairs = zip(problem.blocks, faces, strict=True)
    only_fixes = any(face.active.size for face in faces) and all(
        b.D.is_selection or not f.active.size for b, f in pairs
    )
    return not only_fixes or sum(block.D.factor_work for block in problem.blocks) < 5 * SPARSE_CALLS


class PenalisedSystem:
    has_equalities = True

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
        self.is_penalised = bool(face.active.size) and not is_eliminated
        if self.is_penalised:
            rooms = np.zeros(len(face.z))
            rooms[face.active] = at(face.room(), face.active) + TINY
            shares = rooms.reshape(copies, -1) / (rooms.reshape(copies, -1).max(axis=1, keepdims=True) + TINY)
            self._penalty = RHO * np.maximum(shares.ravel(), LEAST_SHARE) ** 2 * (rooms != 0)
            self._penalty[explicit] = 0.0
            curvature = face.curvature or Curvature(len(face.z), 0.0)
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
        return Linearised(compliance, height, curvature.direction)

    def _times(self, dz: Array) -> Array:
        return self.curvature.times(dz) if self.curvature else np.zeros(len(dz))

    def start(self, dz: Array) -> None:
        """`trial` is the change of u if x stays where it is."""
        self.dz, self.trial = dz, self._times(dz)

    def shifts(self) -> Array:
        return self.dz[self.explicit] - self._compliance * self.trial[self.explicit]

    def move(self, dz: Array, explicit_du: Array) -> None:
        self.dz, self.du = self.dz + dz, self.trial + self._times(dz)
        self.du[self.explicit] += explicit_du
        self.trial = self.du + self._penalty * self.dz if self.is_penalised else self.du
