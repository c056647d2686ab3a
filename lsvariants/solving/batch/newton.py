"""The Newton step for a stack. Fixed entries are eliminated, and other active rows are penalised."""

import numpy as np

from ...arrays import NO_ROWS, Array, row_dots
from ...functions import Face
from ..active_set.penalised import Penalised
from ..linalg.factors import Inverse
from ..linalg.maps import ALL
from ..linalg.stacked_kkt import stacked_inverse
from ..problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Block, Point, Problem, Step
from .bounds import Bound

FIXED = 1e100  # on the diagonal, which takes an entry out of the system without changing its pattern


def _entries(block: Block) -> Array | slice:
    return ALL if block.D.is_diagonal else block.D.columns


class Iterate:
    """x on these faces' fixed entries, with how far each problem is from z = Dx − c and from Σ Dᵀu = 0."""

    def __init__(self, problem: Problem, x: Array, faces: list[Face], bound: Bound | None) -> None:
        self.bound, self.growth = bound, np.zeros(problem.blocks[0].D.copies)
        self.problem, self.faces, self.copies = problem, faces, problem.blocks[0].D.copies
        self._fixing: dict[int, Array] = {}  # a mask of the active rows, for each block of single entries
        self._is_fixed, self.x = np.zeros(len(x), dtype=bool), x.copy()
        for k, (block, face) in enumerate(zip(problem.blocks, faces, strict=True)):
            if block.D.is_one_to_one and not block.function.is_quadratic:
                is_active = self._fixing[k] = np.zeros(len(face.z), dtype=bool)
                is_active[face.active], at = True, _entries(block)
                self.x[at] = np.where(is_active, (face.z + block.c) / block.D.values + 0.0, self.x[at])
                self._is_fixed[at] |= is_active
        self._misses = [block.z(self.x) - face.z for block, face in zip(problem.blocks, faces, strict=True)]
        self._r = problem.stationarity([face.u for face in faces])
        # The loss's z is known to the rounding of Dx and c, and where it is curved so is its gradient.
        self._loss = problem.loss
        loss, curvature = problem.blocks[self._loss], faces[self._loss].curvature
        height = curvature.height if curvature and loss.function.degree == 2 else 0.0  # a norm's has no limit
        self.size = self._norms(self.x)
        self.rounding = PRIMAL_ROUNDING * (self.size + self._norms(loss.c))
        steepest = self.by_problem(height).max(axis=1) if isinstance(height, np.ndarray) else height
        self.noise = DUAL_ROUNDING * self._norms(faces[self._loss].u) + steepest * self.rounding

    def by_problem(self, rows: Array) -> Array:
        return rows.reshape(self.copies, -1)

    def _norms(self, rows: Array) -> Array:
        return np.sqrt(row_dots(self.by_problem(rows), self.by_problem(rows)))

    def point(self) -> Point:
        return Point(self.x, [face.z for face in self.faces], [face.u for face in self.faces])

    def certified(self) -> Array:
        """A point on its faces has no gap, so it is a solution once both residuals are within rounding."""
        others = [(k, block) for k, block in enumerate(self.problem.blocks) if k != self._loss]
        sizes = sum(block.D.magnitudes.adjoint(np.abs(self.faces[k].u)) for k, block in others)
        done = self._within(np.abs(self._r) - DUAL_ROUNDING * sizes, self.noise)
        if self.bound:
            done &= self.bound.is_met(self.faces[self.bound.block].z, self.faces[self.bound.block].u)
        if done.any():
            done &= self._within(np.abs(self._misses[self._loss]), self.rounding)
            for k, block in others:
                done &= self._within(
                    np.abs(self._misses[k]) - PRIMAL_ROUNDING * block.row_sizes(self.x), 0 * self.noise
                )
        return done

    def _within(self, rows: Array, limits: Array) -> Array:
        """Whether all of a problem's rows are. A product counts the others, since `all` is slow along short rows."""
        beyond = ~(self.by_problem(rows) <= limits[:, None])
        return beyond @ np.ones(beyond.shape[1], np.float32) == 0

    def step(self) -> Step:
        """Two passes take out most of a penalty's error, and the next step the rest."""
        each = [Penalised(face, NO_ROWS, k in self._fixing, self.copies) for k, face in enumerate(self.faces)]
        pairs = list(zip([block.D for block in self.problem.blocks], each, strict=True))
        curved = [(D, one.curvature) for D, one in pairs if one.curvature]
        x, r, invert = self.x, self._r, stacked_inverse(curved, self.copies, FIXED * self._is_fixed)
        for one, miss in zip(each, self._misses, strict=True):
            one.start(miss)
        is_penalised = any(one.is_penalised for one in each)
        for _ in range(1 + is_penalised):
            dx = (
                invert(-sum((D.adjoint(one.trial) for D, one in pairs if one.curvature or self.bound), r))
                * ~self._is_fixed
            )
            if self.bound:
                dx = self._keeping_to(self.bound, dx, invert, each[self.bound.block])
            if self._fixing or is_penalised:  # the dust of an exact fit
                dx = np.where(np.abs(x + dx) < self.rounding.repeat(len(x) // self.copies), -x, dx)
            x = x + dx
            for D, one in pairs:
                one.move(D.dot(dx), NO_ROWS)
        step = Step(x, [one.dz for one in each], [one.du for one in each])
        if self._fixing:
            self._complete(step, -sum((D.adjoint(one.du) for D, one in pairs if one.curvature or self.bound), r))
        return step

    def _keeping_to(self, bound: Bound, dx: Array, invert: Inverse, own: Penalised) -> Array:
        """dx with the response to as much growth of the bound's multiplier as meets the bound, to first order."""
        D, face = self.problem.blocks[bound.block].D, self.faces[bound.block]
        gradient = D.adjoint(face.u)
        response = invert(gradient) * ~self._is_fixed
        excess = bound.excess(face.z + own.dz + D.dot(dx), face.u)
        rate = self.by_problem(gradient * response).sum(axis=1)
        more = bound.growth(excess + self.growth * rate, rate) - self.growth
        self.growth = self.growth + more
        own.trial = own.trial + more.repeat(len(face.u) // self.copies) * face.u
        return dx - more.repeat(len(dx) // self.copies) * response

    def _complete(self, step: Step, wanted: Array) -> None:
        """The rows that fix an entry take up its gradient in turn. What is left pushes them all past their limits."""
        blocks = self.problem.blocks
        if len(self._fixing) > 1:
            for k, is_active in self._fixing.items():
                block, u, at = blocks[k], self.faces[k].u, _entries(blocks[k])
                if block.function.is_row_by_row:
                    taken = block.function.nearest_multiplier(u + wanted[at] / block.D.values, block.weight) - u
                    step.du[k] = step.du[k] + is_active * taken
                    wanted[at] -= is_active * taken * block.D.values
            wanted *= np.abs(wanted) > self.noise.repeat(len(wanted) // self.copies)
        for k, is_active in self._fixing.items():
            step.du[k] = step.du[k] + is_active * wanted[_entries(blocks[k])] / blocks[k].D.values
