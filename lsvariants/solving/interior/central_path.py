"""Mehrotra's predictor–corrector method, for any blocks whose functions have barriers (docs/algorithm.md)."""

import logging
from collections.abc import Iterator

import numpy as np

from ...arrays import EPS, Array, joined
from ...functions import Epigraph
from ...functions.curvature import Partition
from ..condensed import Linearised, Solver, is_condensable, system_for
from ..effort import interior_step_work
from ..linalg.maps import Map
from ..linalg.work import Budget
from ..problem import Block, Point, Problem
from .ball import Ball
from .barrier import Barrier, Sides, Sum, furthest
from .box import box_barrier
from .cone import Cone
from .simplex import Simplex

GAPS = 1e-8, 1e-13  # relative ones at which the faces are worth a try; the second is for a nearly degenerate problem
MOST_STEPS = 80
TO_BOUNDARY = 0.99, 0.9999  # of the longest step: at first, and as the residuals vanish
SHORT_STEP, MOST_SHORT_STEPS = 0.02, 4  # so many in a row mean that the problem is infeasible or beyond the arithmetic
WARM_MARGIN = 0.1  # how far inside its limits a neighbouring solution is put
LARGEST_START = 1e6  # of a multiplier; a larger one leaves too few digits for the end
JAMMED = 0.1  # a first step this short means that the neighbour's faces are no help

log = logging.getLogger(__name__)


def _needs_sparse_data(block: Block) -> bool:
    """On dense data, pivoting serves a 2-norm and groups of entries well, but not groups of differences."""
    function = block.function
    return getattr(function, "inner", function).norm_order == 2 or function.groups is not None and block.D.is_selection


def has_central_path(problem: Problem) -> bool:
    is_dense = problem.has_dense_data or problem.has_grouped_tasks
    return all(is_condensable(block) and not (is_dense and _needs_sparse_data(block)) for block in problem.blocks)


def _multiplier_size(D: Map) -> float:
    """A start too small jams the method, and one too large costs a step or two. A k-th difference's grow as n^k."""
    order = D.table[0].shape[1] - 1 if D.is_stencil else 1
    return min((D.shape[1] / D.copies) ** order, LARGEST_START)


def _barrier(block: Block) -> Barrier:
    function, rows = block.function, len(block.c)
    if isinstance(function, Epigraph):
        return Ball(block.body, block.weight, -block.c[-1])
    if function.norm_order == np.inf:
        return Simplex(rows, block.weight)
    if (parts := function.conjugate_parts(block.weight)) is None:
        return Cone(function.groups or Partition.whole(rows), block.weight)
    boxes = [box_barrier(rows, *part, _multiplier_size(block.D)) for part in parts]
    return Sum(boxes) if len(boxes) > 1 else boxes[0]


def _lengths(reach: Sides, to_boundary: float) -> Sides:
    return Sides(1 / max(reach.primal / to_boundary, 1.0), 1 / max(reach.dual / to_boundary, 1.0))


class _Smoothed:
    """A block with its barrier. The linear system solves for the du of its `explicit` rows."""

    def __init__(self, block: Block, explicit: Array, x: Array, u: Array | None, margin: float) -> None:
        self.block, self.explicit, self.barrier, self.z = block, explicit, _barrier(block), block.z(x)
        self.barrier.start(self.z, u, margin)

    def linearised(self) -> Linearised:
        (barrier := self.barrier).linearise(self.z)
        self._height = 1 / barrier.compliance
        if self.explicit.size:
            self._height[self.explicit] = 0.0
        return Linearised(barrier.compliance, self._height, barrier.direction, barrier.normal)

    def multiplier(self, target: float | None) -> Array:
        """u + du for a step with dz = 0, but u alone in the explicit rows."""
        self.shift = self.barrier.shift(target)
        return self.barrier.u + self._height * self.barrier.response(None, self.shift)

    def aim(self, dx: Array, explicit_du: Array) -> Sides:
        dz = self.block.D.dot(dx)
        du = self._height * self.barrier.response(dz, self.shift)
        if self.explicit.size:
            du[self.explicit] = explicit_du
        return self.barrier.aim(dz, du)


