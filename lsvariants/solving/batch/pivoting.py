"""Block pivoting on a stack of problems, each of which leaves the stack as soon as it certifies."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from ...arrays import NO_ROWS, Array
from ...functions import Face
from ..active_set import pivoting
from ..active_set.iteration import DUAL_SLACK, OVERFLOWING, SURE_STEPS
from ..active_set.polish import BLOCK_STEPS, faces_near
from ..active_set.snap import snapped
from ..interior.central_path import CentralPath
from ..linalg.work import Budget
from ..problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Block, Point, Problem, Step
from .newton import Iterate
from .stack import Stack, pivots_well

PATIENCE = 4  # steps in which no problem certifies, after which the rest are quicker one by one
FEWEST_LEFT = 2  # likewise
WORTH_REMOVING = 0.2  # the share of finished problems from which a smaller stack repays its making
SLACK_SHARE = DUAL_SLACK / DUAL_ROUNDING  # of the rounding of Σ Dᵀu, by which a multiplier may pass its limit
DUST = 2 * PRIMAL_ROUNDING  # of x: a difference that is zero but for rounding, though its row was not active

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Solved:
    """Each array has a row for each problem."""

    certified: Array
    x: Array
    z: list[Array]
    u: list[Array]
    objective: Array

    def point(self, k: int) -> Point:
        return Point(self.x[k], [z[k] for z in self.z], [u[k] for u in self.u])

    def store(self, positions: Array, iterate: Iterate, done: Array) -> None:
        point, self.certified[positions] = iterate.point(), True
        for own, found in zip((self.x, *self.z, *self.u), (point.x, *point.z, *point.u), strict=True):
            own[positions] = iterate.by_problem(found)[done]


def solved(stack: Stack) -> Solved:
    count = len(stack)
    z, u = ([np.zeros(c.shape) for c in stack.offsets] for _ in range(2))
    result = Solved(np.zeros(count, dtype=bool), np.zeros((count, stack.template.size)), z, u, np.zeros(count))
    with np.errstate(all="ignore"):
        with suppress(np.linalg.LinAlgError):
            _pivot(stack, result)
        if any(map(_may_link, stack.penalised.blocks)):
            _snap(stack, result)
        result.objective = stack.objectives(result.x, result.z, result.u)
    return result


def _may_link(block: Block) -> bool:
    return block.D.is_stencil and not block.function.is_quadratic and block.D.table[0].shape[1] == 2


def _snap(stack: Stack, result: Solved) -> None:
    """Make fused entries equal. With no multipliers and a steep ρ, the active rows are just those on their kinks."""
    problem, dust = stack.problem(), DUST * np.abs(result.x).max(axis=1, keepdims=True)
    for block, z in zip(stack.penalised.blocks, result.z, strict=True):
        if _may_link(block):
            z *= np.abs(z) > dust
    pairs = zip(problem.blocks, result.z, strict=True)
    faces = [block.function.locate(z.ravel(), np.zeros(z.size), block.weight, OVERFLOWING) for block, z in pairs]
    result.x = snapped(problem, faces, result.x.ravel(), fixed_exactly=False).reshape(result.x.shape)


def _start(stack: Stack, problem: Problem) -> Point:
    near = () if pivots_well(stack.penalised) else CentralPath().points(problem, None, Budget(inf))
    return next((rounded for _, rounded in near), None) or problem.origin()


def _pivot(stack: Stack, result: Solved) -> None:
    problem, left, idle = stack.problem(), np.arange(len(stack)), 0
    point = _start(stack, problem)
    iterate = Iterate(problem, point.x, faces_near(problem, point, None), stack.bound)
    for steps in range(1, BLOCK_STEPS + 1):
        step = iterate.step()
        faces = _moved(iterate, step, steps)
        if stack.bound:
            stack = replace(stack, bound=stack.bound.grown(iterate.growth))
            problem = stack.problem()
        iterate = Iterate(problem, step.x, faces, stack.bound)
        done = iterate.certified() & ~result.certified[left]
        result.store(left[done], iterate, done)
        is_lost = ~(iterate.size + iterate.noise < OVERFLOWING)
        kept, idle = ~(result.certified[left] | is_lost), 0 if done.any() else idle + 1
        if (
            np.count_nonzero(kept) <= FEWEST_LEFT * (steps > SURE_STEPS + PATIENCE)
            or idle >= PATIENCE
            and steps > 2 * SURE_STEPS
        ):
            break
        if kept.mean() <= 1 - WORTH_REMOVING or is_lost.any():
            left, stack, point = left[kept], stack.taking(kept), iterate.point()
            x, *rows = (iterate.by_problem(each)[kept].ravel() for each in (point.x, *point.z, *point.u))
            problem, point = stack.problem(), Point(x, rows[: len(point.z)], rows[len(point.z) :])
            iterate = Iterate(problem, x, faces_near(problem, point, None), stack.bound)
    log.debug("stack: %d of %d certified in %d steps", result.certified.sum(), len(result.certified), steps)


def _moved(iterate: Iterate, step: Step, steps: int) -> list[Face]:
    """Past every crossing, with the safeguards of a single problem's block pivoting."""
    faces = []
    for k, (block, face) in enumerate(zip(iterate.problem.blocks, iterate.faces, strict=True)):
        dz, du = step.dz[k], step.du[k]
        if block.function.is_quadratic:
            faces.append(face.moved(dz, du, NO_ROWS, NO_ROWS))
            continue
        rows = len(dz) // iterate.copies
        blocking = face.blocking(dz, (PRIMAL_ROUNDING / 2 * iterate.size).repeat(rows))
        growth = iterate.growth.repeat(rows) if iterate.bound and iterate.bound.block == k else 0.0
        dropping = face.dropping(du, (SLACK_SHARE * iterate.noise).repeat(rows), growth)
        dropping = pivoting.peaks(block, face, du, dropping, iterate.problem.x_units)
        if steps > SURE_STEPS:
            blocking = pivoting.thinned(blocking, steps)
        faces.append(face.moved(dz, du, blocking[0], dropping[0], growth))
    return faces
