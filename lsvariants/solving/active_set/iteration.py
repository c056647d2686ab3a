"""The active-set iteration: Newton steps from face to face, until a point certifies (docs/algorithm.md)."""

from collections import defaultdict
from contextlib import suppress
from math import inf

import numpy as np

from ...arrays import EPS, NO_ROWS, Array, largest
from ...functions import Face
from ...functions.base import NO_CROSSINGS, Crossings
from ..certify import Certificate, certify, vanishes
from ..effort import step_work
from ..linalg.work import Budget
from ..problem import PRIMAL_ROUNDING, Block, Point, Problem, Step
from . import pivoting
from .newton import Fallback, NewtonSystem, newton_system
from .penalised import PenalisedSystem
from .pivoting import PivotRule
from .snap import snapped

POLISHED = 3e-13  # the error at which we stop: about a thousand roundings
NEARLY_POLISHED = 1e-9  # or this, if further steps gain nothing
DUST = 1e-12  # relative to x: what rounding can leave of a zero after an ill-conditioned solve
LAST_STEP = 1e-6  # relative to x; Newton's method squares it, which leaves dust
ENDLESS = 1e5  # a step this much longer than x or u means that the face has no optimum
OVERFLOWING = 1e40  # a step whose products would soon leave the floats
DUAL_SLACK = 8 * EPS  # of the loss's gradient: how far rounding can put a multiplier past its limit
SURE_STEPS = 8  # after these, block pivoting may be cycling
MOST_VISITS = 8  # to one face, where a return need not be a cycle
MOST_RAYS = 6  # endless steps, after which block pivoting is no better than the homotopy
MOST_STALLS = {False: 3, True: 6}  # steps on one face that gain nothing, for a linear and for a nonlinear face
STALLED = 0.75  # a step this long beside the last is no progress
FEWEST_DROPS, MOST_GROWTH = 5, 20  # at one step, and beyond doubling the unknowns, where they may outnumber the data
TIDYING_STEPS = 4


