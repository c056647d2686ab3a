"""From a point near a solution to the solution itself: guess each block's face, and run the pivot rules in turn."""

import logging
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, largest
from ...functions import Face
from ..certify import certify
from ..effort import bold_steps
from ..outcome import Outcome, best_of
from ..problem import Block, Point, Problem
from .iteration import ActiveSet
from .pivoting import PivotRule

MISJUDGED = 10  # the factor by which a block's own ρ must exceed the problem's to replace it

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Pivoted(Outcome):
    steps: int = 0
    rule: PivotRule = PivotRule.HOMOTOPY

    @property
    def settled(self) -> bool:
        return self.polished


def polish(
    problem: Problem,
    start: Point,
    budget: int,
    rho: float | None = None,
    rules: tuple[PivotRule, ...] = tuple(PivotRule),
) -> Pivoted | None:
    """The best point that `budget` steps reach from `start`, if they reach any face's optimum.

    A solver's point lies between faces, and needs a `rho`: how much u is worth a unit of z.
    """
    faces = faces_near(problem, start, rho)
    if not any(face.curvature for face in faces):  # a linear program moves one vertex at a time
        rules = (PivotRule.HOMOTOPY,)
    best, steps = None, 0
    with np.errstate(all="ignore"):
        for rule in rules:
            left = budget - steps
            run = ActiveSet(problem, start.x, faces, rule).run(
                left if rule is rules[-1] else min(left, bold_steps(problem))
            )
            steps += run.steps
            log.debug("%s: %d steps, %s", rule.value, run.steps, "settled" if run.settled else "gave up")
            if run.settled:
                run = run.tidied()
                return Pivoted(problem, run.point(), run.certificate, True, steps=steps, rule=rule)
            if run.best is not None:
                best = best_of(best, Outcome(problem, run.best, certify(problem, run.best), False))
    return None if best is None else Pivoted(problem, best.point, best.certificate, False, steps=steps)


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
