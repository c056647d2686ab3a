"""Newton steps from face to face, until a point certifies."""

from math import inf

import numpy as np

from ...arrays import EPS, NO_ROWS, Array, largest
from ...functions import Face
from ...functions.base import NO_CROSSINGS, Crossings
from ..certify import Certificate, certify, vanishes
from ..problem import PRIMAL_ROUNDING, Point, Problem, Step
from . import pivoting
from .newton import Fallback, NewtonSystem
from .snap import snapped

POLISHED = 3e-13  # the error at which we stop
NEARLY_POLISHED = 1e-9  # or this, if further steps gain nothing
ENDLESS = 1e5  # a step this much longer than x or u means that the face has no optimum
SURE_STEPS = 8  # after these a bold walk may be going in circles
MOST_RAYS = 6  # endless steps, after which a bold walk is no better than a steady one


class Walk:
    def __init__(
        self, problem: Problem, x: Array, faces: list[Face], steady: bool, fallback: Fallback = Fallback.QUICK
    ) -> None:
        self.problem, self.x, self.faces, self.steady, self.fallback = problem, x, faces, steady, fallback
        self.steps, self.rays, self.settled = 0, 0, False
        self.best: Point | None = None
        self.certificate = Certificate(inf, "", inf)
        self.data_rows = sum(len(block.c) for block in problem.blocks if block.fits_data)
        self.unit_rows = [block.D.row_norms for block in problem.blocks]

    def point(self) -> Point:
        return Point(self.x, [face.z for face in self.faces], [face.u for face in self.faces])

    def run(self, budget: int) -> "Walk":
        system, repeats, last_length = None, 0, inf
        seen: set[int] = set()
        while self.steps < budget and self.rays <= MOST_RAYS:
            self.steps += 1
            try:
                system = system or NewtonSystem(self.problem, self.faces, self.x, self.steady, self.fallback)
                step = system.step(self.x, self.faces)
            except (np.linalg.LinAlgError, RuntimeError):  # a singular factor, or one that is not finite
                break
            length, scale = largest(step.x - self.x), largest(self.x)
            if length > scale / 2 and largest(step.x) < 1e-12 * scale:  # x = 0 has no rounding to be within
                step.x[:] = 0.0
            if not length < 1e40:
                break
            is_nonlinear = any(face.is_nonlinear for face in self.faces)
            if self._advance(system, step, length, scale):
                system, repeats, last_length = None, 0, inf
                if not self.steady and not is_nonlinear:
                    state = hash(tuple(np.sign(face.z).tobytes() + face.active.tobytes() for face in self.faces))
                    if state in seen and len(seen) > 3:
                        break
                    seen.add(state)
                continue
            # The whole step stayed on the faces. Newton's method squares the error that is left.
            final = length <= 1e-6 * scale + 1e-13 or not (is_nonlinear or system.has_equalities and not repeats)
            if final and self._certified():
                break
            repeats += not is_nonlinear or length >= 0.75 * last_length
            if repeats == (
                6 if is_nonlinear or self.fallback is Fallback.FORGIVING else 3
            ):  # the same faces, and no progress
                if self.fallback is Fallback.FORGIVING:
                    self.best = self.point()
                    break
                self.fallback, system, repeats = Fallback(self.fallback + 1), None, 0
            # Near the end the curvature has settled, and a large system's factors will serve again.
            converging = length < min(1e-4 * scale, last_length / 30)
            if is_nonlinear and not (converging and system and system.unknowns > 300 and not system.equalities):
                system = None
            last_length = length
        return self

    def _certified(self) -> bool:
        self.x = snapped(self.problem, self.faces, self.x, fixed_exactly=self.steps > 0)
        self.best, previous = self.point(), self.certificate.error
        self.certificate = certify(self.problem, self.best, quick=True)
        error = self.certificate.error
        self.settled = error <= POLISHED or previous / 2 <= error <= NEARLY_POLISHED
        return self.settled

    def _advance(self, system: NewtonSystem, step: Step, length: float, scale: float) -> bool:
        """Move along the step, and say whether any face changed."""
        faces = self.faces
        z_slack = PRIMAL_ROUNDING / 2 * (scale + min(length, 1.0))
        blocking = [
            face.blocking(dz, z_slack * rows) for face, dz, rows in zip(faces, step.dz, self.unit_rows, strict=True)
        ]
        is_blocked = any(limits.size for limits, _ in blocking)
        steady = self.steady or length > ENDLESS * (1 + scale)
        dropping = [NO_CROSSINGS] * len(faces)
        if not is_blocked and self._fits_exactly(step):
            step.du = [-face.u for face in faces]
        elif self.steady or not is_blocked:  # a bold walk drops what has the wrong sign before it adds anything
            stationarity = self.problem.loss_gradient_size([face.u for face in faces]) or max(
                largest(face.u) for face in faces
            )
            system.elimination.balance(step, faces, 8 * EPS * stationarity, self._room(system))
            dropping = [face.dropping(du, 8 * EPS * stationarity) for face, du in zip(faces, step.du, strict=True)]
        changed = is_blocked or any(limits.size for limits, _ in dropping)
        if changed and not steady and system.equalities:
            steady = max(map(largest, step.du)) > ENDLESS * (1 + max(largest(face.u) for face in faces))
        steady &= not step.dropped
        self.rays += steady and not self.steady
        if changed and steady:
            fraction = min(float(fractions.min()) for limits, fractions in blocking + dropping if limits.size)
            blocking, dropping = (
                [pivoting.first(c, fraction) for c in blocking],
                [pivoting.first(c, fraction) for c in dropping],
            )
            step = Step(
                self.x + fraction * (step.x - self.x),
                [fraction * d for d in step.dz],
                [fraction * d for d in step.du],
            )
        elif changed:
            dropping = [
                pivoting.peaks(*each, self.problem.x_units)
                for each in zip(self.problem.blocks, faces, step.du, dropping, strict=True)
            ]
            dropping = [pivoting.earliest(limits, self._room(system)) for limits in dropping]
            if self.steps > SURE_STEPS:
                blocking = [pivoting.thinned(limits, self.steps) for limits in blocking]
        self.x = step.x
        self.faces = [
            face.moved(
                step.dz[k],
                step.du[k],
                _joined(blocking[k], step.active.get(k)),
                _joined(dropping[k], step.dropped.get(k)),
            )
            for k, face in enumerate(faces)
        ]
        return changed or bool(step.dropped)

    def _room(self, system: NewtonSystem) -> int:
        """How many pins to release at once. A face with more unknowns than data has no optimum."""
        unknowns = system.unknowns
        if self.problem.size <= self.data_rows:
            return self.problem.size + self.data_rows
        return max(5, min(unknowns + 20, abs(self.data_rows - unknowns) // 2))

    def _fits_exactly(self, step: Step) -> bool:
        """Whether the step reaches an objective of zero. The multipliers are then only noise."""
        first = self.problem.blocks[0]
        if not vanishes(self.problem, step.x, first.function.value(self.faces[0].z + step.dz[0], first.weight)):
            return False
        moved = [face.z + dz for face, dz in zip(self.faces, step.dz, strict=True)]
        return certify(self.problem, Point(step.x, moved, [face.u for face in self.faces])).error <= NEARLY_POLISHED

    def tidied(self) -> "Walk":
        """This walk or, if it still certifies, one with everything pinned that is within rounding of a kink."""
        if (rounded_up := self._with_near_kinks()) is None:
            return self
        tidy = rounded_up if rounded_up.run(4).settled else self
        # Exactly at a knot the steps free the same rows again. Rounding x alone keeps the multipliers that certify.
        if (rounded := tidy._with_near_kinks()) is not None and rounded._certified():
            return rounded
        return tidy

    def _with_near_kinks(self) -> "Walk | None":
        margin = -1e-12 * max(largest(self.x), 1.0)
        near = [
            NO_ROWS if block.fits_data else face.blocking(block.z(self.x) - face.z, margin * rows)[0]
            for block, face, rows in zip(self.problem.blocks, self.faces, self.unit_rows, strict=True)
        ]
        if not any(limits.size for limits in near):
            return None
        faces = [
            face.moved(0 * face.z, 0 * face.u, blocked, NO_ROWS) for face, blocked in zip(self.faces, near, strict=True)
        ]
        return Walk(self.problem, self.x, faces, steady=False, fallback=self.fallback)


def _joined(crossings: Crossings, rows: Array | None) -> Array:
    return crossings[0] if rows is None else np.concatenate([crossings[0], rows])
