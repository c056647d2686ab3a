"""From a point near a solution to the solution itself, for any list of blocks.

Guess each block's face, take a Newton step on those faces, and change the faces whose limits the
step crosses. There are two gaits. The bold one takes the whole step and acts on every crossing at
once; it needs a handful of steps when it works, but can go round in circles. The steady one stops
at the first crossing, so it follows a path on which the optimality conditions hold for data that
move from where we were to where we are. It is slower, but sure enough for a linear program.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, largest
from ...functions import Face
from ..certify import Certificate, certify
from ..effort import bold_steps
from ..problem import Block, Point, Problem
from .iteration import Walk


@dataclass(slots=True)
class Polished:
    point: Point
    certificate: Certificate
    settled: bool  # whether the faces were found, so that the zeros are exact
    steps: int
    steady: bool


def polish(
    problem: Problem, start: Point, budget: int, rho: float | None = None, gaits: tuple[bool, ...] = (False, True)
) -> Polished | None:
    """The best point that `budget` steps reach from `start`, if they reach any face's optimum.

    A solver's point lies between faces, and needs a `stiffness`: how much u is worth a unit of z.
    `gaits` says, for each walk to try, whether it is steady.
    """
    faces = [_face(*each, rho) for each in zip(problem.blocks, start.z, start.u, strict=True)]
    if not any(face.curvature for face in faces):  # a linear program moves one vertex at a time
        gaits = (True,)
    walks: list[Walk] = []
    with np.errstate(all="ignore"):
        for steady in gaits:
            left = budget - sum(walk.steps for walk in walks)
            walk = Walk(problem, start.x, faces, steady)
            walks.append(walk.run(left if steady is gaits[-1] else min(left, bold_steps(problem))))
            if walks[-1].settled:
                break
        steps, last = sum(walk.steps for walk in walks), walks[-1]
        if last.settled:
            walk = last.tidied()
            return Polished(walk.point(), walk.certificate, True, steps, last.steady)
        reached = [(certify(problem, walk.best), walk.best) for walk in walks if walk.best is not None]
    if not reached:
        return None
    certificate, point = min(reached, key=lambda pair: pair[0].error)
    return Polished(point, certificate, False, steps, True)


def _face(block: Block, z: Array, u: Array, rho: float | None) -> Face:
    face = block.function.locate(z, u, block.weight, rho or 1.0)
    if rho and face.active.size and block.function.separable and face.z.any():
        # The rows that are clearly off their kinks show how large z is in this block.
        own = largest(u) / float(np.median(np.abs(face.z[face.z != 0])))
        if own > 10 * rho:
            return block.function.locate(z, u, block.weight, own)
    return face
