"""From a point near a solution to the solution itself: guess each block's face, and run the pivot rules in turn."""

import logging
from dataclasses import dataclass
from math import inf

import numpy as np

from ...arrays import Array, largest
from ...functions import Face
from ..linalg.work import Budget
from ..outcome import Outcome, best_of
from ..problem import Block, Point, Problem
from .iteration import ActiveSet
from .pivoting import PivotRule

BLOCK_STEPS = 40  # after which block pivoting gives way to the homotopy
MISJUDGED = 10  # the factor by which a block's own ρ must exceed the problem's to replace it

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Pivoted(Outcome):
    steps: int = 0
    rule: PivotRule = PivotRule.HOMOTOPY


def polish(
    problem: Problem,
    start: Point,
    budget: Budget,
    rho: float | None = None,
    rules: tuple[PivotRule, ...] = tuple(PivotRule),
    most_steps: float = inf,
) -> Pivoted | None:
    """The best point that the budget reaches from `start`, if it reaches any face's optimum.

    A solver's point lies between faces, and needs a `rho`: how much u is worth a unit of z.
    """
    faces = faces_near(problem, start, rho)
    if not any(face.curvature for face in faces):  # a linear program moves one vertex at a time
        rules = (PivotRule.HOMOTOPY,)
    best = None
    with np.errstate(all="ignore"):
        for rule in rules:
            run = ActiveSet(problem, start.x, faces, rule).run(budget, most_steps if rule is rules[-1] else BLOCK_STEPS)
            log.debug("%s: %d steps, %s", rule.value, run.steps, "settled" if run.settled else "gave up")
            if run.settled:
                tidy = run.tidied()
                return Pivoted(problem, tidy.point(), tidy.certificate, True, steps=run.steps, rule=rule)
            if run.best is not None:
                best = best_of(best, Outcome(problem, run.best, run.certificate, False))
    return None if best is None else Pivoted(problem, best.point, best.certificate, False)


def faces_near(problem: Problem, point: Point, rho: float | None) -> list[Face]:
    return [_face(*each, rho) for each in zip(problem.blocks, point.z, point.u, strict=True)]


def _face(block: Block, z: Array, u: Array, rho: float | None) -> Face:
    face = block.function.locate(z, u, block.weight, rho or 1.0)
    if rho and face.active.size and block.function.separable and face.z.any():
        # The rows that are clearly off their kinks show how large z is in this block.
        own = largest(u) / float(np.median(np.abs(face.z[face.z != 0])))
        if own > MISJUDGED * rho:
            return block.function.locate(z, u, block.weight, own)
    return face