class ActiveSet:
    def __init__(
        self, problem: Problem, x: Array, faces: list[Face], rule: PivotRule, fallback: Fallback = Fallback.NONE
    ) -> None:
        self.problem, self.x, self.faces, self.rule, self.fallback = problem, x, faces, rule, fallback
        self.steps, self.settled = 0, False
        self.best: Point | None = None
        self.certificate = Certificate(inf, "", inf)
        self._system: NewtonSystem | PenalisedSystem | None = None
        self._rays, self._stalls, self._last_length = 0, 0, inf
        self._step_work, self._data_rows = step_work(problem), problem.data_rows
        self._limited = [k for k, face in enumerate(faces) if face.has_limits]
        self._visits: defaultdict[int, int] = defaultdict(int)

    def point(self) -> Point:
        return Point(self.x, [face.z for face in self.faces], [face.u for face in self.faces])

    def run(self, budget: Budget, most_steps: float = inf) -> "ActiveSet":
        """Until a point certifies, the budget is spent or the linear algebra fails."""
        self._budget = budget
        with suppress(np.linalg.LinAlgError, RuntimeError):  # SuperLU and QDLDL raise the second
            self._iterate(most_steps)
        return self

    def _iterate(self, most_steps: float) -> None:
        while self.steps < most_steps and self._rays <= MOST_RAYS:
            if (step := self._newton_step(scale := largest(self.x))) is None:
                break
            length = largest(step.x - self.x)
            is_nonlinear = any(face.is_nonlinear for face in self.faces)
            if self._pivot(step, length, scale):
                self._system, self._stalls, self._last_length = None, 0, inf
                if self._is_cycling(is_nonlinear):
                    break
            elif self._has_converged(length, scale, is_nonlinear) or not self._may_progress(length, is_nonlinear):
                break

    def _newton_step(self, scale: float) -> Step | None:
        """To the optimum on the present faces; None if it overflows."""
        self.steps += 1
        self._budget.spend(self._step_work)
        self._system = self._system or newton_system(
            self.problem, self.faces, self.x, self.rule, self.fallback, self._budget
        )
        step = self._system.step(self.x, self.faces)
        if isinstance(self._system, PenalisedSystem) and self._system.has_failed:
            self.fallback, self._system = Fallback.ELIMINATION, None
            return self._newton_step(scale)
        if (size := largest(step.x)) < DUST * scale:  # x = 0 has no rounding to be within
            step.x[:] = 0.0
        return step if size < OVERFLOWING else None

    def _pivot(self, step: Step, length: float, scale: float) -> bool:
        """Move along the step as the rule says, and tell whether any face changed."""
        slack, blocks = PRIMAL_ROUNDING / 2 * (scale + min(length, 1.0)), self.problem.blocks
        blocking = [NO_CROSSINGS] * len(blocks)
        for k in self._limited:
            blocking[k] = self.faces[k].blocking(step.dz[k], slack * blocks[k].D.row_norms)
        dropping = self._dropping(step, is_blocked := _any(blocking))
        if not (is_blocked or _any(dropping)):
            self._move(step, blocking, dropping)
            return bool(step.dropped)
        if not step.dropped and (self.rule is PivotRule.HOMOTOPY or self._is_ray(step, length, scale)):
            self._rays += self.rule is PivotRule.BLOCK
            self._move_to_first(step, blocking, dropping)
        else:
            self._move_past_all(step, blocking, dropping)
        return True

    def _dropping(self, step: Step, is_blocked: bool) -> list[Crossings]:
        """Complete the step's multipliers, and find those that leave their limits."""
        faces = self.faces
        assert self._system is not None  # the step came from it
        if not is_blocked and self._fits_exactly(step):
            step.du = [-face.u for face in faces]
            return [NO_CROSSINGS] * len(faces)
        size = self.problem.loss_gradient_size([face.u for face in faces]) or max(largest(f.u) for f in faces)
        self._system.complete(step, faces, DUAL_SLACK * size, self._most_drops())
        return [face.dropping(du, DUAL_SLACK * size) for face, du in zip(faces, step.du, strict=True)]

    def _is_ray(self, step: Step, length: float, scale: float) -> bool:
        if length > ENDLESS * (1 + scale):
            return True
        has_equalities = self._system is not None and self._system.has_equalities
        return has_equalities and max(map(largest, step.du)) > ENDLESS * (1 + max(largest(f.u) for f in self.faces))

    def _move_to_first(self, step: Step, blocking: list[Crossings], dropping: list[Crossings]) -> None:
        t = min(float(fractions.min()) for limits, fractions in blocking + dropping if limits.size)
        shortened = Step(self.x + t * (step.x - self.x), [t * dz for dz in step.dz], [t * du for du in step.du])
        self._move(shortened, [pivoting.first(c, t) for c in blocking], [pivoting.first(c, t) for c in dropping])

    def _move_past_all(self, step: Step, blocking: list[Crossings], dropping: list[Crossings]) -> None:
        for k in self._limited:
            if dropping[k][0].size > 1:
                peaks = pivoting.peaks(
                    self.problem.blocks[k], self.faces[k], step.du[k], dropping[k], self.problem.x_units
                )
                dropping[k] = pivoting.earliest(peaks, self._most_drops())
        if self.steps > SURE_STEPS:
            blocking = [pivoting.thinned(crossings, self.steps) for crossings in blocking]
        self._move(step, blocking, dropping)

    def _move(self, step: Step, blocking: list[Crossings], dropping: list[Crossings]) -> None:
        self.x = step.x
        blocked, dropped = _rows(blocking, step.active), _rows(dropping, step.dropped)
        self.faces = [face.moved(step.dz[k], step.du[k], blocked[k], dropped[k]) for k, face in enumerate(self.faces)]

    def _most_drops(self) -> int:
        """At one step. A face with more unknowns than data has no optimum, so go at most halfway to that."""
        size, rows = self.problem.size, self._data_rows
        if size <= rows or self._system is None:
            return size + rows
        unknowns = self._system.unknowns
        return max(FEWEST_DROPS, min(unknowns + MOST_GROWTH, abs(rows - unknowns) // 2))

    def _fits_exactly(self, step: Step) -> bool:
        """Whether the step reaches an objective of zero. The multipliers are then only noise."""
        first = self.problem.blocks[0]
        if not vanishes(self.problem, step.x, first.function.value(self.faces[0].z + step.dz[0], first.weight)):
            return False
        moved = [face.z + dz for face, dz in zip(self.faces, step.dz, strict=True)]
        return certify(self.problem, Point(step.x, moved, [face.u for face in self.faces])).error <= NEARLY_POLISHED

    def _is_cycling(self, is_nonlinear: bool) -> bool:
        """The first returns to a face are let pass, since x or the multipliers may have moved on."""
        state = hash(tuple((face.z > 0).tobytes() + face.active.tobytes() for face in self.faces))
        self._visits[state] += 1
        if is_nonlinear or self.rule is PivotRule.HOMOTOPY:
            return self._visits[state] > MOST_VISITS
        return self._visits[state] > 1 and len(self._visits) > MOST_STALLS[False]

    def _has_converged(self, length: float, scale: float, is_nonlinear: bool) -> bool:
        """After a whole step on the same faces. One is enough for a linear face, and two meet a constraint exactly."""
        if length > LAST_STEP * scale + DUST / 10 and (
            is_nonlinear or not self._stalls and self._system and self._system.misses_constraints(self.x)
        ):
            return False
        return self._certified()

    def _may_progress(self, length: float, is_nonlinear: bool) -> bool:
        """After a step that did not certify: whether to take another, if need be with a more careful solver."""
        self._stalls += not is_nonlinear or length >= STALLED * self._last_length
        self._last_length, is_last_resort = length, self.fallback is Fallback.FORGIVING
        if isinstance(self._system, PenalisedSystem) and self._stalls > 1:
            self.fallback, self._system, self._stalls = Fallback.ELIMINATION, None, 0
        elif self._stalls == MOST_STALLS[is_nonlinear or is_last_resort]:
            if is_last_resort:
                self.best = self.point()
                return False
            self.fallback, self._system, self._stalls = Fallback(max(self.fallback + 1, Fallback.SVD)), None, 0
        if is_nonlinear:
            self._system = None
        return True

    def _certified(self) -> bool:
        self.x = snapped(self.problem, self.faces, self.x, fixed_exactly=isinstance(self._system, NewtonSystem))
        self.best, previous = self.point(), self.certificate.error
        self.certificate = certify(self.problem, self.best, quick=True)
        error = self.certificate.error
        self.settled = error <= POLISHED or previous / 2 <= error <= NEARLY_POLISHED
        return self.settled

    def tidied(self) -> "ActiveSet":
        """This solution or, if it still certifies, one with every row active that is within rounding of a kink."""
        if (near := self._with_near_kinks()) is None:
            return self
        tidy = near if near.run(Budget(inf), TIDYING_STEPS).settled else self
        # Exactly at a knot the steps drop the same rows again. Rounding x alone keeps the multipliers that certify.
        rounded = tidy._with_near_kinks()
        return rounded if rounded is not None and rounded._certified() else tidy

    def _with_near_kinks(self) -> "ActiveSet | None":
        dust = DUST * max(largest(self.x), 1.0)
        near = [
            _near_kinks(block, face, self.x, dust) for block, face in zip(self.problem.blocks, self.faces, strict=True)
        ]
        if not any(rows.size for rows in near):
            return None
        faces = [face.moved(0 * face.z, 0 * face.u, rows, NO_ROWS) for face, rows in zip(self.faces, near, strict=True)]
        return ActiveSet(self.problem, self.x, faces, PivotRule.BLOCK, self.fallback)


def _near_kinks(block: Block, face: Face, x: Array, dust: float) -> Array:
    """The limits that z is within rounding of, unless they are all rows that another block holds exactly at zero."""
    if block.fits_data or not face.has_limits:
        return NO_ROWS
    limits = face.blocking((z := block.z(x)) - face.z, -dust * block.D.row_norms)[0]
    return NO_ROWS if block.function.separable and block.function.kinked_at_zero and not z[limits].any() else limits


def _any(crossings: list[Crossings]) -> bool:
    return any(limits.size for limits, _ in crossings)


def _rows(crossings: list[Crossings], more: dict[int, Array]) -> list[Array]:
    return [np.concatenate([limits, more[k]]) if k in more else limits for k, (limits, _) in enumerate(crossings)]