class CentralPath:
    def points(self, problem: Problem, near: Point | None, budget: Budget) -> Iterator[tuple[Point, Point]]:
        """Ever more accurate points, each also rounded to the faces that it approaches."""
        self._start(problem, near)
        gaps, infeasibility, short_steps, work = list(GAPS), 1.0, 0, interior_step_work(problem)
        for steps in range(1, MOST_STEPS + 1):
            budget.spend(work)
            length = self._step(budget, min(max(TO_BOUNDARY[0], 1 - infeasibility**0.5), TO_BOUNDARY[1]))
            if near and steps == 1 and length < JAMMED:
                self._start(problem, None)
                continue
            infeasibility, short_steps = infeasibility * (1 - length), short_steps + 1 if length < SHORT_STEP else 0
            error = infeasibility if infeasibility > gaps[0] ** 0.5 else max(self._relative_gap(), infeasibility)
            is_last = short_steps == MOST_SHORT_STEPS or steps == MOST_STEPS
            if error <= (gaps[0] ** 0.5 if is_last else gaps[0]):
                log.debug("central path: gap %.0e after %d steps", error, steps)
                z, u = zip(*(each.barrier.rounded(each.z) for each in self._blocks), strict=True)
                yield problem.point(self.x, [barrier.u for barrier in self._barriers]), Point(self.x, list(z), list(u))
                gaps = [gap for gap in gaps[1:] if gap < error]
            if is_last or not gaps or not np.isfinite(length + self._gap):
                return

    def _start(self, problem: Problem, near: Point | None) -> None:
        self.problem, self.x = problem, near.x if near else np.zeros(problem.size)
        self._system, margin = system_for(problem), WARM_MARGIN if near else 1.0
        self._blocks = [
            _Smoothed(block, self._system.explicit[k], self.x, near.u[k] if near else None, margin)
            for k, block in enumerate(problem.blocks)
        ]
        self._barriers = [each.barrier for each in self._blocks]
        self._pairs, self._gap = sum(barrier.count for barrier in self._barriers), self._gap_after(None)

    def _gap_after(self, length: Sides | None) -> float:
        return sum(barrier.gap(length) for barrier in self._barriers)

    def _relative_gap(self) -> float:
        size = sum(each.block.function.magnitude(each.z, each.block.weight) for each in self._blocks)
        return self._gap / (size + EPS**0.5)

    def _step(self, budget: Budget, to_boundary: float) -> float:
        linearised = [each.linearised() for each in self._blocks]
        solve = self._system.factorised(self.problem.blocks, linearised, budget)
        dx, reach = self._direction(solve, None)
        if self._gap:
            centring = (self._gap_after(_lengths(reach, 1.0)) / self._gap) ** 3
            dx, reach = self._direction(solve, centring * self._gap / self._pairs)
        length = _lengths(reach, to_boundary)
        self.x = self.x + length.primal * dx
        for each in self._blocks:
            each.barrier.move(length)
            each.z = each.block.z(self.x)
        self._gap = self._gap_after(None)
        return min(length)

    def _direction(self, solve: Solver, target: float | None) -> tuple[Array, Sides]:
        """dx, and the reciprocals of the longest steps. Each barrier keeps its own part of the direction."""
        gradient = self.problem.stationarity([each.multiplier(target) for each in self._blocks])
        shifts = [each.shift[each.explicit] for each in self._blocks if each.explicit.size]
        (dx, du), reaches = solve(gradient, joined(shifts)), []
        for each in self._blocks:
            reaches.append(each.aim(dx, du[: len(each.explicit)]))
            du = du[len(each.explicit) :]
        return dx, furthest(reaches)
