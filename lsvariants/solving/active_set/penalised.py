"""The Newton step of a sparse problem by the method of multipliers, on a pattern that never changes.

An active row gets a large curvature ρ in place of an equality, and refinement takes out what that
leaves. Nothing is assembled anew for a face. Where multipliers are not unique they share their
change in proportion to ρ, which is least for those that are nearest their limits.
"""

import numpy as np

from ...arrays import EPS, Array, largest
from ...functions import Face
from ..condensed import Linearised, is_condensable, system_for
from ..linalg.work import SPARSE_CALLS, Budget
from ..problem import Problem, Step

RHO = 1e9  # so each refinement gains some digits both on the penalty's error and on the rounding that it amplifies
LEAST_SHARE = 1e-2  # of the most room; ρ goes with its square
MOST_REFINEMENTS = 8
FEWEST_UNKNOWNS = 150  # below which dense algebra is quicker


def suits_penalties(problem: Problem, faces: list[Face]) -> bool:
    """Whether the faces have this form, and fixing their variables would save less than assembling them costs."""
    if problem.size < FEWEST_UNKNOWNS or problem.has_dense_data or not all(map(is_condensable, problem.blocks)):
        return False
    pairs = zip(problem.blocks, faces, strict=True)
    only_fixes = any(face.active.size for face in faces) and all(
        b.D.is_selection or not f.active.size for b, f in pairs
    )
    return not only_fixes or sum(block.D.factor_work for block in problem.blocks) < 5 * SPARSE_CALLS


class PenalisedSystem:
    has_equalities, has_constraints = True, False  # the refinement meets them to the last digit

    def __init__(self, problem: Problem, faces: list[Face], budget: Budget) -> None:
        self.problem, self._system = problem, system_for(problem)
        self.unknowns = problem.size - sum(face.active.size for face in faces)
        self._linearised = list(map(_linearised, faces, self._system.explicit))
        self._solve = self._system.factorised(problem.blocks, self._linearised, budget)

    def step(self, x: Array, faces: list[Face]) -> Step:
        blocks, explicit = self.problem.blocks, self._system.explicit
        # dz is followed by its own increments, since ρ would amplify the rounding of Dx − c.
        step = Step(
            x, [block.z(x) - face.z for block, face in zip(blocks, faces, strict=True)], [0 * f.u for f in faces]
        )
        changes, last = [0 * face.u for face in faces], np.inf
        for _ in range(MOST_REFINEMENTS if any(face.active.size for face in faces) else 2):
            for k, face in enumerate(faces):
                step.du[k] = self._multiplier_change(k, face, step.dz[k], changes[k])
            shifts = [
                _shift(each, rows, dz, du)
                for each, rows, dz, du in zip(self._linearised, explicit, step.dz, changes, strict=True)
            ]
            dx, solved = self._solve(
                self.problem.stationarity([f.u + du for f, du in zip(faces, step.du, strict=True)]),
                np.concatenate(shifts),
            )
            step.x = step.x + dx
            for k, (block, face, rows) in enumerate(zip(blocks, faces, explicit, strict=True)):
                step.dz[k] = step.dz[k] + block.D.dot(dx)
                changes[k] = self._multiplier_change(k, face, step.dz[k], changes[k])
                changes[k][rows] += solved[: len(rows)]
                solved = solved[len(rows) :]
            if (size := largest(dx)) <= 4 * EPS * largest(step.x) or size > last / 2:
                break
            last = size
        return Step(step.x, step.dz, changes)

    def complete(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        """The step has all its multipliers already."""

    def _multiplier_change(self, k: int, face: Face, dz: Array, before: Array) -> Array:
        """curvature·dz in the free rows. An active row adds ρ·dz to what it had, and an explicit one keeps that."""
        du = face.curvature.times(dz) if face.curvature else np.zeros(len(dz))
        if face.active.size:
            du[face.active] = (before + self._linearised[k].height * dz)[face.active]
        du[self._system.explicit[k]] = before[self._system.explicit[k]]
        return du


def _shift(linearised: Linearised, explicit: Array, dz: Array, du: Array) -> Array:
    return dz[explicit] - np.minimum(linearised.compliance[explicit], EPS**-2) * du[explicit]


def _linearised(face: Face, explicit: Array) -> Linearised:
    height = np.zeros(len(face.z))
    if face.curvature is not None:
        height += face.curvature.height
    if face.active.size:
        rooms = (face.room() + height)[face.active]
        height[face.active] = RHO * np.maximum(rooms / (rooms.max() or 1.0), LEAST_SHARE) ** 2
    compliance = 1 / height
    if explicit.size:
        compliance[face.active], height[explicit] = 0.0, 0.0
    return Linearised(compliance, height, face.curvature.direction if face.curvature else None)
